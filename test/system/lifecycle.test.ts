import { describe, expect, it } from 'vitest';
import {
  CLIENT,
  FINALIZER,
  INSIDER,
  idsOf,
  OUTSIDER,
  service,
  setUp,
  usersGroup,
} from './harness.js';

const DNS_UDP = { name: 'dns-udp', port: 53, protocol: 'UDP' };
const DNS_TCP = { name: 'dns-tcp', port: 53, protocol: 'TCP' };

describe('a new Service', () => {
  it('gets a working NLB, says so, and gives everything back', async () => {
    const t = setUp();
    await t.apply(service('web', { ports: [80, 443] }));

    t.expectReady('web');
    expect(t.finalizers('web')).toEqual([FINALIZER]);
    expect(t.balancer('web')).toMatchObject({ Type: 'network', Scheme: 'internet-facing' });
    expect(t.subnets('web')).toEqual(t.vpc.publicSubnetIds);
    for (const port of [80, 443]) {
      expect(t.targetGroup('web', port).Port).toBe(t.nodePort('web', port));
      expect(t.targets('web', port)).toEqual(idsOf(t.instances));
      expect(t.serves('web', { port })).toBe(true);
    }
    expect(t.reaches('web', { port: 22 })).toBe(false);
    expect(t.warnings('web')).toBe('');

    await t.remove('web');
    t.expectNothingLeft();
  });

  it('is not called ready while AWS provisions it', async () => {
    const t = setUp();
    await t.apply(service('web'), 1);
    t.expectNotReady('web', /Provisioning/);
    await t.world.until(() => t.condition('web').status === 'True');
    expect(t.path('web').hops[0].ok).toBe(true);
  });

  it('is internal, in the private subnets, when it asks to be', async () => {
    const t = setUp();
    await t.apply(service('web', { annotate: { scheme: 'internal' } }));
    expect(t.subnets('web')).toEqual(t.vpc.privateSubnetIds);
    expect(t.serves('web', { client: INSIDER })).toBe(true);
    expect(t.reaches('web')).toBe(false);
  });

  it.each([
    ['UDP alone', [DNS_UDP], ['UDP 53'], ['udp 53']],
    ['TCP and UDP on two ports', [DNS_UDP, 80], ['TCP 80', 'UDP 53'], ['udp 53', 'tcp 80']],
    ['TCP and UDP on one port', [DNS_UDP, DNS_TCP], ['TCP_UDP 53'], ['udp 53', 'tcp 53']],
  ])('serves %s', async (_, ports, listeners, paths) => {
    const t = setUp();
    await t.apply(service('dns', { ports }));
    expect(
      t
        .listeners('dns')
        .map(({ Protocol, Port }) => `${Protocol} ${Port}`)
        .sort(),
    ).toEqual(listeners);
    for (const [protocol, port] of paths.map((each) => each.split(' '))) {
      expect(t.serves('dns', { protocol, port: Number(port) }), protocol).toBe(true);
    }
    await t.remove('dns');
    t.expectNothingLeft();
  });

  it.each([
    ['the field', { loadBalancerSourceRanges: ['203.0.113.0/24'] }],
    [
      'the annotation',
      {
        annotate: { 'service.beta.kubernetes.io/load-balancer-source-ranges': ' 203.0.113.9/24 ' },
      },
    ],
  ])('admits only the source ranges in %s, from the first call on', async (_, options) => {
    const t = setUp();
    const shut = () =>
      t.aws
        .listing()
        .loadBalancers.every(({ DNSName }) => !t.isOpen(DNSName, { client: OUTSIDER }));
    await t.throughout(shut, () => t.apply(service('web', options)));
    expect(t.serves('web')).toBe(true);
    await t.expectNoWrites(() => t.wait(25));
  });

  it('checks the health check node port under policy Local', async () => {
    const t = setUp();
    await t.apply(service('web', { externalTrafficPolicy: 'Local' }));
    expect(t.targetGroup('web')).toMatchObject({
      HealthCheckProtocol: 'HTTP',
      HealthCheckPath: '/healthz',
      HealthCheckPort: String(t.get('web').spec.healthCheckNodePort),
    });
    expect(t.serves('web')).toBe(true);
  });

  it('leaves nothing when it is deleted at any moment of its creation', async () => {
    for (const ms of [0, 100, 300, 600, 1000, 1500, 2500, 4000, 8000, 60_000]) {
      const t = setUp();
      t.cluster.kube.apply(service('web'));
      await t.world.advance(ms);
      await t.remove('web');
      await t.wait(5);
      t.expectNothingLeft();
    }
  });

  it('gets a load balancer of its own when it is created again under the same name', async () => {
    const t = setUp();
    await t.apply(service('web'));
    const first = t.hostname('web');
    t.cluster.kube.delete('Service', 'web', { force: true });
    await t.apply(service('web'));
    expect(t.aws.listing().loadBalancers).toHaveLength(1);
    expect(t.hostname('web')).not.toBe(first);
    expect(t.serves('web')).toBe(true);
  });
});

