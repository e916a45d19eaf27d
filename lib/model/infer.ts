/** What a load balancer was built from, worked out from AWS when the ledger cannot say. */
import type { ServicePort } from '../messages/snapshots.js';
import { BACKEND, formatRule, userGroups } from './access.js';
import { isCidr } from './cidr.js';
import { type Observed, type ObservedClassic, sortedSet } from './observed.js';
import type { RequiredAccess, Stack, TargetRule } from './records.js';
import type {
  Blueprint,
  ClassicSpec,
  DefaultsProfile,
  ListenerSpec,
  Protocol,
  Security,
} from './spec.js';

export interface Clues {
  row: DefaultsProfile;
  host?: string;
  ports: ServicePort[];
  backendIds: string[];
}

function inferSecurity({ loadBalancer, frontend }: Observed, { row, backendIds }: Clues): Security {
  const attached = loadBalancer?.securityGroups ?? [];
  if (attached.length === 0) return { mode: 'none', clients: [], targetsAdmit: 'nothing' };
  const groups = attached.filter((id) => id !== frontend?.id && !backendIds.includes(id));
  if (frontend && attached.includes(frontend.id)) {
    const extraGroups = groups.length > 0 ? groups : undefined;
    return { mode: 'managed', rules: frontend.rules, extraGroups };
  }
  const unaided = row === 'lbc' ? 'nothing' : 'first';
  return {
    mode: 'supplied',
    groups,
    targetsAdmit: groups.length < attached.length ? 'backend' : unaided,
  };
}

function nlbListeners(view: Observed, ports: ServicePort[]): ListenerSpec[] {
  return view.listeners.flatMap(({ port, protocol, targetGroupArn, tls, extraCertificates }) => {
    const group = view.targetGroups.find(({ arn }) => arn === targetGroupArn);
    if (!group) return [];
    const targetGroup = {
      protocol: group.protocol as Protocol,
      port: group.port,
      portName: ports.find((each) => each.port === port)?.name ?? '',
      healthCheck: group.healthCheck,
      attributes: {},
    };
    const secured = tls && {
      certificates: [tls.certificate, ...extraCertificates],
      policy: tls.policy,
      alpn: tls.alpn,
    };
    return [{ port, protocol: protocol as Protocol, tls: secured, attributes: {}, targetGroup }];
  });
}

function classicSpec({ listeners, healthCheck, proxyPorts }: ObservedClassic): ClassicSpec {
  const unknown = {
    target: '',
    intervalSeconds: 0,
    timeoutSeconds: 0,
    healthyThreshold: 0,
    unhealthyThreshold: 0,
  };
  return {
    listeners: listeners.map(({ otherPolicies: _, ...listener }) => listener),
    healthCheck: healthCheck ?? unknown,
    proxyProtocol: proxyPorts.length > 0,
  };
}

export function classicHealthPort({ target }: { target: string }): number {
  return Number(/:(\d+)/.exec(target)?.[1] ?? 0);
}

/** A Classic ELB's `spec.listeners`, which only say what its nodes must admit. */
export function standInListeners(classic: ClassicSpec, ports: ServicePort[] = []): ListenerSpec[] {
  const { target, ...timings } = classic.healthCheck;
  const healthCheck = { ...timings, protocol: 'TCP' as const, port: classicHealthPort({ target }) };
  return classic.listeners.map(({ port, instancePort }) => ({
    port,
    protocol: 'TCP',
    attributes: {},
    targetGroup: {
      protocol: 'TCP',
      port: instancePort,
      portName: ports.find((each) => each.port === port)?.name ?? '',
      healthCheck,
      attributes: {},
    },
  }));
}

/** Good enough to set precedents and to compare with. Nothing is repaired towards it. */
export function inferBlueprint(view: Observed, clues: Clues): Blueprint {
  const live = view.loadBalancer;
  const security = inferSecurity(view, clues);
  const classic = view.classic && classicSpec(view.classic);
  const listeners = classic ? standInListeners(classic) : nlbListeners(view, clues.ports);
  const group = view.targetGroups.find(({ arn }) =>
    view.listeners.some((each) => each.targetGroupArn === arn),
  );
  return {
    spec: {
      row: clues.row,
      classic,
      host: clues.host,
      scheme: live?.scheme ?? 'internal',
      ipAddressType: live?.ipAddressType === 'dualstack' ? 'dualstack' : 'ipv4',
      ipv6SourceNat: live?.ipv6SourceNat ?? false,
      network: {},
      security,
      attributes: {},
      tags: {},
      targetType: group?.targetType === 'ip' ? 'ip' : 'instance',
      targetFamily: group?.family === 'ipv6' ? 'ipv6' : 'ipv4',
      nodeSelector: {},
      listeners: listeners.sort((a, b) => a.port - b.port),
    },
    placement: {
      subnets: (live?.subnets ?? []).map((subnet) => ({ ...subnet, cidrs: [] })),
      securityGroupIds: userGroups(security),
      vpcCidrs: [],
    },
  };
}

/**
 * The blueprint to compare `wanted` with. In AWS a name or address that was asked for looks just
 * like one that was not, so an inferred blueprint has them only where `wanted` does.
 */
export function comparableTo({ blueprint, inferred, view }: Stack, wanted: Blueprint): Blueprint {
  if (!inferred) return blueprint;
  const subnets = blueprint.placement.subnets.map((subnet) => {
    const next = wanted.placement.subnets.find(({ subnetId }) => subnetId === subnet.subnetId);
    return {
      ...subnet,
      privateIpv4Address: next?.privateIpv4Address && subnet.privateIpv4Address,
      ipv6Address: next?.ipv6Address && subnet.ipv6Address,
    };
  });
  return {
    spec: { ...blueprint.spec, name: wanted.spec.name && view.loadBalancer?.name },
    placement: { ...blueprint.placement, subnets },
  };
}

/** The part of Fairlead's existing rules that this load balancer may be relying on. */
export function inferAccess(
  view: Observed,
  rules: Pick<TargetRule, 'group' | 'rule'>[],
  backendIds: string[],
): RequiredAccess {
  if (!view.loadBalancer) return { backend: false, grants: [] };
  const attached = view.loadBalancer.securityGroups;
  const ports = new Set([
    ...(view.classic?.listeners.map(({ instancePort }) => instancePort) ?? []),
    ...(view.classic?.healthCheck ? [classicHealthPort(view.classic.healthCheck)] : []),
    ...view.targetGroups.flatMap(({ port, targetType, targets, healthCheck }) => [
      ...(targetType === 'instance' ? [port] : targets.map((target) => target.port)),
      ...(healthCheck.port === 'traffic-port' ? [] : [healthCheck.port]),
    ]),
  ]);
  const grants = rules
    .filter(({ rule }) =>
      attached.length === 0 ? isCidr(rule.source) : attached.includes(rule.source),
    )
    .flatMap(({ group, rule }) => {
      const source = backendIds.includes(rule.source) ? BACKEND : rule.source;
      return [...ports]
        .filter((port) => rule.fromPort <= port && port <= rule.toPort)
        .map((port) => formatRule({ group, protocol: rule.protocol, port, source }));
    });
  return { backend: attached.some((id) => backendIds.includes(id)), grants: sortedSet(grants) };
}
