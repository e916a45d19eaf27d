/** What the Service shows: finalizer, hostname, condition and Events. */
import { hashOf, sameValue } from '../../messages/hash.js';
import { FINALIZER, LBC_FINALIZER, PROVIDER_FINALIZER } from '../../messages/names.js';
import type { ServiceReply } from '../../messages/replies.js';
import { someOf } from '../../plan/describe.js';
import { mayBeGivenUp } from '../adoption/finish.js';
import { isTamperedWith } from '../concern.js';
import { clip, deletionCondition, servingCondition } from './condition.js';
import { type Job, publishedStack, stackIn } from './context.js';

const EVENTS_KEPT = 10;
const HOSTNAMES_KEPT = 5;
const LONGEST_EVENT = 1000;

type Shown = Pick<ServiceReply, 'finalizer' | 'hostname' | 'condition' | 'healthyPods'>;

export async function sendReply(job: Job): Promise<void> {
  const { run, state, service } = job;
  addStandingWarnings(job);
  const shown = { ...(run.resyncing ? whileResyncing(job) : show(job)), ...inherited(job) };
  const news = [...job.events, ...newProblems(job)];
  const before = state.reply;
  if (!before && !shown.condition && !service.finalizers.includes(FINALIZER) && !service.leftMarked)
    return;

  const { uid, namespace, name } = service;
  const unchanged = before && { ...before, ...shown };
  if (
    !before ||
    news.length > 0 ||
    !sameValue(before, unchanged) ||
    run.record.applied > before.version
  ) {
    // From the clock too, so that replies from a rebuilt ledger are still the newest.
    const version = Math.max(
      (before?.version ?? 1) + 1,
      run.record.applied + 1,
      Math.floor(run.now()),
    );
    const fresh = news.map((event) => ({
      ...event,
      message: clip(event.message, LONGEST_EVENT),
      version,
    }));
    const unseen = (before?.events ?? []).filter((event) => event.version > run.record.applied);
    const events = [...unseen, ...fresh].slice(-EVENTS_KEPT);
    state.reply = { kind: 'service', uid, namespace, name, version, ...shown, events };
    await run.save();
  }

  const reply = state.reply;
  if (!reply || (state.sentVersion === reply.version && !isTamperedWith(run.record))) return;
  await run.scope.reply(reply);
  state.sentVersion = reply.version;
  const { version, finalizer, hostname, condition } = reply;
  run.scope.log('info', 'Reply sent', {
    serviceName: `${namespace}/${name}`,
    stamp: run.record.stamp,
    replyVersion: version,
    finalizer,
    hostname,
    condition,
  });
}

/**
 * The AWS Load Balancer Controller deletes the load balancer of a Service that bears its finalizer
 * and is no longer its own. A running cloud-provider-aws would only put its finalizer back.
 */
function inherited(job: Job): Pick<ServiceReply, 'inheritedFinalizers' | 'inheritedGates'> {
  const { state, leaving, run } = job;
  if (
    !state.adoption ||
    state.stacks.some((stack) => mayBeGivenUp(job, stack)) ||
    run.cluster?.mode === 'released'
  ) {
    return { inheritedFinalizers: undefined, inheritedGates: undefined };
  }
  const provider = leaving ? [PROVIDER_FINALIZER] : [];
  return {
    inheritedFinalizers: [LBC_FINALIZER, ...provider],
    inheritedGates: state.adoption.gates,
  };
}

function addStandingWarnings({ state, warnings }: Job): void {
  if (state.gateProblem) warnings.push({ reason: 'TargetUnused', message: state.gateProblem });
  const frontend = stackIn(state, 'serving')?.view.frontend;
  if (frontend?.shut) {
    const message = `${frontend.id} has no outbound rule. Unless another of the load balancer's groups has one, neither traffic nor health checks reach the targets. Fairlead leaves outbound rules alone: add one.`;
    warnings.push({ reason: 'NoOutboundRule', message });
  }
  if (!state.drift) return;
  warnings.push({
    reason: 'DriftNotRepaired',
    message: `The load balancer differs from the Service, and repair is paused. Once it resumes, Fairlead will ${someOf(state.drift)}.`,
  });
}

