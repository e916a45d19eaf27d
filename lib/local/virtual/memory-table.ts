import type { Item, Table } from '../../ledger/table.js';

type Partitions = Map<string, Map<string, Item>>;

/** The ledger's table without DynamoDB, for runs on a virtual clock. */
export class MemoryTable implements Table {
  #partitions: Partitions = new Map();
  #tables = 1;

  async identity(): Promise<string> {
    return `table-${this.#tables}`;
  }

  async get(partition: string, key: string): Promise<Item | undefined> {
    return this.#partitions.get(partition)?.get(key);
  }

  async list(partition: string, keyPrefix: string): Promise<(Item & { key: string })[]> {
    return this.#items(partition)
      .filter(({ key }) => key.startsWith(keyPrefix))
      .sort((a, b) => (a.key < b.key ? -1 : 1));
  }

  async swap(
    partition: string,
    key: string,
    expected: string | undefined,
    item: Item | undefined,
  ): Promise<boolean> {
    const items = this.#partitions.get(partition) ?? new Map<string, Item>();
    if (items.get(key)?.revision !== expected) return false;
    if (item) items.set(key, item);
    else items.delete(key);
    this.#partitions.set(partition, items);
    return true;
  }

  async waking(
    partition: string,
    from: number,
    to: number,
  ): Promise<{ key: string; wakeAt: number }[]> {
    return this.#items(partition)
      .flatMap(({ key, wakeAt }) =>
        wakeAt !== undefined && wakeAt >= from && wakeAt <= to ? { key, wakeAt } : [],
      )
      .sort((a, b) => a.wakeAt - b.wakeAt);
  }

  /**
   * Returns a function that puts the table back as it is now: as a new table, like DynamoDB's own
   * restore, or with its items `copied` into this one.
   */
  backUp(): (how?: { copied?: boolean }) => void {
    const copy = structuredClone(this.#partitions);
    return ({ copied } = {}) => {
      this.#partitions = structuredClone(copy);
      if (!copied) this.#tables++;
    };
  }

  lose(): void {
    this.#partitions = new Map();
    this.#tables++;
  }

  #items(partition: string): (Item & { key: string })[] {
    return [...(this.#partitions.get(partition) ?? [])].map(([key, item]) => ({ ...item, key }));
  }
}
