import { describe, expect, it } from 'vitest';
import {
  CLIENT_V6,
  ccmService,
  INSIDER,
  OUTSIDER,
  podService,
  service,
  setUp,
  slice,
} from './harness.js';

const ELB_ROLE = { 'kubernetes.io/role/elb': '1' };
const DUALSTACK = { 'ip-address-type': 'dualstack' };

const publicSubnet = ({ aws, vpc }, id, third, rest = {}) =>
  aws.seed.subnet({
    id,
    vpcId: vpc.vpcId,
    zone: 'us-east-1a',
    cidr: `10.0.${third}.0/24`,
    public: true,
    tags: ELB_ROLE,
    ...rest,
  });
const addresses = (t, field) =>
  Object.fromEntries(
    t
      .balancer('web')
      .AvailabilityZones.map(({ SubnetId, LoadBalancerAddresses }) => [
        SubnetId,
        LoadBalancerAddresses.find((each) => each[field])?.[field],
      ]),
  );

describe('subnets', () => {
  it.each([
    ['Fairlead', service],
    ['cloud-provider-aws', ccmService],
  ])('discovery passes over a full one, and a live NLB stays put (%s)', async (_, make) => {
    const t = setUp({ settings: { nlbSecurityGroupMode: undefined } });
    publicSubnet(t, 'subnet-00000000000000002', 60, { freeIps: 3 });
    publicSubnet(t, 'subnet-00000000000000003', 61, {
      tags: { ...ELB_ROLE, 'kubernetes.io/cluster/other': 'owned' },
    });
    await t.apply(make('web'));
    expect(t.subnets('web')).toEqual(t.vpc.publicSubnetIds);

    const lower = publicSubnet(t, 'subnet-00000000000000001', 62);
    publicSubnet(t, 'subnet-00000000000000004', 63, {
      zone: 'us-east-1-bos-1a',
      zoneType: 'local-zone',
    });
    await t.expectNoWrites(() => t.wait(15));
    await t.apply(make('web', { ports: [80, 443] }));
    await t.apply(make('new'));
    expect(t.subnets('web')).toEqual(t.vpc.publicSubnetIds);
    expect(t.subnets('new')).toEqual([lower, ...t.vpc.publicSubnetIds.slice(1)]);
  });

  it('follows the annotation by name or ID, and stays when it is removed', async () => {
    const t = setUp();
    const [a, b, c] = t.vpc.publicSubnetIds;
    const other = publicSubnet(t, 'subnet-00000000000000001', 60);
    await t.apply(service('web', { annotate: { subnets: `public-a, ${b}` } }));
    const hostname = t.hostname('web');
    for (const subnets of [
      [a, b, c],
      [a, c],
      [other, c],
      [a, b],
    ]) {
      await t.throughout(
        () => t.serves('web'),
        () => t.apply(service('web', { annotate: { subnets: subnets.join() } }), 10),
      );
      t.expectReady('web');
      expect(t.subnets('web')).toEqual(subnets);
    }
    await t.expectNoWrites(() => t.apply(service('web'), 15));
    expect(t.hostname('web')).toBe(hostname);
  });

  it('moves a one-zone load balancer to another subnet of that zone, or says what to do', async () => {
    const t = setUp();
    const other = publicSubnet(t, 'subnet-00000000000000001', 60);
    await t.apply(service('web', { annotate: { subnets: 'public-a' } }));
    await t.apply(service('web', { annotate: { subnets: other } }));
    if (t.subnets('web')[0] !== other) t.expectNotReady('web', /allow-replacement|another zone/);
    expect(t.serves('web')).toBe(true);
  });

  it('applies a change that comes while AWS is still provisioning', async () => {
    const t = setUp();
    await t.apply(service('web'), 0.5);
    await t.apply(service('web', { annotate: { subnets: 'public-a, public-b', ...DUALSTACK } }));
    expect(t.subnets('web')).toEqual(t.vpc.publicSubnetIds.slice(0, 2));
    expect([t.serves('web', { client: CLIENT_V6 }), t.warnings('web')]).toEqual([true, '']);
  });

  it('without a security group, moves the health check rules with the subnets', async () => {
    const t = setUp({ settings: { nlbSecurityGroupMode: undefined } });
    const placed = (subnets) =>
      ccmService('web', { loadBalancerSourceRanges: ['203.0.113.0/24'], annotate: { subnets } });
    await t.apply(placed('public-a, public-b'));
    await t.throughout(
      () => t.serves('web'),
      () => t.apply(placed('public-b, public-c')),
    );
    expect(t.rules().map((rule) => rule.split(' ')[2])).toEqual([
      '10.0.16.0/20',
      '10.0.32.0/20',
      '203.0.113.0/24',
    ]);
  });
});

