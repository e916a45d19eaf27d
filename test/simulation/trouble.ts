/** When faults last struck, and so from when each promise about time holds again. */

export const MINUTE = 60_000;
/** The longest backoff, and the time from one inventory to the next. */
export const RECOVERY_MS = 5 * MINUTE;
/** A record's first audit can be a minute later than the interval. */
export const AUDIT_MS = 11 * MINUTE;

const NEVER = Number.NEGATIVE_INFINITY;

export class Trouble {
  /** Of faults that can keep the centre from hearing, working or speaking for any Service. */
  struckAt = NEVER;
  /** When the last of the faults that last is over. */
  endsAt = NEVER;
  /** Whether there has been any fault since the last rest. */
  sinceRest = false;
  /** Set while the ledger is behind and nothing need show that. */
  unnoticed = false;
  /** By tenant or site. */
  #marks = { doubted: new Map(), refused: new Map(), drifted: new Map() };
  #lasting = new Map();

  constructor(world) {
    this.world = world;
  }

  strike(forMs = 0) {
    this.sinceRest = true;
    this.struckAt = Math.max(this.struckAt, this.world.clock.now() + forMs);
  }

  /** `doubted`: its own annotation was edited. `refused`: AWS denied it a call. `drifted`: a hand edit. */
  mark(kind, subject) {
    this.sinceRest = true;
    this.#marks[kind].set(subject, this.world.clock.now());
  }

  /** Calls `set(true)` now, and `set(false)` once no fault of this name is left. */
  last(name, ms, set) {
    const { clock } = this.world;
    this.sinceRest = true;
    this.endsAt = Math.max(this.endsAt, clock.now() + ms);
    this.#lasting.set(name, (this.#lasting.get(name) ?? 0) + 1);
    set(true);
    clock.after(ms, () => {
      this.#lasting.set(name, this.#lasting.get(name) - 1);
      if (this.#lasting.get(name) === 0) set(false);
    });
  }

  /** Recovery needs the sweep, and finding drift needs an audit that works. Call it as time passes. */
  carryOver() {
    const now = this.world.clock.now();
    const { sweepStopped } = this.world;
    if (this.unnoticed || (sweepStopped && now < this.struckAt + RECOVERY_MS)) this.strike();
    for (const [subject, at] of this.#marks.drifted) {
      if (now >= at + AUDIT_MS) continue;
      const blind = sweepStopped ? now : Math.max(this.struckAt, this.#at('refused', subject));
      this.#marks.drifted.set(subject, Math.max(at, blind));
    }
  }

  /** When a fault last gave this Service's problems a reason to come or go. */
  stirredAt(tenant) {
    return Math.max(this.struckAt + RECOVERY_MS, this.#unseenUntil(tenant));
  }

  /** From when the Service's conditions must be true to AWS. */
  speaksFrom(tenant) {
    return Math.max(this.stirredAt(tenant), this.#at('doubted', tenant) + RECOVERY_MS);
  }

  /** From when nothing keeps the Service's work from being done. */
  worksFrom(tenant) {
    return Math.max(this.speaksFrom(tenant), this.#at('refused', tenant) + RECOVERY_MS);
  }

  #unseenUntil(tenant) {
    return this.#at('drifted', tenant) + AUDIT_MS;
  }

  #at(kind, subject) {
    const marks = this.#marks[kind];
    return Math.max(marks.get(subject) ?? NEVER, marks.get(subject.site) ?? NEVER);
  }
}
