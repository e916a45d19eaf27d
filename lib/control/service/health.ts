/** What waits for healthy targets: readiness gates, a listener's move to a standby group, and the switch to a replacement. */

import { hasInstanceInService } from '../../aws/classic/read.js';
import { readTargetHealth, type TargetHealth } from '../../aws/elb-reads.js';
import { hashOf } from '../../messages/hash.js';
import { type ObservedTargetGroup, sortedSet, targetKey } from '../../model/observed.js';
import type { Stack } from '../../model/records.js';
import type { Problem } from '../../model/spec.js';
import type { WantedTarget } from '../../model/targets.js';
import { targetGroupFor } from '../../plan/listeners.js';
import { type Job, ownerOf, stackIn, tended } from './context.js';
import type { AimOf } from './targets.js';

export const NOT_HEALTHY: Problem = {
  reason: 'TargetsNotHealthy',
  message:
    'New targets have not turned healthy in ten minutes, so a readiness gate stays shut or traffic stays where it was. Check the health check annotations and the application; fairlead explain shows each target.',
};

type Verdict = WantedTarget & Partial<Omit<TargetHealth, 'target'>>;

function targetsOf(stack: Stack, aimOf: AimOf): WantedTarget[] {
  return [...(aimOf(stack.blueprint).selection?.byPort.values() ?? [])].flat();
}

/** Each listener's wanted targets with their state. Listeners that `matters` passes over are not read. */
async function readHealth(
  job: Job,
  stack: Stack,
  aimOf: AimOf,
  matters: (target: WantedTarget) => boolean,
): Promise<Verdict[][]> {
  const { spec } = stack.blueprint;
  const verdicts: Verdict[][] = [];
  for (const listener of spec.listeners) {
    const wanted =
      aimOf(stack.blueprint).selection?.byPort.get(listener.port)?.filter(matters) ?? [];
    if (wanted.length === 0) continue;
    const { group } = targetGroupFor(
      { owner: ownerOf(job, stack.life), spec },
      stack.view,
      listener,
    );
    const health = group ? await readTargetHealth(job.run.cloud, group) : [];
    const byKey = new Map(health.map(({ target, ...state }) => [targetKey(target), state]));
    verdicts.push(wanted.map((target) => ({ ...target, ...byKey.get(targetKey(target)) })));
  }
  return verdicts;
}

export async function checkHealth(job: Job, aimOf: AimOf, settled: Set<Stack>): Promise<void> {
  const { run, state } = job;
  // While two load balancers have clients, a pod must be healthy behind both.
  const fronting = state.stacks.filter(({ phase }) => phase === 'serving' || phase === 'outgoing');
  const waiting = sortedSet(
    fronting.flatMap((stack) => targetsOf(stack, aimOf)).flatMap((t) => t.waitingPod ?? []),
  );
  const healthy = new Set(state.reply?.healthyPods?.filter((pod) => waiting.includes(pod)));
  job.healthyPods = [...healthy];
  const incoming = stackIn(state, 'incoming');
  const switchable = incoming && settled.has(incoming) && isActive(incoming) ? incoming : undefined;
  const gatesWait = healthy.size < waiting.length && fronting.every(isActive);
  if (!gatesWait) state.gateProblem = undefined;
  const warming = tended(state).filter((stack) => standbyGroups(stack).length > 0);
  if (!gatesWait && !switchable && warming.length === 0) {
    Object.assign(state, { healthCheckAt: undefined, healthWait: undefined });
    return;
  }
  const interval = paceOf(job, [
    ...waiting.filter((pod) => !healthy.has(pod)),
    switchable?.life,
    ...warming.map(({ life }) => life),
  ]);

  const due =
    (state.healthCheckAt ?? Number.POSITIVE_INFINITY) <= run.now() + run.timings.scaled(500);
  const next = run.now() + interval;
  state.healthCheckAt = due ? next : Math.min(state.healthCheckAt ?? next, next);
  run.requeueAt(state.healthCheckAt);
  if (!due) return;

  if (gatesWait) {
    const undecided = ({ waitingPod }: WantedTarget): boolean =>
      !!waitingPod && !healthy.has(waitingPod);
    const verdicts: Verdict[] = [];
    for (const stack of fronting)
      verdicts.push(...(await readHealth(job, stack, aimOf, undecided)).flat());
    const failing = verdicts.filter((verdict) => verdict.state !== 'healthy');
    const held = new Set(failing.map(({ waitingPod }) => waitingPod));
    job.healthyPods = waiting.filter((pod) => !held.has(pod));
    const unused = failing.find((verdict) => verdict.state === 'unused');
    state.gateProblem =
      unused &&
      `Pod ${unused.id} cannot become healthy, so its readiness gate stays shut: ${unused.description}. If its zone is not enabled, give the load balancer a subnet there.`;
  }
  if (switchable && (await isHealthy(job, switchable, aimOf))) switchOver(job, switchable);
  for (const stack of warming) await noteWarmed(job, stack);
}

