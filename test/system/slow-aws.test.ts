/** No sequence of calls needs to fit into one invocation. */
import { expect, it } from 'vitest';
import { MINUTE, OUTSIDER, podService, service, setUp, slice } from './harness.js';

const PORTS = Array.from({ length: 50 }, (_, index) => 1000 + index);

function slowWorld(settings = {}) {
  const t = setUp({
    settings: { rulesPerSecurityGroup: 120, ...settings },
    aws: { quotas: { rulesPerGroup: 120 } },
  });
  t.world.latencyMs.aws = 1000;
  const killed = [];
  t.world.onInvocation = (ended) =>
    // An attempt to delete a security group fails by design while it is in use.
    ended.failed && ended.function !== 'delete-security-group' && killed.push(ended.function);
  const manifest = (delay, rest = {}) => {
    const attributes = `deregistration_delay.timeout_seconds=${delay}`;
    const annotate = { 'ssl-cert': t.vpc.certificateArn, 'target-group-attributes': attributes };
    return service('web', { ports: PORTS, annotate, ...rest });
  };
  const soon = async (done, minutes) => {
    for (let waited = 0; waited < minutes * 4 && !done(); waited++)
      await t.world.advance(MINUTE / 4);
    expect(done()).toBe(true);
  };
  const isUp = () => t.condition('web')?.status === 'True' && t.serving('web').status === 'True';
  return { ...t, killed, manifest, soon, isUp };
}

const delays = (t) => [
  ...new Set(
    t.aws.listing().targetGroups.map((g) => g.Attributes['deregistration_delay.timeout_seconds']),
  ),
];

it('a 50-port Service is created, audited, edited and deleted at one second a call', async () => {
  const t = slowWorld();
  t.cluster.kube.apply(t.manifest(10));
  await t.soon(t.isUp, 12);
  expect(t.listeners('web')).toHaveLength(50);

  const { TargetGroupArn } = t.targetGroup('web', 1049);
  const Attributes = [{ Key: 'deregistration_delay.timeout_seconds', Value: '99' }];
  t.aws.call('elb', 'ModifyTargetGroupAttributes', { TargetGroupArn, Attributes });
  await t.soon(() => delays(t).length === 1, 20);
  expect(t.events('web', 'DriftRepaired')).toHaveLength(1);

  // In the middle of the next audit.
  t.aws.calls.length = 0;
  await t.soon(
    () => t.aws.calls.some(({ action }) => action === 'DescribeListenerCertificates'),
    15,
  );
  const added = t.cluster.addNode('later');
  t.cluster.kube.apply(t.manifest(20, { loadBalancerSourceRanges: ['203.0.113.0/24'] }));
  await t.soon(() => !t.isOpen('web', { port: 1049, client: OUTSIDER }), 1);
  await t.soon(() => delays(t).join() === '20' && t.targets('web', 1049).includes(added.id), 6);
  await t.wait(20);
  expect([t.isUp(), t.events('web', 'DriftRepaired').length]).toEqual([true, 1]);

  await t.remove('web');
  expect(t.killed).toEqual([]);
  t.expectNothingLeft();
});

it('a 50-port Service is read back after a lost ledger at one second a call', async () => {
  const t = slowWorld();
  t.cluster.kube.apply(t.manifest(10));
  await t.soon(t.isUp, 12);
  t.world.table.lose();
  t.cluster.kube.apply(t.manifest(20));
  await t.soon(() => delays(t).join() === '20' && t.isUp(), 15);
  expect([t.killed, t.aws.listing().loadBalancers.length]).toEqual([[], 1]);
});

it('a large load balancer is adopted although reading it takes several runs', async () => {
  const t = slowWorld({ allowAdoption: true });
  const ports = PORTS.slice(0, 20);
  const withPolicy = (name, annotate) =>
    service(name, { ports, annotate: { 'ssl-cert': t.vpc.certificateArn, ...annotate } });
  await t.apply(withPolicy('old', { 'fairlead.dev/deletion-policy': 'Retain' }), 8);
  const { LoadBalancerArn, DNSName } = t.balancer('old');
  await t.remove('old');
  t.cluster.kube.apply(withPolicy('web', { 'fairlead.dev/adopt': LoadBalancerArn }));
  await t.soon(t.isUp, 20);
  expect([t.hostname('web'), t.killed]).toEqual([DNSName, []]);
});

it('ports take turns, and an edit has its own, while pods change faster than AWS takes the calls', async () => {
  const t = slowWorld();
  const ports = PORTS.map((port) => ({ name: `p${port}`, port, targetPort: 8080 }));
  const setPods = () => {
    const pod = t.aws.seed.podAddress(t.instances[0].id);
    t.cluster.kube.apply(
      slice('web', [pod], { ports: ports.map(({ name }) => ({ name, port: 8080 })) }),
    );
  };
  setPods();
  await t.apply(podService('web', { ports }), 6);
  t.world.clock.every(30_000, setPods);
  await t.wait(1);
  t.aws.calls.length = 0;
  const annotate = { 'cross-zone-load-balancing-enabled': 'true' };
  await t.apply(podService('web', { ports, annotate }), 3);
  const registering = t.aws.calls.filter(({ action }) => action === 'RegisterTargets');
  expect(new Set(registering.map(({ input }) => input.TargetGroupArn)).size).toBe(50);
  expect(t.balancer('web').Attributes['load_balancing.cross_zone.enabled']).toBe('true');
});

it("an old load balancer's long teardown does not hold up the narrowing of its successor", async () => {
  const t = slowWorld();
  await t.apply(service('web', { ports: PORTS }), 6);
  const annotate = { name: 'renamed', 'fairlead.dev/allow-replacement': 'true' };
  t.cluster.kube.apply(service('web', { ports: PORTS, annotate }));
  await t.soon(() => t.aws.calls.some(({ action }) => action === 'DeleteLoadBalancer'), 30);
  t.world.latencyMs.aws = 2000;
  const loadBalancerSourceRanges = ['203.0.113.0/24'];
  await t.apply(service('web', { ports: PORTS, annotate, loadBalancerSourceRanges }), 1);
  expect(t.isOpen('web', { port: 1000, client: OUTSIDER })).toBe(false);
});
