import { describe, expect, it } from 'vitest';
import { ccmService, idsOf, podService, service, setUp, slice } from './harness.js';

const CONTROL_PLANE = { 'node-role.kubernetes.io/control-plane': '' };
const MASTER = { 'node-role.kubernetes.io/master': 'true' };
const EXCLUDE = 'node.kubernetes.io/exclude-from-external-load-balancers';

const newGroup = (t, tags) => t.aws.seed.securityGroup({ vpcId: t.vpc.vpcId, tags });
const setAllReady = (t, ready) => {
  for (const { metadata } of t.cluster.kube.list('Node'))
    t.cluster.setNodeReady(metadata.name, ready);
};

describe('which nodes are targets', () => {
  it.each([
    ['Fairlead', {}],
    ['cloud-provider-aws', { type: 'nlb' }],
    ['LBC', { type: 'external', 'nlb-target-type': 'instance', scheme: 'internet-facing' }],
  ])('a one-node cluster works in the %s row', async (_, annotate) => {
    const t = setUp({ nodes: 0 });
    const taints = [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }];
    t.cluster.addNode('only', { labels: { ...CONTROL_PLANE, ...MASTER }, taints });
    await t.apply(service('web', { annotate }));
    expect(t.serves('web')).toBe(true);
  });

  it('a setting leaves control-plane nodes out', async () => {
    const t = setUp();
    t.cluster.addNode('new-style', { labels: CONTROL_PLANE });
    t.cluster.addNode('old-style', { labels: MASTER });
    await t.apply(service('web'));
    expect(t.targets('web')).toHaveLength(5);
    t.cluster.settings = { ...t.cluster.settings, excludeControlPlaneNodes: true };
    await t.wait(3);
    expect(t.targets('web')).toEqual(idsOf(t.instances));
  });

  it.each([
    ['the exclusion label', { metadata: { labels: { [EXCLUDE]: '' } } }],
    [
      'the Fargate label',
      { metadata: { labels: { 'eks.amazonaws.com/compute-type': 'fargate' } } },
    ],
    [
      "the autoscaler's taint",
      { spec: { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] } },
    ],
    [
      "Karpenter's taint",
      { spec: { taints: [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }] } },
    ],
    [
      'a deletion under way',
      { metadata: { finalizers: ['example.com/hold'], deletionTimestamp: '2030-01-01T00:00:00Z' } },
    ],
    ['NotReady', { status: { conditions: [{ type: 'Ready', status: 'False' }] } }],
  ])('a node with %s is taken out', async (_, patch) => {
    const t = setUp();
    await t.apply(service('web'));
    t.cluster.kube.patch('Node', 'node-0', patch);
    await t.throughout(
      () => t.serves('web'),
      () => t.wait(0.5),
    );
    expect(t.targets('web')).toEqual(idsOf(t.instances.slice(1)));
  });

  it('nodes without a running instance harm no other', async () => {
    const t = setUp();
    t.cluster.addNode('stopped', { instance: { state: 'stopped' } });
    const odd = {
      bare: undefined,
      unknown: 'aws:///us-east-1a/i-0123456789abcdef0',
      fargate: 'aws:///us-east-1a/abc/fargate-ip-10-0-1-1',
    };
    for (const [name, providerID] of Object.entries(odd)) {
      t.cluster.kube.apply({ kind: 'Node', metadata: { name }, spec: { providerID } });
      t.cluster.setNodeReady(name, true);
    }
    await t.apply(service('web'));
    t.expectReady('web');
    expect(t.targets('web')).toEqual(idsOf(t.instances));
  });

  it('follows target-node-labels, and the labels themselves', async () => {
    const t = setUp();
    const edge = t.cluster.addNode('edge', { labels: { pool: 'edge' } });
    await t.apply(service('web', { annotate: { 'target-node-labels': 'pool=edge' } }));
    expect(t.targets('web')).toEqual([edge.id]);
    t.cluster.kube.patch('Node', 'node-0', { metadata: { labels: { pool: 'edge' } } });
    await t.wait(0.5);
    expect(t.targets('web')).toEqual(idsOf([edge, t.instances[0]]));
    await t.apply(service('web'));
    expect(t.targets('web')).toHaveLength(4);
  });

  it('a Service that comes before any node warns, and is filled when one joins', async () => {
    const t = setUp({ nodes: 0 });
    await t.apply(service('web'));
    expect(t.warnings('web')).toMatch(/NoTargets/);
    t.cluster.addNode('first');
    await t.wait(3);
    expect(t.serves('web')).toBe(true);
  });
});

