import { setImmediate as nextTurn } from 'node:timers/promises';
import { bisect } from '../bisect.js';

interface Timer {
  at: number;
  fire: () => void;
}

/** Time that moves only from one timer to the next, so that hours pass in milliseconds. */
export class VirtualClock {
  #now = Date.UTC(2030, 0, 1);
  /** Latest first; of equal times, the one set first fires first. */
  readonly #timers: Timer[] = [];
  readonly #held: Promise<unknown>[] = [];

  readonly now = (): number => this.#now;

  after(ms: number, fire: () => void): void {
    const at = this.#now + Math.max(0, Math.ceil(ms));
    const index = bisect(this.#timers, (timer) => timer.at > at);
    this.#timers.splice(index, 0, { at, fire });
  }

  every(ms: number, fire: () => void): void {
    this.after(ms, () => {
      this.every(ms, fire);
      fire();
    });
  }

  sleep(ms: number): Promise<void> {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Time stands still until `work`, such as a real network call, has settled. */
  hold<Result>(work: Promise<Result>): Promise<Result> {
    this.#held.push(work.catch(() => {}));
    return work;
  }

  /** Runs until `done` or for `ms`, whichever is first, and says whether it was `done`. */
  async run(ms: number, done: () => boolean = () => false): Promise<boolean> {
    const end = this.#now + ms;
    for (;;) {
      // Lets every promise that the last timer released run as far as it can.
      await nextTurn();
      if (this.#held.length > 0) {
        await Promise.all(this.#held.splice(0));
        continue;
      }
      if (done()) return true;
      const next = this.#timers.at(-1);
      if (!next || next.at > end) break;
      this.#timers.pop();
      this.#now = next.at;
      next.fire();
    }
    this.#now = end;
    return done();
  }
}

/** Mulberry32: the same numbers in [0, 1) for the same seed. */
export function seededRandom(seed: number): () => number {
  let state = seed >>> 0;
  return () => {
    state = (state + 0x6d2b79f5) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}
