/** Each annotation reaches AWS, follows an edit, and returns to its default when removed. */
import { describe, expect, it } from 'vitest';
import { ATTRIBUTES } from '../../lib/model/attributes.js';
import { OUTSIDER, service, setUp } from './harness.js';

const balancer = (key) => (t) => t.balancer('web').Attributes[key];
const group = (key, port) => (t) => t.targetGroup('web', port).Attributes[key];
const check = (field) => (t) => t.targetGroup('web')[field];
const PROXY = 'proxy_protocol_v2.enabled';
const DRAIN = 'deregistration_delay.timeout_seconds';
const ALIBABA = 'service.beta.kubernetes.io/alibaba-cloud-loadbalancer-';
const HTTP = { 'healthcheck-protocol': 'HTTP' };
const proxied = (t) => [80, 443].filter((port) => group(PROXY, port)(t) === 'true');

/** The key, how to read its effect, each value with its effect, and what else must be set. */
const CASES = [
  [
    'cross-zone-load-balancing-enabled',
    balancer('load_balancing.cross_zone.enabled'),
    [
      ['false', 'false'],
      ['true', 'true'],
    ],
  ],
  [
    'access-log-enabled',
    balancer('access_logs.s3.enabled'),
    [
      ['false', 'false'],
      ['true', 'true'],
    ],
    { 'access-log-s3-bucket-name': 'logs' },
  ],
  [
    'access-log-s3-bucket-prefix',
    balancer('access_logs.s3.prefix'),
    [
      ['a', 'a'],
      ['b/c', 'b/c'],
    ],
    { 'access-log-enabled': 'true', 'access-log-s3-bucket-name': 'logs' },
  ],
  [
    'listener-attributes.TCP-80',
    (t) => t.listeners('web').map(({ Attributes }) => Attributes['tcp.idle_timeout.seconds']),
    [
      ['tcp.idle_timeout.seconds=60', ['60', '350']],
      ['tcp.idle_timeout.seconds=900', ['900', '350']],
    ],
  ],
  [
    'target-group-attributes.443',
    (t) => [group(DRAIN, 80)(t), group(DRAIN, 443)(t)],
    [
      [`${DRAIN}=5`, ['30', '5']],
      [`${DRAIN}=0`, ['30', '0']],
    ],
    { 'target-group-attributes': `${DRAIN}=30` },
  ],
  ['proxy-protocol', proxied, [['*', [80, 443]]]],
  [
    'proxy-protocol-per-target-group',
    proxied,
    [
      ['80', [80]],
      ['p443', [443]],
    ],
  ],
  [
    'healthcheck-protocol',
    check('HealthCheckProtocol'),
    [
      ['http', 'HTTP'],
      ['HTTPS', 'HTTPS'],
    ],
  ],
  [
    'healthcheck-port',
    check('HealthCheckPort'),
    [
      ['10256', '10256'],
      ['32760', '32760'],
    ],
  ],
  [
    'healthcheck-path',
    check('HealthCheckPath'),
    [
      ['/a', '/a'],
      ['/b', '/b'],
    ],
    HTTP,
  ],
  [
    'healthcheck-success-codes',
    (t) => check('Matcher')(t).HttpCode,
    [
      ['200', '200'],
      ['200-299', '200-299'],
    ],
    HTTP,
  ],
  [
    'healthcheck-interval',
    check('HealthCheckIntervalSeconds'),
    [
      ['5', 5],
      ['60', 60],
    ],
  ],
  [
    'healthcheck-timeout',
    check('HealthCheckTimeoutSeconds'),
    [
      ['2', 2],
      ['9', 9],
    ],
  ],
  [
    'healthcheck-healthy-threshold',
    check('HealthyThresholdCount'),
    [
      ['2', 2],
      ['7', 7],
    ],
  ],
  [
    'healthcheck-unhealthy-threshold',
    check('UnhealthyThresholdCount'),
    [
      ['2', 2],
      ['7', 7],
    ],
  ],
  [
    'inbound-sg-rules-on-private-link-traffic',
    (t) => t.balancer('web').EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic ?? 'on',
    [
      ['on', 'on'],
      ['off', 'off'],
    ],
  ],
  [
    'enable-icmp-for-path-mtu-discovery',
    (t) => t.rules(t.groups('frontend')[0].GroupId).includes('icmp 3-4 0.0.0.0/0'),
    [
      ['off', false],
      ['on', true],
    ],
  ],
  [
    'minimum-load-balancer-capacity',
    (t) =>
      t.aws.call('elb', 'DescribeCapacityReservation', {
        LoadBalancerArn: t.balancer('web').LoadBalancerArn,
      }).MinimumLoadBalancerCapacity?.CapacityUnits || 0,
    [
      ['CapacityUnits=9000', 9000],
      ['CapacityUnits=12000', 12000],
    ],
  ],
  [
    'ip-address-type',
    (t) => t.balancer('web').IpAddressType,
    [
      ['ipv4', 'ipv4'],
      ['dualstack', 'dualstack'],
    ],
  ],
  [
    `${ALIBABA}connection-drain`,
    group('deregistration_delay.connection_termination.enabled'),
    [
      ['off', 'false'],
      ['on', 'true'],
    ],
  ],
  [
    `${ALIBABA}connection-drain-timeout`,
    group(DRAIN),
    [
      ['10', '10'],
      ['20', '20'],
    ],
    { [`${ALIBABA}connection-drain`]: 'on' },
  ],
];

