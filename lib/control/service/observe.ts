/** Reads stacks from AWS where that is due, and never so soon after a write that AWS could hide it. */
import { readLoadBalancer } from '../../aws/elb-reads.js';
import { observeStack } from '../../aws/observe.js';
import { nameTaken } from '../../aws/refusal.js';
import type { Comparison } from '../../lifecycle/desired.js';
import {
  hasOpenIntent,
  markRead,
  markStale,
  readableAt,
  reasonToRead,
} from '../../lifecycle/freshness.js';
import { isManaged, isProvisioning, isRemoving } from '../../lifecycle/phases.js';
import type { RunReport } from '../../lifecycle/report.js';
import { isRepairPaused } from '../../lifecycle/situation.js';
import type { Stack } from '../../model/records.js';
import { type Context, fail, observerFor, wait } from './context.js';

export interface Reads {
  comparisons: Map<Stack, Comparison | undefined>;
  /** An audit is due, and waits for AWS to show the last write. */
  auditWaits: boolean;
}

export async function observe(context: Context, report: RunReport): Promise<Reads> {
  const { run, state, timings, now } = context;
  const reads: Reads = { comparisons: new Map(), auditWaits: false };
  for (const stack of state.stacks.filter(isManaged)) {
    await pollProvisioning(context, stack);
    const reason = reasonToRead(context, stack, run.audit);
    if (!reason) continue;
    const auditing = reason === 'audit';
    if (readableAt(stack, timings) > now()) {
      wait(context, report, auditing ? 'auditPending' : 'staleView', readableAt(stack, timings));
      reads.auditWaits ||= auditing;
      continue;
    }
    try {
      reads.comparisons.set(stack, await readStack(context, report, stack, auditing));
    } catch (error) {
      if (auditing) report.holds.add('auditFailed');
      fail(context, report.errors, error, 'read the load balancer');
    }
  }
  return reads;
}

export async function readStack(
  context: Context,
  report: RunReport,
  stack: Stack,
  auditing: boolean,
): Promise<Comparison | undefined> {
  const sharedArn = stack.blueprint.spec.host;
  const found = await observeStack(observerFor(context, stack.life), stack, sharedArn);
  const { view, resources, foreign, disowned } = found;
  const paused = isRepairPaused(context, stack);
  // Drift is told only from a picture that was believed to be right.
  const afterFailure = paused && stack.unsure === true && !stack.drifted;
  const comparable = (auditing && !stack.unsure) || afterFailure;
  const comparison = comparable ? { expected: stack.view, found: view, afterFailure } : undefined;
  // While repair is paused, changes go on being planned against what Fairlead last wrote.
  if (paused && !stack.unsure && !hasOpenIntent(stack)) return comparison;
  Object.assign(stack, { view, resources, polledAt: context.now() });
  markRead(stack, context.now(), disowned);
  if (foreign[0] && !isRemoving(stack) && !sharedArn)
    fail(context, report.errors, nameTaken(foreign[0]), 'create it');
  return comparison;
}

async function pollProvisioning({ run, timings, now }: Context, stack: Stack): Promise<void> {
  const live = stack.view.loadBalancer;
  if (!live || !isProvisioning(stack)) return;
  if ((stack.polledAt ?? 0) + timings.provisioningPoll > now() + timings.scaled(500)) return;
  stack.polledAt = now();
  const found = await readLoadBalancer(run.cloud, live.name);
  if (found?.LoadBalancerArn === live.arn) live.state = found.State?.Code ?? live.state;
  else if (readableAt(stack, timings) <= now()) markStale(stack);
}
