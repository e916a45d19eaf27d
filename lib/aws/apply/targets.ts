import { chunks } from '../../messages/chunks.js';
import {
  recentChanges,
  type Target,
  type TargetSet,
  targetKey,
  without,
} from '../../model/observed.js';
import { someOf } from '../../plan/describe.js';
import type { StepOf } from '../../plan/steps.js';
import { errorKind } from '../errors.js';
import { Refusal } from '../refusal.js';
import type { Applier } from './context.js';

/** AWS now and then fails calls with more targets than this. */
const TARGETS_PER_CALL = 200;

/** When nearly all targets are bad, finding each would take longer than an invocation has. */
const MOST_REFUSED_CALLS = 60;

type Action = 'register' | 'deregister';

/** New targets go in before old ones leave, unless the quota has no room for both. */
export async function syncTargets(
  { now, timings }: Applier,
  set: TargetSet,
  step: StepOf<'setTargets'>,
  calls: Record<Action, (targets: Target[]) => Promise<unknown>>,
): Promise<void> {
  let refusedCalls = 0;

  /** One bad target fails a whole call, so a failed batch is halved. Returns the bad targets. */
  async function change(
    action: Action,
    targets: Target[],
    size = TARGETS_PER_CALL,
  ): Promise<Target[]> {
    const rejected: Target[] = [];
    for (const batch of chunks(targets, size)) {
      if (action === 'register' && refusedCalls >= MOST_REFUSED_CALLS) {
        rejected.push(...batch);
        continue;
      }
      try {
        await calls[action](batch);
      } catch (error) {
        if (errorKind(error) !== 'badTarget' && errorKind(error) !== 'invalid') throw error;
        refusedCalls++;
        if (batch.length > 1)
          rejected.push(...(await change(action, batch, Math.ceil(batch.length / 2))));
        else if (action === 'register') rejected.push(...batch);
        // A single target that cannot be deregistered no longer exists.
        if (batch.length > 1 || action === 'register') continue;
      }
      set.targets = [
        ...without(set.targets, batch, targetKey),
        ...(action === 'register' ? batch : []),
      ];
      set.changedAt = recentChanges(set, now() - timings.readLag);
      for (const target of batch) set.changedAt[targetKey(target)] = now();
    }
    return rejected;
  }

  const register = (): Promise<Target[]> =>
    change('register', without(step.add, set.targets, targetKey));
  let rejected: Target[] | undefined;
  try {
    rejected = await register();
  } catch (error) {
    if (errorKind(error) !== 'tooManyTargets') throw error;
  }
  await change('deregister', step.remove);
  rejected ??= await register();
  if (rejected.length === 0) return;
  throw new Refusal(
    'TargetRejected',
    `AWS rejects the targets ${someOf(rejected.map(({ id }) => id))}. An instance must be running in the cluster's VPC; an address must be in it, or private.`,
  );
}
