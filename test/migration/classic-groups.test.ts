/** Classic ELBs: security groups, deletion, replacement and the operator's commands. */
import { describe, expect, it } from 'vitest';
import { explain } from '../../lib/cli/explain/run.js';
import { listLeaks } from '../../lib/cli/leaks/list.js';
import { repairLeaks } from '../../lib/cli/leaks/repair.js';
import { DELETE } from '../../lib/ledger/ledger.js';
import { operatorOf, RETAIN } from '../operator/harness.js';
import { INSIDER, OUTSIDER, usersGroup } from '../system/harness.js';
import { classicService, loseLedger, migrating } from './harness.js';

const groupsOf = (t, name) => t.classic(name).SecurityGroups.toSorted();
const managed = (t) => [...t.groups('frontend'), ...t.groups('backend')].map((g) => g.GroupId);

describe('security groups', () => {
  it('admit the source ranges alone, and follow an edit', async () => {
    const t = migrating();
    await t.apply(classicService('web', { loadBalancerSourceRanges: ['203.0.113.0/24'] }));
    expect([t.serves('web'), t.serves('web', { client: OUTSIDER })]).toEqual([true, false]);
    await t.throughout(t.allServe('web'), () =>
      t.edit('web', { loadBalancerSourceRanges: ['203.0.113.0/25', '198.51.100.0/24'] }),
    );
    expect(t.serves('web', { client: OUTSIDER })).toBe(true);
    expect(t.serves('web', { client: '203.0.113.200' })).toBe(false);
  });

  it("go from managed to extras, to the user's and back without a gap", async () => {
    const t = migrating();
    const [own, extra] = [usersGroup(t, [80, 443]), usersGroup(t, [22])];
    const untouched = [t.rules(own), t.rules(extra)];
    t.markStart();
    await t.apply(classicService('web'));
    await t.throughout(t.allServe('web'), async () => {
      await t.annotate('web', { 'extra-security-groups': extra });
      expect(groupsOf(t, 'web')).toEqual([...managed(t), extra].sort());
      await t.annotate('web', { 'security-groups': own }, 12);
      expect([groupsOf(t, 'web'), managed(t)]).toEqual([[own, extra].sort(), []]);
      expect(t.rules().filter((rule) => !rule.endsWith(own))).toEqual([]);
      await t.annotate('web', { 'security-groups': null, 'extra-security-groups': null });
      expect(groupsOf(t, 'web')).toEqual(managed(t).sort());
    });
    expect([t.rules(own), t.rules(extra)]).toEqual(untouched);
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('the rule for elbSecurityGroup lasts as long as any ELB needs it', async () => {
    const t = migrating();
    const shared = usersGroup(t, [80, 443]);
    t.cluster.settings = { ...t.cluster.settings, elbSecurityGroup: shared };
    t.markStart();
    const checked = { annotate: { 'healthcheck-port': '10256' } };
    t.cluster.kube.apply(classicService('a', checked));
    await t.apply(classicService('b', checked));
    expect([groupsOf(t, 'a'), groupsOf(t, 'b'), managed(t)]).toEqual([[shared], [shared], []]);
    await t.throughout(t.allServe('b'), () => t.remove('a'));
    t.cluster.kube.delete('Service', 'b');
    await t.apply(classicService('c', checked));
    expect(t.allServe('c')()).toBe(true);
    await t.remove('c');
    t.expectNothingLeft();
  });

  it('one that cannot be deleted stays on record after the ELB, and goes in the end', async () => {
    const t = migrating();
    await t.apply(classicService('web'));
    const [{ GroupId }] = t.groups('frontend');
    const subnetId = t.vpc.privateSubnetIds[0];
    const blocker = t.aws.seed.networkInterface({ subnetId, groups: [GroupId] });
    await t.remove('web');
    await t.wait(90);
    expect([t.balancerCount(), managed(t)]).toEqual([0, [GroupId]]);
    expect(JSON.stringify((await listLeaks(operatorOf(t.world), 'prod')).report)).toContain(
      blocker,
    );
    t.aws.seed.removeNetworkInterface(blocker);
    await t.wait(90);
    t.expectNothingLeft();
  });
});

describe('replacement', () => {
  it('becoming an NLB waits for consent, and then overlaps', async () => {
    const t = migrating();
    await t.apply(classicService('web'));
    const old = t.hostname('web');
    await t.expectNoWrites(() => t.annotate('web', { type: 'nlb' }, 12));
    t.expectNotReady('web', /ReplacementNeedsConsent.*keeps serving/);
    await t.throughout(t.allServe('web', old), () =>
      t.annotate('web', { 'fairlead.dev/allow-replacement': old }, 9),
    );
    expect([t.balancer('web').Type, t.balancerCount()]).toEqual(['network', 2]);
    await t.throughout(t.allServe('web'), () => t.wait(20));
    expect([t.balancerCount(), t.groups('frontend').length]).toEqual([1, 1]);
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('both go if the Service is deleted halfway', async () => {
    const t = migrating();
    await t.apply(classicService('web'));
    await t.annotate('web', { type: 'nlb', 'fairlead.dev/allow-replacement': 'true' }, 1);
    expect(t.balancerCount()).toBe(2);
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('becoming internal switches only to an ELB with a healthy instance', async () => {
    const t = migrating();
    await t.apply(classicService('web'));
    await t.throughout(
      () => t.serves('web', { client: INSIDER }),
      () => t.annotate('web', { internal: 'true', 'fairlead.dev/allow-replacement': 'true' }, 25),
    );
    expect([t.classic('web').Scheme, t.balancerCount()]).toEqual(['internal', 1]);
  });
});

describe('operating', () => {
  it('a lost ledger changes nothing', async () => {
    const t = migrating();
    const annotate = { 'proxy-protocol': '*', 'ssl-cert': t.vpc.certificateArn };
    await t.apply(classicService('web', { annotate }));
    await t.expectNoWrites(() => loseLedger(t));
    t.expectReady('web');
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('leaks collects a stray ELB', async () => {
    const t = migrating();
    await t.apply(classicService('web'), 21);
    const { ledger } = t.world.scope(t.cluster);
    const { uid } = t.get('web').metadata;
    for (const key of [`service#${uid}`, `claim#${uid}`, 'shared'])
      await ledger.update(key, () => DELETE);
    t.cluster.kube.delete('Service', 'web', { force: true });
    await t.wait(1);
    const operator = operatorOf(t.world);
    const { strays } = (await listLeaks(operator, 'prod')).report.clusters[0];
    expect(strays.map(({ kind }) => kind)).toContain('loadBalancer');
    expect((await repairLeaks(operator, 'prod', { collect: true })).ok).toBe(true);
    await t.wait(15);
    t.expectNothingLeft();
  });

  it.each(['name', 'ARN'])('leaks lists a retained ELB, and deletes it by %s', async (by) => {
    const t = migrating();
    await t.apply(classicService('web', RETAIN));
    const { DNSName, LoadBalancerName } = t.classic('web');
    await t.remove('web');
    await t.wait(25);
    expect(t.serves(DNSName)).toBe(true);
    const operator = operatorOf(t.world);
    const arn = `arn:aws:elasticloadbalancing:us-east-1:123456789012:loadbalancer/${LoadBalancerName}`;
    expect((await listLeaks(operator, 'prod')).report.clusters[0]).toMatchObject({
      strays: [],
      retained: [by === 'ARN' ? { arn } : {}],
    });
    await repairLeaks(operator, 'prod', { deleteRetained: [by === 'ARN' ? arn : 'default/web'] });
    await t.wait(15);
    t.expectNothingLeft();
  });

  it('explain follows the path, and names the hop that is broken', async () => {
    const t = migrating();
    await t.apply(classicService('web'));
    const explained = () => explain(operatorOf(t.world), 'prod/default/web');
    expect(await explained()).toMatchObject({
      ok: true,
      report: { ports: [{ reachable: true }, { reachable: true }] },
    });
    const rule = t.aws.listing().rules.find(({ Tags }) => Tags['fairlead.dev/role'] === 'rule');
    const input = { GroupId: rule.GroupId, SecurityGroupRuleIds: [rule.SecurityGroupRuleId] };
    t.aws.call('ec2', 'RevokeSecurityGroupIngress', input);
    expect((await explained()).report.ports[0].firstBroken.name).toBe('target ingress');
  });
});
