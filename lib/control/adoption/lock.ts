/** Of several Services that want one load balancer, a single conditional write picks one. */
import { Refusal } from '../../aws/refusal.js';
import { markDue } from '../../ledger/leases.js';
import { KEEP, Ledger } from '../../ledger/ledger.js';
import { sameValue } from '../../messages/hash.js';
import type { AdopterRecord, Stack, StackAddress } from '../../model/records.js';
import { Scope } from '../runtime/scope.js';
import type { Job } from '../service/context.js';
import { freeStack } from './candidate.js';

/** Returns the refusal for a Service that has lost. Its stack must be on record before it tries. */
export async function contest(job: Job, stack: Stack): Promise<Refusal | undefined> {
  const { arn = '', name } = stack.view.loadBalancer ?? {};
  const won = stack.takenFrom
    ? await markSource(job, stack.takenFrom, false)
    : await claimUntagged(job, arn);
  if (won) return undefined;
  return new Refusal(
    'AdoptionRefused',
    `Another Service is adopting ${name}. Correct or remove fairlead.dev/adopt.`,
  );
}

/** An old controller's load balancer has no record to write on, and its tags are slow to show. */
async function claimUntagged({ run, service }: Job, arn: string): Promise<boolean> {
  const ledger = new Ledger(run.scope.runtime.table, arn, 'host');
  const claim = {
    cluster: run.settings.name,
    uid: service.uid,
    expiresAt: run.now() + run.timings.tombstone,
  };
  const isOwn = (holder?: AdopterRecord): boolean =>
    holder?.cluster === claim.cluster && holder.uid === claim.uid;

  const seen = await ledger.get('adopter');
  if (seen && !isOwn(seen)) {
    const rival = await ledger.of(seen.cluster).get(`service#${seen.uid}`);
    if (rival?.state.stacks.some(({ view }) => view.loadBalancer?.arn === arn)) return false;
  }
  // Each try renews the claim, so an unchanged one shows that its holder has not come back.
  return isOwn(await ledger.update('adopter', (now) => (sameValue(now, seen) ? claim : KEEP)));
}

/** Notes on a retained stack's record who is taking it, or has. False if that is another Service. */
export async function markSource(
  job: Job,
  { cluster, uid, life }: StackAddress,
  done: boolean,
): Promise<boolean> {
  const { run, service } = job;
  const { runtime } = run.scope;
  const taker = { cluster: run.settings.name, uid: service.uid };
  const key = `service#${uid}` as const;
  const record = await run.scope.ledger.of(cluster).update(key, (current) => {
    const stack = freeStack(current, life, taker);
    if (!current || !stack || (stack.takenBy && !done)) return KEEP;
    if (current.lease) throw new Error('The record of the retained load balancer is busy.');
    stack.takenBy = { ...taker, done };
    return done ? markDue(current, run.now()) : current;
  });
  const settings = done ? await runtime.settings.get(cluster) : undefined;
  if (settings) await new Scope(runtime, settings).queue(key);
  const takenBy = record?.state.stacks.find((stack) => stack.life === life)?.takenBy;
  return takenBy?.cluster === taker.cluster && takenBy.uid === taker.uid;
}

/** Frees a retained stack that this Service had begun to take. */
export async function withdraw({ run, service }: Job, { takenFrom }: Stack): Promise<void> {
  if (!takenFrom) return;
  const taker = { cluster: run.settings.name, uid: service.uid };
  await run.scope.ledger.of(takenFrom.cluster).update(`service#${takenFrom.uid}`, (current) => {
    const stack = freeStack(current, takenFrom.life, taker);
    if (!current || !stack?.takenBy) return KEEP;
    if (current.lease) throw new Error('The record of the retained load balancer is busy.');
    stack.takenBy = undefined;
    return current;
  });
}
