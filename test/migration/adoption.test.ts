import { describe, expect, it } from 'vitest';
import { FINALIZER, idsOf, OUTSIDER, usersGroup } from '../system/harness.js';
import { ADOPT, CCM_FINALIZER, loseLedger, migrating } from './harness.js';
import { CONTROLLERS, inherit } from './old-controllers.js';

const NEIGHBOURS_PORTS = { nodePorts: [30001, 30002] };
const own = { name: 'web', nodePorts: [31001, 31002] };

/** What the old controller shares between Services, and removes itself. */
const isShared = (row) =>
  row.GroupName?.startsWith('k8s-traffic-') ||
  row.Description === 'elbv2.k8s.aws/targetGroupBinding=shared';

async function adopted(controller, options = {}) {
  const t = migrating();
  const old = inherit(t, controller, { ...own, ...options });
  await t.wait(1);
  await t.throughout(t.allServe('web'), () => t.annotate('web', ADOPT, 10));
  t.expectReady('web');
  return { ...t, old };
}

function expectOnlySharedThingsLeft(t) {
  const { securityGroups, rules, ...balancing } = t.aws.listing();
  expect(Object.values(balancing).flat()).toEqual([]);
  const groups = securityGroups.filter((group) => !isShared(group));
  expect(groups.map(({ GroupName }) => GroupName).sort()).toEqual(['default', 'prod-nodes']);
  const left = rules.filter((rule) => rule.GroupId === t.vpc.nodeSecurityGroupId && !rule.IsEgress);
  expect(left.filter((rule) => !isShared(rule))).toEqual([]);
}

/** A borrowed rule is asked for again, which AWS refuses as a duplicate. */
async function expectUnchanged(t, change) {
  const before = t.aws.listing();
  await change();
  expect(t.aws.listing()).toEqual(before);
}

