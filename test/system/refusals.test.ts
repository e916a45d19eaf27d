/** Settings that cannot work as written, or only just fit. */
import { describe, expect, it } from 'vitest';
import { OUTSIDER, service, setUp } from './harness.js';

describe('warnings', () => {
  it.each([
    ['a misspelt key', { 'healthcheck-intervall': '20' }, /Did you mean.*healthcheck-interval/],
    [
      'a key for Classic load balancers',
      { 'connection-idle-timeout': '60' },
      /tcp\.idle_timeout\.seconds/,
    ],
  ])('%s gets one Event, and the Service is served', async (_, annotate, why) => {
    const t = setUp();
    await t.apply(service('web', { annotate }), 35);
    t.expectReady('web');
    expect(t.warnings('web').split('\n')).toEqual([expect.stringMatching(why)]);
  });

  it('PROXY protocol with policy Local is never reported as serving', async () => {
    const t = setUp();
    const statuses = new Set();
    t.cluster.kube.onChange(() => statuses.add(t.condition('web')?.status));
    await t.apply(
      service('web', { externalTrafficPolicy: 'Local', annotate: { 'proxy-protocol': '*' } }),
      15,
    );
    t.expectNotReady('web', /HealthCheckCannotPass.*PROXY/);
    expect(statuses).not.toContain('True');
    await t.apply(service('web', { annotate: { 'proxy-protocol': '*' } }));
    t.expectReady('web');
  });
});

describe('a long list of source ranges', () => {
  const ranges = (count, second) =>
    Array.from({ length: count }, (_, index) => `100.${second}.${index}.0/24`);
  const listing = (list, annotate) =>
    service('web', {
      ports: [80, 443],
      annotate,
      loadBalancerSourceRanges: ['203.0.113.0/24', ...list],
    });

  it('is refused before any write, with the numbers', async () => {
    const t = setUp();
    await t.apply(listing([]));
    await t.expectNoWrites(() => t.apply(listing(ranges(99, 64))));
    t.expectNotReady('web', /200.*60/);
    const list = t.aws.seed.prefixList({ cidrs: ['192.0.2.0/24'], maxEntries: 30 });
    await t.expectNoWrites(() => t.apply(listing([], { 'security-group-prefix-lists': list })));
    t.expectNotReady('web', /62.*60/);
  });

  it('that just fits can be swapped for another that does', async () => {
    const t = setUp();
    await t.apply(listing(ranges(29, 64)));
    await t.throughout(
      () => t.serves('web') && !t.reaches('web', { client: OUTSIDER }),
      () => t.apply(listing(ranges(29, 65))),
    );
    t.expectReady('web');
    expect(
      t.rules(t.groups('frontend')[0].GroupId).filter((rule) => rule.includes('100.65.')),
    ).toHaveLength(58);
  });

  it('can swap one large prefix list for another', async () => {
    const t = setUp();
    const list = () => ({
      'security-group-prefix-lists': t.aws.seed.prefixList({
        cidrs: ['198.51.100.0/24'],
        maxEntries: 25,
      }),
    });
    await t.apply(listing([], list()));
    const next = list();
    await t.throughout(
      () => t.serves('web'),
      () => t.apply(listing([], next)),
    );
    t.expectReady('web');
    expect(t.rules(t.groups('frontend')[0].GroupId)).toContain(
      `tcp 80-80 ${next['security-group-prefix-lists']}`,
    );
  });
});
