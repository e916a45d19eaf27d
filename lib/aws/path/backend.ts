import type { TargetDescription } from '@aws-sdk/client-elastic-load-balancing-v2';
import { familyOf, isAddress } from './addresses.js';
import { allowingRule, interfaceOfTarget, type Network, subnetHolding } from './network.js';
import {
  addressesOf,
  attributeOf,
  groupIdsOf,
  interfaceDescription,
  type PicturedLoadBalancer,
  type PicturedTargetGroup,
  subnetCidrs,
} from './picture.js';

export interface Obstacle {
  detail: string;
  remedy: string;
}

type Group = Omit<PicturedTargetGroup, 'Targets'>;

/** The stretch from a load balancer to one of its targets. */
export interface Backend {
  network: Network;
  loadBalancer: PicturedLoadBalancer;
  group: Group;
  id: string;
  port: number;
  /** Absent when the target is gone or serves every zone. */
  zone?: string;
  /** Absent when no interface has the target. Outside the VPC it has no security `groups`. */
  endpoint?: { address: string; groups?: string[] };
}

export function backendOf(
  network: Network,
  loadBalancer: PicturedLoadBalancer,
  group: Group,
  { Id: id = '', Port, AvailabilityZone }: TargetDescription,
): Backend {
  const vpcId = loadBalancer.VpcId ?? '';
  const backend = { network, loadBalancer, group, id, port: Port ?? group.Port ?? 0 };
  const subnets = network.subnetsOf(vpcId);
  const holder = interfaceOfTarget(network, vpcId, id);
  if (holder) {
    const address = isAddress(id)
      ? id
      : addressesOf(holder).find((item) => familyOf(item) === (group.IpAddressType ?? 'ipv4'));
    const subnet = subnets.find(({ SubnetId }) => SubnetId === holder.SubnetId);
    return {
      ...backend,
      zone: AvailabilityZone === 'all' ? undefined : subnet?.AvailabilityZone,
      endpoint: address ? { address, groups: groupIdsOf(holder) } : undefined,
    };
  }
  const zone = AvailabilityZone === 'all' ? undefined : AvailabilityZone;
  const outsideVpc = isAddress(id) && !subnetHolding(subnets, id);
  return { ...backend, zone, endpoint: outsideVpc ? { address: id } : undefined };
}

export function inEnabledZone({ loadBalancer, zone }: Backend): boolean {
  return !zone || (loadBalancer.AvailabilityZones ?? []).some(({ ZoneName }) => ZoneName === zone);
}

export function isCrossZone(loadBalancer: PicturedLoadBalancer, group: Group): boolean {
  const key = 'load_balancing.cross_zone.enabled';
  const own = attributeOf(group, key);
  return own === 'true' || (own !== 'false' && attributeOf(loadBalancer, key) === 'true');
}

/** Where the load balancer's own packets to this target come from; the subnet if not known. */
function nodeAddresses({ network, loadBalancer, group, zone }: Backend): string[] {
  const nodes = network.interfacesBy(interfaceDescription(loadBalancer));
  const subnets = network.subnetsOf(loadBalancer.VpcId ?? '');
  return (loadBalancer.AvailabilityZones ?? [])
    .filter(({ ZoneName }) => !zone || ZoneName === zone || isCrossZone(loadBalancer, group))
    .flatMap(({ SubnetId }) => {
      const candidates = [
        ...nodes.filter((node) => node.SubnetId === SubnetId).flatMap(addressesOf),
        ...subnets.filter((subnet) => subnet.SubnetId === SubnetId).flatMap(subnetCidrs),
      ];
      return candidates.find((item) => familyOf(item) === (group.IpAddressType ?? 'ipv4')) ?? [];
    });
}

function preservesClient({ group, endpoint }: Backend, client: string): boolean {
  // Translating between families, or leaving the VPC, always replaces the source address.
  if (!endpoint?.groups || familyOf(client) !== familyOf(endpoint.address)) return false;
  if (group.Protocol === 'UDP' || group.Protocol === 'TCP_UDP') return true;
  const setting = attributeOf(group, 'preserve_client_ip.enabled');
  return setting === undefined ? group.TargetType !== 'ip' : setting === 'true';
}

export function egressObstacle(
  { network, loadBalancer, endpoint }: Backend,
  protocol: 'tcp' | 'udp',
  port: number,
): Obstacle | undefined {
  const groups = loadBalancer.SecurityGroups ?? [];
  if (groups.length === 0 || !endpoint) return undefined;
  const peer = { address: endpoint.address, groups: endpoint.groups ?? [] };
  if (allowingRule(network, groups, { direction: 'egress', protocol, port, peer }))
    return undefined;
  return {
    detail: `No outbound rule of ${groups.join(', ')} allows ${protocol} ${port} to ${endpoint.address}.`,
    remedy: `Allow outbound ${protocol} ${port} to the targets in ${groups[0]}.`,
  };
}

function refusedSources(backend: Backend, protocol: 'tcp' | 'udp', port: number, from: string[]) {
  const { network, loadBalancer, endpoint } = backend;
  const own = endpoint?.groups;
  if (!own) return [];
  // A rule that names the load balancer's security group matches even with the client's address.
  const groups = loadBalancer.SecurityGroups ?? [];
  return from.filter((address) => {
    const peer = { address, groups };
    return !allowingRule(network, own, { direction: 'ingress', protocol, port, peer });
  });
}

function refusal(backend: Backend, what: string, sources: string[]): Obstacle {
  const own = backend.endpoint?.groups ?? [];
  const groups = backend.loadBalancer.SecurityGroups ?? [];
  const from = [sources.join(', '), ...groups].join(' or ');
  return {
    detail: `No inbound rule of ${own.join(', ')} on ${backend.id} allows ${what} from ${from}.`,
    remedy: `Allow ${what} from ${groups[0] ?? sources.join(', ')} in a security group of ${backend.id}.`,
  };
}

export function ingressObstacle(
  backend: Backend,
  protocol: 'tcp' | 'udp',
  client: string,
): Obstacle | undefined {
  const sources = preservesClient(backend, client) ? [client] : nodeAddresses(backend);
  const refused = refusedSources(backend, protocol, backend.port, sources);
  if (refused.length === 0 || refused.length < sources.length) return undefined;
  return refusal(backend, `${protocol} ${backend.port}`, refused);
}

/** Health checks are always TCP, and always come from the load balancer's own addresses. */
export function healthCheckObstacle(backend: Backend): Obstacle | undefined {
  const port = Number(backend.group.HealthCheckPort) || backend.port;
  const blocked = egressObstacle(backend, 'tcp', port);
  if (blocked) return blocked;
  const refused = refusedSources(backend, 'tcp', port, nodeAddresses(backend));
  return refused.length > 0 ? refusal(backend, `tcp ${port}`, refused) : undefined;
}
