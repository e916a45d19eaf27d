import type * as sdk from '@aws-sdk/client-elastic-load-balancing';
import { backendOf, healthCheckObstacle, inEnabledZone } from '../../../aws/path/backend.js';
import { asLoadBalancer, asTargetGroup } from '../../../aws/path/classic.js';
import { INVALID, MISCONFIGURED } from '../elb/lookup.js';
import { ensure } from '../errors.js';
import type { Classic } from '../operation.js';
import { type ClassicRow, isServing, type Registration } from '../rows.js';
import type { State } from '../state.js';
import { classicOf, reshape } from './lookup.js';

const BAD_INSTANCE = 'InvalidInstance';

/** The descriptions are AWS's own: callers have nothing else to tell these states apart by. */
const STATES = {
  healthy: ['InService', 'N/A', 'N/A'],
  draining: ['InService', 'N/A', 'Instance deregistration currently in progress.'],
  absent: ['OutOfService', 'N/A', 'Instance is not currently registered with the LoadBalancer.'],
  initial: ['OutOfService', 'ELB', 'Instance registration is still in progress.'],
  stopped: ['OutOfService', 'Instance', 'Instance is in stopped state.'],
  otherZone: [
    'OutOfService',
    'ELB',
    'Instance is in the EC2 Availability Zone for which LoadBalancer is not configured to route traffic to.',
  ],
  failing: [
    'OutOfService',
    'Instance',
    'Instance has failed at least the UnhealthyThreshold number of health checks consecutively.',
  ],
} as const;

/** Without `ids`, of all that are registered or draining. Terminated instances are left out. */
export function instanceStates(state: State, row: ClassicRow, ids?: string[]): sdk.InstanceState[] {
  const loadBalancer = asLoadBalancer(state.network, row.shape, row.attributes);
  const group = asTargetGroup(row.shape);
  const registrations = new Map(row.registrations.map((item) => [item.id, item]));
  function conditionOf(id: string): keyof typeof STATES {
    const registration = registrations.get(id);
    if (!registration) return 'absent';
    if (!isServing(registration)) return 'draining';
    if (state.instances.get(id)?.State?.Name !== 'running') return 'stopped';
    const backend = backendOf(state.network, loadBalancer, group, { Id: id });
    if (!inEnabledZone(backend)) return 'otherZone';
    if (state.time.now < registration.checkedAt) return 'initial';
    return state.failingTargets.has(id) || healthCheckObstacle(backend) ? 'failing' : 'healthy';
  }
  return (ids ?? [...registrations.keys()])
    .filter((id) => (state.instances.get(id)?.State?.Name ?? 'terminated') !== 'terminated')
    .map((InstanceId) => {
      const [State, ReasonCode, Description] = STATES[conditionOf(InstanceId)];
      return { InstanceId, State, ReasonCode, Description };
    });
}

function knownIds(state: State, row: ClassicRow, instances: sdk.Instance[] = []): string[] {
  ensure(instances.length > 0, INVALID, 'Instances must have at least one member');
  const ids = [...new Set(instances.map(({ InstanceId = '' }) => InstanceId))];
  for (const id of ids) {
    const known = state.instances.get(id) || row.registrations.some((item) => item.id === id);
    ensure(known, BAD_INSTANCE, `The instance '${id}' does not exist`);
  }
  return ids;
}

function store(state: State, row: ClassicRow, registrations: Registration[]) {
  const Instances = registrations.filter(isServing).map(({ id }) => ({ InstanceId: id }));
  reshape(state, row, { Instances }, { registrations });
  return { Instances };
}

export const RegisterInstancesWithLoadBalancer: Classic<'RegisterInstancesWithLoadBalancer'> = (
  state,
  input,
) => {
  const row = classicOf(state, input);
  const checkedAt = state.time.now + state.time.delays.targetHealthyMs;
  const all = new Map(row.registrations.map((item) => [item.id, item]));
  for (const id of knownIds(state, row, input.Instances)) {
    const instance = state.instances.get(id);
    ensure(instance?.State?.Name === 'running', BAD_INSTANCE, `'${id}' is not running`);
    ensure(instance.VpcId === row.shape.VPCId, BAD_INSTANCE, `'${id}' is in another VPC`);
    const present = all.get(id);
    if (!present || !isServing(present)) all.set(id, { id, checkedAt });
  }
  const limit = state.quotas.instancesPerClassic;
  ensure(
    [...all.values()].filter(isServing).length <= limit,
    MISCONFIGURED,
    `A load balancer has at most ${limit} instances`,
  );
  state.time.schedule(checkedAt);
  return store(state, row, [...all.values()]);
};

export const DeregisterInstancesFromLoadBalancer: Classic<'DeregisterInstancesFromLoadBalancer'> = (
  state,
  input,
) => {
  const row = classicOf(state, input);
  const ids = new Set(knownIds(state, row, input.Instances));
  const leaves = (item: Registration) => ids.has(item.id) && isServing(item);
  const { Enabled, Timeout = 0 } = row.attributes.ConnectionDraining ?? {};
  if (!Enabled) {
    const kept = row.registrations.filter((item) => !leaves(item));
    return store(state, row, kept);
  }
  const drainedAt = state.time.now + Timeout * state.time.delays.drainingSecondMs;
  state.time.schedule(drainedAt, () => {
    const present = state.classics.get(row.key)?.registrations;
    const registrations = present?.filter((item) => item.drainedAt !== drainedAt);
    // As a write, so that it does not cut the lag of another change short.
    state.time.as('write', () => state.classics.update(row.key, { registrations }));
  });
  const marked = row.registrations.map((item) => (leaves(item) ? { ...item, drainedAt } : item));
  return store(state, row, marked);
};

export const DescribeInstanceHealth: Classic<'DescribeInstanceHealth'> = (state, input) => {
  const row = classicOf(state, input);
  const ids = input.Instances?.length ? knownIds(state, row, input.Instances) : undefined;
  return { InstanceStates: instanceStates(state, row, ids) };
};
