import type * as sdk from '@aws-sdk/client-elastic-load-balancing-v2';
import { ensure } from '../errors.js';
import type { Elb } from '../operation.js';
import type { LoadBalancerRow } from '../rows.js';
import type { State } from '../state.js';
import { checkProvisioned, INVALID, loadBalancerOf, MISCONFIGURED } from './lookup.js';

const DECREASES_PER_DAY = 2;
const DAY_MS = 86_400_000;

function recentDecreases(state: State, { capacity }: LoadBalancerRow): number[] {
  return capacity?.decreasedAt.filter((at) => at > state.time.now - DAY_MS) ?? [];
}

function describe(state: State, row: LoadBalancerRow): sdk.DescribeCapacityReservationOutput {
  const { capacity } = row;
  const zones = capacity?.units ? (row.shape.AvailabilityZones ?? []) : [];
  const ready = state.time.now >= (capacity?.readyAt ?? 0);
  return {
    LastModifiedTime: capacity && new Date(capacity.modifiedAt),
    DecreaseRequestsRemaining: DECREASES_PER_DAY - recentDecreases(state, row).length,
    MinimumLoadBalancerCapacity: capacity?.units ? { CapacityUnits: capacity.units } : undefined,
    CapacityReservationState: zones.map(({ ZoneName }) => ({
      AvailabilityZone: ZoneName,
      State: { Code: ready ? 'provisioned' : 'pending' },
      EffectiveCapacityUnits: ready ? (capacity?.units ?? 0) / zones.length : undefined,
    })),
  };
}

export const ModifyCapacityReservation: Elb<'ModifyCapacityReservation'> = (state, input) => {
  const row = loadBalancerOf(state, input.LoadBalancerArn);
  checkProvisioned(row);
  const asked = input.MinimumLoadBalancerCapacity?.CapacityUnits;
  ensure(
    (asked !== undefined) !== Boolean(input.ResetCapacityReservation),
    MISCONFIGURED,
    'Give either a minimum capacity or a reset',
  );
  const units = asked ?? 0;
  ensure(units >= 0, INVALID, 'CapacityUnits cannot be negative');
  ensure(
    units <= state.quotas.capacityUnitsPerZone * (row.shape.AvailabilityZones?.length ?? 0),
    'CapacityUnitsLimitExceeded',
    'The quota of reserved capacity units has been exceeded',
  );
  const { now, delays } = state.time;
  ensure(
    now >= (row.capacity?.readyAt ?? now),
    'CapacityReservationPending',
    'The last change to the capacity reservation is still pending',
  );
  const decreasedAt = recentDecreases(state, row);
  if (units < (row.capacity?.units ?? 0)) decreasedAt.push(now);
  ensure(
    decreasedAt.length <= DECREASES_PER_DAY,
    'CapacityDecreaseRequestLimitExceeded',
    `Capacity can be decreased ${DECREASES_PER_DAY} times a day`,
  );
  const capacity = { units, modifiedAt: now, readyAt: now + delays.capacityPendingMs, decreasedAt };
  state.loadBalancers.update(row.arn, { capacity });
  return describe(state, { ...row, capacity });
};

export const DescribeCapacityReservation: Elb<'DescribeCapacityReservation'> = (state, input) =>
  describe(state, loadBalancerOf(state, input.LoadBalancerArn));
