/**
 * Clusters in one account and region share AWS's API budget. Work runs at full speed until AWS
 * throttles some; from then on, work of that kind takes turns, at just under the refill rate, until
 * the queue has been empty for a minute. A change of pods never waits.
 */
import { KEEP, Ledger } from '../../ledger/ledger.js';
import { PROGRESS } from '../../model/conditions.js';
import type { Stack } from '../../model/records.js';
import type { Step } from '../../plan/steps.js';
import type { Job, Lane } from './context.js';

/** Milliseconds a call. ELB refills 0.2 creates, 3 other writes and 4 registrations a second. */
const SPACING: Record<Lane, number> = { create: 5050, writes: 350, targets: 280 };

/** How many calls may bunch up. The smallest of ELB's bursts is ten. */
const SLACK_CALLS = 8;

/** Below the longest delay of a queued key, so that turns do not bunch up at each sweep. */
const LONGEST_WAIT_MS = 14 * 60_000;

const ON_EC2: Step['do'][] = ['createFrontend', 'authorize', 'revoke', 'retireGroup'];

function budgetOf({ run: { settings, scope } }: Job): Ledger {
  return new Ledger(
    scope.runtime.table,
    `${settings.roleArn?.split(':')[4] ?? 'own'}#${settings.region}`,
    'account',
  );
}

/** Undefined while the lane is not paced. */
async function bookTurn(job: Job, lane: Lane, calls: number): Promise<Job['state']['turn']> {
  const { now, timings } = job.run;
  let turn: Job['state']['turn'];
  await budgetOf(job).update('budget', (current) => {
    const free = current?.lanes[lane] ?? Number.NEGATIVE_INFINITY;
    turn = free + timings.patience < now() ? undefined : { lane, at: Math.max(now(), free) };
    if (!turn) return KEEP;
    const next = turn.at + timings.scaled(SPACING[lane] * calls);
    return { ...current, lanes: { ...current?.lanes, [lane]: next } };
  });
  return turn;
}

/**
 * Turns that came due behind a backlog arrive together. Were all let through, throttled calls would
 * hold the workers and make the next turns late too. So late ones are paced among themselves.
 */
async function keepsTurn(
  job: Job,
  lane: Lane,
  calls: number,
  turn: { at: number },
): Promise<boolean> {
  const { now, timings } = job.run;
  const spacing = timings.scaled(SPACING[lane]);
  if (turn.at + SLACK_CALLS * spacing >= now()) return true;
  const late = `late ${lane}`;
  let kept = false;
  await budgetOf(job).update('budget', (current) => {
    const free = Math.max(now(), current?.lanes[late] ?? 0);
    kept = free <= now() + SLACK_CALLS * spacing;
    if (!kept) return KEEP;
    return { ...current, lanes: { ...current?.lanes, [late]: free + calls * spacing } };
  });
  turn.at = now();
  return kept;
}

/** Whether this run may make `calls` in the lane now. If not, it has a turn and will be run then. */
export async function hasTurn(job: Job, lane: Lane, calls = 1): Promise<boolean> {
  const { run, state } = job;
  job.lane = lane;
  if (state.turn?.lane === lane && !(await keepsTurn(job, lane, calls, state.turn)))
    state.turn = undefined;
  // Only a booked turn is kept: pacing may have begun by the time that the call is made.
  if (state.turn?.lane !== lane) state.turn = await bookTurn(job, lane, calls);
  if (!state.turn || state.turn.at <= run.now() + run.timings.scaled(500)) return true;
  run.requeueAt(Math.min(state.turn.at, run.now() + LONGEST_WAIT_MS));
  job.queued = true;
  if (lane === 'create') {
    job.waitingFor = {
      reason: PROGRESS.queued,
      message: "Waiting for a turn: AWS limits how fast an account's load balancers are created.",
    };
  }
  return false;
}

/** The steps that may run now: all of them, or only a change of pods. */
export async function withinBudget(job: Job, stack: Stack, steps: Step[]): Promise<Step[]> {
  const targets = steps.filter((step) => step.do === 'setTargets');
  const writes = steps.filter((step) => step.do !== 'setTargets' && !ON_EC2.includes(step.do));
  const pods = stack.blueprint.spec.targetType === 'ip';
  let allowed = true;
  if (steps.some((step) => step.do === 'createLoadBalancer'))
    allowed = await hasTurn(job, 'create');
  else if (writes.length > 0) allowed = await hasTurn(job, 'writes', writes.length);
  else if (targets.length > 0 && !pods) {
    const calls = targets
      .flatMap(({ add, remove }) => [add, remove])
      .filter(({ length }) => length > 0);
    allowed = await hasTurn(job, 'targets', calls.length);
  }
  if (allowed) return steps;
  const exists = (name: string): boolean =>
    stack.view.targetGroups.some((group) => group.name === name);
  return pods ? targets.filter(({ name }) => exists(name)) : [];
}

/** Starts the pacing if this run was throttled, and gives up a turn that has been used. */
export async function settleTurn(job: Job): Promise<void> {
  const { run, state, lane } = job;
  const creating =
    state.pending !== undefined ||
    state.stacks.some((s) => s.phase !== 'removing' && !s.view.loadBalancer);
  if (run.throttled || (!job.queued && !(state.turn?.lane === 'create' && creating)))
    state.turn = undefined;
  // Where audits are stretched nearly all are overdue. Done in turns, they would take the whole budget.
  run.outcome.paced = run.throttled || (job.queued && lane !== 'create');
  if (!run.throttled || !lane) return;
  const free = run.now() + run.timings.scaled(SPACING[lane]);
  await budgetOf(job).update('budget', (current) =>
    (current?.lanes[lane] ?? 0) >= free
      ? KEEP
      : { ...current, lanes: { ...current?.lanes, [lane]: free } },
  );
  run.requeueIn(run.timings.firstRetry);
}
