import { LIMITS } from '../../messages/limits.js';
import {
  joinAccess,
  NO_ACCESS,
  requiredAccess,
  stillAllowed,
  usesBackend,
} from '../../model/access.js';
import type { NodeInstancesRecord, RequiredAccess } from '../../model/records.js';
import type { Blueprint } from '../../model/spec.js';
import { type Selection, selectTargets } from '../../model/targets.js';
import { activateNodes } from '../nodes.js';
import { isLive, type Job } from './context.js';
import { locatePods, slicesOf } from './pods.js';

/** A blueprint's targets, and the access that they need. */
export interface Aim {
  /** Absent while the nodes are unknown. */
  selection?: Selection;
  needs: RequiredAccess;
}

export type AimOf = (blueprint: Blueprint) => Aim;

/** Gathers what is needed to choose targets for these blueprints. */
export async function prepareTargets(job: Job, blueprints: Blueprint[]): Promise<AimOf> {
  const { run, state } = job;
  const { tooManyEndpoints } = run.record;
  const backendOnly = (blueprint: Blueprint): RequiredAccess => ({
    ...NO_ACCESS,
    backend: usesBackend(blueprint),
  });
  const unknown: AimOf = (blueprint) => ({ needs: backendOnly(blueprint) });
  const nodes = blueprints.length > 0 ? await run.scope.ledger.get('members') : undefined;
  if (!nodes) {
    state.addresses = {};
    if (blueprints.length > 0) {
      await activateNodes(run.scope);
      run.requeueIn(run.timings.waitPoll);
    }
    return unknown;
  }
  const { members } = nodes;
  job.warnings.push(...nodes.warnings);
  if (nodes.problem && blueprints.some(({ spec }) => spec.targetType === 'instance'))
    job.errors.push(nodes.problem);
  if (tooManyEndpoints && blueprints.some(({ spec }) => spec.targetType === 'ip')) {
    job.errors.push({
      reason: 'TooManyEndpoints',
      message: `The Service has ${tooManyEndpoints} endpoints and Fairlead follows at most ${LIMITS.endpointsPerService}. Targets stay as they were. Run fewer pods, or use instance targets.`,
    });
  }

  const slices = slicesOf(job);
  await locatePods(job, blueprints, slices, members);
  const { addresses } = state;

  const nodesUnclear = knowsTooLittle(job, nodes);
  // A pod in a delegated prefix is placed through its node, and may rely on any rule that is held.
  const podsUnclear =
    Boolean(nodes.unread?.length) &&
    Object.values(addresses).some(({ group, outsideVpc }) => !group && !outsideVpc);
  if (nodes.problem && podsUnclear && !job.errors.includes(nodes.problem))
    job.errors.push(nodes.problem);
  const held = podsUnclear ? state.stacks.filter(isLive).flatMap((s) => s.held.grants) : [];

  const aims = new Map<Blueprint, Aim>();
  return (blueprint) => {
    if (nodesUnclear && blueprint.spec.targetType === 'instance') return unknown(blueprint);
    const known = aims.get(blueprint);
    if (known) return known;
    const selection = selectTargets(blueprint.spec, { members, slices, addresses });
    const needs = run.settings.manageTargetRules
      ? joinAccess(requiredAccess(blueprint, selection), {
          ...NO_ACCESS,
          grants: stillAllowed(blueprint, held),
        })
      : backendOnly(blueprint);
    aims.set(blueprint, { selection, needs });
    return { selection, needs };
  };
}

/** After an adoption or a lost ledger, nodes that could not be looked up may be taking traffic. */
function knowsTooLittle({ state }: Job, { members, unread = [] }: NodeInstancesRecord): boolean {
  if (unread.length === 0) return false;
  const ids = new Set(unread);
  const registered = state.stacks
    .filter(isLive)
    .flatMap(({ view }) => view.classic?.targets ?? view.targetGroups.flatMap((g) => g.targets));
  return members.length === 0 || registered.some(({ id }) => ids.has(id));
}
