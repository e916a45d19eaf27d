import type * as sdk from '@aws-sdk/client-ec2';
import { ensure } from '../errors.js';
import type { Ec2 } from '../operation.js';
import type { State } from '../state.js';
import type { Lookup } from '../table.js';
import { unlessEmpty } from '../values.js';
import { isPattern, type Kind, select } from './filters.js';
import { checkText, permissionsOf } from './permissions.js';
import { checkGroupId, noSuchGroup, storeRule } from './rules.js';
import { tagsOnCreate } from './tags.js';

export const ALL_TRAFFIC = { IpProtocol: '-1', FromPort: -1, ToPort: -1 };

function rulesOf(state: State, group: sdk.SecurityGroup, egress: boolean) {
  return state.rules.visibleBy('group', group.GroupId).filter((rule) => rule.IsEgress === egress);
}

function groupKind(state: State): Kind<sdk.SecurityGroup> {
  const filters: Kind<sdk.SecurityGroup>['filters'] = {
    'group-id': (row) => row.GroupId,
    'group-name': (row) => row.GroupName,
    'vpc-id': (row) => row.VpcId,
    'owner-id': (row) => row.OwnerId,
    description: (row) => row.Description,
  };
  for (const egress of [false, true]) {
    const prefix = egress ? 'egress.ip-permission' : 'ip-permission';
    const each = (read: (rule: sdk.SecurityGroupRule) => string | number | undefined) => {
      return (row: sdk.SecurityGroup) => rulesOf(state, row, egress).map(read);
    };
    filters[`${prefix}.group-id`] = each((rule) => rule.ReferencedGroupInfo?.GroupId);
    filters[`${prefix}.cidr`] = each((rule) => rule.CidrIpv4);
    filters[`${prefix}.ipv6-cidr`] = each((rule) => rule.CidrIpv6);
    filters[`${prefix}.prefix-list-id`] = each((rule) => rule.PrefixListId);
    filters[`${prefix}.protocol`] = each((rule) => rule.IpProtocol);
    filters[`${prefix}.from-port`] = each((rule) => rule.FromPort);
    filters[`${prefix}.to-port`] = each((rule) => rule.ToPort);
  }
  return {
    idOf: (row) => row.GroupId,
    notFound: 'InvalidGroup.NotFound',
    tagsOf: (row) => row.Tags,
    indexes: { 'group-id': 'id', 'group-name': 'exactName' },
    filters,
  };
}

/** Answers a `permission.group-id` filter from the index of rules by referenced security group. */
function referrers(state: State, filters: sdk.Filter[] = []): Lookup[] {
  return filters
    .filter(({ Name, Values }) => Name?.endsWith('permission.group-id') && !Values?.some(isPattern))
    .map(({ Values = [] }) => ({
      index: 'id',
      keys: Values.flatMap((id) => state.rules.visibleBy('referenced', id)).flatMap(
        ({ GroupId }) => GroupId ?? [],
      ),
    }));
}

/** Stores a security group with the outbound rules that every new one has. */
export function storeGroup(state: State, vpc: sdk.Vpc, fields: sdk.SecurityGroup) {
  const GroupId = fields.GroupId ?? state.newId('sg');
  const group = state.groups.put(GroupId, {
    ...fields,
    GroupId,
    VpcId: vpc.VpcId,
    OwnerId: state.account,
    SecurityGroupArn: state.arn('ec2', `security-group/${GroupId}`),
  });
  storeRule(state, GroupId, { ...ALL_TRAFFIC, IsEgress: true, CidrIpv4: '0.0.0.0/0' });
  if (vpc.Ipv6CidrBlockAssociationSet?.length) {
    storeRule(state, GroupId, { ...ALL_TRAFFIC, IsEgress: true, CidrIpv6: '::/0' });
  }
  return group;
}

export function createGroup(
  state: State,
  input: sdk.CreateSecurityGroupRequest,
  id?: string,
): sdk.CreateSecurityGroupResult & { GroupId: string } {
  const { GroupName, Description, VpcId } = input;
  ensure(GroupName && Description, 'MissingParameter', 'A group needs a name and a description');
  checkText('security group name', GroupName);
  checkText('security group description', Description);
  ensure(!/^sg-/i.test(GroupName), 'InvalidParameterValue', 'A group name cannot start with sg-');
  const vpc = VpcId ? state.vpcs.get(VpcId) : state.vpcs.all().find((row) => row.IsDefault);
  ensure(vpc || VpcId, 'VPCIdNotSpecified', 'There is no default VPC');
  ensure(vpc, 'InvalidVpcID.NotFound', `The vpc ID '${VpcId}' does not exist`);
  const Tags = unlessEmpty(tagsOnCreate(state, 'security-group', input.TagSpecifications));
  const name = GroupName.toLowerCase();
  ensure(name !== 'default', 'InvalidGroup.Reserved', "The name 'default' is reserved");
  ensure(
    state.groups.by('name', `${vpc.VpcId} ${name}`).length === 0,
    'InvalidGroup.Duplicate',
    `The security group '${GroupName}' already exists for VPC '${vpc.VpcId}'`,
  );
  ensure(
    state.groups.size < state.quotas.securityGroups,
    'SecurityGroupLimitExceeded',
    'The maximum number of security groups has been reached',
  );
  const group = storeGroup(state, vpc, { GroupId: id, GroupName, Description, Tags });
  return { GroupId: group.GroupId, SecurityGroupArn: group.SecurityGroupArn, Tags };
}

export const DeleteSecurityGroup: Ec2<'DeleteSecurityGroup'> = (state, { GroupId }) => {
  checkGroupId(GroupId);
  const group = state.groups.get(GroupId) ?? noSuchGroup(GroupId);
  ensure(group.GroupName !== 'default', 'CannotDelete', 'A default group cannot be deleted');
  // Like AWS, the message does not say what the dependent object is.
  ensure(
    state.interfaces.count('group', GroupId) === 0 &&
      state.rules.by('referenced', GroupId).every((rule) => rule.GroupId === GroupId),
    'DependencyViolation',
    `resource ${GroupId} has a dependent object`,
  );
  for (const rule of state.rules.by('group', GroupId)) state.rules.delete(rule.SecurityGroupRuleId);
  state.groups.delete(GroupId);
  return { Return: true, GroupId };
};

export const DescribeSecurityGroups: Ec2<'DescribeSecurityGroups'> = (state, input) => {
  ensure(
    !input.GroupNames,
    'InvalidParameterValue',
    'GroupNames serves only a default VPC. Use the group-name filter',
  );
  for (const id of input.GroupIds ?? []) checkGroupId(id);
  const [found, NextToken] = select(
    state,
    groupKind(state),
    state.groups,
    input.GroupIds,
    input,
    referrers(state, input.Filters),
  );
  const SecurityGroups = found.map((group) => ({
    ...group,
    IpPermissions: permissionsOf(rulesOf(state, group, false)),
    IpPermissionsEgress: permissionsOf(rulesOf(state, group, true)),
  }));
  return { SecurityGroups, NextToken };
};

export const CreateSecurityGroup: Ec2<'CreateSecurityGroup'> = (state, input) =>
  createGroup(state, input);
