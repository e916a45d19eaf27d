import type * as sdk from '@aws-sdk/client-ec2';
import { ensure, hasRepeats, refuse } from '../errors.js';
import type { Ec2 } from '../operation.js';
import type { State } from '../state.js';
import { unlessEmpty } from '../values.js';
import { type Kind, select } from './filters.js';
import { checkText, identityOf, permissionsOf, rulesOfPermission } from './permissions.js';
import { tagsOnCreate } from './tags.js';

type Rule = sdk.SecurityGroupRule;
type Grant = sdk.AuthorizeSecurityGroupIngressRequest;
type Revocation = sdk.RevokeSecurityGroupIngressRequest;

const rules: Kind<Rule> = {
  idOf: (row) => row.SecurityGroupRuleId,
  notFound: 'InvalidSecurityGroupRuleId.NotFound',
  tagsOf: (row) => row.Tags,
  indexes: { 'group-id': 'group', 'security-group-rule-id': 'id' },
  filters: {
    'group-id': (row) => row.GroupId,
    'security-group-rule-id': (row) => row.SecurityGroupRuleId,
  },
};

export function checkGroupId(id: string | undefined): void {
  ensure(id, 'MissingParameter', 'The request must contain the parameter groupId');
  ensure(id.startsWith('sg-'), 'InvalidGroupId.Malformed', `Invalid id: "${id}"`);
}

export function noSuchGroup(id: string | undefined): never {
  return refuse('InvalidGroup.NotFound', `The security group '${id}' does not exist`);
}

function groupOf(state: State, id: string | undefined): sdk.SecurityGroup {
  checkGroupId(id);
  return state.groups.find(id) ?? noSuchGroup(id);
}

function presentRules(state: State, group: sdk.SecurityGroup, egress: boolean): Rule[] {
  return state.rules.by('group', group.GroupId).filter((rule) => rule.IsEgress === egress);
}

function ruleWithId(present: Rule[], id: string | undefined): Rule {
  const rule = present.find(({ SecurityGroupRuleId }) => SecurityGroupRuleId === id);
  return rule ?? refuse(rules.notFound, `The security group rule ID '${id}' does not exist`);
}

function checkNotBoth(one: unknown, other: unknown, choice: string): void {
  ensure(!(one && other), 'InvalidParameterCombination', `Give either ${choice}, not both`);
}

function namedRules(state: State, input: Grant | Revocation): Rule[] {
  const { IpPermissions, IpProtocol, FromPort, ToPort, CidrIp } = input;
  ensure(IpPermissions || IpProtocol, 'MissingParameter', 'The request names no rule');
  checkNotBoth(IpPermissions, IpProtocol, 'IpPermissions or IpProtocol');
  const permissions = IpPermissions ?? [{ IpProtocol, FromPort, ToPort, IpRanges: [{ CidrIp }] }];
  const named = permissions.flatMap((permission) => rulesOfPermission(permission, state.account));
  ensure(
    !hasRepeats(named.map(identityOf)),
    'InvalidParameterValue',
    'The same permission must not appear multiple times',
  );
  return named;
}

/** How much of the rule quota a rule uses. A security group source counts for both families. */
function weightOf(state: State, rule: Rule, family: 'IPv4' | 'IPv6'): number {
  if (rule.PrefixListId === undefined) {
    return (family === 'IPv4' ? rule.CidrIpv6 : rule.CidrIpv4) ? 0 : 1;
  }
  const list = state.prefixLists.get(rule.PrefixListId);
  ensure(list, 'InvalidPrefixListID.NotFound', `The ID '${rule.PrefixListId}' does not exist`);
  return list.shape.AddressFamily === family ? list.weight : 0;
}

export function storeRule(state: State, GroupId: string | undefined, rule: Rule): Rule {
  const id = state.newId('sgr');
  return state.rules.put(id, {
    SecurityGroupRuleId: id,
    SecurityGroupRuleArn: state.arn('ec2', `security-group-rule/${id}`),
    GroupId,
    GroupOwnerId: state.account,
    Tags: [],
    ...rule,
  });
}