describe('addresses', () => {
  it('pairs Elastic IPs with subnets as written, and frees them at the end', async () => {
    const t = setUp();
    const [a, b] = t.vpc.publicSubnetIds;
    const [first, second] = [t.aws.seed.elasticIp(), t.aws.seed.elasticIp()];
    const manifest = (eips) =>
      service('web', { annotate: { subnets: `${b}, ${a}`, 'eip-allocations': eips } });
    await t.expectNoWrites(() => t.apply(manifest(first)));
    t.expectNotReady('web', /eip-allocations/);
    for (let life = 0; life < 2; life++) {
      await t.apply(manifest(`${first}, ${second}`));
      expect(addresses(t, 'AllocationId')).toEqual({ [b]: first, [a]: second });
      await t.expectNoWrites(() => t.wait(12));
      await t.remove('web');
    }
    t.expectNothingLeft();
  });

  it('adds a zone with its Elastic IP in place', async () => {
    const t = setUp();
    const [a, b] = t.vpc.publicSubnetIds;
    const [first, second] = [t.aws.seed.elasticIp(), t.aws.seed.elasticIp()];
    await t.apply(service('web', { annotate: { subnets: a, 'eip-allocations': first } }), 15);
    await t.apply(
      service('web', {
        annotate: { subnets: `${a},${b}`, 'eip-allocations': `${first},${second}` },
      }),
    );
    expect(addresses(t, 'AllocationId')).toEqual({ [a]: first, [b]: second });
  });

  it('reports an Elastic IP that does not exist, and leaks nothing', async () => {
    const t = setUp();
    await t.apply(
      service('web', {
        annotate: { subnets: 'public-a', 'eip-allocations': 'eipalloc-0123456789abcdef0' },
      }),
    );
    t.expectNotReady('web', /eipalloc-0123456789abcdef0/);
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('matches private IPv4 and IPv6 addresses to their subnets', async () => {
    const t = setUp();
    const [a, b] = t.vpc.privateSubnetIds;
    const annotate = {
      ...DUALSTACK,
      scheme: 'internal',
      subnets: `${a},${b}`,
      'private-ipv4-addresses': '10.0.150.9, 10.0.130.9',
      'ipv6-addresses': '2001:DB8:1234:1a09:0::99, 2001:db8:1234:1a08::99',
    };
    await t.apply(service('web', { annotate }));
    expect(addresses(t, 'PrivateIPv4Address')).toEqual({ [a]: '10.0.130.9', [b]: '10.0.150.9' });
    expect(addresses(t, 'IPv6Address')).toEqual({
      [a]: '2001:db8:1234:1a08::99',
      [b]: '2001:db8:1234:1a09::99',
    });
    expect(t.serves('web', { client: INSIDER })).toBe(true);
    await t.expectNoWrites(() => t.wait(12));
  });
});

describe('dual-stack', () => {
  function ipv6Cluster() {
    const t = setUp();
    const pods = t.instances.map(({ id }) => t.aws.seed.podAddress(id, 'ipv6'));
    t.cluster.kube.apply(slice('web', pods, { addressType: 'IPv6' }));
    return t;
  }
  const ipv6Service = ({ annotate, ...rest } = {}) =>
    podService('web', { ipFamilies: ['IPv6'], annotate: { ...DUALSTACK, ...annotate }, ...rest });

  it('is turned on and off in place', async () => {
    const t = setUp();
    await t.apply(service('web'));
    for (const annotate of [DUALSTACK, {}]) {
      await t.throughout(
        () => t.serves('web'),
        () => t.apply(service('web', { annotate })),
      );
      expect(t.serves('web', { client: CLIENT_V6 })).toBe(annotate === DUALSTACK);
    }
    expect(t.rules(t.groups('frontend')[0].GroupId)).toEqual(['tcp 80-80 0.0.0.0/0']);
  });

  const withUdp = service('web', { ports: [80, { name: 'udp', port: 53, protocol: 'UDP' }] });
  const withTcp = service('web', { ports: [80, 53], annotate: DUALSTACK });

  it.each([
    ['off in the edit that adds UDP', withTcp, withUdp, { protocol: 'udp' }],
    ['on in the edit that drops UDP', withUdp, withTcp, { client: CLIENT_V6 }],
  ])('is turned %s', async (_, before, after, query) => {
    const t = setUp();
    await t.apply(before);
    await t.throughout(
      () => t.serves('web'),
      () => t.apply(after),
    );
    t.expectReady('web');
    expect(t.serves('web', { port: 53, ...query })).toBe(true);
  });

  it('one IPv4 range admits that range only; none admits both families', async () => {
    const t = ipv6Cluster();
    const admitted = () =>
      [{}, { client: OUTSIDER }, { client: CLIENT_V6 }].map((query) => t.serves('web', query));
    await t.apply(ipv6Service({ loadBalancerSourceRanges: ['203.0.113.0/24'] }));
    expect(t.targetGroup('web').IpAddressType).toBe('ipv6');
    expect(admitted()).toEqual([true, false, false]);
    await t.apply(ipv6Service());
    expect(admitted()).toEqual([true, true, true]);
    await t.expectNoWrites(() => t.wait(12));
  });

  it('serves UDP with source NAT prefixes, and can drop both again', async () => {
    const t = ipv6Cluster();
    const annotate = {
      subnets: 'public-a, public-b',
      'enable-prefix-for-ipv6-source-nat': 'on',
      'source-nat-ipv6-prefixes': '2001:db8:1234:1a00:1::/80, auto_assigned',
    };
    const ports = [
      { name: 'web', port: 80, targetPort: 8080 },
      { name: 'dns', port: 53, protocol: 'UDP' },
    ];
    await t.apply(ipv6Service());
    await t.apply(ipv6Service({ annotate, ports }));
    t.expectReady('web');
    expect(t.balancer('web').EnablePrefixForIpv6SourceNat).toBe('on');
    expect(t.balancer('web').AvailabilityZones[0].SourceNatIpv6Prefixes).toEqual([
      '2001:db8:1234:1a00:1::/80',
    ]);
    expect(t.listeners('web').map(({ Protocol }) => Protocol)).toEqual(['TCP', 'UDP']);
    await t.expectNoWrites(() => t.wait(12));
    await t.throughout(
      () => t.serves('web'),
      () => t.apply(ipv6Service()),
    );
    t.expectReady('web');
    expect(t.balancer('web').EnablePrefixForIpv6SourceNat).toBe('off');
  });
});

describe.each(['alibaba-cloud', 'alicloud'])('zone maps under the %s prefix', (vendor) => {
  const prefix = `service.beta.kubernetes.io/${vendor}-loadbalancer-`;
  const mapped = (map) =>
    service('web', {
      loadBalancerClass: 'alibabacloud.com/nlb',
      annotate: { scheme: '', [`${prefix}zone-maps`]: map, [`${prefix}address-type`]: 'intranet' },
    });
  const start = () => setUp({ settings: { replaces: ['alibaba-nlb'] } });

  it('place the load balancer, and a removed entry is noticed', async () => {
    const t = start();
    const entries = t.vpc.zones.map((zone, index) => `${zone}:${t.vpc.privateSubnetIds[index]}`);
    await t.apply(mapped(entries.join()));
    expect([t.balancer('web').Scheme, t.subnets('web')]).toEqual([
      'internal',
      t.vpc.privateSubnetIds,
    ]);
    await t.apply(mapped(entries.slice(1).join()));
    expect(t.subnets('web')).toEqual(t.vpc.privateSubnetIds.slice(1));
  });

  it('need two zones, each with a subnet that is in it', async () => {
    const t = start();
    const [a, , c] = t.vpc.privateSubnetIds;
    await t.apply(mapped(`us-east-1a:${a}`));
    t.expectNotReady('web', /two/);
    await t.apply(mapped(`us-east-1a:${a},us-east-1b:${c}`));
    t.expectNotReady('web', /(?=.*us-east-1b)(?=.*us-east-1c)/);
    expect(t.writes()).toEqual([]);
  });
});