describe('an edit, on the same load balancer', () => {
  async function running(options) {
    const t = setUp();
    await t.apply(service('web', options));
    const hostname = t.hostname('web');
    const edit = async (next, holds = () => t.isOpen('web')) => {
      await t.throughout(holds, () => t.apply(service('web', next)));
      expect(t.hostname('web')).toBe(hostname);
      t.expectReady('web');
    };
    return { ...t, edit };
  }

  it('adds and removes a port, and the other serves after every call', async () => {
    const t = await running();
    const before = t.aws.listing();
    await t.edit({ ports: [80, 443] }, () => t.serves('web'));
    expect(t.serves('web', { port: 443 })).toBe(true);
    await t.edit({ ports: [80] }, () => t.serves('web'));
    expect(t.aws.listing().targetGroups).toEqual(before.targetGroups);
    expect(t.rules(t.groups('frontend')[0].GroupId)).toEqual(['tcp 80-80 0.0.0.0/0']);
    expect(t.rules()).toEqual([t.backendRule()]);
    expect(t.warnings('web')).toBe('');
  });

  it('renumbers a port that keeps its node port', async () => {
    const t = await running({ ports: [{ name: 'web', port: 80 }] });
    await t.apply(service('web', { ports: [{ name: 'web', port: 8080 }] }));
    expect(t.serves('web', { port: 8080 })).toBe(true);
    expect(t.listeners('web')).toHaveLength(1);
    expect(t.aws.listing().targetGroups).toHaveLength(1);
  });

  it('turns a port from TCP to UDP, to both, and back', async () => {
    const t = await running({ ports: [80, { ...DNS_TCP, nodePort: 30053 }] });
    for (const ports of [[DNS_UDP], [DNS_UDP, DNS_TCP], [DNS_TCP]]) {
      await t.edit({ ports: [80, ...ports.map((port) => ({ ...port, nodePort: 30053 }))] });
      expect(t.serves('web', { port: 53, protocol: 'udp' })).toBe(ports.includes(DNS_UDP));
      expect(t.serves('web', { port: 53, protocol: 'tcp' })).toBe(ports.includes(DNS_TCP));
      expect(t.aws.listing().targetGroups).toHaveLength(2);
    }
  });

  it('changes source ranges without cutting a client that both allow', async () => {
    const t = await running({ loadBalancerSourceRanges: ['203.0.113.0/24', '192.0.2.0/24'] });
    await t.edit(
      { loadBalancerSourceRanges: [`${CLIENT}/32`, '100.64.0.0/10'] },
      () => t.serves('web') && !t.reaches('web', { client: OUTSIDER }),
    );
    expect(t.reaches('web', { client: '192.0.2.1' })).toBe(false);
    expect(t.reaches('web', { client: '100.64.0.1' })).toBe(true);
    await t.edit({});
    expect(t.reaches('web', { client: OUTSIDER })).toBe(true);
  });

  it('follows the traffic policy to Local and back', async () => {
    const t = await running();
    const before = t.rules();
    await t.edit({ externalTrafficPolicy: 'Local' }, () => t.serves('web'));
    expect(t.targetGroup('web').HealthCheckPort).toBe(`${t.get('web').spec.healthCheckNodePort}`);
    await t.edit({ externalTrafficPolicy: 'Cluster' }, () => t.serves('web'));
    expect(t.targetGroup('web')).toMatchObject({
      HealthCheckProtocol: 'TCP',
      HealthCheckPort: 'traffic-port',
    });
    expect(t.rules()).toEqual(before);
  });

  it('fills a new target group before the listener moves to a new node port', async () => {
    const t = await running({ ports: [{ port: 80, nodePort: 30100 }] });
    await t.edit({ ports: [{ port: 80, nodePort: 31900 }] });
    expect(t.aws.listing().targetGroups.map(({ Port }) => Port)).toEqual([31900]);
    expect(t.rules()).toEqual([t.backendRule()]);
    expect(t.serves('web')).toBe(true);
  });

  it("moves the per-port rules of the user's own group with the policy and node port", async () => {
    const t = setUp();
    const own = usersGroup(t);
    const manifest = (nodePort, rest) =>
      service('web', {
        ports: [{ port: 80, nodePort }],
        annotate: { 'security-groups': own },
        ...rest,
      });
    await t.apply(manifest(30100));
    for (const [next, ports] of [
      [
        manifest(30100, { externalTrafficPolicy: 'Local', healthCheckNodePort: 32000 }),
        [30100, 32000],
      ],
      [manifest(31900, { externalTrafficPolicy: 'Cluster' }), [31900]],
    ]) {
      await t.throughout(
        () => t.isOpen('web'),
        () => t.apply(next, 7),
      );
      expect(t.rules()).toEqual(ports.map((port) => `tcp ${port}-${port} ${own}`));
    }
  });

  it('ends at the last of a burst of edits', async () => {
    const t = await running();
    for (let port = 81; port <= 90; port++) {
      t.cluster.kube.apply(service('web', { ports: [80, port] }));
      await t.world.advance(400);
    }
    await t.wait(5);
    expect(t.listeners('web').map(({ Port }) => Port)).toEqual([80, 90]);
    expect(t.aws.listing().targetGroups).toHaveLength(2);
    await t.remove('web');
    t.expectNothingLeft();
  });
});

