import { describe, expect, it } from 'vitest';
import { handOverGroup } from '../../lib/control/security-groups/deletion.js';
import { allowByHand, annotations, MINUTE, service, setUp, usersGroup } from './harness.js';

const POLICY = 'fairlead.dev/deletion-policy';
const PROTECTED = { attributes: 'deletion_protection.enabled=true' };

const annotate = (t, short) =>
  t.cluster.kube.patch('Service', 'web', { metadata: { annotations: annotations(short) } });
const groupRecords = async (t) => [
  ...(await t.world.scope(t.cluster).ledger.list('group')).values(),
];

async function running(options) {
  const t = setUp();
  await t.apply(service('web', options));
  return { ...t, old: t.hostname('web') };
}

describe('a security group that is still in use', () => {
  const hold = (t, role) =>
    t.aws.seed.networkInterface({
      subnetId: t.vpc.privateSubnetIds[0],
      groups: [t.groups(role)[0].GroupId],
    });

  it.each(['frontend', 'backend'])(
    'the %s group holds the finalizer ten minutes at most, and is deleted later',
    async (role) => {
      const t = await running();
      const blocker = hold(t, role);
      t.cluster.kube.delete('Service', 'web');
      await t.wait(9.5);
      t.expectNotReady('web', /Deleting|SecurityGroupStuck/);
      await t.wait(1);
      expect([t.get('web'), t.groups(role).length]).toEqual([undefined, 1]);
      await t.wait(10);
      t.aws.seed.removeNetworkInterface(blocker);
      await t.wait(20);
      t.expectNothingLeft();
      expect(await groupRecords(t)).toEqual([]);
    },
  );

  it('is marked stuck with its blocker named, and tried again for as long as it takes', async () => {
    const t = await running();
    const blocker = hold(t, 'frontend');
    await t.remove('web');
    await t.wait(180);
    expect((await groupRecords(t)).map(({ stuck }) => stuck.blockers.join())).toEqual([
      expect.stringContaining(blocker),
    ]);
    expect(
      t.world.logs.some(
        ({ level, fields }) => level === 'error' && `${fields.blockers}`.includes(blocker),
      ),
    ).toBe(true);
    t.aws.seed.removeNetworkInterface(blocker);
    await t.wait(20);
    t.expectNothingLeft();
  });

  it('a foreign rule that refers to it is named on the Service, not removed', async () => {
    const t = setUp();
    const [foreign, own] = [usersGroup(t), usersGroup(t)];
    t.markStart();
    await t.apply(service('web'));
    const revoke = allowByHand(t.aws, foreign, 5432, t.groups('frontend')[0].GroupId);
    await t.apply(service('web', { annotate: { 'security-groups': own } }), 45);
    expect(t.warnings('web')).toContain(`inbound rule of ${foreign}`);
    expect(t.rules(foreign)).toHaveLength(2);
    revoke();
    await t.remove('web');
    await t.wait(20);
    t.expectNothingLeft();
  });

  it('its own rules are revoked from an untagged group and from one whose nodes have gone', async () => {
    const t = setUp();
    const pools = [{}, { 'kubernetes.io/cluster/prod': 'owned' }].map((tags) =>
      t.aws.seed.securityGroup({ vpcId: t.vpc.vpcId, tags }),
    );
    const nodes = pools.map((id, index) =>
      t.cluster.addNode(`pool-${index}`, { instance: { groups: [id] } }),
    );
    t.markStart();
    await t.apply(service('web'));
    expect(pools.map((id) => t.rules(id).length)).toEqual([1, 1]);
    t.aws.seed.setInstanceState(nodes[1].id, 'terminated');
    t.cluster.kube.delete('Node', 'pool-1');
    await t.remove('web');
    t.expectNothingLeft();
  });
});

describe('a load balancer that AWS will not delete', () => {
  it.each([
    [
      'deletion protection',
      PROTECTED,
      /deletion protection.*Retain/,
      (t) => () => annotate(t, { attributes: 'deletion_protection.enabled=false' }),
    ],
    [
      'an endpoint service',
      {},
      /endpoint service/,
      (t) => {
        const id = t.aws.seed.endpointService(t.balancer('web').LoadBalancerArn);
        return () => t.aws.seed.removeEndpointService(id);
      },
    ],
  ])('%s: it serves on with current targets until it can go', async (_, short, why, block) => {
    const t = await running({ annotate: short });
    const unblock = block(t);
    await t.throughout(
      () => t.serves('web'),
      async () => {
        t.cluster.kube.delete('Service', 'web');
        await t.wait(30);
        const added = t.cluster.addNode('later');
        await t.wait(0.5);
        expect(t.targets('web')).toContain(added.id);
      },
    );
    t.expectNotReady('web', why);
    unblock();
    await t.world.until(() => !t.get('web'), 10 * MINUTE);
    t.expectNothingLeft();
  });

  it('Retain releases a protected Service, and the load balancer serves on', async () => {
    const t = await running({ annotate: PROTECTED });
    t.cluster.kube.delete('Service', 'web');
    await t.wait(5);
    annotate(t, { [POLICY]: 'Retain' });
    await t.wait(1);
    expect([t.get('web'), t.serves(t.old)]).toEqual([undefined, true]);
  });

  it('protection is not lifted by an edit that drops the annotations along with the type', async () => {
    const t = await running({ annotate: PROTECTED });
    await t.apply(service('web', { type: 'ClusterIP' }), 20);
    expect(t.serves(t.old)).toBe(true);
    await t.apply(service('web', { annotate: PROTECTED }));
    expect([t.hostname('web'), t.serves('web')]).toEqual([t.old, true]);
  });
});

