import { IdIndex, type Keys } from './id-index.js';
import type { Timeline } from './timeline.js';
import { deepFreeze } from './values.js';

/** The rows that have one of these keys. The index `id` stands for the rows' own IDs. */
export interface Lookup {
  index: string;
  keys: string[];
}

/** What readers see instead of a row until a change has spread. */
interface Stale<Row> {
  id: string;
  row: Row | undefined;
  until: number;
}

const EVERY_ROW = ['*'];

/**
 * Frozen rows with eventual consistency. `get`, `all`, `by` and `count` never lag; `find`,
 * `visible`, `visibleBy` and `scan` lag as AWS would for the call that is under way.
 */
export class Table<Row, Index extends string = never> {
  readonly #timeline: Timeline;
  readonly #rows = new Map<string, Row>();
  readonly #whole = new IdIndex<Row>(() => EVERY_ROW);
  readonly #indexes = new Map<string, IdIndex<Row>>([['*', this.#whole]]);
  /** Oldest first, by ID and all together. */
  readonly #stale = new Map<string, Stale<Row>[]>();
  readonly #expiring = new Set<Stale<Row>>();
  readonly #usableAt = new Map<string, number>();
  #all?: Row[];

  constructor(timeline: Timeline, indexes?: Record<Index, Keys<Row>>) {
    this.#timeline = timeline;
    for (const [name, keysOf] of Object.entries<Keys<Row>>(indexes ?? {})) {
      this.#indexes.set(name, new IdIndex(keysOf));
    }
  }

  get size(): number {
    return this.#rows.size;
  }

  get(id = ''): Row | undefined {
    return this.#rows.get(id);
  }

  /** Frozen, and the same list until the table changes. */
  all(): Row[] {
    this.#all ??= Object.freeze([...this.#rows.values()]) as Row[];
    return this.#all;
  }

  by(index: Index, key = ''): Row[] {
    const ids = this.#indexes.get(index)?.present(key)?.ids ?? [];
    return Array.from(ids, (id) => this.#rows.get(id) as Row);
  }

  count(index: Index, key = ''): number {
    return this.#indexes.get(index)?.present(key)?.ids.size ?? 0;
  }

  find(id = ''): Row | undefined {
    const { access, now } = this.#timeline;
    if (access === 'write' && (this.#usableAt.get(id) ?? now) > now) return undefined;
    const stale = access === 'read' ? this.#stale.get(id) : undefined;
    const older = stale?.find(({ until }) => until > now);
    return older ? older.row : this.#rows.get(id);
  }

  visible(): Row[] {
    return this.#visibleIn(this.#whole, '*');
  }

  visibleBy(index: Index, key = ''): Row[] {
    return this.#visibleIn(this.#indexes.get(index), key);
  }

  /**
   * The rows beyond an ID, in ID order. It follows only the narrowest of the look-ups that it has
   * an index for, so the caller still has to test each row.
   */
  *scan(lookups: Lookup[], after: string): Generator<Row> {
    const sizeOf = ({ index, keys }: Lookup) =>
      keys.reduce((sum, key) => sum + (index === 'id' ? 1 : this.count(index as Index, key)), 0);
    const narrowest = lookups
      .filter(({ index }) => index === 'id' || this.#indexes.has(index))
      .reduce((a, b) => (sizeOf(b) <= sizeOf(a) ? b : a), { index: '*', keys: EVERY_ROW });
    let last: string | undefined;
    for (const id of this.#idsAfter(narrowest, after)) {
      const row = id === last ? undefined : this.find(id);
      last = id;
      if (row) yield row;
    }
  }

  put<Given extends Row>(id: string, row: Given): Given {
    this.#replace(id, deepFreeze(row));
    return row;
  }

  /** Does nothing if the row has gone. */
  update(id: string | undefined, changes: Partial<Row>): void {
    const row = this.get(id);
    if (id && row) this.put(id, { ...row, ...changes });
  }

  delete(id = ''): void {
    if (this.#rows.has(id)) this.#replace(id, undefined);
  }

  #visibleIn(index: IdIndex<Row> | undefined, key: string): Row[] {
    this.#expire();
    return [...(index?.present(key)?.ids ?? []), ...(index?.former(key) ?? [])]
      .flatMap((id) => this.find(id) ?? [])
      .filter((row) => index?.keysOf(row).includes(key));
  }

  /** Sorted, perhaps with repeats. */
  #idsAfter({ index: name, keys }: Lookup, after: string): string[] {
    this.#expire();
    const index = this.#indexes.get(name);
    const runs = keys.map((key) => index?.present(key)?.sortedAfter(after) ?? []);
    const others = index ? keys.flatMap((key) => index.former(key)) : keys;
    if (runs.length === 1 && others.length === 0) return runs[0] ?? [];
    return others
      .filter((id) => id > after)
      .concat(...runs)
      .sort();
  }

  #replace(id: string, row: Row | undefined): void {
    const before = this.#rows.get(id);
    if (row) this.#rows.set(id, row);
    else this.#rows.delete(id);
    for (const index of this.#indexes.values()) index.move(id, before, row);
    this.#all = undefined;
    this.#timeline.version++;
    this.#lag(id, before, row);
  }

  #lag(id: string, before: Row | undefined, after: Row | undefined): void {
    const { access, now, delays } = this.#timeline;
    this.#expire();
    if (!after || access === 'exact') this.#usableAt.delete(id);
    if (access === 'exact') {
      for (const stale of this.#stale.get(id) ?? []) this.#forget(stale);
      return;
    }
    if (!before && delays.referenceLagMs > 0) this.#usableAt.set(id, now + delays.referenceLagMs);
    const lag = before ? delays.editLagMs : delays.readLagMs;
    if (lag === 0) return;
    const stale = { id, row: before, until: now + lag };
    this.#stale.set(id, [...(this.#stale.get(id) ?? []), stale]);
    this.#expiring.add(stale);
    for (const index of this.#indexes.values()) index.remember(stale);
  }

  /** Only tidies up: `find` looks at the time itself. */
  #expire(): void {
    for (const stale of this.#expiring) {
      if (stale.until > this.#timeline.now) return;
      this.#forget(stale);
    }
  }

  #forget(stale: Stale<Row>): void {
    const rest = this.#stale.get(stale.id)?.filter((other) => other !== stale) ?? [];
    if (rest.length > 0) this.#stale.set(stale.id, rest);
    else this.#stale.delete(stale.id);
    this.#expiring.delete(stale);
    for (const index of this.#indexes.values()) index.forget(stale);
  }
}
