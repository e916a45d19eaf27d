/** A setting that AWS refuses for good blocks only itself, and never at the price of safety. */
import { describe, expect, it } from 'vitest';
import { CLIENT, idsOf, OUTSIDER, service, setUp, usersGroup } from './harness.js';

const RANGES = { own: '203.0.113.0/24', other: '198.51.100.0/24' };
const POLICY = 'ELBSecurityPolicy-TLS-1-2-2017-01';
const DRAIN = 'deregistration_delay.timeout_seconds';

const refuse = ({ aws }, action, when = (_input) => true, code = 'InvalidConfigurationRequest') =>
  aws.fail({ action, code, times: Infinity, when: ({ input }) => when(input) });
const mentions = (text) => (input) => JSON.stringify(input).includes(text);
const portsOf = (...numbers) =>
  numbers.map((port) => ({ name: `p${port}`, port, nodePort: 30000 + port }));
const nlb = (ports, annotate = {}, ranges = [RANGES.own]) =>
  service('web', { ports, annotate, loadBalancerSourceRanges: ranges });
function classic(ports, annotate = {}, ranges = [RANGES.own]) {
  const manifest = nlb(ports, annotate, ranges);
  delete manifest.spec.loadBalancerClass;
  delete manifest.metadata.annotations['service.beta.kubernetes.io/aws-load-balancer-scheme'];
  return manifest;
}
const listener = (t, port) => t.listeners('web').find(({ Port }) => Port === port);
const elb = (t) => t.aws.listing().classicLoadBalancers[0];
const groupOf = (t, port) => (input) =>
  t.aws
    .listing()
    .targetGroups.some((g) => g.TargetGroupArn === input.TargetGroupArn && g.Port === 30000 + port);

/** Everything but `blocked` holds; the refusal is told once and retried cheaply; then it heals. */
async function expectOnlyBlocked(t, facts, blocked, fault, cause) {
  const untrue = () => Object.keys(facts).filter((name) => !facts[name]());
  expect(untrue()).toEqual(blocked);
  t.expectNotReady('web', cause);
  await t.wait(5);
  const [writes, hits] = [t.writes().length, fault.hits];
  await t.wait(5);
  expect(t.writes().length - writes, 'only the refused call is repeated').toBe(fault.hits - hits);
  expect(fault.hits - hits).toBeLessThanOrEqual(2);
  expect(t.warnings('web').split('\n')).toEqual([expect.stringMatching(cause)]);
  fault.cancel();
  await t.wait(6);
  expect(untrue()).toEqual([]);
  t.expectReady('web');
}

describe('on an NLB', () => {
  const attribute = (t, port, key) => t.targetGroup('web', port)?.Attributes[key];
  function wanted(t) {
    const extra = t.aws.seed.certificate();
    const manifest = nlb(portsOf(80, 81, 443), {
      'ssl-cert': `${t.vpc.certificateArn},${extra}`,
      'ssl-ports': '443',
      'ssl-negotiation-policy': POLICY,
      'healthcheck-interval': '20',
      'target-group-attributes': `${DRAIN}=20,preserve_client_ip.enabled=false`,
      'listener-attributes.TCP-80': 'tcp.idle_timeout.seconds=100',
      attributes:
        'load_balancing.cross_zone.enabled=true,access_logs.s3.enabled=true,access_logs.s3.bucket=logs',
      'additional-resource-tags': 'team=web',
      subnets: t.vpc.publicSubnetIds.join(','),
    });
    const facts = {
      'port 80': () => t.isOpen('web'),
      'port 81': () => t.isOpen('web', { port: 81 }),
      'port 443': () => t.isOpen('web', { port: 443 }),
      policy: () => listener(t, 443)?.SslPolicy === POLICY,
      extra: () => listener(t, 443)?.ExtraCertificates.includes(extra),
      'check 80': () => t.targetGroup('web').HealthCheckIntervalSeconds === 20,
      'check 443': () => t.targetGroup('web', 443)?.HealthCheckIntervalSeconds === 20,
      'drain 80': () => attribute(t, 80, DRAIN) === '20',
      'client IP 80': () => attribute(t, 80, 'preserve_client_ip.enabled') === 'false',
      idle: () => listener(t, 80).Attributes['tcp.idle_timeout.seconds'] === '100',
      logs: () => t.balancer('web').Attributes['access_logs.s3.bucket'] === 'logs',
      crossZone: () => t.balancer('web').Attributes['load_balancing.cross_zone.enabled'] === 'true',
      tags: () => t.balancer('web').Tags.team === 'web',
      subnets: () => t.subnets('web').length === t.vpc.publicSubnetIds.length,
      narrowed: () => !t.reaches('web', { client: OUTSIDER }),
    };
    return { manifest, facts };
  }
  const on = (port) => () => (input) => input.Port === port;
  const saying = (text) => () => mentions(text);
  const any = () => () => true;
  const BOTH = [
    ['CreateListener', on(81), ['port 81'], /listener TCP 81/],
    ['CreateTargetGroup', on(30081), ['port 81'], /target group .* for port 81/],
    ['AuthorizeSecurityGroupIngress', saying('"FromPort":81'), ['port 81'], /allow tcp 81 /],
    ['AddListenerCertificates', any, ['extra'], /add certificate/],
    ['ModifyListenerAttributes', any, ['idle'], /idle_timeout/],
    [
      'ModifyLoadBalancerAttributes',
      saying('access_logs'),
      ['logs'],
      /set access_logs\S+ access_logs\S+ on/,
    ],
    [
      'ModifyTargetGroupAttributes',
      (t) => (input) => groupOf(t, 80)(input) && mentions(DRAIN)(input),
      ['drain 80'],
      /set deregistration_delay.timeout_seconds=20 on/,
    ],
    [
      'ModifyTargetGroupAttributes',
      (t) => (input) => groupOf(t, 81)(input) && mentions('preserve_client_ip')(input),
      ['port 81'],
      /set preserve_client_ip.enabled=false on/,
    ],
  ];

  it.each([
    ...BOTH,
    ['CreateListener', on(443), ['port 443', 'policy', 'extra', 'check 443'], /listener TLS 443/],
  ])('being created, %s (%#)', async (action, when, blocked, cause) => {
    const t = setUp();
    const { manifest, facts } = wanted(t);
    const fault = refuse(t, action, when(t));
    await t.apply(manifest, 6);
    await expectOnlyBlocked(t, facts, blocked, fault, cause);
  });

  it.each([
    ...BOTH,
    ['ModifyListener', any, ['policy'], /set listener 443/],
    ['ModifyTargetGroup', (t) => groupOf(t, 80), ['check 80'], /health check/],
    ['SetSubnets', any, ['subnets'], /set the subnets/],
    ['AddTags', saying(':loadbalancer/'), ['tags'], /update tags team/],
    ['RevokeSecurityGroupIngress', saying('"FromPort":80'), ['narrowed'], /revoke tcp 80 /],
  ])('being edited, %s (%#)', async (action, when, blocked, cause) => {
    const t = setUp();
    const before = {
      'ssl-cert': t.vpc.certificateArn,
      'ssl-ports': '443',
      subnets: t.vpc.publicSubnetIds.slice(0, 2).join(','),
    };
    await t.apply(nlb(portsOf(80, 443), before, Object.values(RANGES)));
    const { manifest, facts } = wanted(t);
    const fault = refuse(t, action, when(t));
    await t.apply(manifest, 6);
    await expectOnlyBlocked(t, facts, blocked, fault, cause);
  });
});