describe('work follows change', () => {
  it('makes no AWS call between audits, nor for an edit that does not matter', async () => {
    const t = setUp({ settings: { auditMinutes: 60 } });
    await t.apply(service('web'));
    t.aws.calls.length = 0;
    t.cluster.kube.patch('Service', 'web', {
      metadata: { labels: { team: 'a' }, annotations: { 'example.com/note': 'x' } },
    });
    t.cluster.kube.patch('Node', 'node-0', { metadata: { labels: { pool: 'a' } } });
    t.cluster.stopForwarder();
    t.cluster.startForwarder();
    await t.wait(40);
    expect(t.aws.calls.map(({ action }) => action)).toEqual([]);
  });

  it('spends the same calls on an edit, however many other Services there are', async () => {
    const cost = async (others) => {
      const t = setUp({ settings: { auditMinutes: 60 } });
      for (let index = 0; index < others; index++) t.cluster.kube.apply(service(`other-${index}`));
      await t.apply(service('web'), 6);
      t.aws.calls.length = 0;
      await t.apply(service('web', { loadBalancerSourceRanges: ['203.0.113.0/24'] }));
      return t.aws.calls.length;
    };
    const alone = await cost(0);
    expect(alone).toBeGreaterThan(0);
    expect(await cost(10)).toBe(alone);
  });
});
