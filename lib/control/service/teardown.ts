/** Deletes what the stack has on record. Its claim is released once its load balancer is gone. */
import { tagsDisagree } from '../../aws/refusal.js';
import { gateTeardown, teardownHolds } from '../../lifecycle/gate.js';
import { forbiddenWrites } from '../../lifecycle/permissions.js';
import type { RunReport } from '../../lifecycle/report.js';
import { transition } from '../../lifecycle/transitions.js';
import { mayHaveBalancer } from '../../model/balancer.js';
import type { Stack } from '../../model/records.js';
import { describeStep } from '../../plan/describe.js';
import { planTeardown } from '../../plan/stack.js';
import { applySteps } from './apply.js';
import { type Context, fail } from './context.js';
import { withinRateLimit } from './rate-limit.js';

export async function tearDown(
  context: Context,
  report: RunReport,
  stack: Stack,
  protection: string | undefined,
): Promise<void> {
  const { run, state } = context;
  const problems = context.leaving || stack.published ? report.errors : report.warnings;
  const steps = planTeardown(stack.view, stack.resources);
  problems.push(...forbiddenWrites(context.may, steps.map(describeStep)));
  const { held, until } = teardownHolds(context, stack);
  for (const hold of held) report.holds.add(hold);
  if (until) run.requeueAt(until);
  if (held.length > 0) return;

  if (stack.disowned) fail(context, problems, tagsDisagree(stack.disowned), 'delete it');
  const live = stack.view.loadBalancer;
  const allowed = gateTeardown(stack, steps, protection);
  const gated = await withinRateLimit(context, report, stack, allowed);
  for (const hold of gated.held) report.holds.add(hold);
  const { done, refused } = await applySteps(context, report, stack, gated.run, problems);
  if (done.some((step) => step.do === 'deleteLoadBalancer')) {
    const message = `Deleted ${live?.name}.`;
    report.events.push({ type: 'Normal', reason: 'DeletedLoadBalancer', message });
  }
  if (!mayHaveBalancer(stack)) {
    transition(state, { on: 'deleted', stack });
    if (live && state.pending) run.requeueIn(run.timings.firstRetry);
  } else if (live && !stack.blocked && (refused || stack.disowned?.includes(live.name))) {
    transition(state, { on: 'deleteRefused', stack });
    // A stack that makes way for a pending blueprint has its targets, and is refused anew in each run.
    if (!state.pending) run.requeueIn(0);
  }
}
