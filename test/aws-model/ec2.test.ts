import { expect, test } from 'vitest';
import { createWorld, outcome, permission } from './world.js';

const INVALID = 'InvalidParameterValue';
const filter = (Name, ...Values) => ({ Filters: [{ Name, Values }] });
const inbound = ({ model }, id) =>
  model.listing().rules.filter((rule) => rule.GroupId === id && !rule.IsEgress);

test.each([
  ['WEB', {}, 'InvalidGroup.Duplicate'],
  ['sg-web', {}, INVALID],
  ['other', { Description: "it's" }, INVALID],
  ['other', { Description: undefined }, 'MissingParameter'],
  ['other', { VpcId: 'vpc-0123' }, 'InvalidVpcID.NotFound'],
  ['other', { TagSpecifications: [{ ResourceType: 'vpc', Tags: [{ Key: 'a' }] }] }, INVALID],
])('the security group %s with %j is refused', (name, input, code) => {
  const { group } = createWorld();
  group('web');
  expect(outcome(() => group(name, input))).toBe(code);
});

test('CIDRs are stored and compared without host bits', () => {
  const world = createWorld();
  const id = world.group('web');
  world.allow(id, permission(80, '10.1.2.3/16', '6'), permission(80, '2001:DB8:0::1/32'));
  expect(inbound(world, id)).toMatchObject([
    { IpProtocol: 'tcp', CidrIpv4: '10.1.0.0/16' },
    { CidrIpv6: '2001:db8::/32' },
  ]);
  world.revoke(id, permission(80, '10.1.9.9/16'));
  expect(inbound(world, id)).toHaveLength(1);
});

test.each([
  ['allow', permission(80, '10.0.0.0/8'), 'InvalidPermission.Duplicate'],
  ['allow', permission(1, '10.0.0.0/8'), INVALID],
  ['allow', permission(2, '10.0.0.0'), INVALID],
  ['allow', permission(65536, '10.0.0.0/8'), INVALID],
  ['allow', permission(2, 'sg-0123'), 'InvalidGroup.NotFound'],
  ['allow', permission(2, 'pl-0123'), 'InvalidPrefixListID.NotFound'],
  ['revoke', permission(80, '10.0.0.0/9'), 'InvalidPermission.NotFound'],
])('a batch to %s with %j changes nothing', (verb, bad, code) => {
  const world = createWorld();
  const id = world.group('web');
  world.allow(id, permission(80, '10.0.0.0/8'));
  const before = world.model.listing();
  const good = permission(verb === 'allow' ? 1 : 80, '10.0.0.0/8');
  expect(outcome(() => world[verb](id, good, bad))).toBe(code);
  expect(world.model.listing()).toEqual(before);
});

test('a default VPC reports a missed revoke as success', () => {
  const { model, revoke } = createWorld();
  const id = model.seed.securityGroup({ vpcId: model.seed.vpc({ isDefault: true }) });
  expect(revoke(id, permission(80, '10.0.0.0/8')).UnknownIpPermissions).toHaveLength(1);
});

test('the rule quota counts families apart, and a prefix list at its maximum size', () => {
  const { model, vpc, group, allow } = createWorld();
  const id = group('web');
  const list = model.seed.prefixList({ cidrs: ['192.0.2.0/24'], maxEntries: 59 });
  const add = (source) => outcome(() => allow(id, permission(80, source)));
  const full = 'RulesPerSecurityGroupLimitExceeded';
  const sources = [list, '10.0.0.0/8', '10.0.0.0/9', vpc.nodeSecurityGroupId, '::/0'];
  expect(sources.map(add)).toEqual(['ok', 'ok', full, full, 'ok']);
});