const BALANCER_VALUES = {
  'load_balancing.cross_zone.enabled': 'true',
  'deletion_protection.enabled': 'true',
  'access_logs.s3.enabled': 'true',
  'access_logs.s3.bucket': 'logs',
  'access_logs.s3.prefix': 'web',
  'dns_record.client_routing_policy': 'availability_zone_affinity',
  'ipv6.deny_all_igw_traffic': 'true',
  'secondary_ips.auto_assigned.per_subnet': '2',
  'zonal_shift.config.enabled': 'true',
};
const GROUP_VALUES = {
  [DRAIN]: '20',
  'deregistration_delay.connection_termination.enabled': 'true',
  'preserve_client_ip.enabled': 'false',
  [PROXY]: 'true',
  'stickiness.enabled': 'true',
  'stickiness.type': 'source_ip',
  'load_balancing.cross_zone.enabled': 'true',
  'target_group_health.dns_failover.minimum_healthy_targets.count': '2',
  'target_group_health.dns_failover.minimum_healthy_targets.percentage': '50',
  'target_group_health.unhealthy_state_routing.minimum_healthy_targets.count': '2',
  'target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage': '50',
  'target_health_state.unhealthy.connection_termination.enabled': 'false',
  'target_health_state.unhealthy.draining_interval_seconds': '60',
};
const pairs = (values) =>
  Object.entries(values)
    .map((pair) => pair.join('='))
    .join(',');

