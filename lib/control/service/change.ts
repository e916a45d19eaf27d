/** A wanted blueprint on its way into a stack: traffic moves only after its claim is acknowledged. */
import { FINALIZER } from '../../messages/names.js';
import { accessDuringSwap, joinAccess, NO_ACCESS } from '../../model/access.js';
import { PROGRESS } from '../../model/conditions.js';
import { without } from '../../model/observed.js';
import type { RequiredAccess, Stack } from '../../model/records.js';
import type { Blueprint } from '../../model/spec.js';
import { covers, type Granted } from './claim.js';
import { type Job, mayHaveBalancer, stackIn } from './context.js';
import { type Destination, promote } from './phases.js';
import { observeOnly } from './problems.js';
import type { AimOf } from './targets.js';

export interface Change {
  blueprint: Blueprint;
  destination: Destination;
  needs: RequiredAccess;
  /** The part of `needs` that the change itself adds. It waits for these, and for no others. */
  added: RequiredAccess;
}

/** Nothing is created, or even claimed, until a snapshot shows the finalizer. */
export function mayBuild(job: Job, destination: Destination): boolean {
  if ('into' in destination) return true;
  if (job.run.settings.observeOnly) {
    job.errors.push(observeOnly(['create the load balancer']));
    return false;
  }
  return job.service.finalizers.includes(FINALIZER);
}

export function changeFor(
  job: Job,
  blueprint: Blueprint,
  destination: Destination,
  aimOf: AimOf,
): Change | undefined {
  const { settings } = job.run;
  const stack = 'into' in destination ? destination.into : undefined;
  if (stack?.blueprint === blueprint) {
    job.state.pending = undefined;
    return undefined;
  }
  const { selection, needs: own } = aimOf(blueprint);
  if (!selection) {
    job.waitingFor = {
      reason: PROGRESS.waitingForNodes,
      message: "Waiting for the cluster's nodes to be looked up.",
    };
    return undefined;
  }
  const blocker = settings.manageTargetRules ? selection.blocker : undefined;
  const obstacle =
    blocker ?? (settings.observeOnly ? observeOnly(["apply the Service's change"]) : undefined);
  if (obstacle) {
    job.errors.push(obstacle);
    return undefined;
  }
  // What an inferred blueprint needs was never granted: its path rests on rules that are about to go.
  const known = stack?.inferred ? undefined : stack;
  const needs = joinAccess(own, stack ? needsMeanwhile(stack, blueprint, aimOf) : NO_ACCESS);
  const already = known ? aimOf(known.blueprint).needs.grants : [];
  return {
    blueprint,
    destination,
    needs,
    added: { ...needs, grants: without(needs.grants, already) },
  };
}

/** Groups change before listeners move, so the new groups must reach the old targets too. */
function needsMeanwhile(
  { inferred, blueprint: live, held }: Stack,
  wanted: Blueprint,
  aimOf: AimOf,
): RequiredAccess {
  if (!inferred) return accessDuringSwap([live, held], [wanted, aimOf(wanted).needs]);
  const { security } = wanted.spec;
  const regrouped = { spec: { ...live.spec, security }, placement: wanted.placement };
  return security.mode === 'none' ? NO_ACCESS : aimOf(regrouped).needs;
}

/** True once a stack has the blueprint. */
export function admit(
  job: Job,
  { blueprint, destination, needs, added }: Change,
  claim: Granted,
): boolean {
  const { run, state } = job;
  const inTheWay =
    'create' in destination &&
    !stackIn(state, 'serving') &&
    state.stacks.some((stack) => stack.phase === 'removing' && mayHaveBalancer(stack));
  const granted = covers(claim, added);
  const stack = granted && !inTheWay ? promote(job, blueprint, destination) : undefined;
  if (!stack) {
    const { firstRetry, waitPoll } = run.timings;
    if (granted)
      run.requeueIn(job.state.stacks.some(({ blocked }) => blocked) ? waitPoll : firstRetry);
    else run.requeueIn(waitPoll);
    return false;
  }
  stack.held = joinAccess(stack.held, needs);
  state.pending = undefined;
  return true;
}
