import { describe, expect, it } from 'vitest';
import { listLeaks } from '../../lib/cli/leaks/list.js';
import { repairLeaks } from '../../lib/cli/leaks/repair.js';
import { status } from '../../lib/cli/status/run.js';
import { DELETE } from '../../lib/ledger/ledger.js';
import { MINUTE, service } from '../system/harness.js';
import { operatorOf, PROTECTED, RETAIN, serving, textOf } from './harness.js';

const leaksOf = async ({ operator }) => (await listLeaks(operator, 'prod')).report.clusters[0];
const kinds = (strays) => strays.map(({ kind }) => kind);

/** Drops a Service's record, as if it had never been written. */
async function forget({ world, cluster, get }, name) {
  const { ledger } = world.scope(cluster);
  const { uid } = get(name).metadata;
  for (const kind of ['service', 'claim']) await ledger.update(`${kind}#${uid}`, () => DELETE);
}

/** Resources of the Service `web`, which neither the cluster nor the ledger has any more. */
async function withStrays(options = {}) {
  const rig = await serving([service('web', options)]);
  await rig.world.advance(15 * MINUTE);
  const arn = rig.balancer('web').LoadBalancerArn;
  await forget(rig, 'web');
  await rig.world.scope(rig.cluster).ledger.update('shared', () => DELETE);
  rig.cluster.kube.delete('Service', 'web', { force: true });
  await rig.world.advance(MINUTE);
  return { ...rig, arn };
}

describe('strays', () => {
  it('are listed without a write, and collected to the last rule', async () => {
    const rig = await withStrays();
    const writes = rig.writes().length;
    const { strays } = await leaksOf(rig);
    expect(kinds(strays).join()).toBe('loadBalancer,targetGroup,rule,securityGroup,securityGroup');
    const declining = operatorOf(rig.world, { agrees: false });
    await expect(repairLeaks(declining, 'prod', { collect: true })).rejects.toThrow('declined');
    expect(declining.plan).toContain('made for default/web');
    expect(rig.writes()).toHaveLength(writes);

    expect((await repairLeaks(rig.operator, 'prod', { collect: true })).ok).toBe(true);
    await rig.world.advance(15 * MINUTE);
    rig.expectNothingLeft();
    expect(textOf(await listLeaks(rig.operator))).toBe('prod: no leaks.');
  });

  it('stay, with all that they need, while they have deletion protection', async () => {
    const rig = await withStrays(PROTECTED);
    const before = rig.aws.listing();
    const result = await repairLeaks(rig.operator, 'prod', { collect: true });
    await rig.world.advance(5 * MINUTE);
    expect(result.ok).toBe(false);
    expect(textOf(result)).toContain('deletion protection');
    expect(rig.aws.listing()).toEqual(before);
  });

  it('stay if the tags change while the question is open', async () => {
    const rig = await withStrays();
    const Tags = [{ Key: 'fairlead.dev/deployment', Value: 'canary' }];
    const meanwhile = async () => {
      rig.aws.call('elb', 'AddTags', { ResourceArns: [rig.arn], Tags });
      await rig.world.advance(MINUTE);
    };
    const before = { rules: rig.rules(), groups: rig.groups('backend') };
    const result = await repairLeaks(operatorOf(rig.world, { meanwhile }), 'prod', {
      collect: true,
    });
    await rig.world.advance(5 * MINUTE);
    expect(result.report.strays[0].reason).toBe('its tags have been changed');
    expect(rig.arns()).toEqual([rig.arn]);
    expect({ rules: rig.rules(), groups: rig.groups('backend') }).toEqual(before);
  });

  it('stay if they go back on record while the question is open', async () => {
    const rig = await withStrays();
    const meanwhile = async () => {
      await rig.world.scope(rig.cluster).beginResync('a test');
      await rig.world.advance(10 * MINUTE);
    };
    const result = await repairLeaks(operatorOf(rig.world, { meanwhile }), 'prod', {
      collect: true,
    });
    expect(result.report.strays.map(({ outcome }) => outcome)).toEqual(Array(5).fill('kept'));
    expect(rig.arns()).toEqual([rig.arn]);
  });

  it('stay while any Service shows the hostname', async () => {
    const rig = await withStrays();
    const [{ DNSName: hostname }] = rig.aws.listing().loadBalancers;
    rig.cluster.kube.apply(service('copy', { loadBalancerClass: 'example.com/other' }));
    const status = { loadBalancer: { ingress: [{ hostname: hostname.toUpperCase() }] } };
    rig.cluster.kube.patch('Service', 'copy', { status });
    await rig.world.advance(MINUTE);
    const result = await repairLeaks(rig.operator, 'prod', { collect: true });
    expect(textOf(result)).toContain('default/copy still shows its hostname');
    expect(rig.writes().filter(({ action }) => /^(Delete|Revoke)/.test(action))).toEqual([]);
  });

  it.each([
    ['resyncing', /has resynced/, ({ world, cluster }) => world.scope(cluster).beginResync('x')],
    ['missing from the ledger', /no record of prod/, ({ world }) => world.table.lose()],
    [
      'silent',
      /is silent/,
      ({ world, cluster }) => {
        cluster.stopForwarder();
        return world.advance(20 * MINUTE);
      },
    ],
    [
      'new to a ledger that was lost',
      /only minutes old/,
      ({ world }) => {
        world.table.lose();
        return world.advance(6 * MINUTE);
      },
    ],
    [
      'observe-only',
      /observe-only/,
      ({ cluster }) => {
        cluster.settings = { ...cluster.settings, observeOnly: true };
      },
    ],
  ])('are not collected from a cluster that is %s', async (_, message, arrange) => {
    const rig = await withStrays();
    await arrange(rig);
    await expect(repairLeaks(rig.operator, 'prod', { collect: true })).rejects.toThrow(message);
    expect(rig.arns()).toEqual([rig.arn]);
  });
});

