import type { SecurityGroup } from '@aws-sdk/client-ec2';
import { classicNameIn } from '../../../aws/path/picture.js';
import { ensure, refuse, within } from '../errors.js';
import type { ListenerRow, LoadBalancerRow, TargetGroupRow } from '../rows.js';
import type { State } from '../state.js';

export const INVALID = 'ValidationError';
export const MISCONFIGURED = 'InvalidConfigurationRequest';

export function checkArn(state: State, type: string, arn = ''): void {
  ensure(
    arn.startsWith(state.arn('elasticloadbalancing', `${type}/`)) && !classicNameIn(arn),
    INVALID,
    `'${arn}' is not a valid ${type} ARN in this account and region`,
  );
}

export function loadBalancerOf(state: State, arn: string | undefined): LoadBalancerRow {
  checkArn(state, 'loadbalancer', arn);
  const row = state.loadBalancers.find(arn);
  return row ?? refuse('LoadBalancerNotFound', `Load balancer '${arn}' not found`);
}

export function listenerOf(state: State, arn: string | undefined): ListenerRow {
  checkArn(state, 'listener', arn);
  return state.listeners.find(arn) ?? refuse('ListenerNotFound', `Listener '${arn}' not found`);
}

export function targetGroupOf(state: State, arn: string | undefined): TargetGroupRow {
  checkArn(state, 'targetgroup', arn);
  const row = state.targetGroups.find(arn);
  return row ?? refuse('TargetGroupNotFound', `Target group '${arn}' not found`);
}

export function checkName(name = ''): void {
  ensure(
    /^(?!-)[A-Za-z0-9-]{1,32}(?<!-)$/.test(name),
    INVALID,
    `The name '${name}' must be 1 to 32 letters, digits or hyphens, with no hyphen at either end`,
  );
}

export function checkRange(what: string, value: number | undefined, low: number, high: number) {
  ensure(within(value, low, high), INVALID, `${what} must be from ${low} to ${high}, not ${value}`);
}

export function checkChoice(what: string, value: string | undefined, choices: string[]): void {
  ensure(
    value === undefined || choices.includes(value),
    INVALID,
    `${what} must be one of ${choices.join(', ')}, not '${value}'`,
  );
}

/** A Describe call selects in one way at most, and by no more than 20 names or ARNs. */
export function checkSelectors(...selectors: (string | string[] | undefined)[]): void {
  const given = selectors.filter((selector) => selector?.length);
  ensure(given.length <= 1, INVALID, 'Select by only one kind of name or ARN at a time');
  ensure(
    given.every((selector) => !Array.isArray(selector) || selector.length <= 20),
    INVALID,
    'At most 20 resources can be described at a time',
  );
}

export function checkProvisioned({ shape }: LoadBalancerRow): void {
  ensure(
    shape.State?.Code !== 'provisioning',
    MISCONFIGURED,
    'The load balancer cannot be changed in this way while it is provisioning',
  );
}

export function carriesUdp(protocol: string | undefined): boolean {
  return protocol === 'UDP' || protocol === 'TCP_UDP';
}

export function checkQuota(used: number, limit: number, code: string, things: string): void {
  ensure(used < limit, code, `The quota of ${limit} ${things} has been reached`);
}

export function securityGroupIn(
  state: State,
  vpcId: string | undefined,
  id: string,
): SecurityGroup {
  const group = state.groups.find(id);
  ensure(group, 'InvalidSecurityGroup', `The security group '${id}' does not exist`);
  ensure(group.VpcId === vpcId, MISCONFIGURED, `The security group '${id}' is in another VPC`);
  return group;
}
