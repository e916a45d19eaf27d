/**
 * Adoption changes no live behaviour unasked. Where the Service and its load balancer disagree
 * (mostly over an annotation that the old controller ignored), the live value stands until the
 * owner confirms, or edits that very setting.
 */
import { sameValue } from '../messages/hash.js';
import type { ServiceSnapshot } from '../messages/snapshots.js';
import { classicHealthPort } from './infer.js';
import { ruleKey, sortedSet } from './observed.js';
import type { DeferredChange } from './records.js';
import type {
  Attributes,
  Blueprint,
  ClassicSpec,
  ListenerSpec,
  LoadBalancerSpec,
  Placement,
  Security,
} from './spec.js';

/** Deferred along with the placement, since only AWS can say which subnets the Service means. */
export const SUBNETS = 'the subnets';

const ONE_TARGET_GROUP = / of the target group of port \d+$/;
const EVERY_TARGET_GROUP = ' of every target group';

interface Field {
  get(): unknown;
  set(live: unknown): void;
}

function plain<Holder extends object>(holder: Holder, key: keyof Holder): Field {
  return {
    get: () => holder[key],
    set: (live) => Object.assign(holder, { [key]: live ?? undefined }),
  };
}

function together<Holder extends object>(holder: Holder, ...keys: (keyof Holder)[]): Field {
  return {
    get: () => Object.fromEntries(keys.map((key) => [key, holder[key]])),
    set: (live) =>
      Object.assign(holder, Object.fromEntries(keys.map((key) => [key, (live as Holder)[key]]))),
  };
}

function comparable(security: Security): Security {
  if (security.mode !== 'managed') return security;
  const rules = security.rules.toSorted((a, b) => (ruleKey(a) < ruleKey(b) ? -1 : 1));
  const extraGroups = security.extraGroups?.length ? sortedSet(security.extraGroups) : undefined;
  return { mode: 'managed', rules, extraGroups };
}

/** Every setting of `spec` by name. `keysOf` says which attributes of each kind to include. */
function fieldsOf(
  spec: LoadBalancerSpec,
  service: ServiceSnapshot,
  keysOf: (where: string, own: Attributes) => string[],
): Map<string, Field> {
  const attributes = (where: string, holder: Attributes): [string, Field][] =>
    keysOf(where, holder).map((key) => [`${key} of ${where}`, plain(holder, key)]);
  return new Map([
    ['the scheme', plain(spec, 'scheme')],
    ['the name', plain(spec, 'name')],
    ['the address type', together(spec, 'ipAddressType', 'ipv6SourceNat')],
    ['the capacity reservation', plain(spec, 'capacityUnits')],
    ['the PrivateLink rules', plain(spec, 'privateLinkRules')],
    [
      'the target type',
      { get: () => spec.targetType, set: (live) => retarget(spec, service, live) },
    ],
    ['the security group', { ...plain(spec, 'security'), get: () => comparable(spec.security) }],
    [SUBNETS, plain(spec, 'network')],
    ...attributes('the load balancer', spec.attributes),
    ...(spec.classic
      ? classicFields(spec, spec.classic)
      : spec.listeners.flatMap((listener): [string, Field][] => [
          [`the protocol of port ${listener.port}`, protocolField(listener)],
          [`the health check of port ${listener.port}`, plain(listener.targetGroup, 'healthCheck')],
          ...attributes(`listener ${listener.port}`, listener.attributes),
          ...attributes(
            `the target group of port ${listener.port}`,
            listener.targetGroup.attributes,
          ),
        ])),
  ]);
}

function protocolField(listener: ListenerSpec): Field {
  const own = together(listener, 'protocol', 'tls');
  return {
    get: () => {
      const [first = '', ...extras] = listener.tls?.certificates ?? [];
      const tls = listener.tls && { ...listener.tls, certificates: [first, ...extras.sort()] };
      return { protocol: listener.protocol, tls, backend: listener.targetGroup.protocol };
    },
    set(live) {
      own.set(live);
      Object.assign(listener.targetGroup, { protocol: (live as { backend: string }).backend });
    },
  };
}

function classicFields(spec: LoadBalancerSpec, classic: ClassicSpec): [string, Field][] {
  const setHealthCheck = (live: unknown): void => {
    classic.healthCheck = live as ClassicSpec['healthCheck'];
    const port = classicHealthPort(classic.healthCheck);
    for (const { targetGroup } of spec.listeners)
      targetGroup.healthCheck = { ...targetGroup.healthCheck, port };
  };
  return [
    ['the PROXY protocol', plain(classic, 'proxyProtocol')],
    ['the health check', { get: () => classic.healthCheck, set: setHealthCheck }],
    ...classic.listeners.map((listener): [string, Field] => [
      `the protocol of port ${listener.port}`,
      together(listener, 'protocol', 'instanceProtocol', 'certificate', 'policy'),
    ]),
  ];
}

