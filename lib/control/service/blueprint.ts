/** What the Service asks for now. A Service that cannot be built yields nothing, and says why. */

import { readLoadBalancer, readTags } from '../../aws/elb-reads.js';
import { resolvePlacement } from '../../aws/network.js';
import { nameTaken } from '../../aws/refusal.js';
import { sameValue } from '../../messages/hash.js';
import { LIMITS } from '../../messages/limits.js';
import { PROTECTION } from '../../model/attributes.js';
import { buildSpec } from '../../model/build-spec.js';
import {
  deferChanges,
  describeDeferred,
  withDeferredSubnets,
} from '../../model/deferred-changes.js';
import { matchProfile, oldControllerStillServes, profileFor } from '../../model/profiles.js';
import type { Stack } from '../../model/records.js';
import type { Blueprint, Checked, LoadBalancerSpec } from '../../model/spec.js';
import { bearsTags, ownerTags, TAG } from '../../model/tags.js';
import { someOf } from '../../plan/describe.js';
import { beginAdoption } from '../adoption/begin.js';
import { compareWithLive } from '../adoption/compare.js';
import { claimPorts } from '../shared-nlb/ports.js';
import { readSharedNlb, sharedNlbOf } from '../shared-nlb/read.js';
import { fail, type Job, stackIn, tended } from './context.js';
import { hasTurn } from './rate-limit.js';

/** A stack sets precedents (scheme, subnets, groups) only once it has had a load balancer. */
function precedent(stack: Stack | undefined): Blueprint | undefined {
  return stack?.view.loadBalancer || stack?.published ? stack.blueprint : undefined;
}

export async function wantedBlueprint(job: Job): Promise<Blueprint | undefined> {
  if (!(await beginAdoption(job))) return undefined;
  try {
    const asked = await wantedSpec(job);
    const spec = asked && (await heldBack(job, asked));
    job.protection = spec && (spec.attributes[PROTECTION] ?? '');
    const blueprint = spec && (await placed(job, spec));
    if (blueprint) job.warnings.push(...(job.state.placementWarnings ?? []));
    return blueprint;
  } catch (error) {
    fail(job, error, 'look up what the Service refers to');
    return undefined;
  }
}

/** A Service on its way out can still ask for its deletion protection to be lifted. */
export function readProtection(job: Job): void {
  const { service, run, state } = job;
  const existing = state.stacks.find(({ view }) => view.loadBalancer)?.blueprint;
  if (!existing) return;
  const options = { row: existing.spec.row, settings: run.settings, existing };
  const { value } = buildSpec({ ...service, type: 'LoadBalancer' }, options);
  // The edit that changes the type often drops the annotations too, which asks for nothing.
  job.protection =
    value && (value.attributes[PROTECTION] ?? (service.type === 'LoadBalancer' ? '' : undefined));
}

async function wantedSpec(job: Job): Promise<LoadBalancerSpec | undefined> {
  const { service, state, run } = job;
  const { settings } = run;
  const serving = stackIn(state, 'serving');
  const row = profileFor(service, settings, serving?.blueprint.spec.row ?? state.row);
  if (!row) return undefined;
  if (!matchProfile(service, settings)) {
    job.warnings.push({
      reason: 'NoLongerClaimed',
      message:
        "The Service's type annotation, or the cluster's replaces setting, no longer gives it to Fairlead, which goes on serving it. To remove the load balancer, delete the Service or change its type.",
    });
  }
  if (state.adoption) job.warnings.push(...oldControllerStillServes(service, settings));
  const existing = serving?.blueprint.spec.row === row ? precedent(serving) : undefined;
  let built: Checked<LoadBalancerSpec> = buildSpec(service, { row, settings, existing });
  const arn = built.value?.host;
  if (arn) {
    const known = [
      state.pending,
      ...tended(state)
        .filter((s) => !s.inferred)
        .map((s) => s.blueprint),
    ].find((each) => each?.spec.host === arn);
    const current = known && !run.audit && run.record.failingSince === undefined;
    const host = current
      ? sharedNlbOf(known)
      : await readSharedNlb(run.cloud, settings, service.namespace, arn);
    built = buildSpec(service, { row, settings, existing, host });
    if (!built.value) run.retryLater();
  }
  const errors = [...built.errors];

  const foreign = service.hostnames.filter((each) => !state.hostnames.includes(each.toLowerCase()));
  if (!serving && foreign.length > 0) {
    errors.push({
      reason: 'ServedByAnotherController',
      message: `The Service already shows ${foreign[0]?.slice(0, 253)}, which Fairlead did not make, so it builds no second load balancer. To take that one over, annotate the Service with fairlead.dev/adopt=true.`,
    });
  }
  const tooManyServices = run.cluster?.tooManyServices;
  if (!serving && tooManyServices) {
    run.retryLater();
    errors.push({
      reason: 'TooManyServices',
      message: `The cluster has ${tooManyServices} LoadBalancer Services and Fairlead serves at most ${LIMITS.servicesPerCluster}. Delete some.`,
    });
  }
  job.errors.push(...errors);
  job.warnings.push(...built.warnings);
  return errors.length === 0 ? built.value : undefined;
}