describe('on a Classic ELB', () => {
  function wanted(t) {
    const manifest = classic(portsOf(80, 81, 443), {
      'ssl-cert': t.vpc.certificateArn,
      'ssl-ports': '443',
      'ssl-negotiation-policy': POLICY,
      'healthcheck-interval': '20',
      'connection-idle-timeout': '100',
      'cross-zone-load-balancing-enabled': 'true',
      'additional-resource-tags': 'team=web',
    });
    const has = (text) => () => mentions(text)(elb(t));
    const facts = {
      'port 80': () => t.isOpen('web'),
      'port 81': () => t.isOpen('web', { port: 81 }),
      'port 443': () => t.isOpen('web', { port: 443 }),
      policy: () => mentions(POLICY)(elb(t).ListenerDescriptions),
      check: has('"Interval":20'),
      idle: has('"IdleTimeout":100'),
      crossZone: has('"CrossZoneLoadBalancing":{"Enabled":true'),
      tags: () => elb(t).Tags.team === 'web',
      narrowed: () => !t.reaches('web', { client: OUTSIDER }),
    };
    return { manifest, facts };
  }
  const CASES = [
    [
      /^CreateLoadBalancer(Listeners)?$/,
      'SSLCertificateId',
      'CertificateNotFound',
      ['port 443', 'policy'],
      /listener SSL 443/,
    ],
    ['ConfigureHealthCheck', '', undefined, ['check'], /health check/],
    ['CreateLoadBalancerPolicy', '', undefined, ['policy'], /the policy/],
    ['ModifyLoadBalancerAttributes', 'IdleTimeout', undefined, ['idle'], /set idle_timeout=100 on/],
  ];

  describe.each(['created', 'edited'])('being %s', (how) => {
    it.each(CASES)('%s', async (action, text, code, blocked, cause) => {
      const t = setUp();
      if (how === 'edited') await t.apply(classic(portsOf(80), {}, Object.values(RANGES)));
      const { manifest, facts } = wanted(t);
      const fault = refuse(t, action, mentions(text), code);
      await t.apply(manifest, 6);
      await expectOnlyBlocked(t, facts, blocked, fault, cause);
    });
  });

  it('a certificate that fails its trial closes none of the ports that were to get it', async () => {
    const t = setUp();
    await t.apply(classic(portsOf(80, 443, 444)));
    refuse(t, 'CreateLoadBalancerListeners', mentions('SSLCertificateId'), 'CertificateNotFound');
    const tls = { 'ssl-cert': t.vpc.certificateArn, 'ssl-ports': '443,444' };
    const only = (port) =>
      t.isOpen('web', { port }) && !t.reaches('web', { port, client: OUTSIDER });
    await t.throughout(
      () => only(443) && only(444),
      () => t.apply(classic(portsOf(80, 443, 444), tls, Object.values(RANGES))),
    );
    expect(t.isOpen('web', { client: OUTSIDER })).toBe(true);
  });
});

