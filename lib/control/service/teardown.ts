import { tagsDisagree } from '../../aws/refusal.js';
import { NO_ACCESS } from '../../model/access.js';
import { PROTECTION } from '../../model/attributes.js';
import type { Stack } from '../../model/records.js';
import { describeStep } from '../../plan/describe.js';
import { planTeardown } from '../../plan/stack.js';
import type { Step } from '../../plan/steps.js';
import { applySteps } from './apply.js';
import { fail, type Job, mayHaveBalancer } from './context.js';
import { observeOnly } from './problems.js';
import { withinBudget } from './rate-limit.js';

/** Protection is lifted only by the Service itself: by saying so, or by no longer asking for it. */
function liftProtection({ protection }: Job, { view, blueprint }: Stack): Step[] {
  const set = view.loadBalancer?.attributes[PROTECTION];
  const lift = protection === 'false' ? set !== 'false' : protection === '' && set === 'true';
  if (!lift || !view.loadBalancer || view.classic || blueprint.spec.host) return [];
  const values = { [PROTECTION]: 'false' };
  return [{ do: 'setAttributes', on: { type: 'loadBalancer' }, values, released: [] }];
}

/** Deletes what the stack has on record. Its claim is released once its load balancer is gone. */
export async function tearDown(job: Job, stack: Stack): Promise<void> {
  const { run } = job;
  const problems = job.leaving || stack.published ? job.errors : job.warnings;
  const all = planTeardown(stack.view, stack.resources);
  if (run.settings.observeOnly && all.length > 0) problems.push(observeOnly(all.map(describeStep)));
  if (run.settings.observeOnly || run.resyncing) return;
  // Each delete checks the tags, which an adoption may only just have written.
  const taggedBy = (stack.taggedAt ?? 0) + run.timings.readLag;
  if (taggedBy > run.now()) return run.requeueAt(taggedBy);

  const disowned = stack.disowned ?? [];
  if (disowned.length > 0) fail(job, tagsDisagree(disowned), 'delete it', problems);
  const live = stack.view.loadBalancer;
  const subjectOf = (step: Step): string =>
    `${'name' in step ? step.name : 'port' in step && step.port}`;
  const steps = [
    ...liftProtection(job, stack),
    ...all.filter((step) => !disowned.includes(subjectOf(step))),
  ];
  const known = problems.length;
  const untouchable = live !== undefined && disowned.includes(live.name);
  const { done } = await applySteps(
    job,
    stack,
    untouchable ? [] : await withinBudget(job, stack, steps),
    problems,
  );

  if (done.some((step) => step.do === 'deleteLoadBalancer')) {
    job.events.push({
      type: 'Normal',
      reason: 'DeletedLoadBalancer',
      message: `Deleted ${live?.name}.`,
    });
  }
  if (!mayHaveBalancer(stack)) {
    Object.assign(stack, { held: NO_ACCESS, blocked: undefined });
    stack.view.loadBalancer = undefined;
  } else if (live && !stack.blocked && (untouchable || problems.length > known)) {
    stack.blocked = true;
    run.requeueIn(0);
  }
}