/** Applies only to the adopted load balancer itself, and only while its kind stays the same. */
async function heldBack(job: Job, wanted: LoadBalancerSpec): Promise<LoadBalancerSpec> {
  const { run, state, service, policies } = job;
  const { adoption } = state;
  const stack = stackIn(state, 'serving');
  if (!adoption) return wanted;
  if (policies.confirmAdoption || stack?.life !== adoption.life) adoption.heldBack = [];
  if (!stack || stack.blueprint.spec.row !== wanted.row || wanted.host) return wanted;
  adoption.heldBack ??= await compareWithLive(
    { cloud: run.cloud, settings: run.settings, service },
    stack,
    wanted,
  );
  if (adoption.heldBack.length === 0) return wanted;

  const { spec, standing } = deferChanges(wanted, adoption.heldBack, service);
  adoption.heldBack = standing;
  if (standing.length > 0) {
    job.warnings.push({
      reason: 'AdoptionHeldBack',
      message: `The adopted load balancer differs from what the Service asks, and adoption changes nothing unasked: ${someOf(standing.map(describeDeferred), 6)}. To apply these, annotate the Service with fairlead.dev/confirm-adoption=true.`,
    });
  }
  return spec;
}

async function placed(job: Job, spec: LoadBalancerSpec): Promise<Blueprint | undefined> {
  const { state, run } = job;
  const serving = stackIn(state, 'serving');
  const stacks = tended(state);
  // If the create keeps being refused, the subnets chosen for it may be the reason.
  const refused = ({ resources, published, view }: Stack): boolean =>
    run.failingFor > run.timings.patience &&
    !published &&
    !view.loadBalancer &&
    !resources.some(({ kind }) => kind === 'loadBalancer');
  const known = [
    ...stacks.filter((s) => !refused(s) && !s.inferred).map((s) => s.blueprint),
    state.pending,
  ];
  const same = known.find((blueprint) => blueprint && sameValue(blueprint.spec, spec));
  if (same) return same;
  if (!serving && !spec.host && !(await hasTurn(job, 'create'))) return undefined;

  const names = stacks.map(({ blueprint, view }) => view.loadBalancer?.name ?? blueprint.spec.name);
  if (spec.name && !names.includes(spec.name)) await checkNameIsFree(job, spec.name);
  const existing =
    stacks.map(precedent).find((each) => each?.spec.scheme === spec.scheme) ?? precedent(serving);
  const comparable = existing?.spec.host === spec.host ? existing : undefined;
  const { value, errors, warnings } = await resolvePlacement(
    run.cloud,
    spec,
    run.settings,
    comparable,
  );
  state.placementWarnings = warnings;
  job.errors.push(...errors);
  if (!value) {
    // What is missing in AWS may appear without any change to the Service.
    run.retryLater();
    return undefined;
  }
  await claimPorts(job, spec);
  return {
    spec,
    placement: withDeferredSubnets(value, state.adoption?.heldBack, serving?.blueprint),
  };
}

/** Creating a load balancer under a taken name can succeed, and return the other owner's. */
async function checkNameIsFree({ run, service }: Job, name: string): Promise<void> {
  const arn = (await readLoadBalancer(run.cloud, name))?.LoadBalancerArn;
  if (!arn) return;
  const own = { ...ownerTags(run.scope.identity), [TAG.serviceUid]: service.uid };
  if (!bearsTags((await readTags(run.cloud, [arn])).get(arn) ?? {}, own)) throw nameTaken(name);
}
