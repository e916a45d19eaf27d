import { familyOf, isAddress } from '../../aws/path/addresses.js';
import type { Picture } from '../../aws/path/index.js';
import type { Stack } from '../../model/records.js';
import { identify } from '../common/balancers.js';

export const PUBLIC_CLIENT = '203.0.113.7';

/** An address that the Service should admit, so that a blocked path shows a real fault. */
export function intendedClient(stack: Stack, picture: Picture): string {
  const { spec, placement } = stack.blueprint;
  const { security } = spec;
  // A shared NLB has rules for other Services' ports too.
  const ports = identify(stack)?.sharedNlb?.ports;
  const usersRules = picture.securityGroupRules
    .filter((rule) => !rule.IsEgress && placement.securityGroupIds.includes(rule.GroupId ?? ''))
    .filter(
      ({ FromPort: from = -1, ToPort: to = -1 }) =>
        !ports || from < 0 || ports.some((port) => from <= port && port <= to),
    )
    .flatMap(({ CidrIpv4, CidrIpv6, PrefixListId }) => CidrIpv4 ?? CidrIpv6 ?? PrefixListId ?? []);
  const clients = security.mode === 'none' ? security.clients : usersRules;
  const sources =
    security.mode === 'managed'
      ? security.rules
          .filter(({ protocol }) => !protocol.startsWith('icmp'))
          .map(({ source }) => source)
      : clients === 'vpc'
        ? placement.vpcCidrs
        : clients;
  const ranges = sources.flatMap((source) => {
    const list = picture.prefixLists.find(({ PrefixListId }) => PrefixListId === source);
    return list ? list.Entries.flatMap(({ Cidr }) => Cidr ?? []) : source;
  });
  const addressesIn = (cidrs: string[]): string[] =>
    cidrs
      .filter((cidr) => !cidr.endsWith('/0'))
      .map((cidr) => cidr.split('/')[0] ?? '')
      .filter(isAddress)
      .sort((a, b) => familyOf(a).localeCompare(familyOf(b)));
  const [allowed] = ranges.includes('0.0.0.0/0') ? [] : addressesIn(ranges);
  const [neighbour] = addressesIn(placement.subnets.flatMap(({ cidrs }) => cidrs));
  return allowed ?? (spec.scheme === 'internal' ? neighbour : undefined) ?? PUBLIC_CLIENT;
}