describe('Retain', () => {
  it.each([
    ['a deletion', { [POLICY]: 'Retain' }, (t) => t.cluster.kube.delete('Service', 'web')],
    [
      'a forced deletion',
      { [POLICY]: 'Retain' },
      (t) => t.cluster.kube.delete('Service', 'web', { force: true }),
    ],
    ['a misspelt value', { [POLICY]: 'Retian' }, (t) => t.cluster.kube.delete('Service', 'web')],
    [
      'a change of type that drops the annotation',
      { [POLICY]: 'Retain' },
      (t) => t.cluster.kube.apply(service('web', { type: 'ClusterIP' })),
    ],
  ])('keeps the load balancer and its shared access through %s', async (_, short, leave) => {
    const t = await running();
    await t.apply(service('other'));
    await t.apply(service('web', { annotate: short }), 1);
    await t.throughout(
      () => t.serves(t.old),
      async () => {
        leave(t);
        await t.wait(2);
        expect(t.get('web')?.metadata.finalizers).toBeUndefined();
        await t.remove('other');
        await t.wait(40);
      },
    );
    expect(t.world.logs.filter(({ message }) => /Strays/.test(message))).toEqual([]);
  });

  it('gives the same load balancer back to the same Service', async () => {
    const retained = { annotate: { [POLICY]: 'Retain' } };
    const t = await running(retained);
    await t.apply(service('web', { ...retained, type: 'ClusterIP' }), 20);
    await t.apply(service('web'));
    expect([t.hostname('web'), t.serves('web')]).toEqual([t.old, true]);
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('keeps nothing of a Service that never had a load balancer', async () => {
    const t = setUp({ aws: { quotas: { loadBalancers: 0 } } });
    await t.apply(service('web', { annotate: { [POLICY]: 'Retain' } }));
    await t.remove('web');
    t.expectNothingLeft();
  });
});

describe('teardown follows the record and the tags', () => {
  it('a crash between the load balancer and its target groups leaves nothing', async () => {
    const t = await running({ ports: [80, 443] });
    t.world.mishap = ({ action }) => {
      if (action !== 'DeleteLoadBalancer') return undefined;
      t.world.mishap = () => undefined;
      return 'kill-after';
    };
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('a leftover of its own that holds the name, with another port, is replaced', async () => {
    const t = await running({ ports: [80, 443] });
    const { TargetGroupName: Name, Tags } = t.targetGroup('web', 443);
    const ports = t.get('web').spec.ports;
    await t.apply(service('web'));
    t.aws.call('elb', 'CreateTargetGroup', {
      Name,
      Protocol: 'TCP',
      Port: 9,
      VpcId: t.vpc.vpcId,
      Tags: Object.entries(Tags).map(([Key, Value]) => ({ Key, Value })),
    });
    await t.apply(service('web', { ports }), 6);
    expect(t.serves('web', { port: 443 })).toBe(true);
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('a load balancer that was already deleted by hand does not hide the rest', async () => {
    const t = await running();
    t.aws.call('elb', 'DeleteLoadBalancer', { LoadBalancerArn: t.balancer('web').LoadBalancerArn });
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('a load balancer whose tags name another owner is not deleted', async () => {
    const t = await running();
    const retag = (Value) =>
      t.aws.call('elb', 'AddTags', {
        ResourceArns: [t.balancer('web').LoadBalancerArn],
        Tags: [{ Key: 'fairlead.dev/deployment', Value }],
      });
    retag('other');
    t.cluster.kube.delete('Service', 'web');
    await t.wait(30);
    t.expectNotReady('web', /tags/);
    expect(t.serves('web')).toBe(true);
    retag('fairlead');
    await t.world.until(() => !t.get('web'));
    t.expectNothingLeft();
  });

  it('a security group whose tags name another owner is not deleted', async () => {
    const t = await running();
    const [{ GroupId }] = t.groups('frontend');
    t.aws.call('ec2', 'CreateTags', {
      Resources: [GroupId],
      Tags: [{ Key: 'fairlead.dev/deployment', Value: 'other' }],
    });
    await t.remove('web');
    await t.wait(60);
    expect(t.groups('frontend')).toHaveLength(1);
    expect((await groupRecords(t))[0].stuck.blockers.join()).toMatch(/tags/);
  });
});

it('a group that is handed over again within a minute gets another execution', async () => {
  const t = setUp();
  const scope = t.world.scope(t.cluster);
  await t.wait(1);
  for (let round = 0; round < 2; round++) {
    await handOverGroup(scope, { id: 'sg-0123456789abcdef0', name: 'gone' }, {}, []);
    await t.wait(0.1);
    expect([...(await scope.ledger.list('group')).keys()]).toEqual([]);
  }
});