function retarget(spec: LoadBalancerSpec, { ports }: ServiceSnapshot, type: unknown): void {
  spec.targetType = type === 'ip' ? 'ip' : 'instance';
  for (const { port, targetGroup } of spec.listeners) {
    const { nodePort = 0, targetPort = port } = ports.find((each) => each.port === port) ?? {};
    targetGroup.port = type === 'ip' ? Number(targetPort) || 1 : nodePort;
  }
}

/** `live` holds an attribute only where its value is to be compared. */
export function findDeferredChanges(
  wanted: LoadBalancerSpec,
  live: LoadBalancerSpec,
  service: ServiceSnapshot,
): DeferredChange[] {
  const liveKeys = new Map<string, string[]>();
  const liveFields = fieldsOf(live, service, (where, own) => {
    liveKeys.set(where, Object.keys(own));
    return Object.keys(own);
  });
  const [has, wants] = [live.security.mode, wanted.security.mode];
  // Both old controllers applied the user's security groups, and an NLB with none can gain none.
  const skipped = [
    SUBNETS,
    ...(has === 'none' || (has === 'supplied' && wants === has) ? ['the security group'] : []),
  ];
  const found = [...fieldsOf(wanted, service, (where) => liveKeys.get(where) ?? [])].flatMap(
    ([field, { get }]) => {
      const now = liveFields.get(field);
      if (!now || skipped.includes(field) || sameValue(get(), now.get())) return [];
      return [{ field, wanted: get() ?? null, live: now.get() ?? null }];
    },
  );
  const ports = wanted.listeners.filter(({ port }) => live.listeners.some((l) => l.port === port));
  return generalised(found, ports.length);
}

/** An attribute that is deferred alike on every port is also deferred on ports added later. */
function generalised(found: DeferredChange[], ports: number): DeferredChange[] {
  const general = found.map((each) => ({
    ...each,
    field: each.field.replace(ONE_TARGET_GROUP, EVERY_TARGET_GROUP),
  }));
  return general.flatMap((each, index) => {
    const alike = general.filter((other) => sameValue(other, each));
    if (alike.length < ports) return found[index] ?? [];
    return alike[0] === each ? each : [];
  });
}

function perPort(change: DeferredChange, { listeners }: LoadBalancerSpec): DeferredChange[] {
  if (!change.field.endsWith(EVERY_TARGET_GROUP)) return [change];
  return listeners.map(({ port }) => ({
    ...change,
    field: change.field.replace(EVERY_TARGET_GROUP, ` of the target group of port ${port}`),
  }));
}

/** Returns the spec with the live values in it, and the deferred changes that still apply. */
export function deferChanges(
  wanted: LoadBalancerSpec,
  changes: DeferredChange[],
  service: ServiceSnapshot,
): { spec: LoadBalancerSpec; deferred: DeferredChange[] } {
  // Through JSON, since listeners may share one health check or one map of attributes.
  const spec: LoadBalancerSpec = JSON.parse(JSON.stringify(wanted));
  const deferredKeys = (where: string): string[] =>
    changes
      .flatMap((each) => perPort(each, spec))
      .flatMap(({ field }) =>
        field.endsWith(` of ${where}`) ? field.slice(0, -where.length - 4) : [],
      );
  const fields = fieldsOf(spec, service, deferredKeys);
  const stillAsked = (change: DeferredChange): DeferredChange[] =>
    perPort(change, spec).filter(
      ({ field, wanted }) => fields.has(field) && sameValue(fields.get(field)?.get(), wanted),
    );
  const deferred = changes.filter((each) => stillAsked(each).length > 0);
  for (const { field, live } of deferred.flatMap(stillAsked))
    fields.get(field)?.set(structuredClone(live));
  return { spec: JSON.parse(JSON.stringify(spec)), deferred };
}

export function withDeferredSubnets(
  placement: Placement,
  changes: DeferredChange[] = [],
  live?: Blueprint,
): Placement {
  const deferred = changes.some(({ field }) => field === SUBNETS);
  return deferred && live ? { ...placement, subnets: live.placement.subnets } : placement;
}

export function describeDeferred({ field, wanted, live }: DeferredChange): string {
  const simple = [wanted, live].every((value) => value === null || typeof value !== 'object');
  return simple
    ? `${field} stays ${live ?? 'unset'} (the Service asks for ${wanted ?? 'the default'})`
    : `${field} stays as it is`;
}
