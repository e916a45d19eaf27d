import { describe, expect, it } from 'vitest';
import { INSIDER, idsOf, OUTSIDER, podService, service, setUp, slice } from './harness.js';

const podsOn = (t) => t.instances.map(({ id }) => t.aws.seed.podAddress(id));
const registered = (t) =>
  t.aws
    .listing()
    .targets.map(({ Id, Port }) => `${Id}:${Port}`)
    .sort();
const backend = (t) => t.groups('backend')[0].GroupId;

async function serving(options, settings) {
  const t = setUp({ settings });
  const pods = podsOn(t);
  t.cluster.kube.apply(slice('web', pods));
  await t.apply(podService('web', options));
  return { ...t, pods };
}

describe('pod targets', () => {
  it('follow the slices within seconds, down to zero and back', async () => {
    const t = await serving({ allocateLoadBalancerNodePorts: false });
    expect([t.targets('web'), t.serves('web')]).toEqual([t.pods.toSorted(), true]);
    expect(t.rules()).toEqual([`tcp 8080-8080 ${backend(t)}`]);
    for (const pods of [[t.pods[0], ...podsOn(t)], [], t.pods]) {
      await t.apply(slice('web', pods), 0.1);
      expect(t.targets('web')).toEqual(pods.toSorted());
    }
    expect(t.isOpen('web')).toBe(true);
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('resolve a named port slice by slice, and count an address in two slices once', async () => {
    const t = setUp();
    const [a, b, c] = podsOn(t);
    t.cluster.kube.apply(slice('web', [a, b]));
    t.cluster.kube.apply(slice('web', [b], { name: 'again' }));
    t.cluster.kube.apply(
      slice('web', [c], { name: 'newer', ports: [{ name: 'web', port: 9090 }] }),
    );
    t.cluster.kube.apply(slice('other', podsOn(t)));
    await t.apply(podService('web', { ports: [{ name: 'web', port: 80, targetPort: 'http' }] }));
    expect(registered(t)).toEqual([`${a}:8080`, `${b}:8080`, `${c}:9090`].sort());
    expect(t.path('web').targets.map(({ state }) => state)).toEqual(Array(3).fill('healthy'));
    t.cluster.kube.delete('EndpointSlice', 'newer');
    await t.wait(6);
    expect(t.rules()).toEqual([`tcp 8080-8080 ${backend(t)}`]);
  });

  it('work for an unnamed port, and follow a new target port', async () => {
    const t = setUp();
    const pods = podsOn(t);
    const move = (port) => {
      t.cluster.kube.apply(slice('web', pods, { ports: [{ port }] }));
      return t.apply(podService('web', { ports: [{ port: 80, targetPort: port }] }));
    };
    await move(8080);
    await t.throughout(
      () => t.isOpen('web'),
      () => move(9090),
    );
    expect(registered(t)).toEqual(pods.map((pod) => `${pod}:9090`).sort());
    // The old port's rule outlasts the draining.
    await t.wait(2);
    await t.expectNoWrites(() => t.wait(12));
  });

  it('keep serving when the port is renamed and the slices follow a moment later', async () => {
    const t = await serving();
    await t.apply(
      podService('web', { ports: [{ name: 'http', port: 80, targetPort: 8080 }] }),
      0.03,
    );
    expect(t.targets('web')).toEqual(t.pods.toSorted());
    await t.apply(slice('web', t.pods, { ports: [{ name: 'http', port: 8080 }] }), 0.1);
    expect(t.serves('web')).toBe(true);
  });

  it('leave out pods that are unready or terminating', async () => {
    const t = await serving();
    const [a, b, c] = t.pods;
    await t.apply(
      slice('web', [
        a,
        { addresses: [b], conditions: { ready: false } },
        { addresses: [c], conditions: { ready: true, serving: true, terminating: true } },
      ]),
      0.1,
    );
    expect(t.targets('web')).toEqual([a]);
  });

  it("put rules on a pod's own group, and keep them while the pod drains", async () => {
    const t = await serving();
    const own = t.aws.seed.securityGroup({ vpcId: t.vpc.vpcId });
    t.aws.seed.networkInterface({
      subnetId: t.vpc.privateSubnetIds[0],
      groups: [own],
      addresses: ['10.0.130.9'],
      type: 'branch',
    });
    await t.apply(slice('web', [...t.pods, { addresses: ['10.0.130.9'], nodeName: 'node-0' }]));
    expect(t.rules(own)).toEqual([`tcp 8080-8080 ${backend(t)}`]);
    expect(t.path('web').targets.map(({ state }) => state)).toEqual(Array(4).fill('healthy'));

    await t.apply(
      slice('web', [
        ...t.pods,
        {
          addresses: ['10.0.130.9'],
          conditions: { ready: false, serving: true, terminating: true },
        },
      ]),
      1,
    );
    expect(t.targets('web')).toEqual(t.pods.toSorted());
    expect(t.rules(own)).toHaveLength(1);
    await t.apply(slice('web', t.pods), 7);
    expect(t.rules(own)).toEqual([]);
  });

  it('find the group of an address inside a delegated prefix', async () => {
    const t = setUp();
    const own = t.aws.seed.securityGroup({ vpcId: t.vpc.vpcId });
    const [{ id, subnetId }] = t.instances;
    t.aws.seed.networkInterface({
      subnetId,
      instanceId: id,
      groups: [own],
      addresses: ['10.0.131.16/28'],
    });
    t.cluster.kube.apply(slice('web', [{ addresses: ['10.0.131.21'], nodeName: 'node-0' }]));
    await t.apply(podService('web'));
    expect([t.serves('web'), t.rules(), t.rules(own).length]).toEqual([true, [], 1]);
  });

  it('register a private address outside the VPC, and name one that AWS rejects', async () => {
    const t = await serving();
    await t.apply(slice('web', [...t.pods, '192.168.7.7', '192.0.2.7']), 1);
    expect(t.targets('web')).toEqual([...t.pods, '192.168.7.7'].sort());
    expect(t.warnings('web')).toMatch(/192\.0\.2\.7/);
    expect(t.serves('web')).toBe(true);
  });

  it('take over from node targets, and hand back, with the path open throughout', async () => {
    const t = await serving();
    const ports = [{ name: 'web', port: 80, targetPort: 8080 }];
    await t.throughout(
      () => t.isOpen('web'),
      () => t.apply(service('web', { ports })),
    );
    expect(t.targets('web')).toEqual(idsOf(t.instances));
    const later = podsOn(t);
    await t.apply(slice('web', later), 1);
    await t.throughout(
      () => t.isOpen('web'),
      () => t.apply(podService('web')),
    );
    expect(t.targets('web')).toEqual(later.toSorted());
    expect(t.aws.listing().targetGroups).toHaveLength(1);
  });

  it.each([
    ['with a security group', {}],
    ['without one', { 'disable-nlb-sg': 'true', scheme: 'internal' }],
  ])('stay reachable through attribute edits, %s', async (_, others) => {
    const manifest = (attributes) => ({
      annotate: { ...others, 'target-group-attributes': attributes },
    });
    const t = await serving(manifest('preserve_client_ip.enabled=true'));
    for (const attributes of [
      'preserve_client_ip.enabled=true,deregistration_delay.timeout_seconds=9',
      'preserve_client_ip.enabled=false',
      'preserve_client_ip.enabled=true',
      '',
    ]) {
      await t.throughout(
        () => t.serves('web', { client: INSIDER }),
        () => t.apply(podService('web', manifest(attributes))),
      );
    }
  });

  async function twoOverTheSamePods(annotate) {
    const t = await serving({ annotate, loadBalancerSourceRanges: ['203.0.113.0/24'] });
    t.cluster.kube.apply(slice('other', t.pods));
    await t.apply(podService('other', { annotate, loadBalancerSourceRanges: ['198.51.100.0/24'] }));
    return t;
  }

  it('two load balancers over the same pods each admit their own ranges only', async () => {
    const t = await twoOverTheSamePods({
      'target-group-attributes': 'preserve_client_ip.enabled=true',
    });
    const admits = (name) => [t.reaches(name), t.reaches(name, { client: OUTSIDER })];
    expect([admits('web'), admits('other')]).toEqual([
      [true, false],
      [false, true],
    ]);
  });

  it('warn that without security groups each load balancer cannot keep its own ranges', async () => {
    const t = await twoOverTheSamePods({
      'target-group-attributes': 'preserve_client_ip.enabled=true',
      'disable-nlb-sg': 'true',
    });
    expect(t.warnings('other')).toMatch(/SourceRangesShared/);
  });

  it('refuse source ranges that nothing would enforce', async () => {
    const t = await serving({
      annotate: { 'disable-nlb-sg': 'true' },
      loadBalancerSourceRanges: ['203.0.113.0/24'],
    });
    t.expectNotReady('web', /SourceRangesUnenforceable/);
    expect(t.writes()).toEqual([]);
  });
});
