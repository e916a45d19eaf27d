/** One problem gives one Event, and a Service at rest gets none. */
import { MINUTE } from './trouble.js';

export class EventBound {
  /** The last warning of each reason: when it came, and what had happened by then. */
  #warned = new Map();
  #ends = 0;
  #problems = [];
  #restingSince = undefined;

  constructor(tenant) {
    this.tenant = tenant;
  }

  /** `problems` says of each kind of problem whether the Service has it now. */
  note(now, problems, resting) {
    if (this.#problems.some((had, index) => had && !problems[index])) this.#ends++;
    this.#problems = problems;
    this.#restingSince = resting ? (this.#restingSince ?? now) : undefined;
  }

  /** Returns what is wrong with an Event that arrives now. */
  judge(now, { type, reason, message }) {
    const { stage, editedAt, changedAt } = this.tenant;
    const { trouble } = stage;
    const calmFrom = Math.max(this.#restingSince ?? now, changedAt, trouble.worksFrom(this.tenant));
    if (now > calmFrom + MINUTE) return `gets an Event at rest: ${reason}: ${message}`;
    if (type !== 'Warning') return undefined;

    const last = this.#warned.get(reason);
    this.#warned.set(reason, { at: now, ends: this.#ends, message });
    // One reply may tell of several fields, each of which is a problem of its own.
    if (!last || (last.at === now && last.message !== message)) return undefined;
    // A cause just before the last warning may not have reached the centre by then.
    const since = (at) => at > last.at - MINUTE;
    const anew =
      since(editedAt) ||
      since(trouble.speaksFrom(this.tenant)) ||
      (this.#ends > last.ends && since(Math.max(changedAt, stage.deniedAt ?? 0)));
    return anew ? undefined : `is told twice of ${reason}: "${last.message}", then "${message}"`;
  }
}
