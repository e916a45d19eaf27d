import { describe, expect, it } from 'vitest';
import { ccmService, service, setUp, watch } from './harness.js';

const PORTS = [
  { name: 'http', port: 80 },
  { name: 'http-tls', port: 443 },
];

function withCertificates() {
  const t = setUp();
  const iam = t.aws.seed.certificate({ arn: 'arn:aws:iam::123456789012:server-certificate/old' });
  const listener = (port = 443) => t.listeners('web').find(({ Port }) => Port === port);
  return {
    ...t,
    certificates: [t.vpc.certificateArn, t.aws.seed.certificate(), iam],
    listener,
    served: () => [
      ...new Set([listener().Certificates[0].CertificateArn, ...listener().ExtraCertificates]),
    ],
  };
}

const secured = (certificates, annotate = {}) =>
  service('web', {
    ports: PORTS,
    annotate: { 'ssl-cert': certificates.join(', '), 'ssl-ports': 'http-tls', ...annotate },
  });

describe('TLS', () => {
  it('serves several certificates with the policy, ALPN and TLS to the targets', async () => {
    const t = withCertificates();
    const SslPolicy = 'ELBSecurityPolicy-TLS13-1-2-2021-06';
    await t.apply(
      secured(t.certificates, {
        'ssl-negotiation-policy': SslPolicy,
        'alpn-policy': 'HTTP2Preferred',
        'backend-protocol': 'ssl',
      }),
    );
    expect(t.listener()).toMatchObject({
      Protocol: 'TLS',
      SslPolicy,
      AlpnPolicy: ['HTTP2Preferred'],
    });
    expect(t.served()).toEqual(t.certificates);
    expect([
      t.listener(80).Protocol,
      t.targetGroup('web', 80).Protocol,
      t.targetGroup('web', 443).Protocol,
    ]).toEqual(['TCP', 'TCP', 'TLS']);
    expect(t.serves('web', { port: 443 })).toBe(true);
    await t.expectNoWrites(() => t.wait(25));

    await t.throughout(
      () => t.isOpen('web', { port: 443 }),
      () => t.apply(secured(t.certificates)),
    );
    expect(t.listener().SslPolicy).toBe('ELBSecurityPolicy-2016-08');
    expect(t.listener().AlpnPolicy ?? ['None']).toEqual(['None']);
    expect(t.targetGroup('web', 443).Protocol).toBe('TCP');
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('opens the managed group for a TLS listener in the cloud-provider-aws row', async () => {
    const t = withCertificates();
    await t.apply(ccmService('web', { ports: PORTS, annotate: { 'ssl-cert': t.certificates[0] } }));
    expect(t.listeners('web').map(({ Protocol }) => Protocol)).toEqual(['TLS', 'TLS']);
    expect(t.serves('web', { port: 443 })).toBe(true);
  });

  it.each([
    ['replaces the only one', [[0], [1]]],
    ['adds and drops extras', [[0], [0, 1, 2], [0, 2], [0]]],
    [
      'swaps the default with an extra, and back',
      [
        [0, 1],
        [1, 0],
        [0, 1],
      ],
    ],
    ['promotes an extra, and later drops it', [[0, 1], [1], [2]]],
    ['rotates three', [[0, 1, 2], [1, 2, 0], [2, 0], [0]]],
  ])('%s, always serving those that stay', async (_, steps) => {
    const t = withCertificates();
    const [first, ...rest] = steps.map((step) => step.map((index) => t.certificates[index]));
    await t.apply(secured(first));
    for (const next of rest) {
      const staying = t.served().filter((each) => next.includes(each));
      await t.throughout(
        () => staying.every((each) => t.served().includes(each)),
        () => t.apply(secured(next)),
      );
      t.expectReady('web');
      expect([t.served()[0], t.served().sort()]).toEqual([next[0], next.toSorted()]);
      await t.expectNoWrites(() => t.wait(12));
    }
  });

  it('swaps an extra when all 25 places are taken', async () => {
    const t = withCertificates();
    const many = Array.from({ length: 27 }, () => t.aws.seed.certificate());
    await t.apply(secured(many.slice(0, 26)));
    const next = [...many.slice(0, 25), many[26]];
    await t.apply(secured(next));
    t.expectReady('web');
    expect(t.served().sort()).toEqual(next.toSorted());
  });

  it.each([
    ['TCP', {}],
    ['TLS', { 'backend-protocol': 'ssl', 'alpn-policy': 'HTTP2Only' }],
  ])('goes from TCP to TLS and back in place, with %s to the targets', async (_, annotate) => {
    const t = withCertificates();
    const plain = service('web', {
      ports: PORTS,
      annotate: { 'listener-attributes.TCP-443': 'tcp.idle_timeout.seconds=900' },
    });
    await t.apply(plain);
    const { ListenerArn } = t.listener();
    for (const [manifest, Protocol] of [
      [secured(t.certificates, annotate), 'TLS'],
      [plain, 'TCP'],
      [secured(t.certificates.slice(0, 1), annotate), 'TLS'],
    ]) {
      await t.throughout(
        () => t.isOpen('web', { port: 443 }),
        () => t.apply(manifest),
      );
      t.expectReady('web');
      expect(t.listener()).toMatchObject({ ListenerArn, Protocol });
      await t.expectNoWrites(() => t.wait(12));
    }
    expect(t.served()).toEqual(t.certificates.slice(0, 1));
  });

  it('never lets a new client in to a port before that port has its TLS', async () => {
    const t = withCertificates();
    const { spec, ...rest } = service('web', { ports: PORTS });
    await t.apply({ ...rest, spec: { ...spec, loadBalancerSourceRanges: ['192.0.2.0/24'] } });
    const stop = watch(
      t.aws,
      () => t.listener().Protocol === 'TLS' || !t.isOpen('web', { port: 443 }),
    );
    await t.apply(secured(t.certificates));
    expect(stop()).toEqual([]);
    expect(t.serves('web', { port: 443 })).toBe(true);
  });
});

describe('an ssl-ports entry that matches no port', () => {
  it('lists the valid names, and makes no listener', async () => {
    const t = withCertificates();
    await t.expectNoWrites(() => t.apply(secured(t.certificates, { 'ssl-ports': 'https' })));
    t.expectNotReady('web', /(?=.*"https")(?=.*http-tls)(?=.*443)(?=.*Did you mean)/);
  });

  it.each([
    ['a wrong port name', { 'ssl-ports': 'https' }],
    ['a misspelt certificate key', { 'ssl-cert': '', 'ssl-certs': 'arn' }],
    [
      'a certificate that does not exist',
      {
        'ssl-cert':
          'arn:aws:acm:us-east-1:123456789012:certificate/00000000-0000-4000-8000-000000000000',
      },
    ],
  ])('%s does not downgrade a live listener', async (_, annotate) => {
    const t = withCertificates();
    await t.apply(secured(t.certificates));
    await t.expectNoWrites(() => t.apply(secured(t.certificates, annotate), 25));
    t.expectNotReady('web', /keeps serving/);
    await t.expectNoWrites(() => t.apply(secured(t.certificates)));
    t.expectReady('web');
  });
});

describe('a certificate that is not there yet', () => {
  it('in ACM is waited for', async () => {
    const t = withCertificates();
    const arn = t.aws.seed.certificate({ status: 'PENDING_VALIDATION' });
    await t.expectNoWrites(() => t.apply(secured([arn])));
    t.expectNotReady('web', /pending.validation/i);
    t.aws.seed.certificate({ arn });
    await t.wait(10);
    expect(t.served()).toEqual([arn]);
  });

  it('in IAM is reported, and its port stays shut', async () => {
    const t = withCertificates();
    const arn = 'arn:aws:iam::123456789012:server-certificate/later';
    await t.apply(secured([arn]));
    t.expectNotReady('web', /CertificateNotFound/);
    expect(t.listener()).toBeUndefined();
    t.aws.seed.certificate({ arn });
    await t.wait(6);
    t.expectReady('web');
    expect(t.served()).toEqual([arn]);
  });
});