async function noteWarmed(job: Job, stack: Stack): Promise<void> {
  for (const group of standbyGroups(stack)) {
    const health = await readTargetHealth(job.run.cloud, group);
    const healthy = health.filter(({ state }) => state === 'healthy').length;
    if (healthy < (await enough(job, stack, group))) continue;
    stack.warmed = [...(stack.warmed ?? []), group.name];
    job.run.requeueIn(0);
  }
}

/** How long until the next look. A wait that drags on is reported, and looked at less often. */
function paceOf({ run, state, warnings }: Job, awaited: unknown[]): number {
  const { healthPoll, healthPatience, waitPoll } = run.timings;
  const on = hashOf(awaited);
  if (state.healthWait?.on !== on) state.healthWait = { on, since: run.now() };
  if (state.healthWait.since + healthPatience > run.now()) return healthPoll;
  warnings.push(NOT_HEALTHY);
  return waitPoll;
}

/** Groups that a listener checks, and that have yet to prove healthy. */
export function standbyGroups({ view, warmed = [] }: Stack): ObservedTargetGroup[] {
  return view.targetGroups.filter(
    ({ arn, name }) =>
      !warmed.includes(name) && view.listeners.some(({ standbyArn }) => standbyArn === arn),
  );
}

/** As many healthy targets as the group that it relieves has, as far as it has targets at all. */
async function enough(
  { run }: Job,
  { view }: Stack,
  standby: ObservedTargetGroup,
): Promise<number> {
  const arn = view.listeners.find(({ standbyArn }) => standbyArn === standby.arn)?.targetGroupArn;
  const old = view.targetGroups.find((group) => group.arn === arn);
  const health = old ? await readTargetHealth(run.cloud, old) : [];
  return Math.min(health.filter(({ state }) => state === 'healthy').length, standby.targets.length);
}

/** Every port that should have targets has a healthy one. */
async function isHealthy(job: Job, stack: Stack, aimOf: AimOf): Promise<boolean> {
  const { classic, loadBalancer } = stack.view;
  if (classic && loadBalancer)
    return classic.targets.length === 0 || hasInstanceInService(job.run.cloud, loadBalancer.name);
  const listeners = await readHealth(job, stack, aimOf, () => true);
  return listeners.every((targets) => targets.some((each) => each.state === 'healthy'));
}

function isActive({ view }: Stack): boolean {
  return view.loadBalancer?.state.startsWith('active') === true;
}

function switchOver(job: Job, incoming: Stack): void {
  const old = stackIn(job.state, 'serving');
  if (old) old.phase = 'outgoing';
  incoming.phase = 'serving';
  const message = `Switched to ${incoming.view.loadBalancer?.hostname}. The old load balancer serves ${job.run.settings.dnsWaitMinutes} more minutes, for DNS to follow.`;
  job.events.push({ type: 'Normal', reason: 'ReplacedLoadBalancer', message });
}

/** The wait for DNS starts when the Service is seen to show the new hostname, not when it is sent. */
export function expireOutgoing({ run, state, service }: Job): void {
  const hostname = stackIn(state, 'serving')?.view.loadBalancer?.hostname ?? '';
  for (const stack of state.stacks.filter(({ phase }) => phase === 'outgoing')) {
    if (service.hostnames.includes(hostname)) {
      stack.removeAt ??= run.now() + run.timings.scaled(run.settings.dnsWaitMinutes * 60_000);
    }
    if (stack.removeAt === undefined) continue;
    if (stack.removeAt <= run.now()) stack.phase = 'removing';
    else run.requeueAt(stack.removeAt);
  }
}
