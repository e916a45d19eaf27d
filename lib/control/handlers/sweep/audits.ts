/** Which audits a sweep queues, and how they are spread over its minute. */
import type { Waking } from '../../../ledger/ledger.js';
import { chunks } from '../../../messages/chunks.js';
import { inParallel } from '../../concern.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Scope } from '../../runtime/scope.js';

/**
 * Audits that one sweep may queue for one account and region. ELB refills ten calls a second, an
 * audit costs up to nine, and audits get a fifth.
 */
const AUDITS_PER_SWEEP = Math.floor((60 * 10) / 5 / 9);

/** An audit mostly waits for AWS, so several share an invocation. Five stay within ELB's burst. */
const AUDITS_TOGETHER = 5;

export interface Audit extends Waking {
  scope: Scope;
}

/** The audits that fall due before the next sweep. */
export async function auditsOf(scope: Scope): Promise<Audit[]> {
  const due = await scope.ledger.auditsDue(scope.now() + scope.timings.sweepInterval);
  return due.map((audit) => ({ ...audit, scope }));
}

/** The longest overdue go first and the rest wait, so the interval stretches when it must. */
export async function queueAudits(runtime: Runtime, audits: Audit[]): Promise<void> {
  const chosen = audits.sort((a, b) => a.at - b.at).slice(0, AUDITS_PER_SWEEP);
  const spacing = runtime.timings.sweepInterval / AUDITS_PER_SWEEP;
  const now = runtime.now();
  const batches = [...new Set(chosen.map(({ scope }) => scope))].flatMap((scope) =>
    chunks(
      chosen.filter((audit) => audit.scope === scope),
      AUDITS_TOGETHER,
    ),
  );
  let free = now;
  await inParallel(batches, async ([first, ...rest]) => {
    if (!first) return;
    const at = Math.max(free, first.at);
    free += (1 + rest.length) * spacing;
    const also = rest.map(({ key }) => key);
    await first.scope.queue(first.key, at, true, also);
  });
}
