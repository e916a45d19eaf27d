import { expect, test } from 'vitest';
import { createWorld, outcome, permission } from './world.js';

test.each([
  { HealthCheckProtocol: 'UDP' },
  { HealthCheckPath: '/healthz' },
  { HealthCheckIntervalSeconds: 5 },
  { HealthCheckPort: 'http' },
  { HealthyThresholdCount: 1 },
  { HealthCheckProtocol: 'HTTP', HealthCheckPath: 'healthz' },
  { HealthCheckProtocol: 'HTTP', Matcher: { HttpCode: '200-600' } },
  { Port: 0 },
  { VpcId: 'vpc-0123' },
])('a target group with %j is refused', (input) => {
  expect(outcome(() => createWorld().targetGroup(input))).toBe('ValidationError');
});

test('a repeated target group is returned, and only its health check can change', () => {
  const { elb, targetGroup } = createWorld();
  const TargetGroupArn = targetGroup({ HealthCheckProtocol: 'HTTP' });
  expect(targetGroup({ HealthCheckProtocol: 'HTTP' })).toBe(TargetGroupArn);
  expect(outcome(() => targetGroup())).toBe('DuplicateTargetGroupName');
  const input = { TargetGroupArn, HealthCheckProtocol: 'TCP', Port: 1 };
  const [group] = elb('ModifyTargetGroup', input).TargetGroups;
  expect([group.Port, group.HealthCheckPath, group.Matcher]).toEqual([30080, undefined, undefined]);
});

test('client IP preservation depends on target type and protocol', () => {
  const { model, elb, targetGroup } = createWorld();
  const Key = 'preserve_client_ip.enabled';
  targetGroup();
  targetGroup({ Name: 'pods', TargetType: 'ip' });
  const TargetGroupArn = targetGroup({ Name: 'dns', TargetType: 'ip', Protocol: 'UDP' });
  const values = model.listing().targetGroups.map(({ Attributes }) => Attributes[Key]);
  expect(values).toEqual(['true', 'false', 'true']);
  const input = { TargetGroupArn, Attributes: [{ Key, Value: 'false' }] };
  expect(outcome(() => elb('ModifyTargetGroupAttributes', input))).toBe(
    'InvalidConfigurationRequest',
  );
});

test('a target is unused, initial, healthy, unhealthy, then draining', () => {
  const delays = { provisioningMs: 500, targetHealthyMs: 1000, drainingSecondMs: 1000 };
  const world = createWorld({ delays });
  const { id } = world.vpc.addInstance();
  const group = world.targetGroup();
  const after = (change) => {
    change();
    const [state] = world.health(group);
    expect(world.model.picture().targetGroups[0].Targets[0]?.TargetHealth.State).toBe(state);
    return state;
  };
  const admit = () => world.allow(world.vpc.nodeSecurityGroupId, permission(30080, '10.0.0.0/16'));
  expect(after(() => world.register(group, id))).toBe('unused');
  expect(after(() => world.listener(world.loadBalancer(), group))).toBe('initial');
  expect(after(() => world.advance(1499))).toBe('initial');
  expect(after(() => world.advance(1))).toBe('unhealthy');
  expect(after(admit)).toBe('healthy');
  expect(after(() => world.register(group, id))).toBe('healthy');
  expect(after(() => world.model.seed.setTargetHealthy(id, false))).toBe('unhealthy');
  expect(after(() => world.model.seed.setInstanceState(id, 'stopped'))).toBe('unused');
  expect(after(() => world.deregister(group, id))).toBe('draining');
  expect(after(() => world.advance(299_999))).toBe('draining');
  expect(after(() => world.advance(1))).toBeUndefined();
});

test('a draining target that is registered again stays', () => {
  const world = createWorld({ delays: { drainingSecondMs: 1 } });
  const [group, { id }] = [world.targetGroup(), world.vpc.addInstance()];
  world.register(group, id);
  world.deregister(group, id, 'i-0123');
  expect(world.model.listing().targets).toEqual([]);
  world.register(group, id);
  world.advance(1000);
  expect(world.model.listing().targets).toEqual([{ TargetGroupArn: group, Id: id, Port: 30080 }]);
});

test('one bad target fails the whole call', () => {
  const { model, vpc, register, targetGroup } = createWorld();
  const [nodes, pods] = [targetGroup(), targetGroup({ Name: 'pods', TargetType: 'ip' })];
  const [good, stopped] = [vpc.addInstance().id, vpc.addInstance({ state: 'stopped' }).id];
  expect(outcome(() => register(nodes, good, stopped))).toBe('InvalidTarget');
  expect(outcome(() => register(nodes, good, 'i-0123'))).toBe('InvalidTarget');
  expect(outcome(() => register(pods, '10.0.1.1', '8.8.8.8'))).toBe('InvalidTarget');
  expect(outcome(() => register(pods, '10.0.1.1', '192.168.0.1'))).toBe('ValidationError');
  expect(outcome(() => register(pods, '10.0.1.1', '2001:db8:1234:1a00::1'))).toBe(
    'ValidationError',
  );
  expect(model.listing().targets).toEqual([]);
});

test('targets count once per target group against the zone, or against all zones when cross-zone', () => {
  const world = createWorld({ quotas: { targetsPerZone: 2 }, delays: { drainingSecondMs: 1 } });
  const LoadBalancerArn = world.loadBalancer();
  const [a, b, c] = [1, 2, 3].map(() => world.vpc.addInstance().id);
  const groups = [80, 81, 82].map((Port) => {
    const group = world.targetGroup({ Name: `port-${Port}` });
    world.listener(LoadBalancerArn, group, { Port });
    return group;
  });
  const add = (index, ...ids) => outcome(() => world.register(groups[index], ...ids));
  expect([add(0, a, b), add(1, a), add(2, a)]).toEqual(['ok', 'ok', 'TooManyTargets']);
  world.deregister(groups[1], a);
  const Attributes = [{ Key: 'load_balancing.cross_zone.enabled', Value: 'true' }];
  world.elb('ModifyLoadBalancerAttributes', { LoadBalancerArn, Attributes });
  expect(add(2, c)).toBe('TooManyTargets');
  world.deregister(groups[0], a);
  expect(add(2, c)).toBe('ok');
});