describe.each(CONTROLLERS)('what %s made', (controller) => {
  it('is left alone until the Service is annotated', async () => {
    const t = migrating();
    const old = inherit(t, controller, own);
    await t.expectNoWrites(() => t.wait(12));
    t.expectNotReady('web', /fairlead\.dev\/adopt/);
    expect([t.hostname('web'), t.finalizers('web')]).toEqual([old.hostname, [old.finalizer]]);
  });

  it('keeps its identity and settings, follows the nodes, and goes with the Service', async () => {
    const t = migrating();
    const old = inherit(t, controller, own);
    const balancer = () => {
      const { Tags, SecurityGroups, ...rest } = t.classic('web') ?? t.balancer('web');
      return rest;
    };
    const before = balancer();
    await t.wait(1);
    await t.throughout(
      () => t.allServe('web')() && t.hostname('web') === old.hostname,
      () => t.annotate('web', ADOPT, 10),
    );
    t.expectReady('web');
    expect([balancer(), t.balancerCount()]).toEqual([before, 1]);
    expect(t.listeners('web').map((each) => each.ListenerArn)).toEqual(
      Object.values(old.listenerArns),
    );
    expect(t.finalizers('web')).toEqual([
      ...(controller === 'lbc-nlb' ? [] : [CCM_FINALIZER]),
      FINALIZER,
    ]);
    expect(t.warnings('web')).not.toMatch(/HeldBack|Drift/);
    await t.expectNoWrites(() => t.wait(22));

    const added = t.cluster.addNode('added');
    await t.wait(1);
    const targets = t.classic('web') ? t.members('web') : t.targets('web');
    expect(targets).toEqual(idsOf([...t.instances, added]));
    await t.remove('web');
    expectOnlySharedThingsLeft(t);
  });

  it("leaves a neighbour of the old controller's as it was", async () => {
    const t = migrating();
    inherit(t, controller, { name: 'api', ...NEIGHBOURS_PORTS });
    const alone = t.aws.listing();
    inherit(t, controller, own);
    await t.throughout(t.allServe('api'), async () => {
      await t.annotate('web', ADOPT, 10);
      t.expectReady('web');
      await t.remove('web');
    });
    const ownRules = ({ rules, ...rest }) => ({
      ...rest,
      rules: rules.filter((r) => !isShared(r)),
    });
    expect(ownRules(t.aws.listing())).toEqual(ownRules(alone));
  });

  it('goes entirely when two are adopted and then deleted at once', async () => {
    const t = migrating();
    inherit(t, controller, { name: 'api', ...NEIGHBOURS_PORTS, annotate: ADOPT });
    inherit(t, controller, { ...own, annotate: ADOPT });
    await t.throughout(t.allServe('api', 'web'), () => t.wait(10));
    t.cluster.kube.delete('Service', 'api');
    await t.remove('web');
    await t.wait(12);
    expectOnlySharedThingsLeft(t);
  });

  it('goes when the Service is deleted in the middle of the adoption', async () => {
    const t = migrating();
    inherit(t, controller, { ...own, annotate: ADOPT });
    await t.world.until(() => t.writes().length > 0);
    await t.remove('web');
    await t.wait(5);
    expectOnlySharedThingsLeft(t);
  });

  it('takes edits like any other, and no longer needs the annotation', async () => {
    const t = await adopted(controller);
    const [http, https] = t.get('web').spec.ports;
    t.cluster.settings = { ...t.cluster.settings, allowAdoption: false };
    await t.throughout(t.allServe('web'), async () => {
      await t.annotate('web', { 'fairlead.dev/adopt': null, 'healthcheck-interval': '15' });
      const ports = [http, https, { name: 'admin', port: 9000 }];
      await t.edit('web', { ports, loadBalancerSourceRanges: ['203.0.113.0/24'] });
    });
    t.expectReady('web');
    const interval =
      t.classic('web')?.HealthCheck.Interval ?? t.targetGroup('web').HealthCheckIntervalSeconds;
    expect([interval, t.serves('web', { port: 9000 })]).toEqual([15, true]);
    expect([t.hostname('web'), t.reaches('web', { client: OUTSIDER })]).toEqual([
      t.old.hostname,
      false,
    ]);
    await t.remove('web');
    expectOnlySharedThingsLeft(t);
  });

  it('survives a lost ledger, and still goes with the Service', async () => {
    const t = await adopted(controller);
    await expectUnchanged(t, () => loseLedger(t));
    t.expectReady('web');
    await t.remove('web');
    expectOnlySharedThingsLeft(t);
  });

  it.each([true, false])('is previewed as it then happens (ledger: %s)', async (ledger) => {
    const t = migrating();
    const ignored = { 'healthcheck-interval': '15' };
    const old = inherit(t, controller, { ...own, annotate: ignored });
    await t.wait(1);
    // As in a file: no UID, status or node ports.
    const { metadata, spec } = old.manifest;
    const annotations = { ...metadata.annotations, ...ADOPT };
    const file = {
      metadata: {
        name: 'web',
        namespace: 'default',
        uid: ledger ? 'unknown' : old.uid,
        annotations,
      },
      spec: { ...spec, ports: spec.ports.map(({ nodePort, ...port }) => port) },
    };
    const preview = await t.preview(file, { ledger });
    expect(t.writes()).toEqual([]);
    expect(preview).toMatchObject({
      errors: [],
      hostname: old.hostname,
      replacement: undefined,
      adoption: { name: old.loadBalancerName },
    });
    await t.annotate('web', ADOPT, 10);

    expect(preview.adoption.heldBack.join()).toContain('health check');
    for (const held of preview.adoption.heldBack) expect(t.warnings('web')).toContain(held);
    const planned = (...kinds) => preview.steps.filter((step) => kinds.includes(step.do)).length;
    const made = (pattern) =>
      t.writes().filter(({ action, error }) => !error && pattern.test(action)).length;
    expect({
      groups: planned('createTargetGroup'),
      deletions: planned('deleteTargetGroup', 'deleteListener', 'deleteLoadBalancer'),
      regroupings: planned('setSecurityGroups'),
      listeners: planned('addStandby', 'modifyListener', 'createListener'),
      checks: planned('setHealthCheck', 'setClassicHealthCheck'),
    }).toEqual({
      groups: made(/^CreateTargetGroup/),
      deletions: made(/^Delete/),
      regroupings: made(/^(Set|Apply)SecurityGroups/),
      listeners: made(/Listener$/),
      checks: made(/^(ModifyTargetGroup|ConfigureHealthCheck)$/),
    });
    const after = ledger ? { steps: [] } : { warnings: [{ reason: 'HeldBackUnknown' }] };
    expect(await t.preview(file, { ledger })).toMatchObject({ errors: [], ...after });
  });
});

