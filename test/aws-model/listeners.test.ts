import { expect, test } from 'vitest';
import { createWorld, forward, outcome } from './world.js';

const MISCONFIGURED = 'InvalidConfigurationRequest';

test.each([
  ['TCP', 'TCP_UDP', 'ok'],
  ['TCP', 'TLS', 'IncompatibleProtocols'],
  ['UDP', 'TCP', 'IncompatibleProtocols'],
  ['TCP_UDP', 'UDP', 'IncompatibleProtocols'],
  ['TLS', 'TCP', 'ValidationError'],
])('a bare %s listener to a %s target group: %s', (Protocol, groupProtocol, code) => {
  const { listener, loadBalancer, targetGroup } = createWorld();
  const group = targetGroup({ Protocol: groupProtocol });
  expect(outcome(() => listener(loadBalancer(), group, { Protocol }))).toBe(code);
});

test('a port has one listener, and a target group one load balancer', () => {
  const { listener, loadBalancer, targetGroup } = createWorld();
  const [arn, group] = [loadBalancer(), targetGroup({ Protocol: 'TCP_UDP' })];
  expect(listener(arn, group)).toBe(listener(arn, group));
  expect(outcome(() => listener(arn, group, { Protocol: 'UDP' }))).toBe('DuplicateListener');
  const second = loadBalancer({ Name: 'second' });
  expect(outcome(() => listener(second, group))).toBe('TargetGroupAssociationLimit');
});

test('a target group stays in use briefly after its listener moves on', () => {
  const world = createWorld({ delays: { targetGroupInUseMs: 1000 } });
  const TargetGroupArn = world.targetGroup();
  const ListenerArn = world.listener(world.loadBalancer(), TargetGroupArn);
  const remove = () => outcome(() => world.elb('DeleteTargetGroup', { TargetGroupArn }));
  world.advance(5000);
  expect(remove()).toBe('ResourceInUse');
  const DefaultActions = forward(world.targetGroup({ Name: 'next' }));
  world.elb('ModifyListener', { ListenerArn, DefaultActions });
  expect(remove()).toBe('ResourceInUse');
  world.advance(1000);
  expect([remove(), remove()]).toEqual(['ok', 'ok']);
});

test('TLS needs an issued certificate and known policies, and TCP drops them all', () => {
  const { model, vpc, elb, listener, loadBalancer, targetGroup } = createWorld();
  const one = (CertificateArn) => [{ CertificateArn }];
  const secure = { Protocol: 'TLS', Certificates: one(vpc.certificateArn) };
  const create = (input) => listener(loadBalancer(), targetGroup(), { ...secure, ...input });
  const pending = one(model.seed.certificate({ status: 'PENDING_VALIDATION' }));
  expect(outcome(() => create({ Certificates: pending }))).toBe('CertificateNotFound');
  expect(outcome(() => create({ SslPolicy: 'modern' }))).toBe('SSLPolicyNotFound');
  expect(outcome(() => create({ AlpnPolicy: ['h2'] }))).toBe('ALPNPolicyNotFound');

  const ListenerArn = create({ SslPolicy: 'ELBSecurityPolicy-TLS13-1-2-2021-06' });
  const edit = (action, Certificates) => outcome(() => elb(action, { ListenerArn, Certificates }));
  const extras = [...one(model.seed.certificate()), ...secure.Certificates];
  expect(edit('RemoveListenerCertificates', secure.Certificates)).toBe('OperationNotPermitted');
  expect(edit('AddListenerCertificates', extras)).toBe('TooManyCertificates');
  expect(edit('AddListenerCertificates', secure.Certificates)).toBe('ok');
  const listed = () => elb('DescribeListenerCertificates', { ListenerArn }).Certificates;
  expect(listed().map(({ IsDefault }) => IsDefault)).toEqual([false, true]);

  const [plain] = elb('ModifyListener', { ListenerArn, Protocol: 'TCP' }).Listeners;
  expect([plain.SslPolicy, plain.Certificates, listed()]).toEqual([undefined, undefined, []]);
});

test('IPv6 target groups need dualstack, and UDP on dualstack needs source NAT', () => {
  const { vpc, elb, listener, loadBalancer, targetGroup } = createWorld();
  const LoadBalancerArn = loadBalancer();
  const group = targetGroup({ Protocol: 'TCP_UDP', TargetType: 'ip', IpAddressType: 'ipv6' });
  const listen = (Protocol, Port) =>
    outcome(() => listener(LoadBalancerArn, group, { Protocol, Port }));
  const become = (IpAddressType) =>
    outcome(() => elb('SetIpAddressType', { LoadBalancerArn, IpAddressType }));
  expect([listen('TCP', 80), become('dualstack')]).toEqual([MISCONFIGURED, 'ok']);
  expect([listen('TCP', 80), listen('UDP', 53), become('ipv4')]).toEqual([
    'ok',
    MISCONFIGURED,
    MISCONFIGURED,
  ]);
  const Subnets = vpc.publicSubnetIds;
  elb('SetSubnets', { LoadBalancerArn, Subnets, EnablePrefixForIpv6SourceNat: 'on' });
  expect(listen('UDP', 53)).toBe('ok');
});
