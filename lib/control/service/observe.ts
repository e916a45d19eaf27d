/**
 * When AWS is read. Changes are planned against what the ledger remembers, so they cost no reads.
 * A stack is read in an audit or when something leaves doubt, and never so soon after a write that
 * AWS could still be hiding it.
 */
import type { Applier } from '../../aws/apply/context.js';
import { readLoadBalancer } from '../../aws/elb-reads.js';
import { type Observer, observeStack } from '../../aws/observe.js';
import { nameTaken } from '../../aws/refusal.js';
import { type Observed, sortedSet } from '../../model/observed.js';
import type { Stack } from '../../model/records.js';
import { ownerTags } from '../../model/tags.js';
import { handOverGroup } from '../security-groups/deletion.js';
import { fail, type Job, ownerOf } from './context.js';

export function observerFor(job: Job, life: number): Observer {
  const { run } = job;
  return {
    ownerTags: ownerTags(ownerOf(job, life)),
    cloud: run.cloud,
    vpcId: run.settings.vpcId,
    now: run.now,
    timings: run.timings,
    save: () => run.save(),
  };
}

export function applierFor(job: Job, stack: Stack): Applier {
  const { run, state, service } = job;
  const owner = ownerOf(job, stack.life);
  return {
    ...observerFor(job, stack.life),
    stack,
    owner,
    tagsChecked: new Set(),
    async retire(group) {
      await handOverGroup(run.scope, group, ownerTags(owner), [service.uid]);
      state.retiring = sortedSet([...state.retiring, group.id ?? '']);
    },
  };
}

export function isPaused(job: Job, stack: Stack): boolean {
  return job.policies.pauseRepair && stack.published === true && stack.phase !== 'removing';
}

/** What the ledger expected and what a read found. */
export interface Comparison {
  expected: Observed;
  found: Observed;
  /** The read followed a failed call while repair was paused, and was no audit. */
  afterFailure?: boolean;
}

export async function refresh(job: Job, stack: Stack): Promise<Comparison | undefined> {
  const { run, state } = job;
  const { readLag, waitPoll } = run.timings;
  const paused = isPaused(job, stack);
  const unpaused = state.drift !== undefined && !paused && !run.settings.observeOnly;
  const auditing =
    (run.audit || state.auditWaits === true || unpaused) && stack.phase !== 'removing';
  const intentOpen = stack.resources.some(({ id }) => !id);
  const intentDue = intentOpen && (stack.observedAt ?? 0) + waitPoll <= run.now();
  if (!auditing && !stack.unsure && !intentDue) return undefined;

  const readableAt = (stack.wroteAt ?? 0) + readLag;
  if (readableAt > run.now()) {
    run.requeueAt(readableAt);
    job.auditPostponed ||= auditing;
    job.auditWaits ||= auditing;
    return undefined;
  }
  try {
    const { view, resources, foreign, disowned } = await observeStack(
      observerFor(job, stack.life),
      stack,
      stack.blueprint.spec.host,
    );
    const afterFailure = paused && stack.unsure === true && !stack.drifted;
    const comparison =
      (auditing && !stack.unsure) || afterFailure
        ? { expected: stack.view, found: view, afterFailure }
        : undefined;
    // While repair is paused, changes go on being planned against what Fairlead last wrote.
    if (paused && !stack.unsure && !intentOpen) return comparison;
    Object.assign(stack, { view, resources, observedAt: run.now(), polledAt: run.now() });
    stack.unsure = disowned.length > 0 || undefined;
    stack.disowned = disowned.length > 0 ? disowned : undefined;
    stack.drifted = true;
    if (foreign[0] && stack.phase !== 'removing' && !stack.blueprint.spec.host)
      fail(job, nameTaken(foreign[0]), 'create it');
    return comparison;
  } catch (error) {
    job.auditPostponed ||= auditing;
    fail(job, error, 'read the load balancer');
    return undefined;
  }
}

export async function pollProvisioning(job: Job, stack: Stack): Promise<void> {
  const { run } = job;
  const live = stack.view.loadBalancer;
  if (live?.state !== 'provisioning' || stack.phase === 'removing') return;
  const { provisioningPoll, readLag, scaled } = run.timings;
  if ((stack.polledAt ?? 0) + provisioningPoll > run.now() + scaled(500)) return;
  stack.polledAt = run.now();
  const found = await readLoadBalancer(run.cloud, live.name);
  if (found?.LoadBalancerArn === live.arn) live.state = found.State?.Code ?? live.state;
  else if ((stack.wroteAt ?? 0) + readLag <= run.now()) stack.unsure = true;
}