describe.each(['ccm-classic', 'ccm-nlb', 'in-tree-nlb'])('on EKS, what %s made', (controller) => {
  it('is handed over with type external, and keeps its kind and defaults', async () => {
    const t = migrating({ replaces: [], nlbSecurityGroupMode: undefined });
    const old = inherit(t, controller, own);
    await t.expectNoWrites(() => t.annotate('web', { type: 'external' }));
    expect(t.condition('web')).toBeUndefined();
    await t.throughout(t.allServe('web'), () => t.annotate('web', ADOPT, 10));
    t.expectReady('web');
    expect([t.hostname('web'), t.warnings('web')]).toEqual([old.hostname, '']);
    await expectUnchanged(t, () => loseLedger(t));
    t.expectReady('web');
    await t.remove('web');
    expectOnlySharedThingsLeft(t);
  });

  it('is warned about while the provider still serves it', async () => {
    const t = migrating({ replaces: [] });
    inherit(t, controller, { ...own, annotate: ADOPT });
    await t.wait(5);
    expect(t.warnings('web')).toMatch(/TwoControllers.*external/);
  });
});

it('a preview that does not know the UID says why it finds nothing to adopt', async () => {
  const t = migrating();
  const { metadata, spec } = inherit(t, 'ccm-nlb', { ...own, annotate: ADOPT }).manifest;
  const file = { metadata: { ...metadata, uid: 'unknown' }, spec };
  const { warnings } = await t.preview(file, { ledger: false });
  expect(warnings).toMatchObject([{ reason: 'NothingToAdopt' }]);
});

describe('node rules', () => {
  it('that were open to the world give way to the backend group', async () => {
    const t = await adopted('ccm-nlb');
    expect(t.rules().filter((rule) => !rule.startsWith('icmp'))).toEqual([t.backendRule()]);
  });

  it('an NLB without groups stays so, and is not replaced to gain one', async () => {
    const t = await adopted('in-tree-nlb');
    const { LoadBalancerArn, SecurityGroups = [] } = t.balancer('web');
    expect([LoadBalancerArn, SecurityGroups]).toEqual([t.old.loadBalancerArn, []]);
    expect(t.targetGroup('web').TargetGroupArn).toBe(t.old.targetGroupArns[80]);
    expect(t.writes().filter(({ action }) => /^(Create(?!Tags)|Delete)/.test(action))).toEqual([]);
  });

  it("the provider's rule for a group that Classic ELBs share goes with the last", async () => {
    const t = migrating();
    const shared = usersGroup(t, [80, 443]);
    t.markStart();
    const annotate = { 'security-groups': shared };
    inherit(t, 'ccm-classic', { name: 'api', ...NEIGHBOURS_PORTS, annotate, usersGroup: shared });
    inherit(t, 'ccm-classic', { ...own, annotate, usersGroup: shared });
    await t.throughout(t.allServe('api'), async () => {
      await t.annotate('web', ADOPT);
      await t.remove('web');
      await t.annotate('api', ADOPT);
    });
    await t.remove('api');
    t.expectNothingLeft();
  });

  it.each([{}, { 'security-groups': true }])(
    "that a user made for a Classic ELB's other group stay (%o)",
    async (listed) => {
      const t = migrating();
      const [first, extra] = [usersGroup(t, [80, 443]), usersGroup(t, [80, 443])];
      const annotate = { 'security-groups': first };
      const options = listed['security-groups'] ? { annotate, usersGroup: first } : {};
      inherit(t, 'ccm-classic', { ...own, ...options }).annotate({
        'extra-security-groups': extra,
      });
      const [{ LoadBalancerName, SecurityGroups }] = t.aws.listing().classicLoadBalancers;
      t.aws.call('classic', 'ApplySecurityGroupsToLoadBalancer', {
        LoadBalancerName,
        SecurityGroups: [...SecurityGroups, extra],
      });
      const IpPermissions = [{ IpProtocol: '-1', UserIdGroupPairs: [{ GroupId: extra }] }];
      const users = [extra, usersGroup(t), t.vpc.nodeSecurityGroupId].map(
        (GroupId) =>
          t.aws.call('ec2', 'AuthorizeSecurityGroupIngress', { GroupId, IpPermissions })
            .SecurityGroupRules[0].SecurityGroupRuleId,
      );
      await t.annotate('web', ADOPT, 10);
      t.expectReady('web');
      await t.remove('web');
      const left = t.aws.listing().rules.map((rule) => rule.SecurityGroupRuleId);
      expect(left).toEqual(expect.arrayContaining(users));
    },
  );
});

it.each(['ccm-classic', 'ccm-nlb'])(
  'a wrong clusterId refuses what %s made, and records nothing',
  async (controller) => {
    const t = migrating();
    inherit(t, controller, { ...own, clusterId: 'another' });
    await t.wait(1);
    await t.expectNoWrites(() => t.annotate('web', ADOPT, 5));
    t.expectNotReady('web', /Set clusterId in fairlead\.yaml/);
    expect(t.finalizers('web')).not.toContain(FINALIZER);
  },
);
