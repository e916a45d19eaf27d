/** An edit that narrows access waits for nothing. */
import { describe, expect, it } from 'vitest';
import { CLIENT, INSIDER, OUTSIDER, service, setUp, watch } from './harness.js';

const WIDE = { ports: [80, 443] };
const NARROW = { ports: [80], loadBalancerSourceRanges: ['203.0.113.0/24'] };

const deny = (action) => (t) => t.aws.fail({ action, code: 'AccessDenied', times: Infinity });

const OBSTACLES = {
  'consent to a replacement': { annotate: { name: 'renamed' } },
  'a subnet that does not exist': { annotate: { subnets: 'subnet-0123456789abcdef0' } },
  'a setting that AWS refuses': {
    annotate: { 'healthcheck-healthy-threshold': '7' },
    prepare: deny('ModifyTargetGroup'),
  },
  'a replacement that never turns healthy': {
    annotate: { name: 'renamed', 'fairlead.dev/allow-replacement': 'true' },
    prepare: deny('CreateLoadBalancer'),
  },
};

describe.each([
  ['with a security group', {}],
  ['without one', { 'disable-nlb-sg': 'true' }],
])('an NLB %s is narrowed ahead of', (_, base) => {
  it.each(Object.entries(OBSTACLES))('%s', async (_name, { annotate, prepare }) => {
    const t = setUp();
    await t.apply(service('web', { ...WIDE, annotate: base }));
    prepare?.(t);
    const stop = watch(t.aws, () => t.isOpen('web', { client: CLIENT }));
    await t.apply(service('web', { ...NARROW, annotate: { ...base, ...annotate } }), 0.5);
    expect([t.isOpen('web', { client: OUTSIDER }), t.isOpen('web', { port: 443 })]).toEqual([
      false,
      false,
    ]);
    await t.wait(2);
    expect([stop(), t.condition('web').status]).toEqual([[], 'False']);
  });
});

it('an old load balancer that waits for DNS is narrowed with its successor', async () => {
  const t = setUp();
  await t.apply(service('web', WIDE));
  const old = t.hostname('web');
  const annotate = { name: 'renamed', 'fairlead.dev/allow-replacement': 'true' };
  await t.apply(service('web', { ...WIDE, annotate }));
  expect([t.hostname('web') === old, t.isOpen(old, { client: OUTSIDER })]).toEqual([false, true]);
  await t.apply(service('web', { ...NARROW, annotate }), 0.2);
  expect([t.isOpen(old, { client: OUTSIDER }), t.isOpen(old)]).toEqual([false, true]);
});

it('a load balancer that cannot be read after an unknown outcome is narrowed', async () => {
  const t = setUp();
  await t.apply(service('web', WIDE));
  deny('DescribeListeners')(t);
  t.aws.fail({ action: 'AddTags', code: 'InternalFailure', timing: 'after' });
  const annotate = { 'additional-resource-tags': 'a=b' };
  await t.apply(service('web', { ...WIDE, annotate }), 2);
  await t.apply(service('web', { ...NARROW, annotate }), 0.2);
  expect([t.isOpen('web', { client: OUTSIDER }), t.isOpen('web')]).toEqual([false, true]);
});

it('an invalid edit narrows nothing, and undoing a narrowing that waited opens all again', async () => {
  const t = setUp();
  await t.apply(service('web', WIDE));
  await t.expectNoWrites(() =>
    t.apply(service('web', { ...NARROW, annotate: { scheme: 'sideways' } })),
  );
  await t.apply(service('web', { ...NARROW, annotate: { name: 'renamed' } }));
  await t.apply(service('web', WIDE));
  expect(t.serves('web', { port: 443, client: OUTSIDER })).toBe(true);
  t.expectReady('web');
});

it("an internal NLB without groups is narrowed from the VPC's ranges ahead of consent", async () => {
  const t = setUp();
  const annotate = { scheme: 'internal', 'disable-nlb-sg': 'true' };
  await t.apply(service('web', { annotate }));
  expect(t.isOpen('web', { client: INSIDER })).toBe(true);
  const edit = {
    annotate: { ...annotate, name: 'renamed' },
    loadBalancerSourceRanges: ['10.0.100.0/24'],
  };
  await t.apply(service('web', edit), 0.5);
  expect([INSIDER, '10.0.100.7'].map((client) => t.isOpen('web', { client }))).toEqual([
    false,
    true,
  ]);
});

it("one of a port's two protocols is closed ahead of consent", async () => {
  const t = setUp();
  const [tcp, udp] = ['TCP', 'UDP'].map((protocol) => ({
    name: protocol.toLowerCase(),
    port: 53,
    nodePort: 30053,
    protocol,
  }));
  await t.apply(service('web', { ports: [tcp, udp] }));
  const open = () => ['tcp', 'udp'].map((protocol) => t.isOpen('web', { port: 53, protocol }));
  expect(open()).toEqual([true, true]);
  await t.apply(service('web', { ports: [tcp], annotate: { name: 'renamed' } }), 0.5);
  expect(open()).toEqual([true, false]);
});
