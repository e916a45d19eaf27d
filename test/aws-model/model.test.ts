import { DescribeSubnetsCommand } from '@aws-sdk/client-ec2';
import { describe, expect, test } from 'vitest';
import { allPages } from '../../lib/aws/cloud.js';
import {
  NO_DELAYS,
  REALISTIC_DELAYS,
  scaleDelays,
  seedSampleVpc,
} from '../../lib/local/aws/index.js';
import { createWorld, outcome } from './world.js';

const names = ({ model }) => model.listing().loadBalancers.map((item) => item.LoadBalancerName);

describe('lag', () => {
  test('reads miss a new resource, and hand edits do not', () => {
    const world = createWorld({ delays: { readLagMs: 1000 } });
    world.loadBalancer();
    const find = () => outcome(() => world.elb('DescribeLoadBalancers', { Names: ['web'] }));
    world.advance(999);
    expect(find()).toBe('LoadBalancerNotFound');
    expect(world.model.call('elb', 'DescribeLoadBalancers', {}).LoadBalancers).toHaveLength(1);
    world.advance(1);
    expect(find()).toBe('ok');
  });

  test('reads see each edit and the delete in order, late', () => {
    const world = createWorld({ delays: { editLagMs: 1000 } });
    const TargetGroupArn = world.targetGroup();
    const seenAfter = (ms) => {
      world.advance(ms);
      return world.elb('DescribeTargetGroups').TargetGroups[0]?.HealthyThresholdCount;
    };
    world.elb('ModifyTargetGroup', { TargetGroupArn, HealthyThresholdCount: 3 });
    expect(seenAfter(500)).toBe(5);
    world.elb('DeleteTargetGroup', { TargetGroupArn });
    expect([0, 500, 500].map(seenAfter)).toEqual([5, 3, undefined]);
  });

  test('a write cannot use a new security group at once, though its name is taken', () => {
    const world = createWorld({ delays: { referenceLagMs: 500 } });
    const SecurityGroups = [world.group('web')];
    const create = () => outcome(() => world.loadBalancer({ SecurityGroups }));
    expect(create()).toBe('InvalidSecurityGroup');
    expect(outcome(() => world.group('web'))).toBe('InvalidGroup.Duplicate');
    world.advance(500);
    expect(create()).toBe('ok');
  });

  test('delays scale and can be swapped', () => {
    const world = createWorld({ delays: scaleDelays(REALISTIC_DELAYS, 10) });
    expect(world.model.delays.provisioningMs).toBe(15_000);
    world.model.delays = NO_DELAYS;
    world.loadBalancer();
    expect(world.elb('DescribeLoadBalancers').LoadBalancers[0].State.Code).toBe('active');
  });
});

describe('faults', () => {
  test('fail only matching calls, as often as asked, and are logged', () => {
    const world = createWorld();
    const when = ({ input }) => input.Name === 'web';
    const fault = world.model.fail({ action: /^Create/, when, code: 'Throttling', times: 2 });
    for (const Name of ['web', 'other', 'web', 'web']) outcome(() => world.loadBalancer({ Name }));
    const errors = world.model.calls.map(({ error }) => error);
    expect(errors).toEqual(['Throttling', undefined, 'Throttling', undefined]);
    expect([fault.hits, names(world)]).toEqual([2, ['other', 'web']]);
  });

  test('can lose a reply, or let a create land late', () => {
    const world = createWorld();
    world.model.fail({ code: 'InternalFailure', timing: 'after' });
    world.model.fail({ code: 'InternalFailure', landsAfterMs: 1000 });
    for (const Name of ['lost', 'late']) {
      expect(outcome(() => world.loadBalancer({ Name }))).toBe('InternalFailure');
    }
    expect(names(world)).toEqual(['lost']);
    world.advance(1000);
    expect(names(world)).toEqual(['lost', 'late']);
  });

  test('a hook that throws stands for a crash before or after the call', () => {
    const world = createWorld();
    for (const moment of ['beforeCall', 'afterCall']) {
      const remove = world.model[moment](() => {
        throw new Error('crash');
      });
      expect(() => world.loadBalancer({ Name: moment })).toThrow('crash');
      remove();
    }
    expect(names(world)).toEqual(['afterCall']);
  });
});

test('throttling allows ten creates, then one in five seconds, within one account budget', () => {
  const world = createWorld({ throttling: true });
  const admitted = (count, call) =>
    Array.from({ length: count }, () => outcome(call)).filter((code) => code === 'ok').length;
  expect(admitted(12, () => world.loadBalancer())).toBe(10);
  expect(admitted(40, () => world.elb('DescribeLoadBalancers'))).toBe(30);
  world.advance(5000);
  expect(admitted(2, () => world.loadBalancer())).toBe(1);
  expect(admitted(60, () => world.ec2('DescribeVpcs'))).toBe(50);
  expect(world.model.calls.at(-1).error).toBe('RequestLimitExceeded');
});

test('short and empty pages still add up to the whole list', async () => {
  const { cloud, model, vpc } = createWorld({ paging: { largestPage: 4, emptyFirstPage: true } });
  const subnets = await allPages(async (NextToken) => {
    const page = await cloud.ec2.send(new DescribeSubnetsCommand({ NextToken }));
    return [page.Subnets, page.NextToken];
  });
  expect(subnets.map((item) => item.SubnetId)).toEqual([
    ...vpc.publicSubnetIds,
    ...vpc.privateSubnetIds,
  ]);
  expect(model.calls).toHaveLength(3);
});

test('neither input nor output shares memory with the model', () => {
  const world = createWorld();
  const Tags = [{ Key: '__proto__', Value: 'kept' }];
  const ResourceArns = [world.loadBalancer({ Tags })];
  Tags[0].Value = 'edited';
  world.elb('DescribeTags', { ResourceArns }).TagDescriptions[0].Tags[0].Value = 'edited';
  const [listed] = world.model.listing().loadBalancers;
  expect(Object.entries(listed.Tags)).toEqual([['__proto__', 'kept']]);
});

test('the tagging API filters by type and tag', () => {
  const { model, loadBalancer, targetGroup } = createWorld();
  const Tags = [{ Key: 'owner', Value: 'us' }];
  const ours = targetGroup({ Tags });
  loadBalancer({ Tags });
  targetGroup({ Name: 'theirs', Tags: [{ Key: 'owner', Value: 'them' }] });
  expect(
    model.call('tagging', 'GetResources', {
      ResourceTypeFilters: ['elasticloadbalancing:targetgroup'],
      TagFilters: [{ Key: 'owner', Values: ['us'] }],
    }),
  ).toEqual({ PaginationToken: '', ResourceTagMappingList: [{ ResourceARN: ours, Tags }] });
});

test('the sample VPC can be shared or repeated', () => {
  const { model, vpc } = createWorld();
  const neighbour = seedSampleVpc(model, { clusterId: 'staging' });
  const distant = seedSampleVpc(model, { clusterId: 'dev', vpcId: 'vpc-0fedcba9876543210' });
  expect(neighbour.publicSubnetIds).toEqual(vpc.publicSubnetIds);
  expect(neighbour.nodeSecurityGroupId).not.toBe(vpc.nodeSecurityGroupId);
  expect(model.picture().subnets).toHaveLength(12);
  const privateIp = '10.0.16.5';
  expect([vpc, distant].map((item) => item.addInstance({ privateIp }).zone)).toEqual([
    'us-east-1b',
    'us-east-1b',
  ]);
  expect(() => neighbour.addInstance({ privateIp })).toThrow('10.0.16.5 is in use');
});
