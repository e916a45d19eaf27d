import { bisect } from '../bisect.js';
import type { Delays } from './options.js';

/** `exact` is a view from behind the API, where nothing lags. */
export type Access = 'read' | 'write' | 'exact';

/** The model's time. There are no timers: what is due happens when someone next looks. */
export class Timeline {
  access: Access = 'exact';
  /** Rises whenever anything may have changed. */
  version = 0;
  now: number;
  readonly #clock: () => number;
  /** Latest first. */
  readonly #events: { at: number; happen?: () => void }[] = [];

  constructor(
    clock: () => number,
    public delays: Delays,
  ) {
    this.#clock = clock;
    this.now = clock();
  }

  /** Without `happen`, only marks a moment at which derived state changes. */
  schedule(at: number, happen?: () => void): void {
    const index = bisect(this.#events, (event) => event.at > at);
    if (happen || this.#events[index]?.at !== at) this.#events.splice(index, 0, { at, happen });
  }

  /** Catches up with the clock, then runs `work` at that instant. */
  run<Result>(access: Access, work: () => Result): Result {
    const present = Math.max(this.now, this.#clock());
    for (let next = this.#events.at(-1); next && next.at <= present; next = this.#events.at(-1)) {
      this.#events.pop();
      this.now = Math.max(this.now, next.at);
      this.version++;
      next.happen?.();
    }
    this.now = present;
    return this.as(access, work);
  }

  as<Result>(access: Access, work: () => Result): Result {
    const outer = this.access;
    this.access = access;
    try {
      return work();
    } finally {
      this.access = outer;
    }
  }
}
