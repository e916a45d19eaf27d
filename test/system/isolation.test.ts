/** One Service's trouble, or one cluster's, stays its own. */
import { describe, expect, it } from 'vitest';
import { ccmService, drive, MINUTE, service, setUp } from './harness.js';

const names = (count) => Array.from({ length: count }, (_, index) => `web-${index}`);

describe('trouble', () => {
  it('a quota shows on its Service once, is retried with capped backoff, and harms no other', async () => {
    const t = setUp({ aws: { quotas: { loadBalancers: 1 } } });
    await t.apply(service('first'));
    await t.apply(service('second'), 120);
    t.expectNotReady('second', /QuotaExceeded.*Service Quotas/);
    expect(t.events('second', 'QuotaExceeded')).toHaveLength(1);
    const attempts = t.aws.calls.filter(
      ({ action, error }) => action === 'CreateLoadBalancer' && error === 'TooManyLoadBalancers',
    );
    const gaps = attempts.slice(1).map(({ at }, index) => at - attempts[index].at);
    expect(gaps[0]).toBeLessThan(10_000);
    expect(Math.max(...gaps)).toBeLessThan(6 * MINUTE);
    expect(attempts.length).toBeLessThan(50);

    await t.apply(service('first', { ports: [80, 443] }), 0.5);
    expect([t.isOpen('first', { port: 443 }), t.warnings('first')]).toEqual([true, '']);
    t.aws.quotas.loadBalancers = 2;
    await t.wait(10);
    t.expectReady('second');
  });

  it('an instance that stops before it is registered keeps no other out', async () => {
    const t = setUp();
    await t.apply(service('first'));
    t.aws.seed.setInstanceState(t.instances[0].id, 'stopped');
    await t.apply(service('second'));
    expect([t.serves('second'), t.targets('second').length]).toEqual([true, 2]);
    expect(t.warnings('second')).toContain(t.instances[0].id);
  });

  it('a load balancer that is full of targets can still swap them', async () => {
    const t = setUp({ aws: { quotas: { targetsPerLoadBalancer: 6 } } });
    await t.apply(service('web', { ports: [80, 443] }));
    t.cluster.kube.delete('Node', 'node-0');
    const added = t.cluster.addNode('later');
    await t.wait(1);
    for (const port of [80, 443]) expect(t.targets('web', port)).toContain(added.id);
    t.cluster.addNode('surplus');
    await t.wait(1);
    t.expectReady('web');
    expect(t.warnings('web')).toMatch(/TargetsCapped.*target-node-labels/);
    expect(t.serves('web')).toBe(true);
  });

  it('a load balancer that fails to provision is reported', async () => {
    const t = setUp();
    await t.apply(service('web'), 0.5);
    t.aws.seed.setLoadBalancerState(t.balancer('web').LoadBalancerArn, 'failed');
    await t.wait(1);
    t.expectNotReady('web', /ProvisioningFailed/);
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('a role without rights says what to do, and a deletion waits for it', async () => {
    const t = setUp();
    await t.apply(service('old'));
    const fault = t.aws.fail({ code: 'AccessDenied', times: Infinity });
    t.cluster.kube.delete('Service', 'old');
    await t.apply(service('new'), 30);
    for (const name of ['old', 'new']) t.expectNotReady(name, /AccessDenied.*Redeploy/);
    fault.cancel();
    await t.wait(15);
    expect([t.get('old'), t.serves('new')]).toEqual([undefined, true]);
  });

  it('a burst of Services converges under throttling', async () => {
    const t = setUp({ aws: { throttling: true } });
    for (const name of names(30)) t.cluster.kube.apply(service(name));
    await t.wait(12);
    expect(t.aws.calls.some(({ error }) => error === 'Throttling')).toBe(true);
    expect(names(30).filter((name) => !t.serves(name))).toEqual([]);
    for (const name of names(30)) t.cluster.kube.delete('Service', name);
    await t.wait(12);
    t.expectNothingLeft();
  });
});

describe("rules on the nodes' group", () => {
  it('stay at one for a hundred two-port Services', async () => {
    const t = setUp({ aws: { quotas: { loadBalancers: 100 } } });
    for (const name of names(100)) t.cluster.kube.apply(service(name, { ports: [80, 443] }));
    await t.wait(6);
    expect(t.rules()).toHaveLength(1);
    expect(names(100).filter((name) => !t.serves(name, { port: 443 }))).toEqual([]);
  });

  it('at the quota fail only the new Service, with the numbers', async () => {
    const t = setUp({ settings: { nlbSecurityGroupMode: undefined } });
    const ranges = (count) => [
      '203.0.113.0/24',
      ...names(count - 1).map((_, index) => `100.64.${index}.0/24`),
    ];
    await t.apply(ccmService('large', { loadBalancerSourceRanges: ranges(40) }));
    await t.apply(ccmService('late', { loadBalancerSourceRanges: ranges(40) }));
    t.expectNotReady('late', /43.*60/);
    expect([t.rules().length, t.hostname('late')]).toEqual([43, undefined]);
    await t.apply(ccmService('small'));
    expect([t.serves('large'), t.serves('small')]).toEqual([true, true]);
    await t.remove('large');
    await t.wait(10);
    expect(t.serves('late')).toBe(true);
  });

  it('can be swapped for others by a Service that fills most of the quota', async () => {
    const t = setUp({ settings: { nlbSecurityGroupMode: undefined } });
    const listing = (second) =>
      ccmService('web', {
        loadBalancerSourceRanges: [
          '203.0.113.0/24',
          ...names(40).map((_, index) => `100.${second}.${index}.0/24`),
        ],
      });
    await t.apply(listing(64));
    await t.throughout(
      () => t.serves('web'),
      () => t.apply(listing(65), 10),
    );
    // Either outcome is safe, as long as the Service says which.
    const swapped = t.reaches('web', { client: '100.65.39.1' });
    expect(t.reaches('web', { client: '100.64.39.1' })).toBe(!swapped);
    if (!swapped) t.expectNotReady('web', /no room/);
  });
});

describe('two clusters in one VPC', () => {
  async function twins() {
    const t = setUp();
    const cluster = t.world.addCluster('staging');
    cluster.addNode('node-0');
    cluster.startForwarder();
    t.markStart();
    const other = drive(t.world, cluster);
    // A restored backup gives a Service the same UID in both.
    const { metadata, ...rest } = service('web', { ports: [{ port: 80, nodePort: 30100 }] });
    const manifest = { ...rest, metadata: { ...metadata, uid: 'same-uid' } };
    cluster.kube.apply(manifest);
    await t.apply(manifest);
    return { t, other };
  }

  it('the same Service in both gets disjoint resources, and outlives its twin', async () => {
    const { t, other } = await twins();
    expect([
      t.targets('web').length,
      other.targets('web').length,
      t.groups('backend').length,
    ]).toEqual([3, 1, 2]);
    await t.throughout(
      () => other.serves('web'),
      () => t.remove('web'),
    );
    await t.expectNoWrites(() => t.wait(25));
    await other.remove('web');
    t.expectNothingLeft();
  });

  it('a cluster that is taken out of the fleet keeps its load balancers', async () => {
    const { t, other } = await twins();
    other.cluster.stopForwarder();
    t.world.clusters.delete('staging');
    await t.expectNoWrites(() => t.wait(60));
    expect(other.serves('web')).toBe(true);
  });
});
