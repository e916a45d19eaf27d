/** What a reconcile would do for a Service, by the same model and planner. It writes nothing. */

import { findInheritedRules, readExisting } from '../aws/inherited.js';
import { resolvePlacement } from '../aws/network.js';
import { Refusal } from '../aws/refusal.js';
import type { Ledger } from '../ledger/ledger.js';
import { requiredAccess } from '../model/access.js';
import { buildSpec } from '../model/build-spec.js';
import { deferChanges, describeDeferred, withDeferredSubnets } from '../model/deferred-changes.js';
import { comparableTo } from '../model/infer.js';
import { frontendGroupName, nameInArn } from '../model/names.js';
import {
  listeningPorts,
  nothingObserved,
  type Observed,
  type Target,
  without,
} from '../model/observed.js';
import { checkAdoptionAllowed, readPolicies } from '../model/policies.js';
import { profileFor } from '../model/profiles.js';
import type { DeferredChange, Resource, Stack } from '../model/records.js';
import { replacementOf } from '../model/replacement.js';
import type { Blueprint, Problem } from '../model/spec.js';
import { type ClusterIdentity, TAG } from '../model/tags.js';
import { type Selection, selectTargets } from '../model/targets.js';
import { describeRule } from '../plan/describe.js';
import { planStack, planTeardown } from '../plan/stack.js';
import type { Desired, Step } from '../plan/steps.js';
import { placedKey, wantedRules } from '../plan/target-rules.js';
import { findCandidate } from './adoption/candidate.js';
import { compareWithLive } from './adoption/compare.js';
import { adoptionTags } from './adoption/tags.js';
import {
  fromLedger,
  fromTags,
  type Live,
  observerOf,
  ownerOf,
  type Reader,
  withNodePorts,
} from './preview/live.js';
import { checkPortsAreFree, readSharedNlb } from './shared-nlb/read.js';

/** Shown in place of the ID of a backend group that does not exist yet. */
const NEW_BACKEND = "the cluster's backend group";

export interface PreviewInput extends Reader {
  deployment: string;
  /** Without it the load balancer is found by its tags; targets and removed settings go unplanned. */
  ledger?: Ledger;
}

export interface Preview {
  errors: Problem[];
  warnings: Problem[];
  blueprint?: Blueprint;
  /** Of the load balancer that exists now. */
  hostname?: string;
  replacement?: { reasons: string[]; cannotOverlap?: string };
  adoption?: { from: string; name: string; actions: string[]; heldBack: string[] };
  /** To be added on node or pod groups. */
  rules?: string[];
  steps: Step[];
}

export async function previewService(input: PreviewInput): Promise<Preview> {
  const { deployment, settings, ledger } = input;
  const cluster = { deployment, cluster: settings.name, clusterId: settings.clusterId };
  const live = await (ledger ? fromLedger(input, ledger, cluster) : fromTags(input, cluster));
  const shown = live.record?.service?.hostnames ?? input.service.hostnames;
  const service = { ...input.service, uid: live.uid ?? input.service.uid, hostnames: shown };
  const preview: Preview = {
    errors: [],
    warnings: [],
    hostname: live.stack?.view.loadBalancer?.hostname,
    steps: [],
  };
  if (service.type !== 'LoadBalancer') {
    return {
      ...preview,
      steps: live.stack ? planTeardown(live.stack.view, live.stack.resources) : [],
    };
  }
  try {
    const adopted = await adopt({ ...input, service }, cluster, live, preview);
    const stack = adopted ?? live.stack;
    const filled = withNodePorts(service, live.record?.service, stack);
    if (preview.errors.length === 0)
      await plan({ ...input, service: filled }, cluster, { ...live, stack }, preview);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    preview.errors.push(error.problem);
  }
  return preview;
}

async function adopt(
  input: PreviewInput,
  cluster: ClusterIdentity,
  live: Live,
  preview: Preview,
): Promise<Stack | undefined> {
  const { service, settings, cloud, deployment } = input;
  const asked = readPolicies(service).adopt;
  if (!asked || live.stack) return undefined;
  preview.errors.push(...checkAdoptionAllowed(service, settings));
  const ledgerOf = (name: string): Ledger | undefined => input.ledger?.of(name);
  const adopter = { ...observerOf(input, cluster), deployment, settings, service, ledgerOf };
  const life = (live.record?.state.lives ?? 0) + 1;
  const found = await findCandidate(adopter, asked, life);
  if (!found && !live.record) {
    preview.warnings.push({
      reason: 'NothingToAdopt',
      message:
        "No load balancer was found to adopt. cloud-provider-aws's are found by the Service's UID: if it has one, plan the output of kubectl get service -o yaml.",
    });
  }
  if (!found) return undefined;
  const { stack, from } = found;
  const rules = await findInheritedRules(
    cloud,
    settings,
    stack.view,
    withNodePorts(service, live.record?.service, stack),
  );
  for (const { subject, tags } of adoptionTags(stack, ownerOf(cluster, service, life), from))
    Object.assign(subject.tags, tags);
  const actions = [
    ...stack.resources.map(({ name }) => `tag ${name} as Fairlead's`),
    ...rules.map(({ group, rule }) => `take over the rule ${describeRule(rule)} on ${group}`),
  ];
  preview.hostname = stack.view.loadBalancer?.hostname;
  preview.adoption = { from, name: stack.view.loadBalancer?.name ?? '', actions, heldBack: [] };
  return stack;
}