describe('held deletions', () => {
  it('wait for the operator, who can let some go and then the rest', async () => {
    const names = ['a', 'b', 'c', 'd', 'e', 'f'];
    const rig = await serving(names);
    rig.cluster.stopForwarder();
    for (const name of names) rig.cluster.kube.delete('Service', name, { force: true });
    rig.cluster.startForwarder();
    await rig.world.advance(30 * MINUTE);
    expect((await leaksOf(rig)).held).toHaveLength(6);
    expect(rig.arns()).toHaveLength(6);

    const slip = { releaseHeld: true, only: ['defualt/a'] };
    await expect(repairLeaks(rig.operator, 'prod', slip)).rejects.toThrow(
      'Did you mean "default/a"',
    );
    await repairLeaks(rig.operator, 'prod', { releaseHeld: true, only: ['default/a'] });
    await rig.world.advance(15 * MINUTE);
    expect(rig.arns()).toHaveLength(5);
    await repairLeaks(rig.operator, 'prod', { releaseHeld: true });
    await rig.world.advance(15 * MINUTE);
    rig.expectNothingLeft();
  });
});

describe('stuck and blocked deletions', () => {
  it('lists a rule that AWS refuses to revoke, and tries it again at once', async () => {
    const rig = await serving(['web']);
    const action = 'RevokeSecurityGroupIngress';
    const fault = rig.aws.fail({ action, code: 'UnauthorizedOperation', times: Infinity });
    await rig.remove('web');
    const groupId = rig.vpc.nodeSecurityGroupId;
    const listed = await listLeaks(rig.operator, 'prod');
    expect(textOf(listed)).toMatch(new RegExp(`rules on ${groupId}: .*UnauthorizedOperation`));
    expect((await status(rig.operator, 'prod', async () => 0)).report.clusters[0].stuck).toBe(1);

    fault.cancel();
    const repaired = await repairLeaks(rig.operator, 'prod', { retry: true, only: [groupId] });
    await rig.world.advance(2000);
    expect([repaired.report.retried, rig.rules()]).toEqual([[groupId], []]);
  });

  it('name the blocker of a group, which goes at once when retried', async () => {
    const rig = await serving(['web']);
    const [{ GroupId }] = rig.groups('frontend');
    const subnetId = rig.vpc.privateSubnetIds[0];
    const blocker = rig.aws.seed.networkInterface({ subnetId, groups: [GroupId] });
    await rig.remove('web');
    await rig.world.until(
      () => rig.world.logs.some((l) => /is stuck/.test(l.message)),
      60 * MINUTE,
    );
    expect(textOf(await listLeaks(rig.operator))).toContain(
      `in use by network interface ${blocker}`,
    );

    rig.aws.seed.removeNetworkInterface(blocker);
    await rig.world.advance(MINUTE);
    expect(rig.groups('frontend')).toHaveLength(1);
    await repairLeaks(rig.operator, 'prod', { retry: true });
    await rig.world.advance(MINUTE);
    rig.expectNothingLeft();
  });

  it('say why a load balancer cannot go', async () => {
    const rig = await serving([service('web', PROTECTED)]);
    rig.cluster.kube.delete('Service', 'web');
    await rig.world.advance(5 * MINUTE);
    expect((await leaksOf(rig)).blocked).toMatchObject([
      { service: 'default/web', reason: expect.stringContaining('deletion protection') },
    ]);
  });
});

describe('retained load balancers', () => {
  it('are deleted by name, one at a time, with their groups and rules', async () => {
    const rig = await serving([service('a', RETAIN), service('b', RETAIN)]);
    const kept = rig.balancer('b').LoadBalancerArn;
    await rig.remove('a');
    await rig.remove('b');
    await rig.world.advance(MINUTE);
    expect(await leaksOf(rig)).toMatchObject({ strays: [], retained: [{}, { arn: kept }] });

    await repairLeaks(rig.operator, 'prod', { deleteRetained: ['default/a'] });
    await rig.world.advance(10 * MINUTE);
    expect(rig.arns()).toEqual([kept]);
    await repairLeaks(rig.operator, 'prod', { deleteRetained: [kept] });
    await rig.world.advance(15 * MINUTE);
    rig.expectNothingLeft();
  });

  it('are deleted even if a reconcile holds the record at that moment', async () => {
    const rig = await serving([service('web', RETAIN)]);
    const key = `service#${rig.get('web').metadata.uid}`;
    await rig.remove('web');
    await rig.world.advance(MINUTE);
    const meanwhile = async () => {
      const scope = rig.world.scope(rig.cluster);
      await scope.wake(key);
      for (let ms = 0; !(await scope.ledger.get(key)).lease && ms < 1000; ms++) {
        await rig.world.advance(1);
      }
      expect((await scope.ledger.get(key)).lease).toBeDefined();
    };
    await repairLeaks(operatorOf(rig.world, { meanwhile }), 'prod', {
      deleteRetained: ['default/web'],
    });
    await rig.world.advance(15 * MINUTE);
    rig.expectNothingLeft();
  });

  it('are refused when protected, in use or unknown', async () => {
    const annotate = { ...RETAIN.annotate, ...PROTECTED.annotate };
    const rig = await serving([service('web', { annotate }), 'live']);
    await rig.remove('web');
    await rig.world.advance(MINUTE);
    const attempt = (name) => repairLeaks(rig.operator, 'prod', { deleteRetained: [name] });
    await expect(attempt('default/web')).rejects.toThrow('deletion protection');
    await expect(attempt('default/live')).rejects.toThrow('no retained load balancer');
    expect(rig.arns()).toHaveLength(2);
  });
});
