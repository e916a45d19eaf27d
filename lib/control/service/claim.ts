import { dropClaim, isAnswered, stateClaim } from '../../ledger/claims.js';
import { isEmpty, joinAccess, NO_ACCESS } from '../../model/access.js';
import { sortedSet, without } from '../../model/observed.js';
import type { ClaimRecord, RequiredAccess } from '../../model/records.js';
import type { Job } from './context.js';

export type Granted = Pick<ClaimRecord, 'granted' | 'backendId' | 'refusal'>;

export function covers(
  { granted, backendId }: Granted,
  { backend, grants }: RequiredAccess,
): boolean {
  return (!backend || backendId !== undefined) && without(grants, granted).length === 0;
}

/** Claims what the stacks hold, and `extra`. An empty claim stays until its rules are revoked. */
export async function syncClaim(job: Job, extra: RequiredAccess = NO_ACCESS): Promise<Granted> {
  const { run, state, service } = job;
  const { ledger } = run.scope;
  const needs = joinAccess(extra, ...state.stacks.map(({ held }) => held));
  if (!state.claimed) {
    if (isEmpty(needs)) return { granted: [] };
    state.claimed = true;
    await run.save();
  }

  const claim = await stateClaim(ledger, service.uid, needs);
  const answered = isAnswered(claim);
  if (!answered && job.claimRevision !== claim.revision) await run.scope.askShared(service.uid);
  job.claimRevision = claim.revision;
  job.claimPending = !answered;
  if (claim.repaired && claim.repaired.at !== state.repairSeen) {
    state.repairSeen = claim.repaired.at;
    job.events.push({ type: 'Warning', reason: 'DriftRepaired', message: claim.repaired.message });
  }
  if (isEmpty(needs) && answered) {
    state.retiring = sortedSet([
      ...state.retiring,
      ...(claim.lastUserOf ? [claim.lastUserOf] : []),
    ]);
    await dropClaim(ledger, service.uid);
    job.claimRevision = undefined;
    state.claimed = undefined;
  }
  return claim;
}
