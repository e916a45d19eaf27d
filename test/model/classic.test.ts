import { describe, expect, it } from 'vitest';
import { attributeDefault } from '../../lib/model/attributes.js';
import { place } from '../../lib/model/placement.js';
import { replacementOf } from '../../lib/model/replacement.js';
import {
  blueprintOf,
  CERT,
  classicListeners,
  port,
  refusal,
  settingsOf,
  specOf,
  textOf,
  warnings,
} from './builders.js';

const CLASSIC = { profile: 'ccm-classic' };
const classic = (annotations, options) => specOf(annotations, { ...CLASSIC, ...options });
const TLS = { 'ssl-cert': CERT, 'ssl-ports': 'https' };
const LOCAL = { externalTrafficPolicy: 'Local', healthCheckNodePort: 32000 };
const SHARED_PROBE = { settings: { sharedHealthProbe: { port: 10256, path: '/healthz' } } };

describe('listeners', () => {
  it.each([
    ['', 'TCP 80>TCP 30080, SSL 443>TCP 30443', 'TCP:30080'],
    ['ssl', 'TCP 80>TCP 30080, SSL 443>SSL 30443', 'SSL:30080'],
    ['http', 'HTTP 80>HTTP 30080, HTTPS 443>HTTP 30443', 'TCP:30080'],
    ['https', 'TCP 80>TCP 30080, HTTPS 443>HTTPS 30443', 'SSL:30080'],
  ])('follow backend-protocol %j', (protocol, listeners, target) => {
    const spec = classic({ ...TLS, 'backend-protocol': protocol });
    expect(classicListeners(spec)).toBe(listeners);
    expect(spec.classic.healthCheck.target).toBe(target);
  });

  it("go by the Service's own name for a port, not the usual one", () => {
    const annotations = { ...TLS, 'backend-protocol': 'http' };
    const named = (name) => ({
      ...CLASSIC,
      ports: [port('http', 80, { targetPort: 8080 }), port(name, 443, { targetPort: 8080 })],
    });
    expect(classicListeners(specOf(annotations, named('https')))).toBe(
      'HTTP 80>HTTP 30080, HTTPS 443>HTTP 30443',
    );
    expect(refusal(annotations, named('http-tls'))).toContain('Did you mean "http-tls"?');
  });

  it('carry the certificate and the policy on TLS ports only', () => {
    const policy = 'ELBSecurityPolicy-TLS-1-2-2017-01';
    const [plain, secure] = classic({ ...TLS, 'ssl-negotiation-policy': policy }).classic.listeners;
    expect(plain).toEqual({
      port: 80,
      protocol: 'TCP',
      instancePort: 30080,
      instanceProtocol: 'TCP',
    });
    expect(secure).toMatchObject({ certificate: CERT, policy });
    expect(classic(TLS).classic.listeners[1].policy).toBeUndefined();
  });

  it('tell the nodes which ports to admit', () => {
    expect(classic(TLS, LOCAL).listeners).toMatchObject(
      [30080, 30443].map((port) => ({
        protocol: 'TCP',
        targetGroup: { protocol: 'TCP', port, healthCheck: { port: 32000 } },
      })),
    );
  });

  it('leave out a port that will get no node port', () => {
    const bare = port('b', 81, { nodePort: undefined });
    const options = {
      ...CLASSIC,
      allocateLoadBalancerNodePorts: false,
      ports: [bare, port('a', 82)],
    };
    expect(classicListeners(specOf({}, options))).toBe('TCP 82>TCP 30082');
    expect(warnings({}, options)).toContain('gets no listener');
    expect(refusal({}, { ...options, ports: [bare] })).toContain('no node port');
  });
});

it.each([
  [{}, { ports: [port('b', 443), port('a', 80)] }, 'TCP:30443'],
  [{ 'healthcheck-protocol': 'http' }, {}, 'HTTP:30080/'],
  [{ 'healthcheck-protocol': 'ssl', 'healthcheck-port': 'https' }, {}, 'SSL:30443'],
  [{ 'backend-protocol': 'https' }, LOCAL, 'HTTP:32000/healthz'],
  [{ 'healthcheck-port': 'traffic-port' }, LOCAL, 'HTTP:30080/healthz'],
  [{}, SHARED_PROBE, 'HTTP:10256/healthz'],
  [{}, { ...SHARED_PROBE, ...LOCAL }, 'HTTP:32000/healthz'],
  [{ 'healthcheck-port': '31000', 'healthcheck-path': '/up' }, SHARED_PROBE, 'HTTP:31000/up'],
])('aims the health check (%j, %j)', (annotations, options, target) => {
  expect(classic(annotations, options).classic.healthCheck.target).toBe(target);
});

