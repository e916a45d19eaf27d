/** Tags a load balancer that is on record as being adopted. From then on it is like any other. */
import { writeTags } from '../../aws/apply/settings.js';
import { tagClassic } from '../../aws/classic/apply.js';
import { errorKind, outcomeUnknown } from '../../aws/errors.js';
import { readByName } from '../../aws/observe.js';
import { nameInArn } from '../../model/names.js';
import type { Stack } from '../../model/records.js';
import type { Tags } from '../../model/spec.js';
import { bearsTags, ownerTags } from '../../model/tags.js';
import { isEnding, type Job, ownerOf } from '../service/context.js';
import { observeOnly } from '../service/problems.js';
import { recordInheritedRules } from './inherited-rules.js';
import { contest, withdraw } from './lock.js';
import { adoptionTags } from './tags.js';

/**
 * The load balancer's own tags are the point of no return. Before it, an adoption is given up when
 * it is no longer asked for, or when AWS refuses it to a deleted Service. False: do no more in this run.
 */
export async function finishAdoption(job: Job, stack: Stack): Promise<boolean> {
  const { run } = job;
  const live = stack.view.loadBalancer;
  if (mayBeGivenUp(job, stack) && isWithdrawn(job, live?.name)) {
    if (lagEnd(job, stack) > run.now()) {
      run.requeueAt(lagEnd(job, stack));
      return false;
    }
    const found = live && (await tagsOf(job, stack, live.arn));
    if (!live || !found || !isOurs(job, stack, found)) return giveUp(job, stack);
    live.tags = found;
  }
  if (run.settings.observeOnly) {
    job.errors.push(observeOnly([`adopt ${live?.name}`]));
    return false;
  }
  // Its tags outrank a claim, which may be from a restored ledger.
  const lost = mayBeGivenUp(job, stack) && (await contest(job, stack));
  if (lost) {
    forget(job, stack);
    throw lost;
  }
  if (!(await tagParts(job, stack))) return giveUp(job, stack);
  await recordInheritedRules(job, stack);
  Object.assign(stack, { adopting: undefined, taggedAt: run.now() });
  for (const resource of stack.resources) resource.foundAt &&= run.now();
  job.events.push({
    type: 'Normal',
    reason: 'AdoptedLoadBalancer',
    message: `Adopted ${live?.name}.`,
  });
  return true;
}

export function mayBeGivenUp(job: Job, stack: Stack): boolean {
  return stack.adopting === true && !isOurs(job, stack, stack.view.loadBalancer?.tags);
}

const isOurs = (job: Job, { life }: Stack, tags: Tags = {}): boolean =>
  bearsTags(tags, ownerTags(ownerOf(job, life)));

const lagEnd = ({ run }: Job, { wroteAt = 0 }: Stack): number => wroteAt + run.timings.readLag;

/** A deleted Service has not withdrawn: it wants its load balancer deleted. */
function isWithdrawn({ run, leaving, policies: { adopt } }: Job, name?: string): boolean {
  if (run.cluster?.mode === 'released') return true;
  return !leaving && (typeof adopt === 'string' ? nameInArn(adopt) !== name : !adopt);
}

/** False if a Service that is leaving cannot even tag the load balancer. */
async function tagParts(job: Job, stack: Stack): Promise<boolean> {
  const { run, state } = job;
  const live = stack.view.loadBalancer;
  const parts = adoptionTags(stack, ownerOf(job, stack.life), state.adoption?.from ?? 'fairlead');
  for (const { id, subject, tags } of parts) {
    if (bearsTags(subject.tags, tags)) continue;
    const classic = stack.view.classic && subject === live;
    try {
      await (classic ? tagClassic(run.cloud, live.name, tags) : writeTags(run.cloud, id, tags));
      Object.assign(subject.tags, tags);
      stack.wroteAt = run.now();
    } catch (error) {
      if (outcomeUnknown(error)) stack.wroteAt = run.now();
      if (outcomeUnknown(error) || errorKind(error) === 'throttled') throw error;
      const found = errorKind(error) === 'notFound' ? undefined : await tagsOf(job, stack, id);
      if (found && !isEnding(job)) throw error;
      if (found && subject === live && !isOurs(job, stack, found)) {
        if (lagEnd(job, stack) > run.now()) throw error;
        return false;
      }
      // The next read misses a part that is gone, and names one that could not be tagged.
      stack.unsure = true;
    }
  }
  return true;
}

/** Undefined if that part of the stack no longer exists. */
async function tagsOf({ run }: Job, stack: Stack, id: string): Promise<Tags | undefined> {
  const seen = await readByName(run.cloud, run.settings.vpcId, stack.resources);
  const parts = [seen.loadBalancer, ...seen.listeners, ...seen.targetGroups];
  return (parts.find((part) => part?.arn === id) ?? seen.groups.find((each) => each.id === id))
    ?.tags;
}

async function giveUp(job: Job, stack: Stack): Promise<boolean> {
  await withdraw(job, stack);
  forget(job, stack);
  job.events.push({
    type: 'Warning',
    reason: 'AdoptionAbandoned',
    message: `Fairlead never got to tag ${stack.view.loadBalancer?.name}, so it was not adopted. It stays as it is, and is still its earlier owner's to delete.`,
  });
  return true;
}

/** Nothing in AWS has been touched. */
function forget({ state }: Job, stack: Stack): void {
  state.stacks = state.stacks.filter((each) => each !== stack);
  Object.assign(state, {
    row: undefined,
    adoption: undefined,
    hostnames: state.hostnames.slice(0, -1),
  });
}
