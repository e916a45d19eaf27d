import * as sdk from '@aws-sdk/client-elastic-load-balancing';
import { expect, onTestFinished, test } from 'vitest';
import * as operations from '../../lib/local/aws/classic/index.js';
import { REALISTIC_DELAYS, serveAwsModel } from '../../lib/local/aws/index.js';
import { classicWorld, instances, LoadBalancerName, listener } from './classic-world.js';
import { actionsIn, outcome, permission } from './world.js';

const COMMANDS = new Map(Object.entries(sdk));
const INVALID = 'ValidationError';
const MISCONFIGURED = 'InvalidConfigurationRequest';
const Tags = [{ Key: 'team', Value: 'a' }];
const HealthCheck = {
  Target: 'HTTP:30080/healthz',
  Interval: 10,
  Timeout: 5,
  HealthyThreshold: 2,
  UnhealthyThreshold: 6,
};
const policy = (PolicyName, PolicyTypeName, AttributeName, AttributeValue) => ({
  PolicyName,
  PolicyTypeName,
  PolicyAttributes: [{ AttributeName, AttributeValue }],
});
const proxy = policy('proxy', 'ProxyProtocolPolicyType', 'ProxyProtocol', 'true');
const negotiation = (name = 'ELBSecurityPolicy-TLS-1-2-2017-01') =>
  policy('tls', 'SSLNegotiationPolicyType', 'Reference-Security-Policy', name);
const https = ({ certificateArn }) =>
  listener({ Protocol: 'https', LoadBalancerPort: 443, SSLCertificateId: certificateArn });

test('a repeated create must match in settings and in tags', () => {
  const { create, hostname } = classicWorld({}, { Tags });
  expect(create().DNSName).toBe(hostname);
  for (const change of [{ Tags: undefined }, { Scheme: 'internal' }, { SecurityGroups: [] }]) {
    expect(outcome(() => create(change))).toBe('DuplicateLoadBalancerName');
  }
});

test.each([
  [INVALID, 'CreateLoadBalancerListeners', { Listeners: [listener({ Protocol: 'udp' })] }],
  [INVALID, 'CreateLoadBalancerListeners', { Listeners: [listener({ Protocol: 'ssl' })] }],
  [
    MISCONFIGURED,
    'CreateLoadBalancerListeners',
    { Listeners: [listener({ LoadBalancerPort: 81, InstanceProtocol: 'http' })] },
  ],
  [
    MISCONFIGURED,
    'CreateLoadBalancerListeners',
    { Listeners: [listener({ LoadBalancerPort: 81, InstanceProtocol: 'ssl' })] },
  ],
  [
    'DuplicateListener',
    'CreateLoadBalancerListeners',
    { Listeners: [listener({ LoadBalancerPort: 81 }), listener({ InstancePort: 1 })] },
  ],
  [INVALID, 'ConfigureHealthCheck', { HealthCheck: { ...HealthCheck, Timeout: 10 } }],
  [INVALID, 'ConfigureHealthCheck', { HealthCheck: { ...HealthCheck, Target: 'HTTP:80' } }],
  [INVALID, 'ConfigureHealthCheck', { HealthCheck: { ...HealthCheck, Target: 'TCP:80/a' } }],
  [
    INVALID,
    'ModifyLoadBalancerAttributes',
    { LoadBalancerAttributes: { ConnectionSettings: { IdleTimeout: 4001 } } },
  ],
  [
    MISCONFIGURED,
    'ModifyLoadBalancerAttributes',
    { LoadBalancerAttributes: { AccessLog: { Enabled: true } } },
  ],
  [MISCONFIGURED, 'ApplySecurityGroupsToLoadBalancer', { SecurityGroups: [] }],
  ['InvalidSecurityGroup', 'ApplySecurityGroupsToLoadBalancer', { SecurityGroups: ['sg-1'] }],
  ['InvalidInstance', 'RegisterInstancesWithLoadBalancer', instances('i-1')],
  [MISCONFIGURED, 'CreateLoadBalancerPolicy', negotiation('ELBSecurityPolicy-TLS13-1-2-2021-06')],
  [
    'PolicyNotFound',
    'SetLoadBalancerPoliciesForBackendServer',
    { InstancePort: 1, PolicyNames: ['proxy'] },
  ],
  [INVALID, 'AddTags', { LoadBalancerNames: ['web', 'web'], Tags }],
])('%s from %s changes nothing (%#)', (code, action, input) => {
  const { classic, model } = classicWorld();
  const before = model.listing();
  expect(outcome(() => classic(action, input))).toBe(code);
  expect(model.listing()).toEqual(before);
});

