/** The ledger's side of security group deletion. The state machine does the retrying. */
import { markDue } from '../../ledger/leases.js';
import { KEEP } from '../../ledger/ledger.js';
import type { GroupRecord } from '../../model/cluster-records.js';
import type { Resource } from '../../model/records.js';
import type { Tags } from '../../model/spec.js';
import type { Run } from '../runtime/run.js';
import type { Scope } from '../runtime/scope.js';

/** From here on the group has a record of its own, which outlives whoever made it. */
export async function handOverGroup(
  scope: Scope,
  { id: groupId = '', name, foundAt = 0 }: Pick<Resource, 'id' | 'name' | 'foundAt'>,
  ownerTags: Tags,
  waiters: string[],
): Promise<void> {
  const key = `group#${groupId}` as const;
  const fresh = {
    generation: 0,
    groupId,
    name,
    ownerTags,
    foundAt,
    waiters,
    state: { executions: 0 },
  };
  await scope.ledger.update(key, (current) => (current ? KEEP : markDue(fresh, scope.now())));
  await scope.queue(key);
}

/** Starts an execution, and another whenever the last has given up or gone missing. */
export async function reconcileGroup(run: Run<GroupRecord>): Promise<void> {
  const { record, state, timings } = run;
  const { startedAt } = state;
  const gaveUpAt =
    record.stuck && record.stuck.at >= (startedAt ?? 0) ? record.stuck.at : undefined;
  if (startedAt !== undefined) {
    const nextAt = gaveUpAt ? gaveUpAt + timings.stuckRetry : startedAt + timings.executionLost;
    if (nextAt > run.now() + timings.scaled(500)) return run.requeueAt(nextAt);
  }
  if (!run.may.remove) return run.requeueIn(timings.longestRetry);

  // A name stays taken for 90 days, and the count starts again with each new record of the group.
  const now = run.now();
  const name = `${record.groupId}-${state.executions + 1}-${Math.floor(now)}`;
  await run.scope.runtime.startDeletion(name, {
    cluster: run.settings.name,
    groupId: record.groupId,
  });
  run.scope.log('info', 'Security group deletion started', { execution: name });
  state.executions += 1;
  state.startedAt = now;
  run.requeueAt(now + timings.executionLost);
}
