/** One Service: observe, decide, claim, apply, reply. */
import { joinAccess, NO_ACCESS } from '../../model/access.js';
import { readPolicies } from '../../model/policies.js';
import { matchProfile } from '../../model/profiles.js';
import { holdsAnything, type ServiceRecord, type Stack } from '../../model/records.js';
import type { Blueprint } from '../../model/spec.js';
import { finishAdoption } from '../adoption/finish.js';
import { releaseInherited } from '../adoption/inherited-rules.js';
import type { Run } from '../runtime/run.js';
import { releasePorts } from '../shared-nlb/ports.js';
import { readProtection, wantedBlueprint } from './blueprint.js';
import { admit, changeFor, mayBuild } from './change.js';
import { covers, syncClaim } from './claim.js';
import { fail, isLive, type Job, mayHaveBalancer, owesEarlierOwner } from './context.js';
import { converge } from './converge.js';
import { checkHealth, expireOutgoing } from './health.js';
import { type Comparison, pollProvisioning, refresh } from './observe.js';
import { destinationOf, leave, letGo, noteRetention, revive } from './phases.js';
import { settleTurn } from './rate-limit.js';
import { reclaim, recover } from './recover.js';
import { sendReply } from './reply.js';
import { type AimOf, prepareTargets } from './targets.js';
import { tearDown } from './teardown.js';

/** A reconcile that died may have written to AWS until `lastWriteAt` without recording it. */
export function afterCrash(record: ServiceRecord, lastWriteAt: number): void {
  for (const stack of record.state.stacks)
    Object.assign(stack, { unsure: true, wroteAt: lastWriteAt });
}

export async function reconcileService(run: Run<ServiceRecord>): Promise<void> {
  const { record, state } = run;
  const { service, gone } = record;
  if (service) {
    const leaving = gone === true || service.deleting || service.type !== 'LoadBalancer';
    const policies = readPolicies(service);
    const job: Job = {
      run,
      state,
      service,
      policies,
      leaving,
      errors: [],
      warnings: [],
      events: [],
    };
    await work(job).catch((error) => fail(job, error, 'reconcile the Service'));
    await settleTurn(job);
    scheduleNext(job);
    await sendReply(job);
  }
  if (gone && !holdsAnything(state)) run.outcome.expiresAt = run.now() + run.timings.tombstone;
}

async function work(job: Job): Promise<void> {
  const { run, state } = job;
  if (run.vpcMismatch) {
    if (holdsAnything(state) || matchProfile(job.service, run.settings))
      job.errors.push(run.vpcMismatch);
    return run.retryLater();
  }
  const released = run.cluster?.mode === 'released';
  const recordedPlan = planOf(job);
  state.stacks = state.stacks.filter(({ takenBy }) => !takenBy?.done);
  await recover(job);
  const adopting = state.stacks.find((stack) => stack.adopting);
  noteRetention(job);
  if (adopting && !(await finishAdoption(job, adopting))) return;
  if (run.resyncing) run.requeueIn(run.timings.waitPoll);
  else if (released) letGo(job);
  else if (job.leaving) leave(job);
  else {
    reclaim(job);
    revive(job);
  }
  if (!run.resyncing) expireOutgoing(job);

  const comparisons = new Map<Stack, Comparison | undefined>();
  for (const stack of state.stacks.filter(({ phase }) => phase !== 'retained')) {
    await pollProvisioning(job, stack);
    if (!run.resyncing) comparisons.set(stack, await refresh(job, stack));
  }

  if (job.leaving) readProtection(job);
  // Nothing is built for a Service that the cluster no longer lists.
  const absent = run.record.absentSince !== undefined;
  const deciding = !job.leaving && !released && !run.resyncing && !absent;
  const wanted = deciding ? await wantedBlueprint(job) : undefined;
  const destination = wanted && destinationOf(job, wanted);
  if (deciding) state.pending = wanted;

  const live = state.stacks.filter(isLive);
  const building = wanted && destination && mayBuild(job, destination) ? wanted : undefined;
  const aimOf = await prepareTargets(job, [
    ...live.map((s) => s.blueprint),
    ...(building ? [building] : []),
  ]);
  for (const stack of live) {
    if (absent && !mayHaveBalancer(stack)) stack.held = NO_ACCESS;
    else if (!stack.inferred) stack.held = joinAccess(stack.held, aimOf(stack.blueprint).needs);
  }

  const change = building && destination && changeFor(job, building, destination, aimOf);
  const claim = await syncClaim(job, change?.needs);
  const waiting = change && !admit(job, change, claim) ? change.needs : undefined;
  // What AWS is about to be made into goes on record first: a crash must not fall back behind it.
  if (planOf(job) !== recordedPlan) await run.save();

  // Removals come first, since a new stack may need the name or the addresses of an old one.
  for (const stack of state.stacks.filter(({ phase }) => phase === 'removing')) {
    await tearDown(job, stack);
  }
  const settled = new Set<Stack>();
  for (const stack of state.stacks.filter(isLive)) {
    const aim = aimOf(stack.blueprint);
    if (await converge(job, stack, aim, claim, comparisons.get(stack))) settled.add(stack);
    if (stack.phase === 'serving') reportTargets(job, aimOf, stack.blueprint);
    if (!stack.inferred && !covers(claim, aim.needs)) run.requeueIn(run.timings.waitPoll);
  }

  const { refusal = claim.refusal } = await syncClaim(job, waiting);
  if (refusal) job.errors.push(refusal);
  for (const stack of state.stacks) await releaseInherited(job, stack, settled.has(stack));
  state.stacks = state.stacks.filter(
    (stack) => stack.phase !== 'removing' || stack.resources.length > 0 || owesEarlierOwner(stack),
  );
  await releasePorts(job);
  await checkHealth(job, aimOf, settled);
  await checkRetiring(job);
}

