/** Two NLBs without groups share their targets' rules, so what one admits gets in through the other. */

import { parseRule, trafficRanges } from '../../model/access.js';
import { cidrContains } from '../../model/cidr.js';
import { PROGRESS } from '../../model/conditions.js';
import type { Stack } from '../../model/records.js';
import type { Blueprint } from '../../model/spec.js';
import { type Job, mayHaveBalancer, stackIn } from './context.js';

/** Ranges that are meant for an internal load balancer must not open a public one that it replaces. */
export function wouldExposeOldOne({ run, state, errors }: Job, wanted: Blueprint): boolean {
  if (wanted.spec.scheme !== 'internal') return false;
  const replaced = ({ phase }: Stack): boolean =>
    phase === 'serving'
      ? stackIn(state, 'incoming') !== undefined
      : phase === 'outgoing' || phase === 'removing';
  if (!state.stacks.some((stack) => replaced(stack) && wouldAdmitMore(stack, wanted))) return false;
  run.requeueIn(run.timings.waitPoll);
  errors.push({
    reason: PROGRESS.updating,
    message:
      'The edit waits until the old, internet-facing load balancer is deleted. Neither has a security group, so the new source ranges would get in through that one too.',
  });
  return true;
}

function wouldAdmitMore(old: Stack, wanted: Blueprint): boolean {
  const { scheme, security } = old.blueprint.spec;
  if (!mayHaveBalancer(old) || scheme === 'internal' || security.mode !== 'none') return false;
  const admitted = [
    ...wanted.placement.vpcCidrs,
    ...trafficRanges(old.blueprint),
    // After a lost ledger only its rules tell.
    ...old.held.grants.map((grant) => parseRule(grant).source),
  ];
  return trafficRanges(wanted).some((range) => !admitted.some((wide) => cidrContains(wide, range)));
}
