import type { ServicePort } from '../../messages/snapshots.js';
import { GENERAL, LISTENERS, TARGETS } from '../annotations/table.js';
import { listOf, type Path, quote } from '../findings.js';
import type { LoadBalancerSpec } from '../spec.js';
import type { Context } from './context.js';

export type TargetType = LoadBalancerSpec['targetType'];

/** One port number of the Service, which becomes one listener. */
export interface Port {
  number: number;
  protocol: 'TCP' | 'UDP' | 'TCP_UDP';
  /** The entry that picks the targets' port. */
  entry: ServicePort;
  names: string[];
  path: Path;
}

export const MOST_LISTENERS = { nlb: 50, shared: 50, classic: 100 };

export function targetTypeOf({ annotations }: Context): TargetType {
  const asked = annotations.get(TARGETS.type);
  if (annotations.get(GENERAL.type) !== 'nlb-ip') return asked ?? 'instance';
  if (asked === 'instance') annotations.noEffect(TARGETS.type, 'while the type is nlb-ip.');
  return 'ip';
}

/** The port on the targets. Undefined for a named pod port, and for a node port yet to come. */
export function targetPortOf(entry: ServicePort, targetType: TargetType): number | undefined {
  if (targetType === 'instance') return entry.nodePort;
  const { targetPort, port } = entry;
  return typeof targetPort === 'string' && targetPort !== '' ? undefined : targetPort || port;
}

/** The port that an annotation's entry names: by number, or by the Service's own name for it. */
export function findPort(ports: Port[], reference: string): Port | undefined {
  const number = /^\d+$/.test(reference) ? Number(reference) : undefined;
  return ports.find(
    (port) => port.number === number || port.names.includes(reference.toLowerCase()),
  );
}

export function describePorts(ports: Port[]): string {
  return listOf(
    ports.map(({ number, names }) =>
      names.length > 0 ? `${names.join('/')} (${number})` : number,
    ),
  );
}

export function buildPorts(context: Context, targetType: TargetType): Port[] {
  const { service, findings, kind } = context;
  const classic = kind === 'classic';
  const most = MOST_LISTENERS[kind];
  const count = new Set(service.ports.map(({ port }) => port)).size;
  if (count === 0) findings.error('InvalidPorts', 'The Service has no ports. Add one.', PORTS);
  if (count > most) {
    const message = `${classic ? 'A Classic load balancer' : 'An NLB'} takes at most ${most} listeners, and the Service has ${count} ports. Split it.`;
    findings.error('InvalidPorts', message, PORTS);
  }
  const ports = new Map<number, Port>();
  for (const [index, entry] of service.ports.slice(0, 2 * most).entries()) {
    const path = [...PORTS, index];
    const { protocol, port: number } = entry;
    if (protocol !== 'TCP' && (classic || protocol !== 'UDP')) {
      const message = classic
        ? `Port ${number} uses ${quote(protocol)}, and a Classic load balancer carries only TCP. For UDP, set aws-load-balancer-type to nlb.`
        : `Port ${number} uses ${quote(protocol)}. An NLB carries only TCP and UDP: use one of those.`;
      findings.error('InvalidPorts', message, [...path, 'protocol']);
      continue;
    }
    const getsNoNodePort = !entry.nodePort && service.allocateLoadBalancerNodePorts === false;
    if (targetType === 'instance' && getsNoNodePort) {
      const cause = `Port ${number} has no node port, and allocateLoadBalancerNodePorts is false`;
      if (classic && service.ports.some(({ nodePort }) => nodePort)) {
        findings.warn('PortNotServed', `${cause}, so it gets no listener. Give it one.`, path);
        continue;
      }
      const other = classic ? '' : ', or set aws-load-balancer-nlb-target-type to ip';
      findings.error('InvalidPorts', `${cause}. Give it one${other}.`, path);
    }
    const port: Port = { number, protocol, entry, names: entry.name ? [entry.name] : [], path };
    const first = ports.get(number);
    ports.set(number, first ? merge(context, targetType, first, port) : port);
  }
  return [...ports.values()].sort((a, b) => a.number - b.number);
}

const PORTS = ['spec', 'ports'];

function merge(context: Context, targetType: TargetType, first: Port, second: Port): Port {
  const { annotations, findings } = context;
  if (first.protocol === second.protocol || first.protocol === 'TCP_UDP') {
    const message = `${second.protocol} port ${second.number} is listed twice. Remove one entry.`;
    findings.error('InvalidPorts', message, second.path);
    return first;
  }
  if (annotations.get(LISTENERS.tcpUdp) === false) {
    const message = `${second.protocol} port ${second.number} is not served, only ${first.protocol}. Remove this annotation to serve both.`;
    annotations.warn(LISTENERS.tcpUdp, 'PortNotServed', message);
    return first;
  }
  const [a, b] = [first, second].map(({ entry }) => targetPortOf(entry, targetType));
  if (a !== undefined && b !== undefined && a !== b) {
    const field = targetType === 'instance' ? 'nodePort' : 'targetPort';
    const message = `TCP and UDP on port ${first.number} share one target group, but go to ${a} and ${b}. Give both entries the same ${field}.`;
    findings.error('InvalidPorts', message, [...second.path, field]);
  }
  return { ...first, protocol: 'TCP_UDP', names: [...first.names, ...second.names] };
}
