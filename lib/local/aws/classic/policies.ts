import type * as sdk from '@aws-sdk/client-elastic-load-balancing';
import { checkRange, INVALID, MISCONFIGURED } from '../elb/lookup.js';
import { ensure, refuse } from '../errors.js';
import type { Classic } from '../operation.js';
import type { ClassicRow } from '../rows.js';
import type { State } from '../state.js';
import { editListener, isSecure, policyFields } from './listeners.js';
import { classicOf, reshape } from './lookup.js';

const NEGOTIATION = 'SSLNegotiationPolicyType';
const PROXY_PROTOCOL = 'ProxyProtocolPolicyType';
const PREDEFINED = /^ELBSecurityPolicy-(2016-08|TLS-1-[12]-2017-01|2015-0[235])$/;

function checkAttributes(type: string | undefined, attributes: sdk.PolicyAttribute[]): void {
  const known = type === NEGOTIATION || type === PROXY_PROTOCOL;
  ensure(known, 'PolicyTypeNotFound', `There is no policy type '${type}'`);
  ensure(attributes.length > 0, MISCONFIGURED, `A ${type} policy needs attributes`);
  for (const { AttributeName: name, AttributeValue: value = '' } of attributes) {
    const isReference = type === NEGOTIATION && name === 'Reference-Security-Policy';
    const isSwitch = type === NEGOTIATION || name === 'ProxyProtocol';
    ensure(
      isReference ? PREDEFINED.test(value) : isSwitch && /^(true|false)$/i.test(value),
      MISCONFIGURED,
      `'${value}' is not valid for the policy attribute '${name}'`,
    );
  }
}

function policiesOf(row: ClassicRow, names: string[]): sdk.PolicyDescription[] {
  return names.map(
    (name) =>
      row.policies.find(({ PolicyName }) => PolicyName === name) ??
      refuse('PolicyNotFound', `There is no policy named '${name}'`),
  );
}

function checkUse(row: ClassicRow, names: string[], type: string): void {
  const policies = policiesOf(row, names);
  ensure(
    policies.length <= 1 && policies.every(({ PolicyTypeName }) => PolicyTypeName === type),
    MISCONFIGURED,
    `Only one policy, of the type ${type}, can be set here`,
  );
}

function store(state: State, row: ClassicRow, policies: sdk.PolicyDescription[]): object {
  reshape(state, row, policyFields(policies), { policies });
  return {};
}

export const CreateLoadBalancerPolicy: Classic<'CreateLoadBalancerPolicy'> = (state, input) => {
  const row = classicOf(state, input);
  const { PolicyName = '', PolicyTypeName, PolicyAttributes = [] } = input;
  ensure(/^[A-Za-z0-9-]+$/.test(PolicyName), INVALID, 'A policy name is letters, digits and -');
  checkAttributes(PolicyTypeName, PolicyAttributes);
  ensure(
    row.policies.every((policy) => policy.PolicyName !== PolicyName),
    'DuplicatePolicyName',
    `A policy named '${PolicyName}' already exists`,
  );
  const policy = { PolicyName, PolicyTypeName, PolicyAttributeDescriptions: PolicyAttributes };
  return store(state, row, [...row.policies, policy]);
};

export const DeleteLoadBalancerPolicy: Classic<'DeleteLoadBalancerPolicy'> = (state, input) => {
  const row = classicOf(state, input);
  const { ListenerDescriptions = [], BackendServerDescriptions = [] } = row.shape;
  const users = [...ListenerDescriptions, ...BackendServerDescriptions];
  ensure(
    !users.some(({ PolicyNames }) => PolicyNames?.includes(input.PolicyName ?? '')),
    MISCONFIGURED,
    `The policy '${input.PolicyName}' is in use`,
  );
  const kept = row.policies.filter(({ PolicyName }) => PolicyName !== input.PolicyName);
  return store(state, row, kept);
};

export const DescribeLoadBalancerPolicies: Classic<'DescribeLoadBalancerPolicies'> = (
  state,
  input,
) => {
  const row = classicOf(state, input);
  const names = input.PolicyNames ?? [];
  return { PolicyDescriptions: names.length > 0 ? policiesOf(row, names) : row.policies };
};

export const SetLoadBalancerPoliciesOfListener: Classic<'SetLoadBalancerPoliciesOfListener'> = (
  state,
  input,
) => {
  const row = classicOf(state, input);
  const { PolicyNames = [] } = input;
  editListener(state, row, input.LoadBalancerPort, ({ Protocol }) => {
    checkUse(row, PolicyNames, NEGOTIATION);
    ensure(
      PolicyNames.length === 0 || isSecure(Protocol),
      MISCONFIGURED,
      'Only an SSL or HTTPS listener takes a negotiation policy',
    );
    return { PolicyNames };
  });
  return {};
};

export const SetLoadBalancerPoliciesForBackendServer: Classic<
  'SetLoadBalancerPoliciesForBackendServer'
> = (state, input) => {
  const row = classicOf(state, input);
  const { InstancePort, PolicyNames = [] } = input;
  checkRange('InstancePort', InstancePort, 1, 65535);
  checkUse(row, PolicyNames, PROXY_PROTOCOL);
  const others = (row.shape.BackendServerDescriptions ?? []).filter(
    (backend) => backend.InstancePort !== InstancePort,
  );
  const own = PolicyNames.length > 0 ? [{ InstancePort, PolicyNames }] : [];
  reshape(state, row, { BackendServerDescriptions: [...others, ...own] });
  return {};
};
