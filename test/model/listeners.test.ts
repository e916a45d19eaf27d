import { describe, expect, it } from 'vitest';
import {
  blueprintOf,
  build,
  CERT,
  port,
  reasonsOf,
  refusal,
  specOf,
  warnings,
} from './builders.js';

const IP = { 'nlb-target-type': 'ip' };
const LOCAL = { externalTrafficPolicy: 'Local', healthCheckNodePort: 32000 };
const udp = (overrides) => port('dns', 53, { protocol: 'UDP', ...overrides });
const protocols = (spec) =>
  spec.listeners.map((one) => `${one.protocol}>${one.targetGroup.protocol}`);
const checkOf = (annotations, options) =>
  specOf(annotations, options).listeners[0].targetGroup.healthCheck;

describe('ports', () => {
  it('serves TCP and UDP on one number with one listener, in every profile', () => {
    const ports = [udp(), port('dns-tcp', 53), port('http', 80)];
    expect(protocols(specOf({}, { ports, profile: 'ccm-nlb' }))).toEqual([
      'TCP_UDP>TCP_UDP',
      'TCP>TCP',
    ]);
    const off = build({ 'enable-tcp-udp-listener': 'false' }, { ports });
    expect(protocols(off.value)).toEqual(['UDP>UDP', 'TCP>TCP']);
    expect(reasonsOf(off.warnings)).toEqual(['PortNotServed']);
  });

  it('needs a node port only when none will come', () => {
    const ports = [port('http', 80, { nodePort: undefined })];
    expect(specOf({}, { ports }).listeners[0].targetGroup.port).toBe(0);
    expect(refusal({}, { ports, allocateLoadBalancerNodePorts: false })).toContain('no node port');
    expect(
      specOf(IP, { ports, allocateLoadBalancerNodePorts: false }).listeners[0].targetGroup.port,
    ).toBe(8080);
  });

  it.each([
    [{}, [], 'no ports'],
    [{}, [udp({ nodePort: 31000 }), port('tcp', 53)], 'same nodePort'],
    [{}, Array.from({ length: 51 }, (_, index) => port(`p${index}`, index + 1)), 'at most 50'],
    [{ 'target-group-attributes': 'preserve_client_ip.enabled=false' }, [udp()], 'carries UDP'],
    [{ 'ip-address-type': 'dualstack' }, [udp()], 'enable-prefix-for-ipv6-source-nat'],
  ])('refuses what an NLB cannot carry (%#)', (annotations, ports, message) => {
    expect(refusal(annotations, { ports })).toContain(message);
  });
});

describe('TLS', () => {
  const IAM = 'arn:aws:iam::123456789012:server-certificate/team/web';

  it.each([
    [undefined, ['TLS>TCP', 'TLS>TCP']],
    ['*', ['TLS>TCP', 'TLS>TCP']],
    ['https', ['TCP>TCP', 'TLS>TCP']],
    ['443, 80', ['TLS>TCP', 'TLS>TCP']],
  ])('ends it on the ports %j', (ports, expected) => {
    expect(protocols(specOf({ 'ssl-cert': CERT, 'ssl-ports': ports ?? '' }))).toEqual(expected);
  });

  it('takes several certificates, a policy, ALPN and TLS to the backend', () => {
    const spec = specOf({
      'ssl-cert': `${IAM}, ${CERT}, ${IAM}`,
      'ssl-ports': '443',
      'ssl-negotiation-policy': 'ELBSecurityPolicy-TLS13-1-2-2021-06',
      'alpn-policy': 'http2preferred',
      'backend-protocol': 'SSL',
    });
    expect(protocols(spec)).toEqual(['TCP>TCP', 'TLS>TLS']);
    expect(spec.listeners[1].tls).toEqual({
      certificates: [IAM, CERT],
      policy: 'ELBSecurityPolicy-TLS13-1-2-2021-06',
      alpn: 'HTTP2Preferred',
    });
  });

  it.each(['ccm-nlb', 'lbc'])(
    'refuses an entry that matches no port in the %s profile',
    (profile) => {
      const ports = [port('http', 80), port('http-tls', 443)];
      expect(refusal({ 'ssl-cert': CERT, 'ssl-ports': 'https' }, { ports, profile })).toContain(
        'Did you mean "http-tls"? Its ports are http (80), http-tls (443).',
      );
      expect(refusal({ 'ssl-cert': CERT, 'ssl-ports': '8443' }, { ports, profile })).toContain(
        'mean "http-tls"',
      );
    },
  );

  it.each([
    [{ 'ssl-ports': '443' }, {}, 'no certificate'],
    [{ 'ssl-negotiation-policy': 'ELBSecurityPolicy-2016-08' }, {}, 'no certificate'],
    [{ 'ssl-cert': 'arn:aws:acm:{region}:{user id}:certificate/{id}' }, {}, 'ARN of an ACM or IAM'],
    [{ 'ssl-cert': CERT.replace('us-east-1', 'eu-west-1') }, {}, 'another region'],
    [{ 'ssl-cert': CERT, 'ssl-ports': ',' }, {}, 'list is empty'],
    [{ 'ssl-cert': CERT, 'backend-protocol': 'https' }, {}, 'Use "ssl"'],
    [{ 'ssl-cert': CERT }, { ports: [udp()] }, 'needs a TCP port'],
    [{ 'ssl-cert': CERT }, { ports: [udp(), port('tcp', 53)] }, 'carries UDP'],
  ])('never falls back to plain text for %j', (annotations, options, message) => {
    expect(refusal(annotations, options)).toContain(message);
  });

  it('lets a blank certificate pass, unless it would downgrade a live listener', () => {
    expect(protocols(specOf({ 'ssl-cert': '' }))).toEqual(['TCP>TCP', 'TCP>TCP']);
    const existing = blueprintOf({ 'ssl-cert': CERT });
    expect(refusal({ 'ssl-cert': '' }, { existing })).toContain('take TLS off');
  });
});