it('keeps the default timeout below a short interval', () => {
  expect(classic({ 'healthcheck-interval': '5' }).classic.healthCheck.timeoutSeconds).toBe(4);
});

it('holds the attributes that are asked for, and knows their defaults', () => {
  const { attributes } = classic({
    'cross-zone-load-balancing-enabled': 'true',
    'access-log-enabled': 'true',
    'access-log-s3-bucket-name': 'logs',
    'access-log-s3-bucket-prefix': 'web',
    'access-log-emit-interval': '5',
    'connection-draining-enabled': 'true',
    'connection-draining-timeout': '30',
    'connection-idle-timeout': '120',
  });
  expect(
    Object.entries(attributes).map(([key, value]) => [
      key,
      value,
      attributeDefault('loadBalancer', key, {}),
    ]),
  ).toEqual([
    ['cross_zone.enabled', 'true', 'false'],
    ['access_log.enabled', 'true', 'false'],
    ['access_log.bucket', 'logs', undefined],
    ['access_log.prefix', 'web', ''],
    ['access_log.interval', '5', '60'],
    ['connection_draining.enabled', 'true', 'false'],
    ['connection_draining.timeout', '30', '300'],
    ['idle_timeout', '120', '60'],
  ]);
  expect(
    classic({ 'access-log-enabled': 'false', 'access-log-s3-bucket-name': 'logs' }).attributes,
  ).toEqual({
    'access_log.enabled': 'false',
  });
});

it.each([
  [{ ...TLS, 'backend-protocol': 'grpc' }, {}, 'not one of tcp'],
  [{ 'ssl-cert': `${CERT},${CERT}0` }, {}, 'one certificate'],
  [{ ...TLS, 'alpn-policy': 'HTTP2Only' }, {}, 'no ALPN'],
  [
    { ...TLS, 'ssl-negotiation-policy': 'ELBSecurityPolicy-TLS13-1-2-2021-06' },
    {},
    'does not offer',
  ],
  [{ 'ssl-cert': '' }, { existing: blueprintOf(TLS, CLASSIC) }, 'take TLS off'],
  [{ 'target-group-attributes': 'stickiness.enabled=true' }, {}, 'no target groups'],
  [{ 'healthcheck-timeout': '10' }, {}, 'below the interval'],
  [{ 'healthcheck-timeout': '61', 'healthcheck-interval': '90' }, {}, 'at most 60'],
  [{ 'access-log-enabled': 'true' }, {}, 'need a bucket'],
  [{ 'access-log-emit-interval': '10' }, {}, '5 or 60'],
  [{ 'extra-security-groups': 'sg-1,sg-2,sg-3,sg-4' }, {}, 'too many'],
  [{}, { ports: [port('dns', 53, { protocol: 'UDP' })] }, 'only TCP'],
  [{}, { ipFamilies: ['IPv6'] }, 'type to nlb'],
  [{ 'ip-address-type': 'dualstack' }, { loadBalancerSourceRanges: ['::/0'] }, 'type to nlb'],
])('refuses what it cannot be (%#)', (annotations, options, message) => {
  expect(refusal(annotations, { ...CLASSIC, ...options })).toContain(message);
});

it.each([
  ['name', 'edge'],
  ['eip-allocations', 'not even valid'],
  ['ip-address-type', 'dualstack'],
  ['nlb-target-type', 'ip'],
  ['disable-nlb-sg', 'true'],
  ['attributes', 'deletion_protection.enabled=true'],
  ['connection-draining-timeout', '30'],
])('warns of %s, and builds the same', (key, value) => {
  expect(warnings({ [key]: value }, CLASSIC)).toContain(`${key}: this has no effect`);
  expect(classic({ [key]: value })).toEqual(classic({}));
});

