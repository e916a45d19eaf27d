/** Races inside one cluster's ordinary work. Those over a lost etcd or ledger are in restores. */
import { describe, expect, it } from 'vitest';
import { LIMITS } from '../../lib/messages/limits.js';
import {
  allowByHand,
  ccmService,
  FINALIZER,
  MINUTE,
  service,
  setUp,
  usersGroup,
  watch,
} from './harness.js';

const kindOf = ({ body }) => JSON.parse(body).kind;

/** Makes the first operation that matches go wrong. The result says whether one did. */
function once(world, matches, mishap) {
  let happened = false;
  world.mishap = (operation) => {
    if (happened || !matches(operation)) return undefined;
    happened = true;
    return mishap;
  };
  return () => happened;
}

describe('an invalid edit of a live Service', () => {
  const broken = service('web', { ports: [443], annotate: { 'healthcheck-interval': 'often' } });

  it('keeps its last good state and its claims, and its targets stay current', async () => {
    const t = setUp();
    t.cluster.kube.apply(service('other'));
    await t.apply(service('web'));
    await t.expectNoWrites(() => t.apply(broken, 25));
    t.expectNotReady('web', /often.*keeps serving/);
    await t.throughout(
      () => t.serves('web'),
      () => t.remove('other'),
    );
    const added = t.cluster.addNode('later');
    await t.wait(1);
    expect(t.targets('web')).toContain(added.id);
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('is repaired towards its last good state', async () => {
    const t = setUp();
    await t.apply(service('web'));
    await t.apply(broken);
    t.aws.call('elb', 'DeleteListener', { ListenerArn: t.listeners('web')[0].ListenerArn });
    await t.wait(13);
    expect(t.listeners('web').map(({ Port }) => Port)).toEqual([80]);
  });
});

describe('the last claim goes while a new one arrives', () => {
  it.each([-1000, -400, -200, -100, 0, 100, 200, 400, 600, 1000, 5000, 30_000])(
    '%i ms apart',
    async (ms) => {
      const t = setUp();
      await t.apply(service('old'));
      const stop = watch(t.aws, () =>
        t.aws.listing().loadBalancers.every((each) => {
          const listening = t.listeners('new').length > 0 && each.DNSName === t.hostname('new');
          return !listening || t.isOpen('new');
        }),
      );
      t.world.clock.after(1000, () => t.cluster.kube.delete('Service', 'old'));
      t.world.clock.after(1000 + ms, () => t.cluster.kube.apply(service('new')));
      await t.wait(6);
      expect(stop()).toEqual([]);
      expect([t.get('old'), t.serves('new'), t.warnings('new')]).toEqual([undefined, true, '']);
      expect(t.groups('backend')).toHaveLength(1);
      await t.remove('new');
      t.expectNothingLeft();
    },
  );

  it('a shared rule lasts as long as any user', async () => {
    const t = setUp();
    for (const name of ['a', 'b', 'c']) await t.apply(service(name));
    await t.throughout(
      () => t.serves('b'),
      async () => {
        await t.remove('a');
        await t.remove('c');
      },
    );
    expect(t.rules()).toHaveLength(1);
  });

  it('no traffic moves to a port until its rule has been made', async () => {
    const t = setUp();
    const annotate = { 'security-groups': usersGroup(t) };
    await t.apply(service('web', { annotate, ports: [{ port: 80, nodePort: 30100 }] }));
    const fault = t.aws.fail({
      action: 'AuthorizeSecurityGroupIngress',
      code: 'RequestLimitExceeded',
      times: Infinity,
    });
    await t.throughout(
      () => t.isOpen('web'),
      async () => {
        await t.apply(service('web', { annotate, ports: [{ port: 80, nodePort: 31900 }] }));
        expect(t.targetGroup('web').Port).toBe(30100);
        fault.cancel();
        await t.wait(7);
      },
    );
    expect(t.targetGroup('web').Port).toBe(31900);
  });
});

describe('a create whose outcome is unknown', () => {
  it.each([
    ['the load balancer', 'CreateLoadBalancer', ''],
    ['a target group', 'CreateTargetGroup', ''],
    ['the frontend group', 'CreateSecurityGroup', '"frontend"'],
    ['the backend group', 'CreateSecurityGroup', '"backend"'],
    ["a rule on the nodes' group", 'AuthorizeSecurityGroupIngress', '"rule"'],
  ])('is collected when %s lands after the Service has gone', async (_, action, role) => {
    const t = setUp({ settings: role.includes('end') ? {} : { nlbSecurityGroupMode: undefined } });
    const when = ({ input }) => JSON.stringify(input).includes(role);
    const fault = t.aws.fail({ action, when, code: 'InternalFailure', landsAfterMs: 10 * MINUTE });
    t.cluster.kube.apply(ccmService('web'));
    await t.world.until(() => fault.hits > 0);
    t.cluster.kube.delete('Service', 'web');
    await t.world.until(() => !t.get('web'), 5 * MINUTE);
    await t.wait(20);
    t.expectNothingLeft();
    t.aws.calls.length = 0;
    await t.wait(5);
    expect(t.aws.calls.filter(({ service: to }) => to === 'elb')).toEqual([]);
  });

  it("is collected when the function died and teardown's read lags", async () => {
    const t = setUp();
    t.aws.beforeCall(({ action }) => {
      if (action === 'CreateLoadBalancer') t.aws.delays.readLagMs = 8 * MINUTE;
    });
    const died = once(t.world, ({ action }) => action === 'CreateLoadBalancer', 'kill-after');
    t.cluster.kube.apply(ccmService('web', { annotate: { 'disable-nlb-sg': 'true' } }));
    await t.world.until(died);
    await t.remove('web');
    expect(t.aws.listing().loadBalancers).toHaveLength(1);
    await t.wait(20);
    t.expectNothingLeft();
  });

  it('is closed at once by a definite refusal', async () => {
    const t = setUp({ aws: { quotas: { loadBalancers: 0 } } });
    await t.apply(service('web'), 2);
    await t.remove('web');
    const [record] = (await t.world.scope(t.cluster).ledger.list('service')).values();
    expect(record.state.stacks).toEqual([]);
    t.expectNothingLeft();
  });

  it('nothing is created until a snapshot shows the finalizer', async () => {
    const t = setUp();
    t.world.deliveries = ({ queue }) => (queue.includes('_replies_') ? [20 * MINUTE] : [0]);
    await t.expectNoWrites(() => t.apply(service('web'), 19));
    t.world.deliveries = () => [0];
    await t.wait(6);
    expect([t.finalizers('web'), t.serves('web')]).toEqual([[FINALIZER], true]);
  });
});

describe('a function dies', () => {
  it.each([
    [
      'ingest, after storing and before queueing',
      (op) => op.function === 'ingest' && op.to === 'queue',
      2,
    ],
    ['the lease holder', (op) => op.action === 'CreateListener', 4],
  ])('%s', async (_, matches, minutes) => {
    const t = setUp();
    await t.apply(service('web'));
    const died = once(t.world, matches, 'kill-before');
    await t.apply(service('web', { ports: [80, 443] }), minutes);
    expect([died(), t.isOpen('web', { port: 443 })]).toEqual([true, true]);
    await t.wait(15);
    expect(t.warnings('web')).toBe('');
  });
});

describe('LoadBalancer, ClusterIP and LoadBalancer again', () => {
  it.each([100, 400, 1000, 10_000, 70_000, 300_000])('%i ms apart', async (ms) => {
    const t = setUp();
    await t.apply(service('web'));
    t.cluster.kube.apply(service('web', { type: 'ClusterIP' }));
    await t.world.advance(ms);
    await t.apply(service('web'), 7);
    t.expectReady('web');
    expect([t.serves('web'), t.finalizers('web')]).toEqual([true, [FINALIZER]]);
    const { loadBalancers, targetGroups } = t.aws.listing();
    expect(
      [loadBalancers, targetGroups, t.groups('frontend'), t.groups('backend')].map(
        ({ length }) => length,
      ),
    ).toEqual([1, 1, 1, 1]);
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('uses new names, and drops replies of the earlier life that come late', async () => {
    const t = setUp();
    t.world.deliveries = ({ queue }) => (queue.includes('_replies_') ? [0, 20 * MINUTE] : [0]);
    const names = () => [
      t.balancer('web').LoadBalancerName,
      t.targetGroup('web').TargetGroupName,
      t.groups('frontend')[0].GroupName,
      t.groups('backend')[0].GroupName,
    ];
    await t.apply(service('web'));
    const before = names();
    await t.apply(service('web', { type: 'ClusterIP' }));
    await t.apply(service('web'));
    expect(new Set([...before, ...names()]).size).toBe(8);
    const settled = t.get('web');
    await t.wait(25);
    expect(t.get('web')).toEqual(settled);
  });
});

describe('leaders and clocks', () => {
  it("an old leader with a stale view cannot undo its successor's reports", async () => {
    const t = setUp();
    await t.apply(service('web'));
    t.cluster.kube.watches[0].lag();
    t.cluster.startForwarder();
    t.cluster.kube.apply(service('new'));
    await t.apply(service('web', { ports: [443] }));
    await t.expectNoWrites(() => t.wait(40));
    expect([t.serves('web', { port: 443 }), t.serves('new')]).toEqual([true, true]);
  });

  it('a successor whose clock is behind is still heard', async () => {
    const t = setUp();
    await t.apply(service('web'));
    t.cluster.stopForwarder();
    t.cluster.startForwarder(-120 * MINUTE);
    await t.apply(service('web', { ports: [443] }));
    expect(t.serves('web', { port: 443 })).toBe(true);
  });

  it('a stamp from the far future is refused, and blocks no later report', async () => {
    const t = setUp();
    const reports = [];
    t.world.deliveries = (message) => {
      if (message.queue.includes('_events_') && kindOf(message) === 'service')
        reports.push(JSON.parse(message.body));
      return [0];
    };
    await t.apply(service('web'));
    const stamp = { epoch: t.world.clock.now() + 24 * LIMITS.clockSkewMs, sequence: 1 };
    t.cluster.report(JSON.stringify({ ...reports.at(-1), stamp }));
    await t.apply(service('web', { ports: [443] }));
    expect(t.serves('web', { port: 443 })).toBe(true);
    expect(t.world.deadLetters.map(({ attributes }) => attributes.reason)).toEqual([
      expect.stringMatching(/clock/),
    ]);
  });
});

describe("someone else's identical rule", () => {
  async function borrowing() {
    const t = setUp();
    const own = usersGroup(t);
    const revoke = allowByHand(t.aws, t.vpc.nodeSecurityGroupId, 30100, own);
    t.markStart();
    const ports = [
      { name: 'a', port: 80, nodePort: 30100 },
      { name: 'b', port: 81, nodePort: 30101 },
    ];
    await t.apply(service('web', { ports, annotate: { 'security-groups': own } }), 25);
    expect([t.serves('web'), t.rules().length]).toEqual([true, 2]);
    return { ...t, revoke };
  }

  it('is borrowed, and never revoked', async () => {
    const t = await borrowing();
    await t.remove('web');
    await t.wait(20);
    t.expectNothingLeft();
  });

  it("is replaced by Fairlead's own if its owner removes it", async () => {
    const t = await borrowing();
    t.revoke();
    await t.wait(11);
    expect(t.serves('web')).toBe(true);
    await t.remove('web');
    expect(t.rules()).toEqual([]);
  });
});

it("a Service that shows another controller's hostname is refused, and keeps it", async () => {
  const t = setUp();
  const hostname = 'a1111111122223333-0123456789abcdef.elb.us-east-1.amazonaws.com';
  t.cluster.kube.apply(ccmService('web'));
  t.cluster.kube.patch('Service', 'web', { status: { loadBalancer: { ingress: [{ hostname }] } } });
  await t.expectNoWrites(() => t.wait(20));
  t.expectNotReady('web', new RegExp(hostname));
  expect([t.hostname('web'), t.finalizers('web')]).toEqual([hostname, []]);
});