test('one subnet to a zone, and never none', () => {
  const { classic, vpc, listed } = classicWorld();
  const attach = () =>
    classic('AttachLoadBalancerToSubnets', { Subnets: [vpc.privateSubnetIds[0]] });
  const detach = (Subnets) => classic('DetachLoadBalancerFromSubnets', { Subnets });
  expect([attach, () => detach(vpc.publicSubnetIds)].map(outcome)).toEqual([
    MISCONFIGURED,
    MISCONFIGURED,
  ]);
  detach(vpc.publicSubnetIds.slice(0, 2));
  attach();
  expect(listed().AvailabilityZones).toEqual(['us-east-1c', 'us-east-1a']);
});

test('a secure listener starts with the default policy, and a policy in use stays', () => {
  const { classic, vpc, listed } = classicWorld();
  classic('CreateLoadBalancerListeners', { Listeners: [https(vpc)] });
  expect(listed().ListenerDescriptions[1]).toMatchObject({
    Listener: { Protocol: 'HTTPS', InstanceProtocol: 'HTTP' },
    PolicyNames: ['ELBSecurityPolicy-2016-08'],
  });
  classic('CreateLoadBalancerPolicy', negotiation());
  const use = (LoadBalancerPort, PolicyNames) => () =>
    classic('SetLoadBalancerPoliciesOfListener', { LoadBalancerPort, PolicyNames });
  const remove = () => classic('DeleteLoadBalancerPolicy', { PolicyName: 'tls' });
  const steps = [use(80, ['tls']), use(81, []), use(443, ['tls']), remove, use(443, []), remove];
  expect(steps.map(outcome)).toEqual([
    MISCONFIGURED,
    'ListenerNotFound',
    'ok',
    MISCONFIGURED,
    'ok',
    'ok',
  ]);
  expect(listed().Policies.OtherPolicies).toEqual(['ELBSecurityPolicy-2016-08']);
});

test('reads lag, health follows the rules, and an instance drains', () => {
  const { classic, advance, node, revoke, vpc, front, listed } = classicWorld({
    delays: REALISTIC_DELAYS,
  });
  const states = () =>
    classic('DescribeInstanceHealth').InstanceStates.map((s) => `${s.State} ${s.Description}`);
  expect(outcome(states)).toBe('LoadBalancerNotFound');
  advance(2000);
  const LoadBalancerAttributes = { ConnectionDraining: { Enabled: true, Timeout: 30 } };
  classic('ModifyLoadBalancerAttributes', { LoadBalancerAttributes });
  classic('RegisterInstancesWithLoadBalancer', instances(node));
  expect(states()).toEqual([]);
  advance(1000);
  expect(states()).toEqual([expect.stringMatching(/^OutOfService .* still in progress/)]);
  advance(120_000);
  expect(states()).toEqual(['InService N/A']);
  revoke(vpc.nodeSecurityGroupId, permission(30080, front));
  expect(states()).toEqual([expect.stringMatching(/^OutOfService .* failed/)]);
  classic('DeregisterInstancesFromLoadBalancer', instances(node));
  advance(29_000);
  expect([listed().Instances, states()]).toEqual([[], [expect.stringMatching(/deregistration/)]]);
  advance(2000);
  expect(states()).toEqual([]);
});

test('its interfaces hold its security group for a while after it has gone', () => {
  const { classic, ec2, advance, revoke, vpc, front } = classicWorld({
    delays: { interfaceLingerMs: 60_000 },
  });
  revoke(vpc.nodeSecurityGroupId, permission(30080, front));
  const remove = () => outcome(() => ec2('DeleteSecurityGroup', { GroupId: front }));
  classic('DeleteLoadBalancer');
  expect([remove(), outcome(() => classic('DeleteLoadBalancer'))]).toEqual([
    'DependencyViolation',
    'ok',
  ]);
  advance(60_000);
  expect(remove()).toBe('ok');
});

test.each([
  ['Throttling', { throttling: true }, 10],
  ['TooManyLoadBalancers', {}, 20],
])('%s counts apart from NLBs', (code, options, allowed) => {
  const { create, loadBalancer, model } = classicWorld(options);
  const outcomes = Array.from({ length: allowed }, (_, at) =>
    outcome(() => create({ LoadBalancerName: `web-${at}` })),
  );
  expect([model.listing().classicLoadBalancers.length, outcomes.at(-1)]).toEqual([allowed, code]);
  expect(outcome(loadBalancer)).toBe('ok');
});