test('waiting frees a security group from lingering interfaces, but not from other holders', () => {
  const world = createWorld({ delays: { interfaceLingerMs: 1000 } });
  const { model, vpc, ec2 } = world;
  const GroupId = world.group('web');
  const remove = () => outcome(() => ec2('DeleteSecurityGroup', { GroupId }));
  const holders = () =>
    ec2('DescribeNetworkInterfaces', filter('group-id', GroupId)).NetworkInterfaces;
  const LoadBalancerArn = world.loadBalancer({ SecurityGroups: [GroupId] });
  world.elb('DeleteLoadBalancer', { LoadBalancerArn });
  expect([remove(), holders().length]).toEqual(['DependencyViolation', 3]);

  world.allow(GroupId, permission(80, GroupId));
  world.allow(vpc.nodeSecurityGroupId, permission(80, GroupId));
  world.advance(1000);
  expect([remove(), holders().length]).toEqual(['DependencyViolation', 0]);
  const referrers = ec2('DescribeSecurityGroups', filter('ip-permission.group-id', GroupId));
  expect(referrers.SecurityGroups.map((item) => item.GroupName).sort()).toEqual([
    'prod-nodes',
    'web',
  ]);

  world.revoke(vpc.nodeSecurityGroupId, permission(80, GroupId));
  const foreign = model.seed.networkInterface({
    subnetId: vpc.publicSubnetIds[0],
    groups: [GroupId],
  });
  expect(remove()).toBe('DependencyViolation');
  model.seed.removeNetworkInterface(foreign);
  expect([remove(), remove()]).toEqual(['ok', 'InvalidGroup.NotFound']);
});

test('rules are found by their own tags and revoked by ID', () => {
  const world = createWorld();
  const GroupId = world.group('web');
  world.allow(GroupId, permission(22, '10.0.0.0/8'));
  world.ec2('AuthorizeSecurityGroupIngress', {
    GroupId,
    IpPermissions: [permission(80, '10.0.0.0/8')],
    TagSpecifications: [
      { ResourceType: 'security-group-rule', Tags: [{ Key: 'by', Value: 'u.s' }] },
    ],
  });
  const tagged = (value) =>
    world
      .ec2('DescribeSecurityGroupRules', filter('tag:by', value))
      .SecurityGroupRules.map((rule) => rule.SecurityGroupRuleId);
  expect(['u.s', 'u.*', 'U.S', '..*'].map((value) => tagged(value).length)).toEqual([1, 1, 0, 0]);
  const input = { GroupId, SecurityGroupRuleIds: tagged('u.s') };
  const revoke = () => outcome(() => world.ec2('RevokeSecurityGroupIngress', input));
  expect([revoke(), revoke()]).toEqual(['ok', 'InvalidSecurityGroupRuleId.NotFound']);
  expect(inbound(world, GroupId)).toMatchObject([{ FromPort: 22 }]);
});

test('an unknown instance fails a call by ID but not by filter', () => {
  const { model, vpc, ec2, advance } = createWorld({ delays: { terminatedVisibleMs: 1000 } });
  const { id } = vpc.addInstance();
  const ask = (input) => outcome(() => ec2('DescribeInstances', input));
  const states = () =>
    ec2('DescribeInstances', filter('instance-id', id, 'i-0123')).Reservations.map(
      ({ Instances }) => Instances[0].State.Name,
    );
  expect(ask({ InstanceIds: [id, 'i-0123'] })).toBe('InvalidInstanceID.NotFound');
  expect(ask({ InstanceIds: [id], MaxResults: 10 })).toBe('InvalidParameterCombination');
  expect(ask(filter('instance', id))).toBe(INVALID);
  expect(ask(filter('instance-id', ...Array(201).fill(id)))).toBe('FilterLimitExceeded');
  model.seed.setInstanceState(id, 'terminated');
  expect(states()).toEqual(['terminated']);
  advance(1000);
  expect(states()).toEqual([]);
});

test("a pod's address finds its interface, unless it lies in a delegated prefix", () => {
  const { model, vpc, ec2 } = createWorld();
  const { id } = vpc.addInstance();
  const owners = (name, value) =>
    ec2('DescribeNetworkInterfaces', filter(name, value)).NetworkInterfaces.map(
      ({ Attachment }) => Attachment.InstanceId,
    );
  const ipv4 = 'addresses.private-ip-address';
  expect(owners(ipv4, model.seed.podAddress(id))).toEqual([id]);
  expect(owners(ipv4, model.seed.podAddress(id, '10.0.1.7'))).toEqual([id]);
  expect(owners('ipv6-addresses.ipv6-address', model.seed.podAddress(id, 'ipv6'))).toEqual([id]);
  model.seed.podAddress(id, '10.0.128.16/28');
  model.seed.releaseAddress('10.0.1.7');
  expect([owners(ipv4, '10.0.128.17'), owners(ipv4, '10.0.1.7')]).toEqual([[], []]);
});
