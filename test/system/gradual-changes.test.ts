/** Changes that AWS takes minutes over, and hand edits that are easy to miss. */
import { expect, it } from 'vitest';
import {
  allowByHand,
  CLIENT,
  idsOf,
  MINUTE,
  OUTSIDER,
  podService,
  service,
  setUp,
  slice,
} from './harness.js';

it('the target group that serves follows its nodes while its successor is not healthy', async () => {
  const t = setUp();
  const ports = [{ name: 'web', port: 80, targetPort: 8080 }];
  const pod = t.aws.seed.podAddress(t.instances[1].id);
  t.aws.seed.setTargetHealthy(pod, false);
  t.cluster.kube.apply(slice('web', [pod]));
  await t.apply(service('web', { ports }));
  const { TargetGroupArn } = t.targetGroup('web');
  await t.apply(podService('web'), 20);
  t.cluster.kube.delete('Node', 'node-0');
  const added = t.cluster.addNode('later');
  await t.wait(1.1);
  const targets = t.aws.listing().targets.filter((each) => each.TargetGroupArn === TargetGroupArn);
  expect(targets.map(({ Id }) => Id).sort()).toEqual(idsOf([...t.instances.slice(1), added]));
  t.expectNotReady('web', /once those are healthy/);
});

it('has a healthy target at every moment of a move from nodes to pods, and back', async () => {
  const t = setUp();
  const nodes = service('web', { ports: [{ name: 'web', port: 80, targetPort: 8080 }] });
  await t.apply(nodes);
  const pods = t.instances.map(({ id }) => t.aws.seed.podAddress(id));
  t.cluster.kube.apply(slice('web', pods));
  let secondsDown = 0;
  t.world.clock.every(1000, () => {
    secondsDown += Number(!t.serves('web'));
  });
  await t.apply(podService('web'));
  expect(t.targets('web')).toEqual(pods.sort());
  await t.apply(nodes);
  expect(t.targets('web')).toEqual(t.instances.map(({ id }) => id).sort());
  expect([secondsDown, t.aws.listing().targetGroups.length]).toEqual([0, 1]);
  t.expectReady('web');
});

it('moves to other subnets one zone at a time, minutes apart', async () => {
  const t = setUp();
  const inSubnets = (ids) =>
    service('web', { annotate: { scheme: 'internal', subnets: ids.join() } });
  await t.apply(inSubnets(t.vpc.publicSubnetIds));
  t.aws.calls.length = 0;
  await t.apply(inSubnets(t.vpc.privateSubnetIds), 20);
  const calls = t.writes().filter(({ action }) => action === 'SetSubnets');
  expect(calls.map(({ input }) => input.SubnetMappings.length)).toEqual([2, 3, 2, 3, 2, 3]);
  for (const [index, { at }] of calls.slice(1).entries()) {
    expect(at - calls[index].at).toBeGreaterThan(2.9 * MINUTE);
  }
  expect(t.subnets('web')).toEqual(t.vpc.privateSubnetIds.toSorted());
});

it('revokes an inbound rule that was put on the backend group', async () => {
  const t = setUp();
  await t.apply(service('web', { loadBalancerSourceRanges: [`${CLIENT}/32`] }));
  allowByHand(t.aws, t.groups('backend')[0].GroupId, 80, '0.0.0.0/0');
  expect(t.reaches('web', { client: OUTSIDER })).toBe(true);
  await t.wait(10);
  expect(t.reaches('web', { client: OUTSIDER })).toBe(false);
  expect(t.warnings('web')).toMatch(/backend security group was opened/);
});

it('warns when its group has lost every outbound rule', async () => {
  const t = setUp();
  await t.apply(service('web'));
  const [{ GroupId }] = t.groups('frontend');
  const outbound = t.aws
    .listing()
    .rules.filter((rule) => rule.GroupId === GroupId && rule.IsEgress);
  const SecurityGroupRuleIds = outbound.map((rule) => rule.SecurityGroupRuleId);
  t.aws.call('ec2', 'RevokeSecurityGroupEgress', { GroupId, SecurityGroupRuleIds });
  await t.wait(10);
  expect(t.warnings('web')).toMatch(/NoOutboundRule/);
});

it('keeps a paused hand edit through a resync', async () => {
  const t = setUp();
  await t.apply(
    service('web', { ports: [80, 81], annotate: { 'fairlead.dev/pause-repair': 'true' } }),
  );
  t.aws.call('elb', 'DeleteListener', { ListenerArn: t.listeners('web')[1].ListenerArn });
  t.world.centreDown = true;
  await t.wait(6);
  t.world.centreDown = false;
  await t.wait(20);
  expect(t.listeners('web')).toHaveLength(1);
});

it('lifts deletion protection for a ClusterIP Service only when that says false', async () => {
  const t = setUp();
  const protect = (value) => ({ attributes: `deletion_protection.enabled=${value}` });
  await t.apply(service('web', { annotate: protect(true) }));
  await t.apply(service('web', { type: 'ClusterIP' }));
  expect(t.condition('web').reason).toBe('DeletionBlocked');
  await t.apply(service('web', { type: 'ClusterIP', annotate: protect(false) }));
  t.expectNothingLeft();
});
