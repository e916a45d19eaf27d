/** What waits for healthy targets: readiness gates, a listener's move to a standby group, and the switch to a replacement. */
import { hasInstanceInService } from '../../aws/classic/read.js';
import { readTargetHealth, type TargetHealth } from '../../aws/elb-reads.js';
import { editedStacks, hasClients, stackIn } from '../../lifecycle/phases.js';
import type { RunReport } from '../../lifecycle/report.js';
import { ownerOf } from '../../lifecycle/situation.js';
import { transition } from '../../lifecycle/transitions.js';
import { hashOf } from '../../messages/hash.js';
import { balancerOf, isActive, registeredTargets } from '../../model/balancer.js';
import { NOT_HEALTHY } from '../../model/conditions.js';
import { type ObservedTargetGroup, sortedSet, targetKey, without } from '../../model/observed.js';
import type { Stack } from '../../model/records.js';
import type { WantedTarget } from '../../model/targets.js';
import { targetGroupFor } from '../../plan/listeners.js';
import { type Context, wait } from './context.js';
import type { TargetsOf } from './targets.js';

type Verdict = WantedTarget & Partial<Omit<TargetHealth, 'target'>>;

export async function checkHealth(
  context: Context,
  report: RunReport,
  targetsOf: TargetsOf,
  settled: Set<Stack>,
): Promise<void> {
  const { state, settings } = context;
  // While two load balancers have clients, a pod must be healthy behind both.
  const fronting = state.stacks.filter(hasClients);
  const gated = sortedSet(
    fronting
      .flatMap(({ blueprint }) => [...(targetsOf(blueprint).selection?.byPort.values() ?? [])])
      .flatMap((targets) => targets.flatMap(({ waitingPod }) => waitingPod ?? [])),
  );
  const healthy = [...new Set(state.reply?.healthyPods?.filter((pod) => gated.includes(pod)))];
  const undecided = without(gated, healthy);
  report.healthyPods = healthy;
  const incoming = stackIn(state, 'incoming');
  const successor = incoming && settled.has(incoming) && isActive(incoming) ? incoming : undefined;
  const gatesWait = undecided.length > 0 && fronting.every(isActive);
  if (!gatesWait) state.gateProblem = undefined;
  const warming = editedStacks(state).filter((stack) => standbyGroups(stack).length > 0);
  if (!gatesWait && !successor && warming.length === 0) {
    Object.assign(state, { healthCheckAt: undefined, healthWait: undefined });
    return;
  }
  const awaited = [...undecided, successor?.life, ...warming.map(({ life }) => life)];
  if (!scheduleCheck(context, report, awaited)) return;

  if (gatesWait)
    report.healthyPods = without(gated, await checkPods(context, fronting, targetsOf, undecided));
  if (successor && (await isHealthy(context, successor, targetsOf))) {
    const { dnsWaitMinutes } = settings;
    const event = { on: 'replacementHealthy', stack: successor, dnsWaitMinutes } as const;
    report.events.push(...transition(state, event));
  }
  for (const stack of warming) await noteWarmed(context, stack);
}

/** True if a check is due now. A wait that drags on is reported, and checked less often. */
function scheduleCheck(context: Context, report: RunReport, awaited: unknown[]): boolean {
  const { state, timings, now } = context;
  const on = hashOf(awaited);
  if (state.healthWait?.on !== on) state.healthWait = { on, since: now() };
  const dragging = state.healthWait.since + timings.healthPatience <= now();
  if (dragging) report.warnings.push(NOT_HEALTHY);
  const due = (state.healthCheckAt ?? Number.POSITIVE_INFINITY) <= now() + timings.scaled(500);
  const next = now() + (dragging ? timings.waitPoll : timings.healthPoll);
  state.healthCheckAt = due ? next : Math.min(state.healthCheckAt ?? next, next);
  wait(context, report, 'targetHealth', state.healthCheckAt);
  return due;
}

/** Returns those of `pods` that are not healthy yet. */
async function checkPods(
  context: Context,
  stacks: Stack[],
  targetsOf: TargetsOf,
  pods: string[],
): Promise<string[]> {
  const wanted = new Set<string | undefined>(pods);
  const failing: Verdict[] = [];
  for (const stack of stacks) {
    const verdicts = await readHealth(context, stack, targetsOf, (t) => wanted.has(t.waitingPod));
    failing.push(...verdicts.flat().filter(({ state }) => state !== 'healthy'));
  }
  const unused = failing.find(({ state }) => state === 'unused');
  context.state.gateProblem =
    unused &&
    `Pod ${unused.id} cannot become healthy, so its readiness gate stays shut: ${unused.description}. If its zone is not enabled, give the load balancer a subnet there.`;
  return failing.flatMap(({ waitingPod }) => waitingPod ?? []);
}

/** Each listener's wanted targets with their state. Listeners that `matters` passes over are not read. */
async function readHealth(
  context: Context,
  { blueprint, life, view }: Stack,
  targetsOf: TargetsOf,
  matters: (target: WantedTarget) => boolean,
): Promise<Verdict[][]> {
  const { spec } = blueprint;
  const verdicts: Verdict[][] = [];
  for (const listener of spec.listeners) {
    const wanted = targetsOf(blueprint).selection?.byPort.get(listener.port)?.filter(matters) ?? [];
    if (wanted.length === 0) continue;
    const { group } = targetGroupFor({ owner: ownerOf(context, life), spec }, view, listener);
    const health = group ? await readTargetHealth(context.run.cloud, group) : [];
    const byKey = new Map(health.map(({ target, ...state }) => [targetKey(target), state]));
    verdicts.push(wanted.map((target) => ({ ...target, ...byKey.get(targetKey(target)) })));
  }
  return verdicts;
}

/** A standby is warm with as many healthy targets as the group that it relieves, or with all of its own. */
async function noteWarmed({ run }: Context, stack: Stack): Promise<void> {
  const { listeners, targetGroups } = stack.view;
  const healthyIn = async (group?: ObservedTargetGroup): Promise<number> => {
    const health = group ? await readTargetHealth(run.cloud, group) : [];
    return health.filter(({ state }) => state === 'healthy').length;
  };
  for (const standby of standbyGroups(stack)) {
    const arn = listeners.find(({ standbyArn }) => standbyArn === standby.arn)?.targetGroupArn;
    const healthy = await healthyIn(standby);
    const relieved = await healthyIn(targetGroups.find((group) => group.arn === arn));
    if (healthy < Math.min(relieved, standby.targets.length)) continue;
    stack.warmed = [...(stack.warmed ?? []), standby.name];
    run.requeueIn(0);
  }
}

/** Target groups that a listener checks, and that have yet to prove healthy. */
function standbyGroups({ view, warmed = [] }: Stack): ObservedTargetGroup[] {
  return view.targetGroups.filter(
    ({ arn, name }) =>
      !warmed.includes(name) && view.listeners.some(({ standbyArn }) => standbyArn === arn),
  );
}

/** Every port that should have targets has a healthy one. */
async function isHealthy(context: Context, stack: Stack, targetsOf: TargetsOf): Promise<boolean> {
  const balancer = balancerOf(stack);
  if (balancer?.kind === 'classic') {
    const empty = registeredTargets(stack.view).length === 0;
    return empty || hasInstanceInService(context.run.cloud, balancer.name);
  }
  const listeners = await readHealth(context, stack, targetsOf, () => true);
  return listeners.every((targets) => targets.some((each) => each.state === 'healthy'));
}
