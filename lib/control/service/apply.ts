import { type Applier, ensureOwned } from '../../aws/apply/context.js';
import { applyStep } from '../../aws/apply/step.js';
import { errorKind, isLag, outcomeUnknown } from '../../aws/errors.js';
import { Refusal } from '../../aws/refusal.js';
import { markStale, markStaleIf, readableAt } from '../../lifecycle/freshness.js';
import type { RunReport } from '../../lifecycle/report.js';
import { ownerOf } from '../../lifecycle/situation.js';
import { sortedSet } from '../../model/observed.js';
import type { Stack } from '../../model/records.js';
import type { Problem } from '../../model/spec.js';
import { ownerTags } from '../../model/tags.js';
import { describeStep } from '../../plan/describe.js';
import type { Step } from '../../plan/steps.js';
import { handOverGroup } from '../security-groups/deletion.js';
import { type Context, observerFor } from './context.js';
import { learnTargetLimit } from './target-limit.js';

/** Later steps do not depend on these, so one that fails holds nothing else up. */
function isIndependent(step: Step): boolean {
  if (step.do === 'setTargets') return !step.essential;
  if (step.do === 'setAttributes') return step.on.type === 'loadBalancer';
  return ['deleteTargetGroup', 'setTags', 'setCapacity'].includes(step.do);
}

export interface Applied {
  /** Every step that others depend on was taken. */
  complete: boolean;
  /** Some step failed in a way that waiting is unlikely to cure. */
  refused: boolean;
  done: Step[];
}

/** `problems` is the list of the report that failures go to. */
export async function applySteps(
  context: Context,
  report: RunReport,
  stack: Stack,
  steps: Step[],
  problems: Problem[],
): Promise<Applied> {
  const { run } = context;
  const applier = applierFor(context, stack);
  const applied: Applied = { complete: false, refused: false, done: [] };
  for (const step of steps) {
    if (run.outOfTime) {
      run.requeueIn(0);
      return applied;
    }
    try {
      await takeStep(context, report, applier, step);
      applied.done.push(step);
    } catch (error) {
      noteStaleness(context, stack, error);
      const problem = learnTargetLimit(context, report, stack, { step, steps, error })
        ? undefined
        : run.failed(causeOf(step, error), describeStep(step), stack.wroteAt);
      if (problem) problems.push(problem);
      applied.refused ||= problem !== undefined;
      if (!mayGoOn(stack, step, error)) return applied;
    }
  }
  await ensureOwned(applier);
  return { ...applied, complete: true };
}

function applierFor(context: Context, stack: Stack): Applier {
  const { run, state, service } = context;
  const owner = ownerOf(context, stack.life);
  return {
    ...observerFor(context, stack.life),
    stack,
    owner,
    tagsChecked: new Set(),
    async retire(group) {
      await handOverGroup(run.scope, group, ownerTags(owner), [service.uid]);
      state.retiring = sortedSet([...state.retiring, group.id ?? '']);
    },
  };
}

async function takeStep(
  { run }: Context,
  report: RunReport,
  applier: Applier,
  step: Step,
): Promise<void> {
  try {
    await applyStep(applier, step);
  } catch (error) {
    // A bad target harms only itself: the step has done all that can be done for the others.
    if (!isRefusal(error, 'TargetRejected') || leavesListenerEmpty(applier.stack, step))
      throw error;
    report.warnings.push(error.problem);
    run.scope.log('warn', error.message, { reason: error.problem.reason });
    run.retryLater();
  }
  if (step.do !== 'setTargets') applier.stack.wroteAt = run.now();
  run.scope.log('info', describeStep(step), { step: step.do });
}

const isRefusal = (error: unknown, reason: string): error is Refusal =>
  error instanceof Refusal && error.problem.reason === reason;

function leavesListenerEmpty({ view }: Stack, step: Step): boolean {
  if (step.do !== 'setTargets' || !step.essential) return false;
  return !view.targetGroups.some(({ name, targets }) => name === step.name && targets.length > 0);
}

function mayGoOn({ resources }: Stack, failed: Step, error: unknown): boolean {
  if (errorKind(error) === 'throttled' || resources.some(({ id, verified }) => id && !verified))
    return false;
  return isIndependent(failed);
}

/** Some failures mean that AWS may not be as the ledger remembers it. */
function noteStaleness({ timings, now }: Context, stack: Stack, error: unknown): void {
  if (error instanceof Refusal) {
    if (isRefusal(error, 'OwnershipUnclear')) markStale(stack);
  } else if (outcomeUnknown(error)) markStale(stack, now());
  // Soon after a write, a refusal is most likely AWS catching up with it.
  else if (isLag(error)) markStaleIf(stack, readableAt(stack, timings) <= now());
}

function causeOf(step: Step, error: unknown): unknown {
  const kind = errorKind(error);
  if (step.do !== 'deleteLoadBalancer' || (kind !== 'notPermitted' && kind !== 'inUse'))
    return error;
  const cause =
    kind === 'inUse'
      ? 'Another AWS service, such as a VPC endpoint service, is using the load balancer. Detach it'
      : 'The load balancer has deletion protection, which Fairlead never lifts unasked. Turn it off, in AWS or in the attributes annotation';
  return new Refusal(
    'DeletionBlocked',
    `${cause}; or, to keep the load balancer, annotate the Service with fairlead.dev/deletion-policy=Retain. It serves on meanwhile.`,
  );
}