/** A problem gets one Event when it arises, not one for each retry. */
function newProblems({ run, state, errors, warnings }: Job): Job['events'] {
  const problems = new Map([...errors, ...warnings].map((p) => [hashOf([p.reason, p.message]), p]));
  const fresh = [...problems].filter(([hash]) => !state.warned.includes(hash));
  // A run that was cut short has not seen everything.
  const kept = run.interrupted || run.resyncing ? state.warned.slice(-50) : [];
  state.warnings =
    warnings.length > 0
      ? warnings.slice(0, EVENTS_KEPT).map(({ reason, message }) => ({ reason, message }))
      : undefined;
  state.warned = [...new Set([...kept, ...problems.keys()])];
  return fresh
    .slice(0, EVENTS_KEPT)
    .map(([, { reason, message }]) => ({ type: 'Warning', reason, message }));
}

/** Nothing that the Service shows is taken away on the word of a ledger that may be behind. */
function whileResyncing({ service, state }: Job): Shown {
  const message =
    'Fairlead is checking its ledger against the cluster and AWS. Changes wait until it is done.';
  const known = state.reply?.condition?.ready ? state.reply.condition : undefined;
  return {
    finalizer: service.finalizers.includes(FINALIZER),
    hostname: undefined,
    condition: known ?? { ready: false, reason: 'Resyncing', message },
    healthyPods: state.reply ? state.reply.healthyPods : [],
  };
}

function show(job: Job): Shown {
  const { run, state } = job;
  const nothing = {
    finalizer: false,
    hostname: undefined,
    condition: undefined,
    healthyPods: undefined,
  };
  if (run.cluster?.mode === 'released') return nothing;
  const hostname = publish(job);
  if (job.leaving) {
    const condition = deletionCondition(job);
    return { ...nothing, finalizer: condition !== undefined, hostname, condition };
  }
  const blueprint = stackIn(state, 'serving')?.blueprint ?? state.pending;
  const interrupted = run.interrupted && job.errors.length === 0;
  if (!blueprint && job.errors.length === 0 && !interrupted && !job.waitingFor)
    return { ...nothing, hostname };
  const wanted =
    (state.pending !== undefined || job.wantsFinalizer === true) && !run.settings.observeOnly;
  const earlier =
    interrupted && state.reply?.condition?.ready === false ? state.reply.condition : undefined;
  return {
    finalizer: wanted || state.claimed === true || state.stacks.length > 0,
    hostname,
    condition: earlier ?? servingCondition(job),
    healthyPods:
      blueprint?.spec.targetType === 'instance'
        ? undefined
        : (job.healthyPods ?? state.reply?.healthyPods ?? []),
  };
}

/** Undefined leaves the status alone, as long as it has never been Fairlead's. */
function publish({ state, leaving, service }: Job): string | null | undefined {
  const serving = stackIn(state, 'serving');
  const stack = serving ?? publishedStack(state);
  if (stack?.adopting) return undefined;
  const live = stack?.view.loadBalancer;
  const verified = stack?.resources.some(
    ({ id, kind, verified }) => verified && (id === live?.arn || kind === 'listener'),
  );
  if (!stack || !live || !verified || (leaving && stack.phase === 'retained')) {
    const showsOurs = service.hostnames.every((each) => state.hostnames.includes(each));
    return state.hostnames.length > 0 && showsOurs ? null : undefined;
  }
  stack.published = true;
  const others = state.hostnames.filter((hostname) => hostname !== live.hostname);
  state.hostnames = [...others, live.hostname].slice(-HOSTNAMES_KEPT);
  return live.hostname;
}
