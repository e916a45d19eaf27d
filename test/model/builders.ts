import { expect } from 'vitest';
import { CONTROLLERS, clusterSettingsSchema } from '../../lib/config/settings.js';
import { buildSpec } from '../../lib/model/build-spec.js';

export const AWS = 'service.beta.kubernetes.io/aws-load-balancer-';
export const ALIBABA = 'service.beta.kubernetes.io/alibaba-cloud-loadbalancer-';
export const CERT =
  'arn:aws:acm:us-east-1:123456789012:certificate/11111111-2222-4333-8444-555555555555';

export const NLB =
  'arn:aws:elasticloadbalancing:us-east-1:123456789012:loadbalancer/net/edge/0123456789abcdef';
export const CLASSIC_ARN = 'arn:aws:elasticloadbalancing:us-east-1:123456789012:loadbalancer/a0123';

export function settingsOf(overrides = {}) {
  return clusterSettingsSchema.parse({
    name: 'prod',
    clusterId: 'prod',
    region: 'us-east-1',
    vpcId: 'vpc-1',
    replaces: [...CONTROLLERS],
    nlbSecurityGroupMode: 'Managed',
    ...overrides,
  });
}

export function port(name, number, overrides = {}) {
  const usual = { protocol: 'TCP', targetPort: 8000 + number, nodePort: 30000 + number };
  return { name, port: number, ...usual, ...overrides };
}

/** A key without a slash gets the AWS prefix. */
export function serviceOf(annotations = {}, fields = {}) {
  return {
    uid: 'uid-1',
    namespace: 'shop',
    name: 'web',
    type: 'LoadBalancer',
    annotations: Object.fromEntries(
      Object.entries(annotations).map(([key, value]) => [
        key.includes('/') ? key : AWS + key,
        value,
      ]),
    ),
    ports: [port('http', 80), port('https', 443)],
    finalizers: [],
    deleting: false,
    hostnames: [],
    ...fields,
  };
}

export function build(
  annotations = {},
  { profile = 'lbc', settings, existing, sharedNlb, ...fields } = {},
) {
  return buildSpec(serviceOf(annotations, fields), {
    profile,
    settings: settingsOf(settings),
    existing,
    sharedNlb,
  });
}

export function specOf(annotations, options) {
  const { value, errors } = build(annotations, options);
  expect(errors).toEqual([]);
  return value;
}

export function blueprintOf(annotations, options, subnets = []) {
  const placement = { subnets, securityGroupIds: [], vpcCidrs: [] };
  return { spec: specOf(annotations, options), placement };
}

export const textOf = (problems) => problems.map(({ message }) => message).join('\n');
export const reasonsOf = (problems) => problems.map(({ reason }) => reason);

/** The messages of a Service that must be refused. */
export function refusal(annotations, options) {
  const { value, errors } = build(annotations, options);
  expect(value).toBeUndefined();
  return textOf(errors);
}

/** The warnings of a Service that must be built. */
export function warnings(annotations, options) {
  const result = build(annotations, options);
  expect(result.errors).toEqual([]);
  return textOf(result.warnings);
}

export const classicListeners = ({ classic }) =>
  classic.listeners
    .map((one) => `${one.protocol} ${one.port}>${one.instanceProtocol} ${one.instancePort}`)
    .join(', ');
