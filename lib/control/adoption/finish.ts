/** Tags a load balancer that is on record as being adopted. From then on it is like any other. */

import { writeTags } from '../../aws/apply/settings.js';
import { tagClassic } from '../../aws/classic/apply.js';
import { errorKind, outcomeUnknown } from '../../aws/errors.js';
import { readByName } from '../../aws/observe.js';
import { Refusal } from '../../aws/refusal.js';
import { markStale, readableAt } from '../../lifecycle/freshness.js';
import { forbiddenWrites } from '../../lifecycle/permissions.js';
import type { RunReport } from '../../lifecycle/report.js';
import { isAbandonable, isEnding, isWithdrawn, ownerOf } from '../../lifecycle/situation.js';
import { transition } from '../../lifecycle/transitions.js';
import { balancerOf } from '../../model/balancer.js';
import { sortedSet } from '../../model/observed.js';
import type { Stack } from '../../model/records.js';
import type { Tags } from '../../model/spec.js';
import { bearsTags } from '../../model/tags.js';
import { type Context, wait } from '../service/context.js';
import { recordInheritedRules } from './inherited-rules.js';
import { lockForAdoption, markRetained } from './lock.js';
import { adoptionTags } from './tags.js';

/**
 * The load balancer's own tags are the point of no return. Before it, an adoption is given up when
 * it is no longer asked for, or when AWS refuses it to a deleted Service. False: do no more in this run.
 */
export async function resumeAdoption(context: Context, report: RunReport): Promise<boolean> {
  const { state, timings, now } = context;
  for (const each of state.stacks) if (each.untagged) await tagRest(context, each);
  const stack = state.stacks.find(({ adopting }) => adopting);
  if (!stack) return true;
  const live = stack.view.loadBalancer;
  if (isAbandonable(context, stack) && isWithdrawn(context, stack)) {
    if (readableAt(stack, timings) > now()) {
      wait(context, report, 'tagsSettling', readableAt(stack, timings));
      return false;
    }
    const tags = live && (await tagsOf(context, stack, live.arn));
    if (!live || !tags || isAbandonable(context, stack, tags))
      return giveUp(context, report, stack);
    live.tags = tags;
  }
  const forbidden = forbiddenWrites(context.may, [`adopt ${live?.name}`]);
  report.errors.push(...forbidden);
  if (forbidden.length > 0) return false;
  // A load balancer that bears our tags needs no lock, and a restored ledger's lock may be wrong.
  if (isAbandonable(context, stack) && !(await lockForAdoption(context, stack))) {
    transition(state, { on: 'adoptionAbandoned', stack });
    const message = `Another Service is adopting ${live?.name}. Correct or remove fairlead.dev/adopt.`;
    throw new Refusal('AdoptionRefused', message);
  }
  if (!(await tagParts(context, stack))) return giveUp(context, report, stack);
  await recordInheritedRules(context, stack);
  Object.assign(stack, { adopting: undefined, taggedAt: now() });
  for (const resource of stack.resources) resource.foundAt &&= now();
  const message = `Adopted ${live?.name}.`;
  report.events.push({ type: 'Normal', reason: 'AdoptedLoadBalancer', message });
  return true;
}

/** False if a Service that is leaving cannot even tag the load balancer. */
async function tagParts(context: Context, stack: Stack): Promise<boolean> {
  const { run, state } = context;
  const balancer = balancerOf(stack);
  const from = state.adoption?.from ?? 'fairlead';
  for (const { id, subject, tags } of adoptionTags(stack, ownerOf(context, stack.life), from)) {
    if (bearsTags(subject.tags, tags)) continue;
    try {
      if (balancer?.kind === 'classic' && subject === stack.view.loadBalancer)
        await tagClassic(run.cloud, balancer.name, tags);
      else await writeTags(run.cloud, id, tags);
      Object.assign(subject.tags, tags);
      stack.wroteAt = run.now();
    } catch (error) {
      if (!(await passOver(context, stack, id, error))) return false;
    }
  }
  return true;
}

/** A part cannot be deleted until it is tagged. Its teardown reports that meanwhile, and retries. */
async function tagRest(context: Context, stack: Stack): Promise<void> {
  const { run, state, may, now } = context;
  const from = state.adoption?.from ?? 'fairlead';
  const parts = adoptionTags(stack, ownerOf(context, stack.life), from);
  const left: string[] = [];
  for (const { id, tags } of parts.filter(({ id }) => stack.untagged?.includes(id))) {
    const tagged =
      may.remove &&
      (await writeTags(run.cloud, id, tags).then(
        () => true,
        () => false,
      ));
    if (!tagged) left.push(id);
    else markStale(Object.assign(stack, { taggedAt: now() }), now());
  }
  stack.untagged = left.length > 0 ? left : undefined;
}

/** Rethrows, unless the part is gone or the Service is leaving. False: the adoption must be given up. */
async function passOver(
  context: Context,
  stack: Stack,
  id: string,
  error: unknown,
): Promise<boolean> {
  if (outcomeUnknown(error)) stack.wroteAt = context.now();
  if (outcomeUnknown(error) || errorKind(error) === 'throttled') throw error;
  const found = errorKind(error) === 'notFound' ? undefined : await tagsOf(context, stack, id);
  if (found && !isEnding(context)) throw error;
  if (found && id === stack.view.loadBalancer?.arn && isAbandonable(context, stack, found)) {
    if (readableAt(stack, context.timings) > context.now()) throw error;
    return false;
  }
  // The next read drops the part if it is gone, and reports it if it is only untagged.
  if (found) stack.untagged = sortedSet([...(stack.untagged ?? []), id]);
  markStale(stack);
  return true;
}

/** Undefined if that part of the stack no longer exists. */
async function tagsOf({ run }: Context, stack: Stack, id: string): Promise<Tags | undefined> {
  const seen = await readByName(run.cloud, run.settings.vpcId, stack.resources);
  const parts = [seen.loadBalancer, ...seen.listeners, ...seen.targetGroups];
  return (
    parts.find((part) => part?.arn === id) ?? seen.securityGroups.find((each) => each.id === id)
  )?.tags;
}

async function giveUp(context: Context, report: RunReport, stack: Stack): Promise<boolean> {
  if (stack.takenFrom) await markRetained(context, stack.takenFrom, 'free');
  transition(context.state, { on: 'adoptionAbandoned', stack });
  report.events.push({
    type: 'Warning',
    reason: 'AdoptionAbandoned',
    message: `Fairlead never got to tag ${stack.view.loadBalancer?.name}, so it was not adopted. It stays as it is, and is still its earlier owner's to delete.`,
  });
  return true;
}
