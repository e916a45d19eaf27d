/** Of several Services that want one load balancer, a single conditional write picks one. */
import { markDue } from '../../ledger/leases.js';
import { KEEP } from '../../ledger/ledger.js';
import { freeStack } from '../../lifecycle/phases.js';
import { addressOf, isOwn } from '../../lifecycle/situation.js';
import { transition } from '../../lifecycle/transitions.js';
import { sameValue } from '../../messages/hash.js';
import type { Stack, StackAddress } from '../../model/records.js';
import { Scope } from '../runtime/scope.js';
import type { Context } from '../service/context.js';

/** False if another Service has the lock. The stack must be on record before this is tried. */
export function lockForAdoption(context: Context, { takenFrom, view }: Stack): Promise<boolean> {
  return takenFrom
    ? markRetained(context, takenFrom, 'taking')
    : lockUntagged(context, view.loadBalancer?.arn ?? '');
}

/** An old controller's load balancer has no record to write on, and its tags are slow to show. */
async function lockUntagged(context: Context, arn: string): Promise<boolean> {
  const ledger = context.run.scope.ledger.of(arn, 'host');
  const lock = { ...addressOf(context), expiresAt: context.now() + context.timings.tombstone };
  const seen = await ledger.get('adopter');
  if (seen && !isOwn(context, seen)) {
    const rival = await ledger.of(seen.cluster).get(`service#${seen.uid}`);
    if (rival?.state.stacks.some(({ view }) => view.loadBalancer?.arn === arn)) return false;
  }
  // Each try renews the lock, so an unchanged one shows that its holder has not come back.
  const holder = await ledger.update('adopter', (now) => (sameValue(now, seen) ? lock : KEEP));
  return isOwn(context, holder);
}

/** Notes on a retained stack's own record how far this Service is with it. False unless it has the lock. */
export async function markRetained(
  context: Context,
  { cluster, uid, life }: StackAddress,
  mark: 'taking' | 'taken' | 'free',
): Promise<boolean> {
  const { ledger, runtime } = context.run.scope;
  const key = `service#${uid}` as const;
  const done = mark === 'taken';
  const by = mark === 'free' ? undefined : { ...addressOf(context), done };
  const record = await ledger.of(cluster).update(key, (current) => {
    const stack = freeStack(current, life, addressOf(context));
    if (!current || !stack || (!done && Boolean(stack.takenBy) === Boolean(by))) return KEEP;
    if (current.lease) throw new Error('The record of the retained load balancer is busy.');
    transition(current.state, { on: 'taken', stack, by });
    return done ? markDue(current, context.now()) : current;
  });
  const settings = done ? await runtime.settings.get(cluster) : undefined;
  if (settings) await new Scope(runtime, settings).queue(key);
  return isOwn(context, record?.state.stacks.find((stack) => stack.life === life)?.takenBy);
}
