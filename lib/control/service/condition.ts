/** The `LoadBalancerReady` condition. */
import { FINALIZER } from '../../messages/names.js';
import type { Condition } from '../../messages/replies.js';
import { HEALTH_CHECK_CANNOT_PASS } from '../../model/build-spec.js';
import { PROGRESS } from '../../model/conditions.js';
import { listeningPorts } from '../../model/observed.js';
import type { Problem } from '../../model/spec.js';
import { LBC_TAG } from '../../model/tags.js';
import { type Job, mayHaveBalancer, owesEarlierOwner, stackIn } from './context.js';

const LONGEST_CONDITION = 4000;

export const clip = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;

function notReady([first, ...rest]: Problem[], suffix = ''): Condition {
  const messages = new Set([first, ...rest].map((problem) => problem?.message));
  const message = clip([...messages].join(' '), LONGEST_CONDITION) + suffix;
  return { ready: false, reason: first?.reason ?? 'Unknown', message };
}

export function servingCondition({ state, errors, warnings, waitingFor }: Job): Condition {
  const serving = stackIn(state, 'serving');
  const live = serving?.view.loadBalancer;
  const ports = serving ? listeningPorts(serving.view) : [];
  const listening = serving?.blueprint.spec.listeners.every(({ port }) => ports.includes(port));
  const active = live?.state.startsWith('active');
  if (errors.length > 0) {
    return notReady(errors, active && listening ? ' The load balancer keeps serving.' : '');
  }
  if (live?.state === 'failed') {
    const message = `AWS could not provision ${live.name}. Delete it in AWS, and Fairlead will create it again.`;
    return { ready: false, reason: 'ProvisioningFailed', message };
  }
  if (active && !listening && ports.length > 0)
    return notReady([
      { reason: PROGRESS.updating, message: 'Adding listeners to the load balancer.' },
    ]);
  if (!active || !listening) {
    const message =
      live && !active ? 'AWS is provisioning the load balancer.' : 'Creating the load balancer.';
    return notReady([waitingFor ?? { reason: PROGRESS.provisioning, message }]);
  }
  const hopeless = warnings.filter(({ reason }) => reason === HEALTH_CHECK_CANNOT_PASS);
  if (hopeless.length > 0) return notReady(hopeless);
  if (serving?.adopting || (serving?.inferred && state.adoption?.life === serving.life)) {
    return notReady([
      {
        reason: PROGRESS.adopting,
        message: 'The load balancer is serving, and is being taken over.',
      },
    ]);
  }
  if (
    serving?.view.targetGroups.some(
      ({ arn, tags }) =>
        LBC_TAG.stack in tags && serving.view.listeners.some((each) => each.targetGroupArn === arn),
    )
  ) {
    const message =
      "The load balancer is serving. Its listeners move to Fairlead's target groups once those are healthy: do not delete the TargetGroupBindings yet.";
    return notReady([{ reason: PROGRESS.adopting, message }]);
  }
  if (serving?.subnetsSettleAt !== undefined) {
    const message = 'The load balancer is serving, and is changing its subnets one zone at a time.';
    return notReady([{ reason: PROGRESS.updating, message }]);
  }
  if (serving?.view.listeners.some(({ standbyArn }) => standbyArn)) {
    const message =
      'The load balancer is serving. Its listeners move to the new targets once those are healthy.';
    return notReady([{ reason: PROGRESS.updating, message }]);
  }
  if (stackIn(state, 'incoming')) {
    const message =
      'The load balancer is serving. Its replacement takes over once every port has a healthy target.';
    return { ready: true, reason: 'Replacing', message };
  }
  return { ready: true, reason: 'Ready', message: 'The load balancer is active.' };
}

/** Undefined once the finalizer may go: all is deleted, or the load balancer has long been gone. */
export function deletionCondition(job: Job): Condition | undefined {
  const { run, state, service, errors, warnings } = job;
  const going = state.stacks.filter(({ phase }) => phase !== 'retained');
  if (!going.some(mayHaveBalancer)) state.balancerGoneAt ??= run.now();
  const deadline = (state.balancerGoneAt ?? Number.POSITIVE_INFINITY) + run.timings.finalizerGrace;
  const retained = going.length < state.stacks.length;
  const unfinished =
    going.some(({ resources, unsure }) => unsure || resources.some(({ id }) => id)) ||
    going.some(owesEarlierOwner) ||
    state.retiring.length > 0 ||
    (state.claimed === true && (!retained || job.claimPending !== false));
  if (!unfinished || deadline <= run.now() || !service.finalizers.includes(FINALIZER))
    return undefined;

  if (Number.isFinite(deadline)) run.requeueAt(deadline);
  const stuck = warnings.filter(({ reason }) => reason === 'SecurityGroupStuck');
  if (errors.length + stuck.length > 0) return notReady([...errors, ...stuck]);
  const message = state.balancerGoneAt
    ? 'The load balancer is gone. Waiting for AWS to let go of its security groups, ten minutes at most.'
    : 'Deleting the load balancer.';
  return { ready: false, reason: PROGRESS.deleting, message };
}
