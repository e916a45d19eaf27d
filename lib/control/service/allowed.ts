/** The part of a plan that may be carried out just now. */
import type { Stack } from '../../model/records.js';
import { CLASSIC_INSTANCES } from '../../plan/classic.js';
import type { Step } from '../../plan/steps.js';
import type { Job } from './context.js';

/** A wrong view could make these cut a path that is in use. */
const NEEDS_CERTAINTY: Step['do'][] = ['revoke', 'retireGroup', 'deleteTargetGroup'];

/** Only the target changes of groups that exist and are certainly Fairlead's. */
export function targetSteps(job: Job, stack: Stack, steps: Step[]): Step[] {
  return steps.flatMap((step) => {
    if (step.do !== 'setTargets' || stack.disowned?.includes(step.name)) return [];
    const { classic, targetGroups } = stack.view;
    const exists =
      step.name === CLASSIC_INSTANCES
        ? classic
        : targetGroups.some(({ name }) => name === step.name);
    // An inferred blueprint does not know which nodes the Service selects.
    if (!exists || (stack.inferred && stack.blueprint.spec.targetType === 'instance')) return [];
    const trusted =
      !job.run.resyncing || (job.state.recovered ?? -1) === job.run.cluster?.resync?.since;
    if (trusted && !stack.inferred) return [{ ...step, essential: false }];
    return step.add.length > 0 ? [{ ...step, remove: [], essential: false }] : [];
  });
}

/** Drops the removals, and stops where a later step counts on one. */
export function untilCertain(steps: Step[]): Step[] {
  const makesRoom = steps.findIndex(
    (step, index) =>
      (step.do === 'revoke' && steps.slice(index).some((later) => later.do === 'authorize')) ||
      (step.do === 'deleteTargetGroup' && steps[index + 1]?.do === 'createTargetGroup'),
  );
  const usable = makesRoom < 0 ? steps : steps.slice(0, makesRoom);
  return usable.filter((step) => !NEEDS_CERTAINTY.includes(step.do));
}

export const changesSubnets = (step: Step): boolean =>
  ['setSubnets', 'attachSubnet', 'detachSubnet'].includes(step.do);

/** A zone takes minutes to leave or to come into service, and the others must serve meanwhile. */
export function oneZoneAtATime(
  { run }: Job,
  { subnetsSettleAt = 0 }: Stack,
  steps: Step[],
): Step[] {
  const settling = subnetsSettleAt > run.now() + run.timings.scaled(500);
  const waiting = steps.filter(changesSubnets).slice(settling ? 0 : 1);
  return waiting.length === 0 ? steps : steps.filter((step) => !waiting.includes(step));
}