test('the tagging API lists it, under an ARN that ELBv2 refuses', () => {
  const { model, elb } = classicWorld({}, { Tags });
  const ResourceTypeFilters = ['elasticloadbalancing:loadbalancer'];
  const found = model.call('tagging', 'GetResources', { ResourceTypeFilters });
  const arn = 'arn:aws:elasticloadbalancing:us-east-1:123456789012:loadbalancer/web';
  expect(found.ResourceTagMappingList).toEqual([{ ResourceARN: arn, Tags }]);
  expect(outcome(() => elb('DeleteLoadBalancer', { LoadBalancerArn: arn }))).toBe(INVALID);
});

/** Uses every operation, and returns all that the caller was told. */
async function scenario({ vpc, node, front }, client) {
  const Subnets = vpc.publicSubnetIds.slice(0, 1);
  const LoadBalancerNames = [LoadBalancerName];
  const creation = { Listeners: [https(vpc)], Subnets, Tags };
  const heard = [];
  for (const [action, input] of [
    ['CreateLoadBalancer', creation],
    ['DeleteLoadBalancer'],
    ['DescribeInstanceHealth'],
    ['CreateLoadBalancer', creation],
    ['CreateLoadBalancerListeners', { Listeners: [listener()] }],
    [
      'SetLoadBalancerListenerSSLCertificate',
      { LoadBalancerPort: 443, SSLCertificateId: vpc.certificateArn },
    ],
    ['ConfigureHealthCheck', { HealthCheck }],
    ['AttachLoadBalancerToSubnets', { Subnets: vpc.publicSubnetIds }],
    ['DetachLoadBalancerFromSubnets', { Subnets }],
    ['ApplySecurityGroupsToLoadBalancer', { SecurityGroups: [] }],
    ['ApplySecurityGroupsToLoadBalancer', { SecurityGroups: [front] }],
    ['RegisterInstancesWithLoadBalancer', instances(node, 'i-1')],
    ['RegisterInstancesWithLoadBalancer', instances(node)],
    [
      'ModifyLoadBalancerAttributes',
      { LoadBalancerAttributes: { AccessLog: { Enabled: true, S3BucketName: 'logs' } } },
    ],
    ['CreateLoadBalancerPolicy', proxy],
    ['SetLoadBalancerPoliciesForBackendServer', { InstancePort: 30080, PolicyNames: ['proxy'] }],
    ['SetLoadBalancerPoliciesOfListener', { LoadBalancerPort: 443, PolicyNames: [] }],
    ['DeleteLoadBalancerPolicy', { PolicyName: 'ELBSecurityPolicy-2016-08' }],
    ['AddTags', { LoadBalancerNames, Tags: [{ Key: '__proto__' }] }],
    ['RemoveTags', { LoadBalancerNames, Tags: [{ Key: 'team' }] }],
    ['DescribeTags', { LoadBalancerNames }],
    ['DescribeLoadBalancers'],
    ['DescribeLoadBalancerAttributes'],
    ['DescribeLoadBalancerPolicies'],
    ['DescribeInstanceHealth'],
    ['DeregisterInstancesFromLoadBalancer', instances(node)],
    ['DeleteLoadBalancerListeners', { LoadBalancerPorts: [80] }],
  ]) {
    const answer = await client
      .send(new (COMMANDS.get(`${action}Command`))({ LoadBalancerName, ...input }))
      .then(
        ({ $metadata, ...output }) => ({ output }),
        ({ name, Code, $metadata }) => ({ error: [name, Code, $metadata.httpStatusCode] }),
      );
    heard.push({ action, ...answer });
  }
  return heard;
}

test('the wire and the direct client give the same results and errors', async () => {
  const [direct, wired] = [classicWorld(), classicWorld()];
  const { endpoint, close } = await serveAwsModel(wired.model);
  onTestFinished(close);
  const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
  const config = { endpoint, region: 'us-east-1', credentials, maxAttempts: 1 };
  const overWire = await scenario(wired, new sdk.ElasticLoadBalancingClient(config));

  expect(await scenario(direct, direct.cloud.classic)).toEqual(overWire);
  const succeeded = new Set(overWire.filter(({ output }) => output).map(({ action }) => action));
  expect(actionsIn(operations).filter((action) => !succeeded.has(action))).toEqual([]);
  expect(overWire.map(({ error }) => error).filter(Boolean)).toEqual([
    ['DuplicateAccessPointNameException', 'DuplicateLoadBalancerName', 400],
    ['AccessPointNotFoundException', 'LoadBalancerNotFound', 400],
    ['InvalidConfigurationRequestException', MISCONFIGURED, 409],
    ['InvalidEndPointException', 'InvalidInstance', 400],
  ]);
});