describe('set, edited and removed', () => {
  it.each(CASES)('%s', async (key, read, values, others = {}) => {
    const manifest = (annotate) =>
      service('web', { ports: [80, 443], annotate: { ...others, ...annotate } });
    const plain = setUp();
    await plain.apply(manifest({}));
    expect(values.at(-1)[1]).not.toEqual(read(plain));

    const t = setUp();
    for (const [value, effect] of values) {
      await t.apply(manifest({ [key]: value }), 8);
      t.expectReady('web');
      expect(read(t)).toEqual(effect);
    }
    await t.expectNoWrites(() => t.wait(12));
    await t.throughout(
      () => t.serves('web'),
      () => t.apply(manifest({})),
    );
    expect(read(t)).toEqual(read(plain));
    expect(t.events('web', 'CreatedLoadBalancer')).toHaveLength(1);
  });

  it('every load balancer and target group attribute', async () => {
    expect(Object.keys(BALANCER_VALUES)).toEqual([...ATTRIBUTES.loadBalancer.keys()]);
    expect(Object.keys(GROUP_VALUES)).toEqual([...ATTRIBUTES.targetGroup.keys()]);
    const t = setUp();
    const read = () => [t.balancer('web').Attributes, t.targetGroup('web').Attributes];
    const dualstack = { 'ip-address-type': 'dualstack' };
    await t.apply(service('web', { annotate: dualstack }));
    const [balancerBefore, groupBefore] = read();
    const annotate = {
      ...dualstack,
      attributes: pairs(BALANCER_VALUES),
      'target-group-attributes': pairs(GROUP_VALUES),
    };
    await t.apply(service('web', { annotate }));
    expect(read()).toMatchObject([BALANCER_VALUES, GROUP_VALUES]);
    await t.apply(service('web', { annotate: dualstack }));
    t.expectReady('web');
    // AWS takes no value that would clear these two.
    const staying = {
      'access_logs.s3.bucket': 'logs',
      'secondary_ips.auto_assigned.per_subnet': '2',
    };
    expect(read()).toEqual([{ ...balancerBefore, ...staying }, groupBefore]);
  });

  it('a removed log prefix is cleared, and then logs turn off', async () => {
    const t = setUp();
    const logs = { 'access-log-enabled': 'true', 'access-log-s3-bucket-name': 'logs' };
    await t.apply(service('web', { annotate: { ...logs, 'access-log-s3-bucket-prefix': 'web' } }));
    await t.apply(service('web', { annotate: logs }));
    expect(t.balancer('web').Attributes).toMatchObject({
      'access_logs.s3.enabled': 'true',
      'access_logs.s3.prefix': '',
    });
    await t.apply(service('web'));
    expect(t.balancer('web').Attributes['access_logs.s3.enabled']).toBe('false');
    t.expectReady('web');
  });

  it('an attribute that Fairlead never set, or sets no more, stays as it was set by hand', async () => {
    const t = setUp();
    await t.apply(service('web', { annotate: { 'target-group-attributes': `${DRAIN}=30` } }));
    await t.apply(service('web', { annotate: { 'cross-zone-load-balancing-enabled': 'true' } }));
    t.aws.call('elb', 'ModifyTargetGroupAttributes', {
      TargetGroupArn: t.targetGroup('web').TargetGroupArn,
      Attributes: [{ Key: DRAIN, Value: '77' }],
    });
    t.aws.call('elb', 'ModifyLoadBalancerAttributes', {
      LoadBalancerArn: t.balancer('web').LoadBalancerArn,
      Attributes: [{ Key: 'zonal_shift.config.enabled', Value: 'true' }],
    });
    await t.apply(service('web', { annotate: { 'proxy-protocol': '*' } }), 25);
    expect([group(DRAIN)(t), balancer('zonal_shift.config.enabled')(t)]).toEqual(['77', 'true']);
  });

  it("tags follow on every resource, and others' tags stay", async () => {
    const t = setUp();
    const tagged = (tags) => service('web', { annotate: { 'additional-resource-tags': tags } });
    const read = () =>
      [t.balancer('web'), t.listeners('web')[0], t.targetGroup('web'), t.groups('frontend')[0]].map(
        ({ Tags }) =>
          Object.entries(Tags)
            .filter(([key]) => !key.includes('/'))
            .map((pair) => pair.join('='))
            .sort()
            .join(),
      );
    await t.apply(tagged('team=a,constructor=x,__proto__=y'));
    expect(read()).toEqual(Array(4).fill('__proto__=y,constructor=x,team=a'));
    t.aws.call('elb', 'AddTags', {
      ResourceArns: [t.balancer('web').LoadBalancerArn],
      Tags: [{ Key: 'audit', Value: 'ok' }],
    });
    await t.apply(tagged('team=b,cost=1'), 15);
    expect(read()).toEqual(['audit=ok,cost=1,team=b', ...Array(3).fill('cost=1,team=b')]);
    await t.apply(service('web'), 15);
    expect(read()).toEqual(['audit=ok', '', '', '']);
  });

  it('prefix lists admit their clients beside the ranges, or alone', async () => {
    const t = setUp();
    const annotate = {
      'security-group-prefix-lists': t.aws.seed.prefixList({ cidrs: ['198.51.100.0/24'] }),
    };
    const admitted = () => [t.reaches('web'), t.reaches('web', { client: OUTSIDER })];
    const loadBalancerSourceRanges = ['203.0.113.0/24'];
    await t.apply(service('web', { annotate }));
    expect(admitted()).toEqual([false, true]);
    await t.apply(service('web', { annotate, loadBalancerSourceRanges }), 15);
    expect(admitted()).toEqual([true, true]);
    await t.apply(service('web', { loadBalancerSourceRanges }));
    expect(admitted()).toEqual([true, false]);
  });

  it('a setting that AWS refuses holds up no other', async () => {
    const t = setUp();
    await t.apply(service('web'));
    t.aws.fail({
      action: 'ModifyLoadBalancerAttributes',
      code: 'InvalidConfigurationRequest',
      message: 'Access Denied for bucket: logs',
      times: Infinity,
    });
    const annotate = { 'access-log-enabled': 'true', 'access-log-s3-bucket-name': 'logs' };
    await t.apply(service('web', { ports: [443], annotate }));
    t.expectNotReady('web', /Access Denied for bucket/);
    expect(t.serves('web', { port: 443 })).toBe(true);
    await t.apply(service('web', { ports: [443] }));
    t.expectReady('web');
  });
});
