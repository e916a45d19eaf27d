/** A Service's part of a resync: it puts what bears its tags back on record, and claims for it. */

import { canonicalJson } from '../../messages/hash.js';
import { LBC_FINALIZER, PROVIDER_FINALIZER } from '../../messages/names.js';
import { joinAccess } from '../../model/access.js';
import { inferAccess } from '../../model/infer.js';
import type { Adoption, Stack } from '../../model/records.js';
import { TAG } from '../../model/tags.js';
import { adoptionOf } from '../adoption/begin.js';
import { livesOf, rebuildStack } from '../resync/rebuild.js';
import { syncClaim } from './claim.js';
import { type Job, ownerOf } from './context.js';
import { observerFor } from './observe.js';

/** What an edit of the Service would have changed. Targets come and go, so they prove nothing. */
function shapeOf({
  view: { loadBalancer, classic, frontend, listeners, targetGroups },
}: Stack): string {
  return canonicalJson([
    loadBalancer?.arn,
    classic?.listeners.map(({ otherPolicies: _, ...listener }) => canonicalJson(listener)).sort(),
    classic?.healthCheck,
    loadBalancer?.securityGroups.toSorted(),
    loadBalancer?.subnets.map(({ subnetId }) => subnetId).sort(),
    frontend?.rules.map(canonicalJson).sort(),
    listeners
      .map(({ port, tls, targetGroupArn }) => canonicalJson([port, tls, targetGroupArn]))
      .sort(),
    targetGroups.map(({ arn, healthCheck }) => canonicalJson([arn, healthCheck])).sort(),
  ]);
}

export async function recover(job: Job): Promise<void> {
  const { run, state, service } = job;
  const { found } = run.record;
  if (!found || state.recovered === found.resync) return;
  const shared = (await run.scope.ledger.get('shared'))?.found;
  const backendIds = (shared?.resources ?? [])
    .filter(({ tags }) => tags[TAG.role] === 'backend')
    .map(({ id }) => id);

  const stacks: Stack[] = [];
  const lives = new Set([...state.stacks.map(({ life }) => life), ...livesOf(found.resources)]);
  for (const life of [...lives].sort((a, b) => a - b)) {
    const known = state.stacks.find((stack) => stack.life === life);
    // Its tags are changing hands, so they prove nothing.
    if (known?.takenBy || known?.adopting) {
      stacks.push(known);
      continue;
    }
    const clues = { settings: run.settings, service, found: found.resources, backendIds, known };
    const stack = await rebuildStack(observerFor(job, life), ownerOf(job, life), clues);
    const intact = known && (shapeOf(known) === shapeOf(stack) || !stack.view.loadBalancer);
    if (intact) Object.assign(stack, { blueprint: known.blueprint, inferred: known.inferred });
    if (!known && stack.view.loadBalancer) stack.phase = run.record.gone ? 'retained' : 'incoming';
    stack.held = joinAccess(stack.held, inferAccess(stack.view, shared?.rules ?? [], backendIds));
    stacks.push(stack);
  }
  state.stacks = stacks;
  state.lives = Math.max(state.lives, ...lives);
  if (!run.record.gone) assignPhases(job);
  else if (state.hostnames.length === 0)
    state.hostnames = stacks.flatMap(({ view }) => view.loadBalancer?.hostname ?? []);
  const last = stacks.at(-1);
  if (last && state.hostnames.length === 0 && !stacks.some(({ view }) => view.loadBalancer)) {
    // Only parts are left: the load balancer that the Service shows was ours, and has been deleted.
    state.hostnames = service.hostnames.map((hostname) => hostname.toLowerCase());
    if (state.hostnames.length > 0) state.row ??= last.blueprint.spec.row;
  }
  recoverAdoption(job);
  await syncClaim(job);
  state.recovered = found.resync;
}

function recoverAdoption({ state, service, policies }: Job): void {
  const adopted = state.stacks.find(({ adopting }) => adopting);
  const from = adopted?.view.loadBalancer?.tags[TAG.adoptedFrom] as Adoption['from'] | undefined;
  if (adopted && from) state.adoption ??= adoptionOf(from, adopted.life, adopted.view);

  // That tag goes when the load balancer is replaced or deleted, and the old finalizer may not have.
  const last = state.stacks.at(-1);
  const owed = [LBC_FINALIZER, PROVIDER_FINALIZER].some((each) =>
    service.finalizers.includes(each),
  );
  if (!last || !owed || !policies.adopt || state.hostnames.length === 0) return;
  const controller =
    last.blueprint.spec.row === 'lbc' ? 'aws-load-balancer-controller' : 'cloud-provider-aws';
  state.adoption ??= { ...adoptionOf(controller, last.life, last.view), heldBack: [] };
}

/** A Service that a resync took for gone is back: what was kept for it is its own again. */
export function reclaim(job: Job): void {
  const kept = job.state.stacks.filter(
    ({ phase, inferred, published, takenBy }) =>
      phase === 'retained' && inferred && !published && !takenBy,
  );
  if (kept.length === 0) return;
  for (const stack of kept) Object.assign(stack, { phase: 'incoming', unsure: true });
  assignPhases(job);
}

/** The load balancer that the Service shows is the one that serves. */
function assignPhases({ state, service }: Job): void {
  const standing = state.stacks.filter(({ view }) => view.loadBalancer);
  const shown = standing.find(({ view }) =>
    service.hostnames.includes(view.loadBalancer?.hostname ?? ''),
  );
  const unknown = standing.filter(({ phase, inferred }) => inferred && phase === 'incoming');
  const recorded = standing.find(({ phase }) => phase === 'serving');
  // A switch that the ledger has made, and the Service has not shown yet, stands.
  const switched = shown?.phase === 'outgoing' && recorded;
  const serving = switched ? recorded : (shown ?? recorded ?? unknown.at(-1));
  if (!serving || (serving.phase !== 'incoming' && serving !== recorded)) return;

  for (const stack of state.stacks.filter(
    ({ phase }) => phase === 'serving' || phase === 'incoming',
  )) {
    const older = stack.view.loadBalancer ? 'outgoing' : 'removing';
    stack.phase = stack === serving ? 'serving' : stack.life < serving.life ? older : 'incoming';
  }
  const hostname = serving.view.loadBalancer?.hostname ?? '';
  serving.published = true;
  state.row = serving.blueprint.spec.row;
  state.hostnames = [...state.hostnames.filter((each) => each !== hostname), hostname];
}