function planOf({ state }: Job): string {
  return JSON.stringify(state.stacks.map(({ phase, blueprint, held }) => [phase, blueprint, held]));
}

function reportTargets(job: Job, aimOf: AimOf, blueprint: Blueprint): void {
  const { selection } = aimOf(blueprint);
  const blocker = job.run.settings.manageTargetRules ? selection?.blocker : undefined;
  job.warnings.push(...(selection?.warnings ?? []));
  if (blocker) job.errors.push(blocker);
}

async function checkRetiring(job: Job): Promise<void> {
  const { run, state } = job;
  const remaining: string[] = [];
  for (const groupId of state.retiring) {
    const group = await run.scope.ledger.get(`group#${groupId}`);
    if (group) remaining.push(groupId);
    if (!group?.stuck) continue;
    job.warnings.push({
      reason: 'SecurityGroupStuck',
      message: `Security group ${groupId} cannot be deleted because of ${group.stuck.blockers.join(', ') || 'something that this account cannot see'}. Remove that; Fairlead keeps trying.`,
    });
  }
  state.retiring = remaining;
}

function scheduleNext(job: Job): void {
  const { run, state } = job;
  const { provisioningPoll, waitPoll, readLag } = run.timings;
  const tended = state.stacks.filter(({ phase }) => phase !== 'retained');
  for (const stack of tended) {
    if (stack.view.loadBalancer?.state === 'provisioning' && stack.phase !== 'removing') {
      run.requeueAt((stack.polledAt ?? run.now()) + provisioningPoll);
    }
    if (stack.resources.some(({ id }) => !id)) run.requeueIn(waitPoll);
    // After a failure the backoff says when to look, or a lasting fault would be read without pause.
    if (stack.unsure && !run.outcome.failed) {
      run.requeueAt(Math.max(run.now() + run.timings.firstRetry, (stack.wroteAt ?? 0) + readLag));
    }
  }
  // The answer to a claim that has only narrowed wakes nobody.
  if (job.claimPending && state.stacks.some(owesEarlierOwner))
    run.requeueIn(run.timings.healthPoll);
  if (job.claimPending || state.retiring.length > 0) run.requeueIn(waitPoll);
  run.scheduleAudit(
    tended.some(({ phase }) => phase !== 'removing'),
    (run.audit || state.auditWaits === true) && !job.auditPostponed,
  );
  state.auditWaits = job.auditWaits || undefined;
}
