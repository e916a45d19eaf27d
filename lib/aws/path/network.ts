import type { NetworkInterface, SecurityGroupRule, Subnet } from '@aws-sdk/client-ec2';
import { canonicalAddress, covers, isAddress } from './addresses.js';
import { indexer } from './indexed.js';
import { addressesOf, delegatedPrefixesOf, type Picture, subnetCidrs } from './picture.js';

/** The look-ups in a VPC that following a path needs. */
export interface Network {
  rulesOf(groupId: string): SecurityGroupRule[];
  prefixListCidrs(prefixListId: string): string[];
  subnetsOf(vpcId: string): Subnet[];
  /** By one of the keys that `interfaceKeys` gives. */
  interfacesBy(key: string): NetworkInterface[];
}

export interface Packet {
  direction: 'ingress' | 'egress';
  protocol: 'tcp' | 'udp';
  port: number;
  /** The far end. `address` may be the block that it is known to lie in. */
  peer: { address: string; groups: string[] };
}

const HOLDS_PREFIXES = 'delegated prefixes';
const PROTOCOL_NUMBERS = { tcp: '6', udp: '17' };

export function interfaceKeys(networkInterface: NetworkInterface): string[] {
  return [
    ...addressesOf(networkInterface).map(canonicalAddress),
    networkInterface.Attachment?.InstanceId,
    networkInterface.Description,
    delegatedPrefixesOf(networkInterface).length > 0 ? HOLDS_PREFIXES : undefined,
  ].filter((key): key is string => Boolean(key));
}

const rulesByGroup = indexer((rule: SecurityGroupRule) => [rule.GroupId]);
const subnetsByVpc = indexer((subnet: Subnet) => [subnet.VpcId]);
const interfacesByKey = indexer(interfaceKeys);

export function networkOf(picture: Picture): Network {
  return {
    rulesOf: rulesByGroup(picture.securityGroupRules),
    subnetsOf: subnetsByVpc(picture.subnets),
    interfacesBy: interfacesByKey(picture.networkInterfaces),
    prefixListCidrs: (id) =>
      picture.prefixLists
        .find((list) => list.PrefixListId === id)
        ?.Entries.flatMap(({ Cidr }) => Cidr ?? []) ?? [],
  };
}

/** The interface that receives a target's traffic: an instance's first, or an address's holder. */
export function interfaceOfTarget(
  network: Network,
  vpcId: string,
  targetId: string,
): NetworkInterface | undefined {
  if (!isAddress(targetId)) {
    return network.interfacesBy(targetId).find((item) => item.Attachment?.DeviceIndex === 0);
  }
  const inVpc = (key: string) => network.interfacesBy(key).filter(({ VpcId }) => VpcId === vpcId);
  const delegates = (item: NetworkInterface): boolean =>
    delegatedPrefixesOf(item).some((prefix) => covers(prefix, targetId));
  return inVpc(canonicalAddress(targetId))[0] ?? inVpc(HOLDS_PREFIXES).find(delegates);
}

export function subnetHolding(subnets: Subnet[], address: string): Subnet | undefined {
  return subnets.find((subnet) => subnetCidrs(subnet).some((cidr) => covers(cidr, address)));
}

function matches(network: Network, rule: SecurityGroupRule, packet: Packet): boolean {
  if (Boolean(rule.IsEgress) !== (packet.direction === 'egress')) return false;
  if (rule.IpProtocol !== '-1') {
    const { protocol, port } = packet;
    if (rule.IpProtocol !== protocol && rule.IpProtocol !== PROTOCOL_NUMBERS[protocol])
      return false;
    if (port < (rule.FromPort ?? 0) || port > (rule.ToPort ?? 0)) return false;
  }
  const referenced = rule.ReferencedGroupInfo?.GroupId;
  if (referenced) return packet.peer.groups.includes(referenced);
  const cidrs = rule.PrefixListId
    ? network.prefixListCidrs(rule.PrefixListId)
    : [rule.CidrIpv4 ?? rule.CidrIpv6];
  return cidrs.some((cidr) => cidr !== undefined && covers(cidr, packet.peer.address));
}

/** The first rule of these security groups that lets the packet through. */
export function allowingRule(
  network: Network,
  groups: string[],
  packet: Packet,
): SecurityGroupRule | undefined {
  for (const groupId of groups) {
    const rule = network.rulesOf(groupId).find((item) => matches(network, item, packet));
    if (rule) return rule;
  }
  return undefined;
}
