import * as z from 'zod';
import { errorKind, explainError } from '../../aws/errors.js';
import { blockersOf, deleteGroup, groupsById } from '../../aws/security-groups.js';
import { markDue } from '../../ledger/leases.js';
import { DELETE, KEEP } from '../../ledger/ledger.js';
import type { GroupRecord } from '../../model/cluster-records.js';
import { bearsTags } from '../../model/tags.js';
import { checkedCluster } from '../resync/signs.js';
import type { Runtime } from '../runtime/runtime.js';
import { Scope } from '../runtime/scope.js';

const inputSchema = z.object({
  action: z.enum(['attempt', 'give-up']),
  cluster: z.string(),
  groupId: z.string(),
});

export interface DeletionResult {
  outcome: 'deleted' | 'stuck' | 'not-wanted';
}

/** The state machine retries on this name. */
class DependencyViolation extends Error {
  override readonly name = 'DependencyViolation';
}

export function createDeleteSecurityGroupHandler(
  runtime: Runtime,
): (event: unknown) => Promise<DeletionResult> {
  return async (event) => {
    const { action, cluster, groupId } = inputSchema.parse(event);
    const settings = await runtime.settings.get(cluster);
    if (!settings) return { outcome: 'not-wanted' };
    const scope = new Scope(runtime, settings, { key: `group#${groupId}` });
    const record = await scope.ledger.get(`group#${groupId}`);
    if (!record) return { outcome: 'not-wanted' };
    const known = await checkedCluster(scope);
    if (!scope.permissions(known).remove || scope.vpcMismatch(known)) {
      if (action === 'attempt')
        throw new DependencyViolation('Deletions are on hold for this cluster.');
      // Nothing is in its way, so it is not stuck. Its record starts another execution later.
      return { outcome: 'not-wanted' };
    }
    if (action === 'attempt') return attempt(scope, record);
    const blockers = await blockersOf(runtime.cloud(settings), groupId).catch((error) => [
      `an error (${explainError(error).detail})`,
    ]);
    return markStuck(scope, record, blockers);
  };
}

/** Every attempt asks the ledger and the group's own tags again. */
async function attempt(scope: Scope, record: GroupRecord): Promise<DeletionResult> {
  const { groupId, ownerTags, foundAt, waiters } = record;
  const cloud = scope.runtime.cloud(scope.settings);
  const [group] = await groupsById(cloud, [groupId]);
  const ours = group && bearsTags(group.tags, ownerTags);
  if (!ours && foundAt + scope.timings.readLag > scope.now()) {
    throw new DependencyViolation(`${groupId} is too new for this read of it to be believed.`);
  }
  if (group && !ours) {
    return markStuck(scope, record, ['its fairlead.dev/* tags, which are missing or changed']);
  }
  try {
    if (group) await deleteGroup(cloud, groupId);
  } catch (error) {
    if (errorKind(error) === 'inUse') {
      scope.log('info', 'Security group still in use (DependencyViolation)', { groupId });
      throw new DependencyViolation(`${groupId} is still in use.`, { cause: error });
    }
    if (errorKind(error) !== 'notFound') throw error;
  }
  await scope.ledger.update(`group#${groupId}`, () => DELETE);
  scope.log('info', 'Security group deleted', { groupId });
  for (const uid of waiters) await scope.wake(`service#${uid}`);
  return { outcome: 'deleted' };
}

async function markStuck(
  scope: Scope,
  { groupId, waiters }: GroupRecord,
  blockers: string[],
): Promise<DeletionResult> {
  const key = `group#${groupId}` as const;
  const stuck = { at: scope.now(), blockers: blockers.slice(0, 20) };
  await scope.ledger.update(key, (current) =>
    current ? markDue({ ...current, stuck }, stuck.at) : KEEP,
  );
  scope.log('error', 'Security group deletion is stuck', { groupId, blockers: stuck.blockers });
  await scope.queue(key);
  for (const uid of waiters) await scope.wake(`service#${uid}`);
  return { outcome: 'stuck' };
}
