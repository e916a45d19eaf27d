/** Brings one stack in line with its blueprint, as far as it may be touched. */
import { tagsDisagree } from '../../aws/refusal.js';
import { rulesFor, stillAllowed, usesBackend } from '../../model/access.js';
import { frontendGroupName } from '../../model/names.js';
import { type Observed, sortedSet, type Target, targetKey, without } from '../../model/observed.js';
import type { Stack } from '../../model/records.js';
import { describeStep, someOf } from '../../plan/describe.js';
import { targetGroupFor } from '../../plan/listeners.js';
import { planStack } from '../../plan/stack.js';
import type { Desired, Step } from '../../plan/steps.js';
import { changesSubnets, oneZoneAtATime, targetSteps, untilCertain } from './allowed.js';
import { applySteps } from './apply.js';
import type { Granted } from './claim.js';
import { fail, type Job, ownerOf } from './context.js';
import { type Comparison, isPaused } from './observe.js';
import { observeOnly } from './problems.js';
import { withinBudget } from './rate-limit.js';
import type { Aim } from './targets.js';

const DEFAULT_DRAIN_SECONDS = 300;

function desiredOf(job: Job, stack: Stack, aim: Aim, claim: Granted): Desired {
  const owner = ownerOf(job, stack.life);
  return {
    ...stack.blueprint,
    owner,
    frontendName: frontendGroupName(owner, stack.frontends),
    backendId: claim.backendId,
    targets: admittedTargets(job, stack, aim, claim),
    tagKeys: stack.tagKeys,
    listWeights: stack.listWeights,
    warmed: stack.warmed,
    rulesPerGroup: job.run.settings.rulesPerSecurityGroup,
  };
}

/** A target goes in once its group admits the load balancer. Until then, none is taken out. */
function admittedTargets(
  job: Job,
  { blueprint, life, view }: Stack,
  { selection, needs }: Aim,
  claim: Granted,
): Map<number, Target[]> | undefined {
  if (!selection) return undefined;
  const waitedFor = new Set(without(needs.grants, claim.granted));
  if (waitedFor.size === 0) return selection.byPort;
  return new Map(
    blueprint.spec.listeners.map((listener) => {
      const naming = { owner: ownerOf(job, life), spec: blueprint.spec };
      const present =
        view.classic?.targets.map(({ id }) => ({ id, port: listener.targetGroup.port })) ??
        targetGroupFor(naming, view, listener).group?.targets ??
        [];
      const wanted = selection.byPort.get(listener.port) ?? [];
      const admitted = wanted.filter(
        (target) => !rulesFor(blueprint, listener, target).some((grant) => waitedFor.has(grant)),
      );
      // A refusal may last, so then those that have left do go, as long as some target remains.
      const kept =
        claim.refusal && admitted.length > 0
          ? without(present, without(present, wanted, targetKey), targetKey)
          : present;
      return [listener.port, [...admitted, ...without(kept, admitted, targetKey)]];
    }),
  );
}

/** A listener would move to a group that is empty only because its targets are not let in yet. */
function leadsNowhere(step: Step, { targets }: Desired, { selection }: Aim): boolean {
  if (step.do !== 'modifyListener') return false;
  const { port } = step.listener;
  return !targets?.get(port)?.length && selection?.byPort.get(port)?.length !== 0;
}