async function plan(
  input: PreviewInput,
  cluster: ClusterIdentity,
  { stack, backendId, record }: Live,
  preview: Preview,
): Promise<void> {
  const { settings, cloud, ledger, service } = input;
  const blueprint = await blueprintOf(input, { stack, record }, preview);
  if (!blueprint) return;
  const replacement = stack && replacementOf(comparableTo(stack, blueprint), blueprint);
  const kept = replacement ? undefined : stack;
  const life = kept?.life ?? Math.max(record?.state.lives ?? 0, stack?.life ?? 0) + 1;
  const owner = ownerOf(cluster, service, life);
  const members = (await ledger?.get('members'))?.members;
  const sources = members && {
    members,
    slices: record?.slices ?? [],
    addresses: record?.state.addresses ?? {},
  };
  const selection = sources && selectTargets(blueprint.spec, sources);
  const desired = {
    ...blueprint,
    owner,
    frontendName: frontendGroupName(owner, kept?.frontends ?? 0),
    backendId: backendId ?? NEW_BACKEND,
    targets: selection?.byPort,
    tagKeys: kept?.tagKeys ?? [],
    rulesPerGroup: settings.rulesPerSecurityGroup,
  };

  const view = kept?.view ?? nothingObserved();
  const { host, listeners } = blueprint.spec;
  if (host) {
    await checkPortsAreFree(
      cloud,
      host,
      without(
        listeners.map(({ port }) => port),
        listeningPorts(view),
      ),
    );
    view.loadBalancer ??= (await readExisting(cloud, nameInArn(host), false))?.loadBalancer;
  }
  const steps = stepsToTheEnd(desired, view, kept?.resources);
  const removal = replacement ? planTeardown(stack.view, stack.resources) : [];
  preview.steps = replacement?.cannotOverlap ? [...removal, ...steps] : [...steps, ...removal];
  preview.rules = selection && (await newRules(input, blueprint, selection, desired.backendId));
  Object.assign(preview, { blueprint, replacement });
}

/** A reconcile stops where a listener waits for its standby group. The preview goes on from there. */
function stepsToTheEnd(desired: Desired, view: Observed, resources?: Resource[]): Step[] {
  const present = view.listeners.map(({ port, targetGroupArn }): [number, Target[]] => [
    port,
    view.targetGroups.find(({ arn }) => arn === targetGroupArn)?.targets ?? [],
  ]);
  const targets = desired.targets ?? new Map(present);
  const standbys = planStack({ ...desired, targets }, view, resources).steps.flatMap((step) =>
    step.do === 'addStandby' ? step : [],
  );
  const warmed = [
    ...standbys.map(({ targetGroup }) => targetGroup),
    ...view.targetGroups.map(({ name }) => name),
  ];
  return planStack({ ...desired, warmed }, view, resources).steps.flatMap((step): Step | Step[] =>
    step.do === 'modifyListener'
      ? [...standbys.filter(({ port }) => port === step.listener.port), step]
      : step,
  );
}

async function blueprintOf(
  input: PreviewInput,
  { stack, record }: Live,
  preview: Preview,
): Promise<Blueprint | undefined> {
  const { settings, cloud, service } = input;
  const row = profileFor(service, settings, stack?.blueprint.spec.row);
  if (!row) return undefined;
  const existing = stack?.blueprint.spec.row === row ? stack.blueprint : undefined;
  const arn = buildSpec(service, { row, settings, existing }).value?.host;
  const host = arn ? await readSharedNlb(cloud, settings, service.namespace, arn) : undefined;
  const { value: asked, errors, warnings } = buildSpec(service, { row, settings, existing, host });
  preview.errors.push(...errors);
  preview.warnings.push(...warnings);
  if (!asked) return undefined;

  let heldBack: DeferredChange[] = record?.state.adoption?.heldBack ?? [];
  if (stack && preview.adoption && preview.adoption.from !== 'fairlead')
    heldBack = await compareWithLive(input, stack, asked);
  const adoptedEarlier = !preview.adoption && stack?.view.loadBalancer?.tags[TAG.adoptedFrom];
  if (adoptedEarlier && !input.ledger && !readPolicies(service).confirmAdoption) {
    preview.warnings.push({
      reason: 'HeldBackUnknown',
      message:
        'This load balancer was adopted, and only the ledger knows which settings are held back. Without it, they show here as changes.',
    });
  }
  const holding = existing && !readPolicies(service).confirmAdoption ? heldBack : [];
  const { spec, standing } = deferChanges(asked, holding, service);
  if (preview.adoption) preview.adoption.heldBack = standing.map(describeDeferred);

  const placed = await resolvePlacement(cloud, spec, settings, existing);
  preview.errors.push(...placed.errors);
  preview.warnings.push(...placed.warnings);
  return placed.value && { spec, placement: withDeferredSubnets(placed.value, standing, existing) };
}

async function newRules(
  { ledger, settings }: PreviewInput,
  blueprint: Blueprint,
  selection: Selection,
  backendId: string,
): Promise<string[]> {
  if (!ledger || !settings.manageTargetRules) return [];
  const claims = [...(await ledger.list('claim')).values()];
  const present = (await ledger.get('shared'))?.state.rules.filter((rule) => rule.present) ?? [];
  const wanted = new Set(
    wantedRules([...claims, requiredAccess(blueprint, selection)], backendId).values(),
  );
  return without([...wanted], present, placedKey).map(
    ({ group, rule }) => `${describeRule(rule)} on ${group}`,
  );
}