describe('health checks', () => {
  it('finds a named port on the node or on the pod', () => {
    expect(checkOf({ 'healthcheck-port': 'https' }).port).toBe(30443);
    expect(checkOf({ ...IP, 'healthcheck-port': 'https' }).port).toBe(8443);
    const ports = [port('http', 80), port('admin', 90, { targetPort: 'admin' })];
    expect(refusal({ ...IP, 'healthcheck-port': 'admin' }, { ports })).toContain(
      'named targetPort',
    );
    expect(refusal({ 'healthcheck-port': 'trafic-port' })).toContain('mean "traffic-port"');
  });

  it('keeps the timeout within the interval', () => {
    expect(checkOf({ 'healthcheck-interval': '5' }).timeoutSeconds).toBe(5);
    expect(refusal({ 'healthcheck-timeout': '11' })).toContain('longer than the interval of 10');
  });

  it('ignores the policy Local for pods', () => {
    expect(checkOf(IP, LOCAL)).toEqual(checkOf(IP));
  });

  it("uses the cluster's shared probe in cloud-provider-aws's profile only", () => {
    const settings = { sharedHealthProbe: { port: 10256, path: '/livez' } };
    const annotations = { 'healthcheck-port': '31000' };
    expect(checkOf(annotations, { settings, profile: 'ccm-nlb' })).toMatchObject({
      protocol: 'HTTP',
      port: 10256,
      path: '/livez',
    });
    expect(checkOf(annotations, { settings })).toMatchObject({ protocol: 'TCP', port: 31000 });
  });

  it('gives a UDP-only port a check that can pass, or says why not', () => {
    const ports = [udp()];
    expect(checkOf({}, { ports, ...LOCAL }).port).toBe(32000);
    expect(checkOf({ 'proxy-protocol': '*' }, { ports })).toMatchObject({
      protocol: 'TCP',
      port: 10256,
    });
    expect(checkOf(IP, { ports: [udp(), port('metrics', 90)] })).toMatchObject({
      protocol: 'TCP',
      port: 8090,
    });
    expect(warnings(IP, { ports })).toContain('Port 53 is UDP');
    const aimedAtUdp = build({ 'healthcheck-port': 'traffic-port' }, { ports });
    expect(reasonsOf(aimedAtUdp.warnings)).toEqual(['HealthCheckCannotPass']);
  });

  it("warns that kube-proxy's port cannot take a PROXY header, and its remedies work", () => {
    const proxy = { 'proxy-protocol': '*' };
    expect(reasonsOf(build(proxy, LOCAL).warnings)).toEqual(['HealthCheckCannotPass']);
    const tcp = { 'healthcheck-protocol': 'TCP', 'healthcheck-port': 'traffic-port' };
    expect(warnings({ ...proxy, ...tcp }, LOCAL)).toBe('');
    expect(warnings({ ...proxy, ...IP }, LOCAL)).toBe('');
  });

  it.each([
    [{ 'healthcheck-path': '/ready' }, {}, 'no effect on a TCP check'],
    [{ 'healthcheck-protocol': 'TCP' }, LOCAL, 'passes on every node'],
    [{ 'healthcheck-protocol': 'HTTPS' }, LOCAL, 'plain HTTP'],
  ])('warns of %j', (annotations, options, message) => {
    expect(warnings(annotations, options)).toContain(message);
  });
});