it('lends an NLB neither its SSL check nor its checks of values', () => {
  expect(refusal({ 'healthcheck-protocol': 'SSL' })).toContain('only a Classic');
  expect(warnings({ 'connection-idle-timeout': 'long' })).toContain('no effect');
});

describe('security groups', () => {
  const EXTRA = { 'extra-security-groups': 'sg-9' };
  const ranges = { loadBalancerSourceRanges: ['10.1.0.0/16'] };
  const withDefault = { settings: { elbSecurityGroup: 'sg-5' } };

  it('are managed, whatever the mode of NLBs', () => {
    const source = '10.1.0.0/16';
    expect(
      classic(EXTRA, { ...ranges, settings: { nlbSecurityGroupMode: undefined } }).security,
    ).toEqual({
      mode: 'managed',
      extraGroups: ['sg-9'],
      rules: [
        { protocol: 'tcp', fromPort: 80, toPort: 80, source },
        { protocol: 'tcp', fromPort: 443, toPort: 443, source },
        { protocol: 'icmp', fromPort: 3, toPort: 4, source },
      ],
    });
  });

  it("are the Service's, else the cluster's, and then the extras", () => {
    const supplied = (...groups) => ({ mode: 'supplied', groups, targetsAdmit: 'first' });
    expect(classic(EXTRA, withDefault).security).toEqual(supplied('sg-5', 'sg-9'));
    expect(classic({ ...EXTRA, 'security-groups': 'sg-2,sg-9' }, withDefault).security).toEqual(
      supplied('sg-2', 'sg-9'),
    );
    expect(warnings({}, { ...CLASSIC, ...withDefault, ...ranges })).toContain('not applied');
  });
});

describe('placement', () => {
  const subnet = (number, zone, bits = 24) => ({
    id: `subnet-${number}`,
    zone: `us-east-1${zone}`,
    cidrs: [`10.0.${number}.0/${bits}`],
    freeAddresses: 10,
    onOutpost: false,
    tags: new Map(),
  });
  const facts = {
    subnets: [subnet(1, 'a', 28), subnet(2, 'a'), subnet(3, 'b'), subnet(4, 'a')],
    groups: [{ id: 'sg-9' }],
  };
  function placed(annotations, existing, profile = 'ccm-classic') {
    const spec = specOf({ internal: 'true', ...annotations }, { profile, existing });
    const { value, errors } = place(spec, facts, settingsOf(), existing);
    return {
      spec,
      placement: value,
      ids: value?.subnets.map(({ subnetId }) => subnetId),
      refusal: textOf(errors),
    };
  }

  it('needs a /27', () => {
    expect(placed({}).ids).toEqual(['subnet-2', 'subnet-3']);
    expect(placed({ subnets: 'subnet-1' }).refusal).toContain('/27');
  });

  it('leaves a live one where it is, but places its successor anew', () => {
    const live = placed({ subnets: 'subnet-4' });
    expect(placed({}, live).ids).toEqual(['subnet-4']);
    expect(placed({}, live, 'ccm-nlb').ids).toEqual(['subnet-1', 'subnet-3']);
  });

  it('checks the extra security groups and the certificate', () => {
    expect(placed({ 'extra-security-groups': 'sg-9' }).placement.securityGroupIds).toEqual([
      'sg-9',
    ]);
    expect(placed({ 'extra-security-groups': 'sg-8' }).refusal).toMatch(
      /^aws-load-balancer-extra-security-groups: .*sg-8/,
    );
    expect(placed(TLS).refusal).toContain('ACM has no certificate');
  });

  it('needs a new load balancer for another kind, or for another only subnet in its zone', () => {
    const live = placed({ subnets: 'subnet-2' });
    expect(replacementOf(live, placed({}, live, 'ccm-nlb'))).toEqual({
      reasons: ['the load balancer changes from a Classic one to an NLB of its own'],
    });
    expect(replacementOf(live, placed({ subnets: 'subnet-4' })).reasons).toEqual([
      expect.stringContaining('the only subnet'),
    ]);
    expect(replacementOf(live, placed({ subnets: 'subnet-4,subnet-3' }))).toBeUndefined();
  });
});
