/** What the two conditions say, and when. */
import { describe, expect, it } from 'vitest';
import { summarise } from '../../lib/control/health-summary.js';
import { ccmService, MINUTE, podService, service, setUp, slice } from './harness.js';

const said = (condition) => `${condition?.status} ${condition?.reason}: ${condition?.message}`;
const healthReads = (t) => t.aws.calls.filter(({ action }) => /^Describe.*Health$/.test(action));
const podOn = (t, node) => ({
  addresses: [t.aws.seed.podAddress(t.instances[node].id)],
  nodeName: `node-${node}`,
});
const unready = (pod) => ({ ...pod, conditions: { ready: false } });
const classic = (name) => {
  const { metadata, spec, ...rest } = ccmService(name);
  return { ...rest, metadata: { name, namespace: 'default' }, spec };
};

async function failing(t) {
  const records = await t.world.scope(t.cluster).ledger.list('service');
  return summarise([...records.values()], t.world.clock.now()).failing.examples;
}

describe('LoadBalancerServing', () => {
  it('is unknown until one read for each port, and then costs no call', async () => {
    const t = setUp({
      settings: { auditMinutes: 60 },
      aws: { delays: { targetHealthyMs: 60_000 } },
    });
    await t.apply(service('web', { ports: [80, 443] }), 1);
    expect([t.serving('web').status, healthReads(t)]).toEqual(['Unknown', []]);
    await t.wait(50);
    expect([said(t.serving('web')), healthReads(t).length]).toEqual([
      'True Serving: Every port has a healthy target.',
      2,
    ]);
  });

  it.each([
    ['an NLB', service('web')],
    ['a Classic ELB', classic('web')],
    [
      'an NLB whose repair is paused',
      service('web', { annotate: { 'fairlead.dev/pause-repair': 'true' } }),
    ],
  ])('follows the health of the targets of %s, with backoff and one Event', async (_, manifest) => {
    const t = setUp();
    const setHealthy = (healthy) => {
      for (const { id } of t.instances) t.aws.seed.setTargetHealthy(id, healthy);
    };
    await t.apply(manifest);
    expect(t.serving('web').status).toBe('True');
    setHealthy(false);
    await t.wait(11);
    expect(said(t.serving('web'))).toMatch(/^False TargetsUnhealthy: Port 80: .*AWS says: \w/);
    t.expectReady('web');
    const before = healthReads(t).length;
    await t.wait(60);
    expect(healthReads(t).length - before).toBeLessThanOrEqual(20);
    expect(t.events('web', 'TargetsUnhealthy')).toHaveLength(1);
    expect(await failing(t)).toEqual(['default/web (TargetsUnhealthy)']);
    setHealthy(true);
    await t.wait(5.1);
    expect([t.serving('web').status, await failing(t)]).toEqual(['True', []]);
  });

  it('names the zone when the only pod is where the load balancer is not, without a read', async () => {
    const t = setUp({ settings: { auditMinutes: 60 } });
    t.cluster.kube.apply(slice('web', [podOn(t, 2)]));
    const subnets = t.vpc.publicSubnetIds.slice(0, 2).join();
    await t.apply(podService('web', { annotate: { subnets } }), 30);
    expect(said(t.serving('web'))).toMatch(
      /^False ZoneNotEnabled: Port 80: .* in us-east-1c, .* only in us-east-1a, us-east-1b/,
    );
    expect([t.events('web', 'ZoneNotEnabled').length, healthReads(t)]).toEqual([1, []]);
    await t.apply(slice('web', [podOn(t, 0)]), 3);
    expect(t.serving('web').status).toBe('True');
  });

  it.each([
    ['pods', podService('web')],
    ['nodes', service('web')],
  ])(
    'is false at once when a Service that targets %s has no endpoint, with no alarm',
    async (_, manifest) => {
      const t = setUp();
      const pod = podOn(t, 0);
      t.cluster.kube.apply(slice('web', [pod]));
      await t.apply(manifest);
      expect(t.serving('web').status).toBe('True');
      await t.apply(slice('web', []), 0.1);
      expect([t.serving('web').reason, await failing(t)]).toEqual(['NoEndpoints', []]);
      t.expectReady('web');
      await t.apply(slice('web', [pod]), 3);
      await t.apply(slice('web', [unready(pod)]), 1);
      expect(t.serving('web').reason).toBe('NoEndpoints');
    },
  );

  it('does not vouch for a pod that has replaced the one that was healthy', async () => {
    const t = setUp();
    t.cluster.kube.apply(slice('web', [podOn(t, 0)]));
    await t.apply(podService('web'));
    await t.apply(slice('web', [podOn(t, 1)]), 0.1);
    expect(t.serving('web').status).toBe('Unknown');
    await t.wait(3);
    expect(t.serving('web').status).toBe('True');
  });

  it('names the one port that does not serve', async () => {
    const t = setUp();
    t.aws.fail({
      action: 'CreateListener',
      code: 'ValidationError',
      times: Infinity,
      when: ({ input }) => input.Port === 443,
    });
    await t.apply(service('web', { ports: [80, 443] }));
    expect(said(t.serving('web'))).toMatch(/^False NoListener: Port 443: [^:]*$/);
  });

  it('is false for a Service that is refused, and goes with the other condition', async () => {
    const t = setUp();
    await t.apply(service('web', { annotate: { scheme: 'sideways' } }), 1);
    expect(t.serving('web').reason).toBe('NoLoadBalancer');
    await t.apply(service('web', { type: 'ClusterIP' }), 1);
    expect(t.get('web').status.conditions).toEqual([]);
  });
});

