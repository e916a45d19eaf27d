/** The `LoadBalancerReady` condition. */
import { FINALIZER } from '../messages/names.js';
import type { Condition } from '../messages/replies.js';
import { isActive } from '../model/balancer.js';
import { PROGRESS } from '../model/conditions.js';
import { listeningPorts } from '../model/observed.js';
import type { ServiceState, Stack } from '../model/records.js';
import { HEALTH_CHECK_CANNOT_PASS } from '../model/spec/health-warnings.js';
import type { Problem } from '../model/spec.js';
import { LBC_TAG } from '../model/tags.js';
import { isManaged, isRetained, owesEarlierOwner, stackIn } from './phases.js';
import type { RunReport } from './report.js';
import type { Situation } from './situation.js';

const LONGEST_CONDITION = 4000;

export const clip = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;

function notReady([first, ...rest]: Problem[], suffix = ''): Condition {
  const messages = new Set([first, ...rest].map((problem) => problem?.message));
  const message = clip([...messages].join(' '), LONGEST_CONDITION) + suffix;
  return { ready: false, reason: first?.reason ?? 'Unknown', message };
}

export function servingCondition(state: ServiceState, report: RunReport): Condition {
  const stack = stackIn(state, 'serving');
  const ports = stack ? listeningPorts(stack.view) : [];
  const listening = stack?.blueprint.spec.listeners.every(({ port }) => ports.includes(port));
  const serves = stack && isActive(stack) && listening;
  if (report.errors.length > 0)
    return notReady(report.errors, serves ? ' The load balancer keeps serving.' : '');
  if (!serves) return notReady([whyNotServing(stack, report.progress)]);

  const hopeless = report.warnings.filter(({ reason }) => reason === HEALTH_CHECK_CANNOT_PASS);
  const unfinished = hopeless.length > 0 ? hopeless : changeUnderWay(state, stack);
  if (unfinished.length > 0) return notReady(unfinished);
  if (stackIn(state, 'incoming')) {
    const message =
      'The load balancer is serving. Its replacement takes over once every port has a healthy target.';
    return { ready: true, reason: 'Replacing', message };
  }
  return { ready: true, reason: 'Ready', message: 'The load balancer is active.' };
}

function whyNotServing(stack: Stack | undefined, progress: Problem | undefined): Problem {
  const live = stack?.view.loadBalancer;
  const active = stack && isActive(stack);
  if (live?.state === 'failed') {
    const message = `AWS could not provision ${live.name}. Delete it in AWS, and Fairlead will create it again.`;
    return { reason: 'ProvisioningFailed', message };
  }
  if (active && listeningPorts(stack.view).length > 0)
    return { reason: PROGRESS.updating, message: 'Adding listeners to the load balancer.' };
  const message =
    live && !active ? 'AWS is provisioning the load balancer.' : 'Creating the load balancer.';
  return progress ?? { reason: PROGRESS.provisioning, message };
}

function changeUnderWay({ adoption }: ServiceState, stack: Stack): Problem[] {
  const { listeners, targetGroups } = stack.view;
  const serving = (reason: string, rest: string): Problem[] => [
    { reason, message: `The load balancer is serving${rest}` },
  ];
  if (stack.adopting || (stack.inferred && adoption?.life === stack.life))
    return serving(PROGRESS.adopting, ', and is being taken over.');
  const bound = targetGroups.filter(({ tags }) => LBC_TAG.stack in tags).map(({ arn }) => arn);
  if (listeners.some(({ targetGroupArn = '' }) => bound.includes(targetGroupArn))) {
    return serving(
      PROGRESS.adopting,
      ". Its listeners move to Fairlead's target groups once those are healthy: do not delete the TargetGroupBindings yet.",
    );
  }
  if (stack.subnetsSettleAt !== undefined)
    return serving(PROGRESS.updating, ', and is changing its subnets one zone at a time.');
  return listeners.some(({ standbyArn }) => standbyArn)
    ? serving(PROGRESS.updating, '. Its listeners move to the new targets once those are healthy.')
    : [];
}

/** When the finalizer goes although security groups remain. Undefined while a load balancer does. */
export function finalizerDeadline({ state, timings }: Situation): number | undefined {
  return state.balancerGoneAt && state.balancerGoneAt + timings.finalizerGrace;
}

/** Undefined once the finalizer may go: all is deleted, or the load balancer has long been gone. */
export function deletionCondition(situation: Situation, report: RunReport): Condition | undefined {
  const { state, service } = situation;
  const going = state.stacks.filter(isManaged);
  const unfinished =
    going.some(({ resources, unsure }) => unsure || resources.some(({ id }) => id)) ||
    going.some(owesEarlierOwner) ||
    state.retiring.length > 0 ||
    (state.claimed === true && !(state.stacks.some(isRetained) && report.claimAnswered));
  const overdue = (finalizerDeadline(situation) ?? Number.POSITIVE_INFINITY) <= situation.now();
  if (!unfinished || overdue || !service.finalizers.includes(FINALIZER)) return undefined;

  const stuck = report.warnings.filter(({ reason }) => reason === 'SecurityGroupStuck');
  if (report.errors.length + stuck.length > 0) return notReady([...report.errors, ...stuck]);
  const message = state.balancerGoneAt
    ? 'The load balancer is gone. Waiting for AWS to let go of its security groups, ten minutes at most.'
    : 'Deleting the load balancer.';
  return { ready: false, reason: PROGRESS.deleting, message };
}