describe("the nodes' security groups", () => {
  it('a new pool is admitted before it is registered, and its rule goes with it', async () => {
    const t = setUp();
    const pool = newGroup(t);
    await t.apply(service('web'));
    const allReachable = () =>
      t
        .path('web', { health: 'configuration' })
        .targets.every((each) => each.reachable || each.state === 'draining');
    const added = t.cluster.addNode('other', { instance: { groups: [pool] } });
    await t.throughout(allReachable, () => t.wait(1));
    expect(t.targets('web')).toContain(added.id);
    t.cluster.kube.delete('Node', 'other');
    await t.throughout(allReachable, () => t.wait(7));
    expect([t.targets('web'), t.rules(pool)]).toEqual([idsOf(t.instances), []]);
  });

  it('follows a node whose group is changed in AWS', async () => {
    const t = setUp({ nodes: 1 });
    await t.apply(service('web'));
    const next = newGroup(t);
    t.aws.seed.setGroups(t.instances[0].id, [next]);
    await t.wait(11);
    expect([t.serves('web'), t.rules()]).toEqual([true, []]);
  });

  it.each([
    ['two', { 'kubernetes.io/cluster/prod': 'owned' }],
    ['no', {}],
  ])('with %s tagged groups it names the candidates, until a setting decides', async (_, tags) => {
    const t = setUp();
    const groups = [newGroup(t, tags), newGroup(t, tags)];
    t.cluster.addNode('odd', { labels: { pool: 'odd' }, instance: { groups } });
    t.cluster.kube.apply(service('other'));
    await t.apply(service('web', { annotate: { 'target-node-labels': 'pool=odd' } }));
    t.expectNotReady('web', new RegExp(`${groups.toSorted().join(', ')}.*nodeSecurityGroups`));
    expect(t.serves('other')).toBe(true);
    expect(t.aws.listing().loadBalancers).toHaveLength(1);

    t.cluster.settings = { ...t.cluster.settings, nodeSecurityGroups: [groups[1]] };
    await t.wait(8);
    expect(t.serves('web')).toBe(true);
    expect(groups.map((id) => t.rules(id).length)).toEqual([0, 1]);
  });
});

describe('the limit on removing many nodes at once', () => {
  it('keeps every target when all nodes go NotReady, and says so', async () => {
    const t = setUp({ nodes: 10 });
    await t.apply(ccmService('web'));
    setAllReady(t, false);
    await t.expectNoWrites(() => t.wait(45));
    expect(t.warnings('web')).toMatch(/NodesNotReady/);
    setAllReady(t, true);
    await t.expectNoWrites(() => t.wait(5));
  });

  it('ends with every target when the nodes go NotReady one by one', async () => {
    const t = setUp({ nodes: 10 });
    await t.apply(service('web'));
    const stagger = async () => {
      for (let index = 0; index < 10; index++) {
        t.cluster.setNodeReady(`node-${index}`, false);
        await t.world.advance(5000);
      }
      await t.wait(3);
    };
    await t.throughout(() => t.serves('web'), stagger);
    expect(t.targets('web')).toEqual(idsOf(t.instances));
  });

  it('keeps pods that are marked unready because their nodes are', async () => {
    const t = setUp();
    const pods = (ready) =>
      t.instances.map(({ id }, index) => ({
        addresses: [t.aws.seed.podAddress(id, `10.0.${130 + index * 16}.5`)],
        nodeName: `node-${index}`,
        conditions: { ready },
      }));
    t.cluster.kube.apply(slice('web', pods(true)));
    await t.apply(podService('web'));
    // The node controller marks the nodes, and at once their pods.
    setAllReady(t, false);
    t.cluster.kube.apply(slice('web', pods(false)));
    await t.expectNoWrites(() => t.wait(15));
    expect(t.serves('web')).toBe(true);
  });

  it('does not believe an empty list of nodes whose instances run', async () => {
    const t = setUp({ nodes: 10 });
    await t.apply(service('web'));
    const saved = t.cluster.kube.save();
    for (let index = 0; index < 10; index++) t.cluster.kube.delete('Node', `node-${index}`);
    await t.expectNoWrites(() => t.wait(8));
    expect(t.warnings('web')).toMatch(/NodesMissing/);
    t.cluster.kube.restore(saved);
    t.cluster.kube.watches[0].relist();
    await t.expectNoWrites(() => t.wait(20));
  });

  it.each([
    ['deleted', (t, name) => t.cluster.kube.delete('Node', name)],
    ['left NotReady', (t, name) => t.cluster.setNodeReady(name, false)],
  ])('lets a true scale to zero converge, with the Nodes %s', async (_, change) => {
    const t = setUp();
    await t.apply(service('web'));
    for (const [index, { id }] of t.instances.entries()) {
      t.aws.seed.setInstanceState(id, 'terminated');
      change(t, `node-${index}`);
    }
    await t.wait(2);
    expect(t.targets('web')).toEqual([]);
    // The rule outlasts the draining.
    await t.wait(5);
    expect(t.rules()).toEqual([]);
  });
});
