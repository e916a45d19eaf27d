import type * as z from 'zod';
import { parseBoolean } from './booleans.js';
import { SHARED_VALUES } from './fleet-schema.js';
import { type GcfgEntry, parseGcfg } from './gcfg.js';
import { type Located, type Problems, quote } from './problems.js';
import { closest } from './suggest.js';

export const DEFAULT_HEALTH_PROBE = { port: 10256, path: '/healthz' };

const KEYS = [
  'KubernetesClusterID',
  'KubernetesClusterTag',
  'VPC',
  'SubnetID',
  'Region',
  'Zone',
  'RoleARN',
  'NLBSecurityGroupMode',
  'ElbSecurityGroup',
  'DisableSecurityGroupIngress',
  'ClusterServiceLoadBalancerHealthProbeMode',
  'ClusterServiceSharedLoadBalancerHealthProbePort',
  'ClusterServiceSharedLoadBalancerHealthProbePath',
] as const;
type Key = (typeof KEYS)[number];

const NOT_APPLIED: [Key, string][] = [
  ['RoleARN', 'Fairlead assumes a role of its own. Set the cluster\'s "account" instead.'],
  ['SubnetID', 'Tag the subnets, or name them on the Service.'],
];

/** What a cloud-config file says, under the names of fairlead.yaml's keys. */
export interface CloudConfig {
  clusterId?: Located<string>;
  region?: Located<string>;
  vpcId?: Located<string>;
  nlbSecurityGroupMode?: Located<string>;
  elbSecurityGroup?: Located<string>;
  manageTargetRules?: Located<boolean>;
  /** The value is absent when the file asks for the usual probes. */
  sharedHealthProbe?: Located<{ port: number; path: string } | undefined>;
}

export function parseCloudConfig(file: string, text: string, problems: Problems): CloudConfig {
  const global = new GlobalSection(parseGcfg(file, text, problems), problems);
  const clusterId = readClusterId(global, problems);
  // cloud-provider-aws ignores VPC unless a cluster ID and SubnetID or RoleARN are set too.
  const vpcCounts = clusterId && (global.text('SubnetID') || global.text('RoleARN'));
  for (const [key, remedy] of NOT_APPLIED) {
    const ignored = global.text(key);
    if (ignored) problems.warn(ignored.place, `is not applied. ${remedy}`);
  }
  const disabled = global.flag('DisableSecurityGroupIngress');
  return {
    clusterId,
    region:
      global.checked('Zone', SHARED_VALUES.region, (zone) => /^\D+\d+/.exec(zone)?.[0]) ??
      global.checked('Region', SHARED_VALUES.region),
    vpcId: vpcCounts ? global.checked('VPC', SHARED_VALUES.vpcId) : undefined,
    nlbSecurityGroupMode: global.text('NLBSecurityGroupMode'),
    elbSecurityGroup: global.checked('ElbSecurityGroup', SHARED_VALUES.securityGroup),
    manageTargetRules: disabled && { value: !disabled.value, place: disabled.place },
    sharedHealthProbe: readHealthProbe(global, problems),
  };
}

function readClusterId(global: GlobalSection, problems: Problems): CloudConfig['clusterId'] {
  const id = global.checked('KubernetesClusterID', SHARED_VALUES.clusterId);
  const legacy = global.checked('KubernetesClusterTag', SHARED_VALUES.clusterId);
  if (id && legacy && id.value !== legacy.value) {
    problems.error(legacy.place, `differs from KubernetesClusterID, ${quote(id.value)}. Keep one.`);
  }
  return id ?? legacy;
}

function readHealthProbe(
  global: GlobalSection,
  problems: Problems,
): CloudConfig['sharedHealthProbe'] {
  const mode = global.text('ClusterServiceLoadBalancerHealthProbeMode');
  if (!mode) return undefined;
  if (mode.value === 'ServiceNodePort') return { value: undefined, place: mode.place };
  if (mode.value !== 'Shared') {
    problems.error(mode.place, `${quote(mode.value)} is neither Shared nor ServiceNodePort.`);
    return undefined;
  }
  const port = global.checked(
    'ClusterServiceSharedLoadBalancerHealthProbePort',
    SHARED_VALUES.probePort,
    (text) =>
      /^(\+?\d+|0x[\da-f]+)$/i.test(text) ? Number(text) || DEFAULT_HEALTH_PROBE.port : text,
  );
  const path = global.checked(
    'ClusterServiceSharedLoadBalancerHealthProbePath',
    SHARED_VALUES.probePath,
  );
  const value = {
    port: port?.value ?? DEFAULT_HEALTH_PROBE.port,
    path: path?.value ?? DEFAULT_HEALTH_PROBE.path,
  };
  return { value, place: mode.place };
}

/** Keys ignore case and the last repeat wins. Unknown keys are ignored; a likely typo warns. */
class GlobalSection {
  readonly #entries = new Map<Key, GcfgEntry>();
  readonly #problems: Problems;

  constructor(entries: GcfgEntry[], problems: Problems) {
    this.#problems = problems;
    for (const entry of entries) {
      const key = KEYS.find((known) => known.toLowerCase() === entry.key.toLowerCase());
      if (entry.section === 'global') {
        const meant = key ? undefined : closest(entry.key, KEYS);
        if (key) this.#entries.set(key, entry);
        else if (meant)
          problems.warn(entry.place, `is unknown and ignored. Did you mean ${meant}?`);
      } else if (key && !entry.section.startsWith('serviceoverride')) {
        problems.warn(entry.place, 'is ignored outside [Global]. Move it there.');
      }
    }
  }

  /** An empty value is the same as none. */
  text(key: Key): Located<string> | undefined {
    const entry = this.#entries.get(key);
    if (entry && entry.value === undefined) {
      this.#problems.error(entry.place, `has no value. Write ${key} = <value>.`);
    }
    return entry?.value ? { value: entry.value, place: entry.place } : undefined;
  }

  flag(key: Key): Located<boolean> | undefined {
    const entry = this.#entries.get(key);
    if (!entry) return undefined;
    const { value: text = 'true', place } = entry;
    const value = parseBoolean(text);
    if (value !== undefined) return { value, place };
    this.#problems.error(place, `${quote(text)} is neither true nor false.`);
    return undefined;
  }

  checked<Value>(
    key: Key,
    schema: z.ZodType<Value>,
    convert = (text: string): unknown => text,
  ): Located<Value> | undefined {
    const text = this.text(key);
    if (!text) return undefined;
    const parsed = schema.safeParse(convert(text.value) ?? text.value);
    if (parsed.success) return { value: parsed.data, place: text.place };
    this.#problems.error(text.place, `${quote(text.value)} ${parsed.error.issues[0]?.message}`);
    return undefined;
  }
}