describe('what depends on a refused step waits', () => {
  it('a port that fails to gain TLS lets no new client in, and the others do', async () => {
    const t = setUp();
    await t.apply(nlb(portsOf(80, 443)));
    refuse(t, 'ModifyListener');
    const tls = { 'ssl-cert': t.vpc.certificateArn, 'ssl-ports': '443' };
    await t.throughout(
      () => t.isOpen('web', { port: 443 }) && !t.reaches('web', { port: 443, client: OUTSIDER }),
      () => t.apply(nlb(portsOf(80, 443), tls, Object.values(RANGES))),
    );
    expect(t.isOpen('web', { client: OUTSIDER })).toBe(true);
  });

  it('a port that fails to close is not exposed by new security groups', async () => {
    const t = setUp();
    await t.apply(nlb(portsOf(80, 81)));
    refuse(t, 'DeleteListener');
    const groups = { 'security-groups': usersGroup(t, [80, 81]) };
    await t.throughout(
      () => t.isOpen('web') && !t.reaches('web', { port: 81, client: OUTSIDER }),
      () => t.apply(nlb(portsOf(80), groups, [])),
    );
  });

  it.each(['CreateTargetGroup', 'CreateListener', 'AuthorizeSecurityGroupIngress'])(
    'an old port serves on when %s fails for its successor',
    async (action) => {
      const t = setUp();
      await t.apply(nlb(portsOf(80)));
      refuse(t, action);
      await t.throughout(
        () => t.isOpen('web', { client: CLIENT }),
        () => t.apply(nlb([{ ...portsOf(80)[0], port: 8080 }]), 15),
      );
    },
  );

  it('a listener does not move to a group that lacks the PROXY protocol', async () => {
    const t = setUp();
    const proxied = (nodePort) => nlb([{ port: 80, nodePort }], { 'proxy-protocol': '*' });
    await t.apply(proxied(30080));
    refuse(t, 'ModifyTargetGroupAttributes');
    await t.throughout(
      () => t.targetGroup('web').Attributes['proxy_protocol_v2.enabled'] === 'true',
      () => t.apply(proxied(30081)),
    );
    expect(t.warnings('web').split('\n')).toHaveLength(1);
  });

  it('a default certificate stays until it is an extra one', async () => {
    const t = setUp();
    const [old, next] = [t.vpc.certificateArn, t.aws.seed.certificate()];
    await t.apply(nlb(portsOf(443), { 'ssl-cert': old }));
    refuse(t, 'AddListenerCertificates');
    await t.apply(nlb(portsOf(443), { 'ssl-cert': `${next},${old}` }));
    expect(listener(t, 443).Certificates[0].CertificateArn).toBe(old);
  });

  it('a listener follows its node port although its new certificate is refused', async () => {
    const t = setUp();
    const next = t.aws.seed.certificate();
    await t.apply(nlb(portsOf(443), { 'ssl-cert': t.vpc.certificateArn }));
    refuse(t, 'ModifyListener', mentions(next), 'CertificateNotFound');
    await t.apply(nlb([{ port: 443, nodePort: 31000 }], { 'ssl-cert': next }));
    expect(t.targetGroup('web', 443).Port).toBe(31000);
    expect(t.targets('web', 443)).toEqual(idsOf(t.instances));
    t.expectNotReady('web', /CertificateNotFound/);
  });
});

describe('what AWS is known to refuse is never sent', () => {
  it('stickiness on a TLS target group is an error that keeps the last good state', async () => {
    const t = setUp();
    const tls = { 'ssl-cert': t.vpc.certificateArn, 'backend-protocol': 'ssl' };
    await t.apply(nlb(portsOf(443), tls));
    const sticky = { ...tls, 'target-group-attributes': 'stickiness.enabled=true' };
    await t.expectNoWrites(() => t.apply(nlb(portsOf(443), sticky)));
    t.expectNotReady('web', /InvalidAttributes.*stickiness.enabled=true on port 443/);
    expect(t.serves('web', { port: 443 })).toBe(true);
  });

  it('ipv6.deny_all_igw_traffic is neither set nor reset without IPv6', async () => {
    const t = setUp();
    const deny = { attributes: 'ipv6.deny_all_igw_traffic=true' };
    const dualstack = { 'ip-address-type': 'dualstack' };
    await t.apply(nlb(portsOf(80), deny));
    expect(t.warnings('web')).toMatch(/^NoEffect.*deny_all_igw_traffic is not applied/);
    for (const annotate of [{ ...deny, ...dualstack }, {}, dualstack]) {
      await t.apply(nlb(portsOf(80), annotate));
      t.expectReady('web');
    }
    expect(t.balancer('web').Attributes['ipv6.deny_all_igw_traffic']).toBe('false');
    expect(t.writes().filter(({ action, error }) => error && /Attributes/.test(action))).toEqual(
      [],
    );
  });
});
