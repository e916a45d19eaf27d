import { ensureOwned } from '../../aws/apply/context.js';
import { applyStep } from '../../aws/apply/step.js';
import { errorKind, isLag, outcomeUnknown } from '../../aws/errors.js';
import { Refusal } from '../../aws/refusal.js';
import type { Stack } from '../../model/records.js';
import type { Problem } from '../../model/spec.js';
import { describeStep } from '../../plan/describe.js';
import type { Step } from '../../plan/steps.js';
import type { Job } from './context.js';
import { applierFor } from './observe.js';

/** Later steps do not depend on these, so one that fails holds nothing else up. */
function isIndependent(step: Step): boolean {
  if (step.do === 'setTargets') return !step.essential;
  if (step.do === 'setAttributes') return step.on.type === 'loadBalancer';
  return ['deleteTargetGroup', 'setTags', 'setCapacity'].includes(step.do);
}

export interface Applied {
  /** Every step that others depend on was taken. */
  complete: boolean;
  done: Step[];
}

export async function applySteps(
  job: Job,
  stack: Stack,
  steps: Step[],
  problems: Problem[],
): Promise<Applied> {
  const { run } = job;
  const applier = applierFor(job, stack);
  const done: Step[] = [];
  for (const step of steps) {
    if (run.outOfTime) {
      run.requeueIn(0);
      return { complete: false, done };
    }
    try {
      await applyStep(applier, step);
      if (step.do !== 'setTargets') stack.wroteAt = run.now();
      else if (step.remove.length > 0) stack.deregisteredAt = run.now();
      done.push(step);
      run.scope.log('info', describeStep(step), { step: step.do });
    } catch (error) {
      noteDoubt(job, stack, error);
      const cause = step.do === 'deleteLoadBalancer' ? (deletionBlocked(error) ?? error) : error;
      const partial = error instanceof Refusal && error.problem.reason === 'TargetRejected';
      const problem = run.failed(cause, describeStep(step), stack.wroteAt);
      if (problem) (partial ? job.warnings : problems).push(problem);
      // A few bad targets need not keep a listener from the good ones.
      const filled = partial && step.do === 'setTargets' && hasTargets(stack, step.name);
      const unverified = stack.resources.some(({ id, verified }) => id && !verified);
      const spent = errorKind(error) === 'throttled';
      if (spent || unverified || !(isIndependent(step) || filled)) {
        return { complete: false, done };
      }
    }
  }
  await ensureOwned(applier);
  return { complete: true, done };
}

function hasTargets({ view }: Stack, name: string): boolean {
  return view.targetGroups.some((group) => group.name === name && group.targets.length > 0);
}

/** Decides whether a failure means that the view may be wrong. */
function noteDoubt({ run }: Job, stack: Stack, error: unknown): void {
  if (error instanceof Refusal) {
    if (error.problem.reason === 'OwnershipUnclear') stack.unsure = true;
  } else if (outcomeUnknown(error)) {
    stack.unsure = true;
    stack.wroteAt = run.now();
  } else if (isLag(error)) {
    // Soon after a write, a refusal is most likely AWS catching up with it.
    stack.unsure ||= (stack.wroteAt ?? 0) + run.timings.readLag <= run.now();
  }
}

function deletionBlocked(error: unknown): Refusal | undefined {
  const kind = errorKind(error);
  if (kind !== 'notPermitted' && kind !== 'inUse') return undefined;
  const cause =
    kind === 'inUse'
      ? 'Another AWS service, such as a VPC endpoint service, is using the load balancer. Detach it'
      : 'The load balancer has deletion protection, which Fairlead never lifts unasked. Turn it off, in AWS or in the attributes annotation';
  return new Refusal(
    'DeletionBlocked',
    `${cause}; or, to keep the load balancer, annotate the Service with fairlead.dev/deletion-policy=Retain. It serves on meanwhile.`,
  );
}
