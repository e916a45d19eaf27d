import type { IpPermission, SecurityGroupRule } from '@aws-sdk/client-ec2';
import type { Family } from '../../../aws/path/addresses.js';
import { ensure, refuse, within } from '../errors.js';
import { normaliseCidr } from './cidr.js';

const INVALID = 'InvalidParameterValue';
const PROTOCOL_NAMES = new Map([
  ['1', 'icmp'],
  ['6', 'tcp'],
  ['17', 'udp'],
  ['58', 'icmpv6'],
  ['all', '-1'],
]);

export function checkText(what: string, text: string | undefined): void {
  ensure(
    /^[a-zA-Z0-9 ._\-:/()#,@[\]+=&;{}!$*]{0,255}$/.test(text ?? ''),
    INVALID,
    `Invalid ${what}: use at most 255 of a-z A-Z 0-9, space and ._-:/()#,@[]+=&;{}!$*`,
  );
}

function trafficOf({ IpProtocol: given = '', FromPort, ToPort }: IpPermission): SecurityGroupRule {
  const IpProtocol = PROTOCOL_NAMES.get(given) ?? given.toLowerCase();
  if (IpProtocol === 'tcp' || IpProtocol === 'udp') {
    ensure(
      within(FromPort, 0, 65535) && within(ToPort, FromPort ?? 0, 65535),
      INVALID,
      `Invalid ${IpProtocol} port range ${FromPort} to ${ToPort}`,
    );
    return { IpProtocol, FromPort, ToPort };
  }
  if (IpProtocol === 'icmp' || IpProtocol === 'icmpv6') {
    const omitted = IpProtocol === 'icmpv6' ? -1 : undefined;
    const [type, code] = [FromPort ?? omitted, ToPort ?? omitted];
    ensure(
      within(type, -1, 255) && within(code, -1, type === -1 ? -1 : 255),
      INVALID,
      `Invalid ICMP type ${type} and code ${code}`,
    );
    return { IpProtocol, FromPort: type, ToPort: code };
  }
  ensure(
    /^-?\d+$/.test(IpProtocol) && within(Number(IpProtocol), -1, 255),
    INVALID,
    `Invalid value '${given}' for IP protocol`,
  );
  return { IpProtocol, FromPort: -1, ToPort: -1 };
}

function cidr(text: string | undefined, family: Family): string {
  return normaliseCidr(text ?? '', family) ?? refuse(INVALID, `CIDR block ${text} is malformed`);
}

/** One rule for each source that the permission names, in the form that EC2 stores. */
export function rulesOfPermission(permission: IpPermission, account: string): SecurityGroupRule[] {
  const traffic = trafficOf(permission);
  const { IpRanges = [], Ipv6Ranges = [], PrefixListIds = [], UserIdGroupPairs = [] } = permission;
  const sources: SecurityGroupRule[] = [
    ...IpRanges.map(({ CidrIp, Description }) => ({ CidrIpv4: cidr(CidrIp, 'ipv4'), Description })),
    ...Ipv6Ranges.map(({ CidrIpv6, Description }) => ({
      CidrIpv6: cidr(CidrIpv6, 'ipv6'),
      Description,
    })),
    ...PrefixListIds.map(({ PrefixListId = '', Description }) => ({ PrefixListId, Description })),
    ...UserIdGroupPairs.map(({ GroupId = '', Description }) => ({
      ReferencedGroupInfo: { GroupId, UserId: account },
      Description,
    })),
  ];
  ensure(sources.length > 0, 'MissingParameter', 'A permission needs a source or destination');
  for (const { Description } of sources) checkText('rule description', Description);
  return sources.map((source) => ({ ...traffic, ...source }));
}

/** What makes two rules of one security group and direction the same. The description does not. */
export function identityOf(rule: SecurityGroupRule): string {
  const peer =
    rule.CidrIpv4 ?? rule.CidrIpv6 ?? rule.PrefixListId ?? rule.ReferencedGroupInfo?.GroupId;
  return `peer: ${peer}, ${rule.IpProtocol}, from port: ${rule.FromPort}, to port: ${rule.ToPort}`;
}

/** Rules gathered by protocol and ports, as DescribeSecurityGroups shows them. */
export function permissionsOf(rules: SecurityGroupRule[]): IpPermission[] {
  const permissions = new Map<string, IpPermission>();
  for (const { IpProtocol = '', FromPort, ToPort, Description, ...rule } of rules) {
    const key = `${IpProtocol} ${FromPort} ${ToPort}`;
    const permission = permissions.get(key) ?? {
      IpProtocol,
      ...(/^[a-z]/.test(IpProtocol) && { FromPort, ToPort }),
      UserIdGroupPairs: [],
      IpRanges: [],
      Ipv6Ranges: [],
      PrefixListIds: [],
    };
    permissions.set(key, permission);
    const { CidrIpv4, CidrIpv6, PrefixListId, ReferencedGroupInfo } = rule;
    if (CidrIpv4) permission.IpRanges?.push({ CidrIp: CidrIpv4, Description });
    else if (CidrIpv6) permission.Ipv6Ranges?.push({ CidrIpv6, Description });
    else if (PrefixListId) permission.PrefixListIds?.push({ PrefixListId, Description });
    else permission.UserIdGroupPairs?.push({ ...ReferencedGroupInfo, Description });
  }
  return [...permissions.values()];
}