/** True when AWS now matches the blueprint. */
export async function converge(
  job: Job,
  stack: Stack,
  aim: Aim,
  claim: Granted,
  comparison: Comparison | undefined,
): Promise<boolean> {
  const { run, state } = job;
  const desired = desiredOf(job, stack, aim, claim);
  const { steps, waitsForAws } = planStack(desired, stack.view, stack.resources);
  const paused = isPaused(job, stack);
  if (comparison?.afterFailure) {
    // An edit that failed is not drift, and must go on.
    if (driftOf(desired, comparison).length === 0) stack.drifted = undefined;
  } else if (comparison && stack.phase === 'serving' && !stack.inferred) {
    const drift = driftOf(desired, comparison);
    state.drift = drift.length > 0 && (paused || run.settings.observeOnly) ? drift : undefined;
    if (drift.length > 0) run.scope.log('warn', 'Drift found', { reason: 'Drift', drift });
    if (drift.length > 0 && !state.drift) {
      const message = `The load balancer was changed outside Fairlead. Repairing it: ${someOf(drift)}.`;
      job.events.push({ type: 'Warning', reason: 'DriftRepaired', message });
    }
  }
  if (run.settings.observeOnly) {
    if (steps.length > 0) job.warnings.push(observeOnly(steps.map(describeStep)));
    return false;
  }
  if (stack.disowned) fail(job, tagsDisagree(stack.disowned), 'change it');

  const frozen = paused && stack.drifted && steps.some((step) => step.do !== 'setTargets');
  if (frozen) state.drift = steps.map(describeStep).slice(0, 20);
  const targetsOnly =
    frozen ||
    stack.inferred ||
    // Edits that never pause would otherwise put the audit off for ever.
    (job.auditWaits && stack.published && !stack.unsure) ||
    run.record.absentSince !== undefined ||
    run.resyncing ||
    stack.disowned !== undefined ||
    (stack.phase !== 'serving' && stack.phase !== 'incoming') ||
    steps.some((step) => leadsNowhere(step, desired, aim)) ||
    (usesBackend(stack.blueprint) && !claim.backendId);
  const paced = oneZoneAtATime(job, stack, steps);
  const certain = stack.unsure ? untilCertain(paced) : paced;
  const allowed = targetsOnly ? targetSteps(job, stack, steps) : certain;
  const affordable = await withinBudget(job, stack, allowed);
  const { complete, done } = await applySteps(
    job,
    stack,
    affordable,
    stack.phase === 'serving' || stack.phase === 'incoming' ? job.errors : job.warnings,
  );
  announce(job, stack, done);
  if (done.some(changesSubnets)) {
    stack.subnetsSettleAt = paced === steps ? undefined : run.now() + run.timings.zoneSettle;
  }
  if ((stack.subnetsSettleAt ?? 0) > run.now()) run.requeueAt(stack.subnetsSettleAt ?? 0);

  const matches =
    complete &&
    paced === steps &&
    affordable === allowed &&
    !waitsForAws &&
    !stack.unsure &&
    !run.resyncing &&
    !stack.inferred;
  if (!matches || (targetsOnly && steps.some((step) => step.do !== 'setTargets'))) return false;
  Object.assign(stack, {
    drifted: undefined,
    subnetsSettleAt: undefined,
    warmed: undefined,
    listWeights: undefined,
  });
  if (done.length === steps.length) stack.tagKeys = Object.keys(desired.spec.tags);
  const leftovers = planStack(
    { ...desired, targets: aim.selection?.byPort },
    stack.view,
  ).steps.some((step) => step.do === 'setTargets' && step.remove.length > 0);
  const granted = without(aim.needs.grants, claim.granted).length === 0;
  if (aim.selection && (granted || claim.refusal) && !leftovers) {
    // Rules made before the cluster was told to leave groups alone stay until the Service goes.
    const kept = run.settings.manageTargetRules ? draining(job, stack, aim) : stack.held.grants;
    const grants = sortedSet([...aim.needs.grants, ...kept]);
    stack.held = { ...aim.needs, grants };
  }
  return granted && aim.selection !== undefined;
}

/** A group whose last target has left keeps its rule while that target's connections drain. */
function draining({ run }: Job, stack: Stack, aim: Aim): string[] {
  const { blueprint, held, deregisteredAt = Number.NEGATIVE_INFINITY } = stack;
  const delays = blueprint.spec.listeners.map(({ targetGroup }) =>
    Number(targetGroup.attributes['deregistration_delay.timeout_seconds'] ?? DEFAULT_DRAIN_SECONDS),
  );
  // Each deadline is set once, or pods that never stop changing would renew it for ever.
  const fresh = deregisteredAt + run.timings.scaled(Math.max(...delays) * 1000);
  const deadlines = stillAllowed(blueprint, without(held.grants, aim.needs.grants))
    .map((grant) => [grant, stack.drainingUntil?.[grant] ?? fresh] as const)
    .filter(([, until]) => until > run.now());
  stack.drainingUntil = deadlines.length > 0 ? Object.fromEntries(deadlines) : undefined;
  for (const [, until] of deadlines) run.requeueAt(until);
  return deadlines.map(([grant]) => grant);
}

const isTargets = (step: Step): boolean => step.do === 'setTargets';

/** The steps that are needed only because AWS is not as Fairlead left it. */
function driftOf(desired: Desired, { expected, found }: Comparison): string[] {
  const stepsFor = (view: Observed): string[] => planStack(desired, view).steps.map(describeStep);
  return without(stepsFor(found), stepsFor(expected)).slice(0, 20);
}

function announce(job: Job, stack: Stack, done: Step[]): void {
  const changes = done.filter((step) => !isTargets(step));
  const name = stack.view.loadBalancer?.name;
  if (changes.some((step) => step.do === 'createLoadBalancer')) {
    job.events.push({ type: 'Normal', reason: 'CreatedLoadBalancer', message: `Created ${name}.` });
  } else if (changes.length > 0 && stack.published && name) {
    const message = `Updated ${name}: ${someOf(changes.map(describeStep))}.`;
    job.events.push({ type: 'Normal', reason: 'UpdatedLoadBalancer', message });
  }
}
