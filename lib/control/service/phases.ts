/** Which stack serves, which is being built, and which must go. */
import { comparableTo } from '../../model/infer.js';
import { sortedSet, without } from '../../model/observed.js';
import { newStack, type Stack } from '../../model/records.js';
import { replacementOf } from '../../model/replacement.js';
import type { Blueprint } from '../../model/spec.js';
import { type Job, mayHaveBalancer, publishedStack, stackIn } from './context.js';
import { wouldExposeOldOne } from './overlap.js';

/** Where a wanted blueprint goes once its claim is granted. */
export type Destination =
  | { into: Stack }
  | { create: 'serving' | 'incoming' }
  /** The two cannot exist at once. */
  | { afterRemoving: Stack };

export function noteRetention({ service, policies, state }: Job): void {
  // The edit that changes the type often drops the annotations too.
  if (policies.deletion || service.type === 'LoadBalancer') {
    state.retain = policies.deletion !== undefined && policies.deletion !== 'Delete';
  }
}

export function leave({ state, policies, run, events }: Job): void {
  const kept = state.retain ? publishedStack(state) : undefined;
  if (kept && kept.phase !== 'retained') {
    const message = `${kept.view.loadBalancer?.name} is retained with its targets, whose ports and addresses Kubernetes may give to another workload. Adopt it soon, or delete it with: fairlead leaks`;
    events.push({ type: 'Warning', reason: 'Retained', message });
  }
  for (const stack of state.stacks) {
    const stays =
      stack.phase === 'retained' &&
      (run.record.gone || stack.takenBy || policies.deletion !== 'Delete');
    stack.phase = stack === kept || stays ? 'retained' : 'removing';
  }
  state.pending = undefined;
  state.row = undefined;
}

/** Every load balancer that serves stays as it is, and is Fairlead's concern no more. */
export function letGo({ state }: Job): void {
  for (const stack of state.stacks) {
    if (stack.phase !== 'removing') stack.phase = stack.view.loadBalancer ? 'retained' : 'removing';
  }
  state.pending = undefined;
}

/** A Service that wants a load balancer again gets its old one back, if that still exists. */
export function revive({ state }: Job): void {
  state.balancerGoneAt = undefined;
  const stack = stackIn(state, 'serving') ? undefined : publishedStack(state);
  if (!stack) return;
  // Nobody has watched a retained one, and an earlier delete may have gone through.
  Object.assign(stack, {
    phase: 'serving',
    blocked: undefined,
    unsure: stack.unsure || !stack.blocked,
  });
}

export function destinationOf(job: Job, wanted: Blueprint): Destination | undefined {
  const { state } = job;
  const serving = stackIn(state, 'serving');
  const incoming = stackIn(state, 'incoming');
  const replacement = serving && replacementOf(comparableTo(serving, wanted), wanted);
  const consented =
    serving && replacement && (!mayHaveBalancer(serving) || hasConsent(job, serving, replacement));
  if (incoming && (!consented || replacementOf(comparableTo(incoming, wanted), wanted))) {
    incoming.phase = 'removing';
  }
  if (!replacement) state.outageAnnounced = undefined;

  if (!serving) return { create: 'serving' };
  if (wanted !== serving.blueprint && wouldExposeOldOne(job, wanted)) return undefined;
  if (!replacement) return { into: serving };
  if (!consented) return undefined;
  if (incoming?.phase === 'incoming') return { into: incoming };
  const overlaps = mayHaveBalancer(serving) && !replacement.cannotOverlap;
  return overlaps ? { create: 'incoming' } : { afterRemoving: serving };
}

/** Standing consent does not cover an outage: that must have been announced before it was given. */
function hasConsent(
  job: Job,
  serving: Stack,
  { reasons, cannotOverlap }: { reasons: string[]; cannotOverlap?: string },
): boolean {
  const { state, policies } = job;
  const hostname = serving.view.loadBalancer?.hostname;
  if (!hostname) return false;
  if (!serving.published || policies.allowReplacement === hostname) return true;
  if (policies.allowReplacement === true && (!cannotOverlap || state.outageAnnounced)) return true;

  if (cannotOverlap && policies.allowReplacement !== true) state.outageAnnounced = true;
  const clause = (text: string): string => text.replace(/\.$/, '');
  const outage = cannotOverlap
    ? ` The two cannot overlap (${clause(cannotOverlap)}), so the old one would be deleted first: expect an outage of several minutes.`
    : '';
  job.errors.push({
    reason: 'ReplacementNeedsConsent',
    message: `This change needs a new load balancer, with a new hostname: ${reasons.map(clause).join('; ')}.${outage} To go ahead, annotate the Service with fairlead.dev/allow-replacement=${hostname}; or undo the change.`,
  });
  return false;
}

/** Returns the stack that now has the blueprint, if one does. */
export function promote(job: Job, wanted: Blueprint, destination: Destination): Stack | undefined {
  const { state } = job;
  if ('afterRemoving' in destination) {
    destination.afterRemoving.phase = 'removing';
    return undefined;
  }
  const stack =
    'into' in destination
      ? destination.into
      : newStack(state.lives + 1, wanted, destination.create);
  if ('create' in destination) {
    state.lives = stack.life;
    state.row = wanted.spec.row;
    state.stacks.push(stack);
    // A shared NLB exists already, and must be read before anything can be planned on it.
    stack.unsure = wanted.spec.host ? true : undefined;
  }
  const lists = stack.blueprint.placement.prefixLists;
  if (lists)
    stack.listWeights = [
      ...lists,
      ...without(stack.listWeights ?? [], lists, ({ id }) => id),
    ].slice(0, 60);
  stack.blueprint = wanted;
  stack.inferred = undefined;
  stack.tagKeys = sortedSet([...stack.tagKeys, ...Object.keys(wanted.spec.tags)]);
  return stack;
}
