import type { DesiredTargets } from '../../lifecycle/desired.js';
import { isLive } from '../../lifecycle/phases.js';
import type { RunReport } from '../../lifecycle/report.js';
import { LIMITS } from '../../messages/limits.js';
import {
  joinAccess,
  NO_ACCESS,
  requiredAccess,
  stillAllowed,
  usesBackend,
} from '../../model/access.js';
import { registeredTargets } from '../../model/balancer.js';
import type { NodeInstancesRecord, RequiredAccess, Stack } from '../../model/records.js';
import type { Blueprint } from '../../model/spec.js';
import { selectTargets } from '../../model/targets.js';
import { activateNodes } from '../nodes.js';
import { type Context, wait } from './context.js';
import { locatePods, prepareSlices } from './pods.js';
export type TargetsOf = (blueprint: Blueprint) => DesiredTargets;

const backendOnly = (blueprint: Blueprint): RequiredAccess => ({
  ...NO_ACCESS,
  backend: usesBackend(blueprint),
});

/** Gathers what is needed to choose targets for the live stacks, and for a blueprint that is to come. */
export async function prepareTargets(
  context: Context,
  report: RunReport,
  next?: Blueprint,
): Promise<TargetsOf> {
  const { run, state, settings, service } = context;
  const live = state.stacks.filter(isLive);
  const blueprints = [...live.map(({ blueprint }) => blueprint), ...(next ? [next] : [])];
  const unknown: TargetsOf = (blueprint) => ({ access: backendOnly(blueprint) });
  const nodes = blueprints.length > 0 ? await run.scope.ledger.get('members') : undefined;
  if (!nodes) {
    state.addresses = {};
    if (blueprints.length > 0) {
      await activateNodes(run.scope);
      wait(context, report, 'nodesUnknown');
    }
    return unknown;
  }
  const types = blueprints.map(({ spec }) => spec.targetType);
  const { tooManyEndpoints } = context.record;
  report.warnings.push(...nodes.warnings);
  if (nodes.problem && types.includes('instance')) report.errors.push(nodes.problem);
  if (tooManyEndpoints && types.includes('ip')) {
    report.errors.push({
      reason: 'TooManyEndpoints',
      message: `The Service has ${tooManyEndpoints} endpoints and Fairlead follows at most ${LIMITS.endpointsPerService}. Targets stay as they were. Run fewer pods, or use instance targets.`,
    });
  }

  const { members } = nodes;
  const slices = prepareSlices(context);
  await locatePods(context, report, blueprints, slices, members);
  const { addresses } = state;
  const nodesUnclear = knowsTooLittle(live, nodes);
  // A pod in a delegated prefix is placed through its node, and may rely on any rule that is claimed.
  const podsUnclear =
    Boolean(nodes.unread?.length) &&
    Object.values(addresses).some(({ group, outsideVpc }) => !group && !outsideVpc);
  if (nodes.problem && podsUnclear && !types.includes('instance'))
    report.errors.push(nodes.problem);
  const claimed = podsUnclear ? live.flatMap(({ held }) => held.grants) : [];

  const sources = { nodeInstances: members, service, slices, tooManyEndpoints, addresses };
  const chosen = new Map<Blueprint, DesiredTargets>();
  return (blueprint) => {
    if (nodesUnclear && blueprint.spec.targetType === 'instance') return unknown(blueprint);
    const known = chosen.get(blueprint);
    if (known) return known;
    const selection = selectTargets(blueprint.spec, sources);
    const kept = { ...NO_ACCESS, grants: stillAllowed(blueprint, claimed) };
    const access = settings.manageTargetRules
      ? joinAccess(requiredAccess(blueprint, selection), kept)
      : backendOnly(blueprint);
    chosen.set(blueprint, { selection, access });
    return { selection, access };
  };
}

/** After an adoption or a lost ledger, nodes that could not be looked up may be taking traffic. */
function knowsTooLittle(live: Stack[], { members, unread = [] }: NodeInstancesRecord): boolean {
  if (unread.length === 0) return false;
  const ids = new Set(unread);
  const registered = live.flatMap(({ view }) => registeredTargets(view));
  return members.length === 0 || registered.some(({ id }) => ids.has(id));
}

export function reportTargets(
  { settings }: Context,
  report: RunReport,
  { selection }: DesiredTargets,
): void {
  report.warnings.push(...(selection?.warnings ?? []));
  if (settings.manageTargetRules && selection?.blocker) report.errors.push(selection.blocker);
}
