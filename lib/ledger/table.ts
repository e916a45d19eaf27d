/** The few things that the ledger asks of DynamoDB: single items, conditions, consistent reads. */

export interface Item {
  /** Unique to one write. */
  revision: string;
  /** The record, as JSON. */
  body: string;
  wakeAt?: number;
  /** Epoch seconds. */
  expiresAt?: number;
}

export interface Table {
  /** Differs between a table and a restored copy of it. Undefined if it cannot be told just now. */
  identity(): Promise<string | undefined>;
  get(partition: string, key: string): Promise<Item | undefined>;
  list(partition: string, keyPrefix: string): Promise<(Item & { key: string })[]>;
  /**
   * Replaces the item, or deletes it, if its revision is still `expected` (undefined: if there is
   * none). False when it is not.
   */
  swap(
    partition: string,
    key: string,
    expected: string | undefined,
    item: Item | undefined,
  ): Promise<boolean>;
  /** The keys due in this range, earliest first. The index lags, so they are only candidates. */
  waking(partition: string, from: number, to: number): Promise<{ key: string; wakeAt: number }[]>;
}
