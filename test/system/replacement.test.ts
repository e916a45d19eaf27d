import { describe, expect, it } from 'vitest';
import { ccmService, INSIDER, MINUTE, service, setUp } from './harness.js';

const CONSENT = 'fairlead.dev/allow-replacement';
const INTERNAL = { scheme: 'internal' };
const PROTECTED = { attributes: 'deletion_protection.enabled=true' };

const hostnames = (t) => t.aws.listing().loadBalancers.map(({ DNSName }) => DNSName);
const serves = (t, name = 'web') => t.serves(name, { client: INSIDER });

async function internal(annotate = {}, settings = {}) {
  const t = setUp({ settings });
  await t.apply(service('web', { annotate: { ...INTERNAL, ...annotate } }));
  return { ...t, old: t.hostname('web') };
}

describe('a change that needs a new load balancer', () => {
  it.each([
    ['the scheme', { scheme: 'internet-facing' }],
    ['the name', { name: 'edge' }],
    ['the security groups', { 'disable-nlb-sg': 'true' }],
    ['the addresses', { subnets: 'private-a', 'private-ipv4-addresses': '10.0.130.9' }],
  ])('waits for consent, then overlaps: %s', async (_, change) => {
    const t = await internal();
    const annotate = { ...INTERNAL, ...change };
    await t.expectNoWrites(() => t.apply(service('web', { annotate }), 25));
    t.expectNotReady('web', new RegExp(`${CONSENT}=${t.old}`));
    const added = t.cluster.addNode('later');
    await t.wait(1);
    expect(t.targets('web')).toContain(added.id);

    let publishedServing = true;
    t.cluster.kube.onChange(() => {
      publishedServing &&= serves(t);
    });
    await t.throughout(
      () => serves(t) && serves(t, t.old),
      async () => {
        t.cluster.kube.apply(service('web', { annotate: { ...annotate, [CONSENT]: t.old } }));
        await t.world.until(() => t.hostname('web') !== t.old, 7 * MINUTE);
        await t.wait(9.9);
      },
    );
    await t.throughout(
      () => serves(t),
      () => t.wait(5),
    );
    expect([publishedServing, hostnames(t), t.aws.listing().targetGroups.length]).toEqual([
      true,
      [t.hostname('web')],
      1,
    ]);
    t.expectReady('web');
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('consent by hostname serves once; true serves always', async () => {
    const t = await internal({}, { dnsWaitMinutes: 1 });
    await t.apply(service('web', { annotate: { [CONSENT]: t.old } }), 10);
    const second = t.hostname('web');
    expect(hostnames(t)).toEqual([second]);
    await t.expectNoWrites(() =>
      t.apply(service('web', { annotate: { ...INTERNAL, [CONSENT]: t.old } })),
    );
    t.expectNotReady('web', new RegExp(second));
    for (const scheme of ['internal', 'internet-facing']) {
      await t.apply(service('web', { annotate: { scheme, [CONSENT]: 'true' } }), 10);
      expect([t.balancer('web').Scheme, hostnames(t).length]).toEqual([scheme, 1]);
    }
  });

  it('is not published while its targets are unhealthy, and goes if the change is undone', async () => {
    const t = await internal();
    for (const { id } of t.instances) t.aws.seed.setTargetHealthy(id, false);
    await t.apply(service('web', { annotate: { [CONSENT]: 'true' } }), 30);
    expect([t.hostname('web'), hostnames(t).length]).toEqual([t.old, 2]);
    await t.apply(service('web', { annotate: INTERNAL }));
    expect([hostnames(t), t.groups('frontend').length]).toEqual([[t.old], 1]);
    t.expectReady('web');
  });

  it('keeps both current while they overlap, and counts the DNS wait from publication', async () => {
    const t = await internal();
    t.cluster.kube.apply(service('web', { annotate: { [CONSENT]: 'true' } }));
    await t.wait(1);
    const { id } = t.cluster.addNode('later');
    await t.wait(0.5);
    expect(t.aws.listing().targets.filter(({ Id }) => Id === id)).toHaveLength(2);
    t.cluster.stopForwarder();
    await t.wait(40);
    t.cluster.startForwarder();
    await t.wait(9);
    expect([t.hostname('web') === t.old, serves(t, t.old)]).toEqual([false, true]);
    await t.wait(3);
    expect(hostnames(t)).toHaveLength(1);
  });

  it.each([0.02, 1, 8])(
    'both go when the Service is deleted %f minutes into it',
    async (minutes) => {
      const t = await internal();
      await t.apply(service('web', { annotate: { [CONSENT]: 'true' } }), minutes);
      await t.remove('web');
      t.expectNothingLeft();
    },
  );

  it('leaves the old one serving when AWS refuses the new', async () => {
    const t = await internal();
    t.aws.quotas.loadBalancers = 1;
    await t.throughout(
      () => serves(t),
      () => t.apply(service('web', { annotate: { [CONSENT]: 'true' } }), 30),
    );
    t.expectNotReady('web', /QuotaExceeded/);
    expect(t.hostname('web')).toBe(t.old);
  });
});

describe('a replacement that cannot overlap the old load balancer', () => {
  it('a fixed name: says so first, even under standing consent', async () => {
    const t = await internal({ name: 'edge', [CONSENT]: 'true' });
    await t.expectNoWrites(() =>
      t.apply(service('web', { annotate: { name: 'edge', [CONSENT]: 'true' } }), 25),
    );
    t.expectNotReady('web', /cannot overlap.*edge.*outage/);
    await t.apply(service('web', { annotate: { name: 'edge', [CONSENT]: t.old } }), 8);
    expect([t.serves('web'), t.balancer('web').LoadBalancerName]).toEqual([true, 'edge']);
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('Elastic IPs: the new one gets them once the old has let go', async () => {
    const t = setUp();
    const eip = t.aws.seed.elasticIp();
    const annotate = { subnets: 'public-a', 'eip-allocations': eip };
    await t.apply(ccmService('web', { annotate: { ...annotate, 'disable-nlb-sg': 'true' } }));
    const old = t.hostname('web');
    const next = { ...annotate, 'disable-nlb-sg': 'false' };
    await t.expectNoWrites(() => t.apply(ccmService('web', { annotate: next })));
    t.expectNotReady('web', new RegExp(`cannot overlap.*${eip}`));
    await t.apply(ccmService('web', { annotate: { ...next, [CONSENT]: old } }), 9);
    t.expectReady('web');
    expect(t.balancer('web').SecurityGroups).toHaveLength(2);
    expect(t.balancer('web').AvailabilityZones[0].LoadBalancerAddresses[0].AllocationId).toBe(eip);
  });
});

describe('replacing a load balancer that has deletion protection', () => {
  const protection = (t, Value) => {
    const [{ LoadBalancerArn }] = t.aws.listing().loadBalancers;
    t.aws.call('elb', 'ModifyLoadBalancerAttributes', {
      LoadBalancerArn,
      Attributes: [{ Key: 'deletion_protection.enabled', Value }],
    });
  };

  it.each([
    ['by hand', {}],
    ['by the annotation', PROTECTED],
  ])('set %s is not lifted for a replacement', async (_, annotate) => {
    const t = await internal(annotate);
    protection(t, 'true');
    await t.apply(service('web', { annotate: { ...annotate, [CONSENT]: t.old } }), 40);
    expect([t.serves('web'), serves(t, t.old)]).toEqual([true, true]);
    expect(t.warnings('web')).toMatch(/deletion protection/);
    protection(t, 'false');
    await t.wait(6);
    expect(hostnames(t)).toEqual([t.hostname('web')]);
    t.expectReady('web');
  });

  it('keeps the old one serving where they cannot overlap, and the change can be undone', async () => {
    const t = await internal({ name: 'edge' });
    protection(t, 'true');
    await t.throughout(
      () => serves(t),
      async () => {
        await t.apply(service('web', { annotate: { name: 'edge', [CONSENT]: t.old } }), 20);
        t.expectNotReady('web', /deletion protection/);
        await t.apply(service('web', { annotate: { ...INTERNAL, name: 'edge' } }));
      },
    );
    t.expectReady('web');
    protection(t, 'false');
    await t.expectNoWrites(() => t.wait(20));
  });
});

it('other settings and a full resend replace nothing', async () => {
  const t = setUp({ settings: { nlbSecurityGroupMode: undefined } });
  await t.apply(ccmService('bare', { annotate: { [CONSENT]: 'true' } }));
  await t.apply(service('web', { annotate: { [CONSENT]: 'true' } }));
  const before = hostnames(t);
  await t.expectNoWrites(async () => {
    t.cluster.settings = { ...t.cluster.settings, nlbSecurityGroupMode: 'Managed', replaces: [] };
    t.cluster.stopForwarder();
    t.cluster.startForwarder();
    await t.apply(service('web', { annotate: { scheme: '', [CONSENT]: 'true' } }), 30);
  });
  expect(['bare', 'web'].map(t.hostname)).toEqual(before);
});

it('backs off while deletion protection blocks a replacement that cannot overlap', async () => {
  const t = setUp();
  const named = (protection, more = {}) => ({
    annotate: { name: 'fixed', attributes: `deletion_protection.enabled=${protection}`, ...more },
  });
  await t.apply(service('web', named(true)));
  const old = t.hostname('web');
  const edit = { scheme: 'internal', 'fairlead.dev/allow-replacement': old };
  await t.apply(service('web', named(true, edit)), 10);
  t.expectNotReady('web', /DeletionBlocked/);
  expect(t.writes().filter(({ action }) => action === 'DeleteLoadBalancer').length).toBeLessThan(
    25,
  );

  const { id } = t.cluster.addNode('later');
  await t.wait(1);
  expect([t.hostname('web'), t.targets('web').includes(id)]).toEqual([old, true]);

  await t.apply(service('web', named(false, edit)), 0.5);
  expect(t.aws.listing().loadBalancers.map(({ Scheme }) => Scheme)).toEqual(['internal']);
  await t.wait(5);
  t.expectReady('web');
});
