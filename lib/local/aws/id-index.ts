import { bisect } from '../bisect.js';

/** IDs in the order of their arrival, and on demand in sorted order. */
export class IdSet {
  readonly ids = new Set<string>();
  /** Built on first use, and kept sorted from then on. */
  #sorted?: string[];

  add(id: string): void {
    if (this.ids.has(id)) return;
    this.ids.add(id);
    this.#sorted?.splice(firstAfter(this.#sorted, id), 0, id);
  }

  delete(id: string): void {
    if (this.ids.delete(id)) this.#sorted?.splice(firstAfter(this.#sorted, id) - 1, 1);
  }

  sortedAfter(after: string): string[] {
    this.#sorted ??= [...this.ids].sort();
    return this.#sorted.slice(firstAfter(this.#sorted, after));
  }
}

function firstAfter(sorted: string[], id: string): number {
  return bisect(sorted, (other) => other <= id);
}

export type Keys<Row> = (row: Row) => (string | undefined)[];

/** The IDs of the rows that have each key, and of those that a lagging reader may see with it. */
export class IdIndex<Row> {
  readonly #present = new Map<string, IdSet>();
  readonly #former = new Map<string, Set<{ id: string }>>();

  constructor(readonly keysOf: Keys<Row>) {}

  present(key: string): IdSet | undefined {
    return this.#present.get(key);
  }

  /** The IDs of rows that have lost the key, though a lagging reader may still see it. */
  former(key: string): string[] {
    const present = this.#present.get(key)?.ids;
    const ids = [...(this.#former.get(key) ?? [])].map(({ id }) => id);
    return [...new Set(ids)].filter((id) => !present?.has(id));
  }

  move(id: string, before: Row | undefined, after: Row | undefined): void {
    const keys = this.#keys(after);
    for (const key of this.#keys(before)) {
      if (keys.includes(key)) continue;
      const ids = this.#present.get(key);
      ids?.delete(id);
      if (ids?.ids.size === 0) this.#present.delete(key);
    }
    for (const key of keys) {
      const ids = this.#present.get(key) ?? new IdSet();
      ids.add(id);
      this.#present.set(key, ids);
    }
  }

  remember(version: { id: string; row: Row | undefined }): void {
    for (const key of this.#keys(version.row)) {
      this.#former.set(key, (this.#former.get(key) ?? new Set()).add(version));
    }
  }

  forget(version: { id: string; row: Row | undefined }): void {
    for (const key of this.#keys(version.row)) {
      const versions = this.#former.get(key);
      versions?.delete(version);
      if (versions?.size === 0) this.#former.delete(key);
    }
  }

  #keys(row: Row | undefined): string[] {
    return row ? this.keysOf(row).filter((key) => key !== undefined) : [];
  }
}