function authorize(state: State, input: Grant, IsEgress: boolean) {
  const group = groupOf(state, input.GroupId);
  const wanted = namedRules(state, input);
  const Tags = tagsOnCreate(state, 'security-group-rule', input.TagSpecifications);
  const present = presentRules(state, group, IsEgress);
  const identities = new Set(present.map(identityOf));
  for (const rule of wanted) {
    if (rule.ReferencedGroupInfo) {
      ensure(
        groupOf(state, rule.ReferencedGroupInfo.GroupId).VpcId === group.VpcId,
        'InvalidGroup.NotFound',
        'The two security groups belong to different networks',
      );
    }
    ensure(
      !identities.has(identityOf(rule)),
      'InvalidPermission.Duplicate',
      `the specified rule "${identityOf(rule)}" already exists`,
    );
  }
  for (const family of ['IPv4', 'IPv6'] as const) {
    const total = (items: Rule[]) =>
      items.reduce((n, rule) => n + weightOf(state, rule, family), 0);
    const added = total(wanted);
    ensure(
      added === 0 || added + total(present) <= state.quotas.rulesPerGroup,
      'RulesPerSecurityGroupLimitExceeded',
      'The maximum number of rules per security group has been reached',
    );
  }
  const stored = wanted.map((rule) => storeRule(state, group.GroupId, { ...rule, IsEgress, Tags }));
  return { Return: true, SecurityGroupRules: stored };
}

function revoke(
  state: State,
  input: Revocation,
  egress: boolean,
): sdk.RevokeSecurityGroupIngressResult {
  const group = groupOf(state, input.GroupId);
  const present = presentRules(state, group, egress);
  const { SecurityGroupRuleIds: ids } = input;
  checkNotBoth(ids, input.IpPermissions, 'rule IDs or permissions');
  const doomed = (ids ?? []).map((id) => ruleWithId(present, id));
  const unknown: Rule[] = [];
  for (const named of ids ? [] : namedRules(state, input)) {
    const rule = present.find((item) => identityOf(item) === identityOf(named));
    if (rule) doomed.push(rule);
    else unknown.push(named);
  }
  ensure(
    unknown.length === 0 || state.vpcs.get(group.VpcId)?.IsDefault,
    'InvalidPermission.NotFound',
    'The specified rule does not exist in this security group',
  );
  for (const rule of doomed) state.rules.delete(rule.SecurityGroupRuleId);
  return {
    Return: true,
    UnknownIpPermissions: unlessEmpty(permissionsOf(unknown)),
    RevokedSecurityGroupRules: doomed.map((rule) => {
      const { GroupOwnerId, SecurityGroupRuleArn, Tags, ReferencedGroupInfo, ...shared } = rule;
      return { ...shared, ReferencedGroupId: ReferencedGroupInfo?.GroupId };
    }),
  };
}

/** A description that is left out is removed. */
function redescribe(state: State, input: sdk.UpdateSecurityGroupRuleDescriptionsIngressRequest) {
  const present = presentRules(state, groupOf(state, input.GroupId), false);
  const { IpPermissions, SecurityGroupRuleDescriptions: byId } = input;
  ensure(IpPermissions || byId, 'MissingParameter', 'The request names no rule');
  checkNotBoth(IpPermissions, byId, 'rule descriptions or permissions');
  const edits: Rule[] =
    byId ??
    namedRules(state, input).map((named) => ({
      ...(present.find((rule) => identityOf(rule) === identityOf(named)) ??
        refuse('InvalidPermission.NotFound', 'The specified rule does not exist')),
      Description: named.Description,
    }));
  for (const { SecurityGroupRuleId: id, Description } of edits) {
    ruleWithId(present, id);
    checkText('rule description', Description);
  }
  for (const { SecurityGroupRuleId: id, Description } of edits) {
    state.rules.update(id, { Description });
  }
  return { Return: true };
}

export const AuthorizeSecurityGroupIngress: Ec2<'AuthorizeSecurityGroupIngress'> = (state, input) =>
  authorize(state, input, false);

export const AuthorizeSecurityGroupEgress: Ec2<'AuthorizeSecurityGroupEgress'> = (state, input) =>
  authorize(state, input, true);

export const RevokeSecurityGroupIngress: Ec2<'RevokeSecurityGroupIngress'> = (state, input) =>
  revoke(state, input, false);

export const RevokeSecurityGroupEgress: Ec2<'RevokeSecurityGroupEgress'> = (state, input) =>
  revoke(state, input, true);

export const UpdateSecurityGroupRuleDescriptionsIngress: Ec2<'UpdateSecurityGroupRuleDescriptionsIngress'> =
  redescribe;

export const DescribeSecurityGroupRules: Ec2<'DescribeSecurityGroupRules'> = (state, input) => {
  const [found, NextToken] = select(state, rules, state.rules, input.SecurityGroupRuleIds, input);
  return { SecurityGroupRules: found, NextToken };
};
