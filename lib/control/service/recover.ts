/** A Service's part of a resync: it puts what bears its tags back on record, and claims for it. */
import type { RunReport } from '../../lifecycle/report.js';
import { transition } from '../../lifecycle/transitions.js';
import { canonicalJson } from '../../messages/hash.js';
import { LBC_FINALIZER, PROVIDER_FINALIZER } from '../../messages/names.js';
import { joinAccess } from '../../model/access.js';
import { inferAccess } from '../../model/infer.js';
import type { Adoption, Stack, TaggedResource } from '../../model/records.js';
import { TAG } from '../../model/tags.js';
import type { PlacedRule } from '../../plan/target-rules.js';
import { adoptionOf } from '../adoption/begin.js';
import { rebuildStack } from '../resync/rebuild.js';
import { type Claim, syncClaim } from '../security-groups/claim.js';
import type { Context } from './context.js';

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

/** Returns the claim, if it made one. */
export async function recover(context: Context, report: RunReport): Promise<Claim | undefined> {
  const { run, state, record } = context;
  state.stacks = state.stacks.filter(({ takenBy }) => !takenBy?.done);
  if (!record.found || state.recovered === record.found.resync) return undefined;
  const { resources = [], rules = [] } = (await run.scope.ledger.get('shared'))?.found ?? {};
  await rebuildStacks(context, record.found.resources, backendIdsOf(resources), rules);
  const claim = await syncClaim(context, report);
  state.recovered = record.found.resync;
  return claim;
}

export function backendIdsOf(found: TaggedResource[]): string[] {
  return found.filter(({ tags }) => tags[TAG.role] === 'backend').map(({ id }) => id);
}

export async function rebuildStacks(
  context: Context,
  found: TaggedResource[],
  backendIds: string[],
  rules: PlacedRule[] = [],
): Promise<void> {
  const { state, service, record } = context;
  const stacks: Stack[] = [];
  const tagged = found.map(({ tags }) => Number(tags[TAG.life])).filter(Number.isInteger);
  const lives = new Set([...state.stacks.map(({ life }) => life), ...tagged]);
  for (const life of [...lives].sort((a, b) => a - b)) {
    const known = state.stacks.find((stack) => stack.life === life);
    // The tags of a stack that is being adopted are being rewritten, so they prove nothing.
    if (known?.takenBy || known?.adopting) {
      stacks.push(known);
      continue;
    }
    const stack = await rebuildStack(context, life, { found, backendIds, known });
    const intact = known && (shapeOf(known) === shapeOf(stack) || !stack.view.loadBalancer);
    if (intact) Object.assign(stack, { blueprint: known.blueprint, inferred: known.inferred });
    stack.held = joinAccess(stack.held, inferAccess(stack.view, rules, backendIds));
    stacks.push(stack);
  }
  const gone = record.gone === true;
  transition(state, { on: 'rebuilt', stacks, shown: service.hostnames, gone });
  state.adoption ??= inferAdoption(context);
}

function inferAdoption({ state, service, policies }: Context): Adoption | undefined {
  const adopted = state.stacks.find(({ adopting }) => adopting);
  const from = adopted?.view.loadBalancer?.tags[TAG.adoptedFrom] as Adoption['from'] | undefined;
  if (adopted && from) return adoptionOf(from, adopted);

  // That tag goes when the load balancer is replaced or deleted, and the old finalizer may not have.
  const last = state.stacks.at(-1);
  const owed = [LBC_FINALIZER, PROVIDER_FINALIZER].some((old) => service.finalizers.includes(old));
  if (!last || !owed || !policies.adopt || state.hostnames.length === 0) return undefined;
  const controller =
    last.blueprint.spec.row === 'lbc' ? 'aws-load-balancer-controller' : 'cloud-provider-aws';
  return { ...adoptionOf(controller, last), heldBack: [] };
}