describe('LoadBalancerReady', () => {
  it('is true while AWS rejects one node of three, and an error that is fixed goes at once', async () => {
    const t = setUp();
    const bad = t.instances[0].id;
    const when = ({ input }) => input.Targets.some(({ Id }) => Id === bad);
    t.aws.fail({
      action: 'RegisterTargets',
      code: 'InvalidTarget',
      message: 'It is odd',
      times: Infinity,
      when,
    });
    await t.apply(service('web'));
    t.expectReady('web');
    expect([t.serving('web').status, t.warnings('web')]).toEqual([
      'True',
      expect.stringMatching(/It is odd/),
    ]);
    await t.apply(service('web', { annotate: { 'healthcheck-interval': 'often' } }), 2);
    t.expectNotReady('web', /often/);
    await t.apply(service('web'), 0.1);
    t.expectReady('web');
  });

  it.each([
    ['a throttled call', /^CreateListener$/, 'Throttling', /Throttl/],
    ['a rule for its targets', /^AuthorizeSecurityGroupIngress$/, 'InternalFailure', /./],
  ])('is false once an edit has waited a minute for %s', async (_, action, code, why) => {
    const t = setUp();
    await t.apply(service('web'));
    const fault = t.aws.fail({ action, code, times: Infinity });
    await t.apply(service('web', { ports: [80, 443] }), 1.1);
    t.expectNotReady('web', why);
    fault.cancel();
    await t.wait(4);
    t.expectReady('web');
  });

  it('is false while a replacement takes more than a minute, and the Service serves throughout', async () => {
    const t = setUp();
    await t.apply(service('web'));
    const annotate = { scheme: 'internal', 'fairlead.dev/allow-replacement': 'true' };
    await t.apply(service('web', { annotate }), 1.1);
    t.expectNotReady('web', /^Replacing/);
    const shown = new Set();
    t.world.clock.every(1000, () => shown.add(t.serving('web').status));
    await t.wait(4);
    t.expectReady('web');
    expect([...shown]).toEqual(['True']);
  });

  it('stays true through an edit that takes seconds', async () => {
    const t = setUp();
    await t.apply(service('web'));
    const since = t.condition('web').lastTransitionTime;
    await t.apply(service('web', { loadBalancerSourceRanges: ['203.0.113.0/24'] }));
    expect(t.condition('web')).toMatchObject({ status: 'True', lastTransitionTime: since });
  });
});

it('one problem gives one Event, however its details change', async () => {
  const t = setUp();
  await t.apply(service('web'));
  t.aws.fail({ action: 'RegisterTargets', code: 'AccessDenied', times: Infinity });
  for (let index = 0; index < 8; index++) {
    t.cluster.addNode(`more-${index}`);
    await t.world.advance(2 * MINUTE);
  }
  expect(t.events('web').filter(({ type }) => type === 'Warning')).toHaveLength(1);
  t.expectNotReady('web', /AccessDenied/);
});

it('an edit that changes nothing leaves a Service of an observe-only cluster ready', async () => {
  const t = setUp();
  await t.apply(service('web'));
  t.cluster.settings = { ...t.cluster.settings, observeOnly: true };
  await t.apply(service('web', { annotate: { 'fairlead.dev/deletion-policy': 'Retain' } }));
  t.expectReady('web');
  await t.apply(service('web', { ports: [81] }), 1.1);
  t.expectNotReady('web', /ObserveOnly/);
});

it('a serving condition that is missing, as after an upgrade of the forwarder, comes back', async () => {
  const t = setUp();
  await t.apply(service('web'));
  t.cluster.stopForwarder();
  t.cluster.kube.patch('Service', 'web', { status: { conditions: [t.condition('web')] } });
  expect(t.serving('web')).toBeUndefined();
  t.cluster.startForwarder();
  await t.wait(0.1);
  expect(t.serving('web').status).toBe('True');
});

it('a pod in a crash loop that never passes its health check is told of once', async () => {
  const t = setUp();
  const pod = podOn(t, 0);
  t.aws.seed.setTargetHealthy(pod.addresses[0], false);
  t.cluster.kube.apply(podService('web'));
  for (let round = 0; round < 4; round++) {
    await t.apply(slice('web', [pod]), 6);
    await t.apply(slice('web', [unready(pod)]), 2);
  }
  expect(['TargetsUnhealthy', 'NoTargets'].map((reason) => t.events('web', reason).length)).toEqual(
    [1, 1],
  );
});

it('conditions that someone overwrites are put back by the next inventory', async () => {
  const t = setUp();
  await t.apply(service('web'), 6);
  const conditions = t
    .get('web')
    .status.conditions.map((each) => ({ ...each, status: 'False', reason: 'Hand' }));
  t.cluster.kube.patch('Service', 'web', { status: { conditions } });
  await t.wait(5.1);
  expect([t.condition('web').status, t.serving('web').status]).toEqual(['True', 'True']);
});

it('many Services that stop serving together are read within the budget', async () => {
  const t = setUp({ aws: { delays: {} } });
  for (const { id } of t.instances) t.aws.seed.setTargetHealthy(id, false);
  const names = Array.from({ length: 30 }, (_, index) => `web-${index}`);
  for (const name of names) t.cluster.kube.apply(service(name, { ports: [80, 443] }));
  await t.wait(1);
  t.aws.throttling = true;
  await t.wait(25);
  expect(new Set(names.map((name) => t.serving(name).reason))).toEqual(
    new Set(['TargetsUnhealthy']),
  );
  expect(t.aws.calls.filter(({ error }) => error === 'Throttling')).toEqual([]);
});
