/**
 * The only writer of `unsure` and `drifted`. Changes are planned against what the ledger remembers
 * of AWS, so they cost no reads. A stack is read in an audit or when that memory may be stale.
 */

import type { Timings } from '../config/timings.js';
import type { Stack } from '../model/records.js';

const set = (stack: Stack, fields: Partial<Stack>): Stack => Object.assign(stack, fields);

/** Nothing is revoked or retired until AWS has been read again. */
export function markStale(stack: Stack, wroteAt = stack.wroteAt): void {
  set(stack, { unsure: true, wroteAt });
}

export function markStaleIf(stack: Stack, stale: boolean): void {
  set(stack, { unsure: stack.unsure || stale });
}

/** `disowned`: resources whose tags have changed, so that no read can be relied on. */
export function markRead(stack: Stack, now: number, disowned: string[] = []): void {
  const unsure = disowned.length > 0 || undefined;
  set(stack, { unsure, disowned: unsure && disowned, drifted: true, observedAt: now });
}

/** Whatever differs from the blueprint from here on is the Service's edit, and not drift. */
export function markUndrifted(stack: Stack): void {
  set(stack, { drifted: undefined });
}

/** Until then a read could still hide the last write. */
export function readableAt({ wroteAt = 0 }: Stack, { readLag }: Timings): number {
  return wroteAt + readLag;
}

/** A create of unknown outcome may still land. */
export function hasOpenIntent({ resources }: Stack): boolean {
  return resources.some(({ id }) => !id);
}

export function needsRead(stack: Stack, now: number, { waitPoll }: Timings): boolean {
  const intentDue = hasOpenIntent(stack) && (stack.observedAt ?? 0) + waitPoll <= now;
  return stack.unsure === true || intentDue;
}
