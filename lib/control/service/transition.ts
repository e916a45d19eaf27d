/** Moves stacks between phases, for reasons that need no look at AWS. */
import { isOutgoing, stackIn } from '../../lifecycle/phases.js';
import type { RunReport } from '../../lifecycle/report.js';
import { courseOf } from '../../lifecycle/situation.js';
import { transition } from '../../lifecycle/transitions.js';
import { matchProfile } from '../../model/profiles.js';
import { holdsAnything } from '../../model/records.js';
import { type Context, wait } from './context.js';

/** False if the cluster's settings point away from its resources, so that AWS must not be called. */
export function checkSite({ run, state, service, settings }: Context, report: RunReport): boolean {
  if (!run.vpcMismatch) return true;
  if (holdsAnything(state) || matchProfile(service, settings)) report.errors.push(run.vpcMismatch);
  run.retryLater();
  return false;
}

export function noteRetention({ service, policies, state }: Context): void {
  // The edit that changes the type often drops the annotations too.
  if (policies.deletion || service.type === 'LoadBalancer') {
    state.retain = policies.deletion !== undefined && policies.deletion !== 'Delete';
  }
}

export function advance(context: Context, report: RunReport): void {
  const course = courseOf(context);
  if (course) {
    report.events.push(...transition(context.state, course));
    expireOutgoing(context, report);
  } else if (!report.holds.has('resync')) wait(context, report, 'resync');
}

/** The wait for DNS starts when the Service is seen to show the new hostname, not when it is sent. */
function expireOutgoing(context: Context, report: RunReport): void {
  const { state, service, settings, timings, now } = context;
  const hostname = stackIn(state, 'serving')?.view.loadBalancer?.hostname ?? '';
  for (const stack of state.stacks.filter(isOutgoing)) {
    if (service.hostnames.includes(hostname)) {
      const removeAt = now() + timings.scaled(settings.dnsWaitMinutes * 60_000);
      transition(state, { on: 'successorShown', stack, removeAt });
    }
    if (stack.removeAt === undefined) continue;
    if (stack.removeAt <= now()) transition(state, { on: 'dnsWaitOver', stack });
    else wait(context, report, 'dnsWait', stack.removeAt);
  }
}
