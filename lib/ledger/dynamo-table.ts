import { gunzipSync, gzipSync } from 'node:zlib';
import {
  type AttributeValue,
  ConditionalCheckFailedException,
  DeleteItemCommand,
  DescribeTableCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  type QueryCommandInput,
} from '@aws-sdk/client-dynamodb';
import { TABLE } from '../config/names.js';
import type { Item, Table } from './table.js';

type Attributes = Record<string, AttributeValue>;

/** Writes are billed by the kilobyte. Smaller records stay readable in the console. */
const COMPRESS_ABOVE = 900;
/** DynamoDB's limit is 400 KB an item. */
const PART_BYTES = 380_000;
/** Parts this old that no item names were left by a writer that died. */
const ORPHAN_PART_MS = 15 * 60_000;

/** Far less than it takes to put a restored table in this one's place. */
const IDENTITY_CACHE_MS = 30_000;

const keyOf = (pk: string, sk: string): Attributes => ({ pk: { S: pk }, sk: { S: sk } });
const partsPartition = (partition: string, key: string): string => `parts#${partition}#${key}`;
const numberOf = (value: AttributeValue | undefined): number | undefined =>
  value?.N === undefined ? undefined : Number(value.N);

/**
 * A body too large for one item is split into parts named after its revision. They are written
 * before the item that names them, so a reader never sees half a record.
 */
export class DynamoTable implements Table {
  readonly #client: Pick<DynamoDBClient, 'send'>;
  readonly #name: string;
  #identity: { at: number; id: Promise<string | undefined> } | undefined;

  constructor(client: Pick<DynamoDBClient, 'send'>, name: string) {
    this.#client = client;
    this.#name = name;
  }

  identity(): Promise<string | undefined> {
    if (!this.#identity || this.#identity.at + IDENTITY_CACHE_MS < Date.now()) {
      const described = this.#client.send(new DescribeTableCommand({ TableName: this.#name }));
      // Work goes on without it: a restored table's records have also lain untouched, which is noticed.
      const id = described.then(({ Table }) => Table?.TableId).catch(() => undefined);
      this.#identity = { at: Date.now(), id };
    }
    return this.#identity.id;
  }

  async get(partition: string, key: string): Promise<Item | undefined> {
    for (let attempt = 0; attempt < 5; attempt++) {
      const { Item: stored } = await this.#client.send(
        new GetItemCommand({
          TableName: this.#name,
          Key: keyOf(partition, key),
          ConsistentRead: true,
        }),
      );
      const item = stored && (await this.#decode(partition, key, stored));
      if (!stored || item) return item;
    }
    throw new Error(`The ledger's record ${partition} ${key} is missing some of its parts.`);
  }

  async list(partition: string, keyPrefix: string): Promise<(Item & { key: string })[]> {
    const items: (Item & { key: string })[] = [];
    for (const stored of await this.#startingWith(partition, keyPrefix)) {
      const key = stored.sk?.S ?? '';
      const item = (await this.#decode(partition, key, stored)) ?? (await this.get(partition, key));
      if (item) items.push({ ...item, key });
    }
    return items;
  }

  async swap(
    partition: string,
    key: string,
    expected: string | undefined,
    item: Item | undefined,
  ): Promise<boolean> {
    const common = {
      TableName: this.#name,
      ReturnValues: 'ALL_OLD' as const,
      // `:own` is the SDK repeating a write whose reply was lost.
      ConditionExpression: `${expected ? 'revision = :expected' : 'attribute_not_exists(pk)'} OR revision = :own`,
      ExpressionAttributeValues: {
        ...(expected && { ':expected': { S: expected } }),
        ':own': { S: item?.revision ?? expected ?? '' },
      },
    };
    const stored = item && (await this.#encode(partition, key, item));
    const write = stored
      ? this.#client.send(new PutItemCommand({ ...common, Item: stored }))
      : this.#client.send(new DeleteItemCommand({ ...common, Key: keyOf(partition, key) }));
    const result = await write.catch((error) => {
      if (error instanceof ConditionalCheckFailedException) return undefined;
      throw error;
    });
    if (result?.Attributes?.parts || (result && stored?.parts)) {
      const stale = Date.now() - ORPHAN_PART_MS;
      await this.#dropParts(
        partition,
        key,
        (revision, at) => revision !== item?.revision && (revision === expected || at < stale),
      );
    } else if (stored?.parts) {
      await this.#dropParts(partition, key, (revision) => revision === item?.revision);
    }
    return result !== undefined;
  }

  async waking(
    partition: string,
    from: number,
    to: number,
  ): Promise<{ key: string; wakeAt: number }[]> {
    const found = await this.#query({
      IndexName: TABLE.wakeIndex.name,
      KeyConditionExpression: 'pk = :pk AND wakeAt BETWEEN :from AND :to',
      ExpressionAttributeValues: {
        ':pk': { S: partition },
        ':from': { N: String(from) },
        ':to': { N: String(to) },
      },
    });
    return found.map(({ sk, wakeAt }) => ({ key: sk?.S ?? '', wakeAt: numberOf(wakeAt) ?? 0 }));
  }

  async #encode(partition: string, key: string, item: Item): Promise<Attributes> {
    const head: Attributes = { ...keyOf(partition, key), revision: { S: item.revision } };
    if (item.wakeAt !== undefined) head.wakeAt = { N: String(item.wakeAt) };
    if (item.expiresAt !== undefined) head.expiresAt = { N: String(item.expiresAt) };
    if (item.body.length <= COMPRESS_ABOVE) return { ...head, json: { S: item.body } };
    const packed = gzipSync(item.body);
    if (packed.length <= PART_BYTES) return { ...head, gzip: { B: packed } };

    const parts = Math.ceil(packed.length / PART_BYTES);
    for (let index = 0; index < parts; index++) {
      const Item = {
        ...keyOf(partsPartition(partition, key), `${item.revision}#${`${index}`.padStart(3, '0')}`),
        gzip: { B: packed.subarray(index * PART_BYTES, (index + 1) * PART_BYTES) },
        writtenAt: { N: String(Date.now()) },
      };
      await this.#client.send(new PutItemCommand({ TableName: this.#name, Item }));
    }
    return { ...head, parts: { N: String(parts) } };
  }

  /** Undefined when a newer write has already removed the parts. */
  async #decode(partition: string, key: string, stored: Attributes): Promise<Item | undefined> {
    const revision = stored.revision?.S ?? '';
    const pieces = stored.parts
      ? await this.#startingWith(partsPartition(partition, key), `${revision}#`)
      : [stored];
    if (pieces.length !== (numberOf(stored.parts) ?? 1)) return undefined;
    const body =
      stored.json?.S ??
      gunzipSync(Buffer.concat(pieces.map(({ gzip }) => gzip?.B ?? new Uint8Array()))).toString();
    return { revision, body };
  }

  async #dropParts(
    partition: string,
    key: string,
    doomed: (revision: string, writtenAt: number) => boolean,
  ): Promise<void> {
    const pk = partsPartition(partition, key);
    const parts = await this.#query({
      KeyConditionExpression: 'pk = :pk',
      ExpressionAttributeValues: { ':pk': { S: pk } },
      ProjectionExpression: 'sk, writtenAt',
      ConsistentRead: true,
    });
    for (const { sk, writtenAt } of parts) {
      if (!doomed(sk?.S?.split('#')[0] ?? '', numberOf(writtenAt) ?? 0)) continue;
      const Key = keyOf(pk, sk?.S ?? '');
      await this.#client.send(new DeleteItemCommand({ TableName: this.#name, Key }));
    }
  }

  #startingWith(partition: string, prefix: string): Promise<Attributes[]> {
    return this.#query({
      KeyConditionExpression: 'pk = :pk AND begins_with(sk, :prefix)',
      ExpressionAttributeValues: { ':pk': { S: partition }, ':prefix': { S: prefix } },
      ConsistentRead: true,
    });
  }

  async #query(input: Omit<QueryCommandInput, 'TableName'>): Promise<Attributes[]> {
    const items: Attributes[] = [];
    let ExclusiveStartKey: Attributes | undefined;
    do {
      const page = await this.#client.send(
        new QueryCommand({ TableName: this.#name, ...input, ExclusiveStartKey }),
      );
      items.push(...(page.Items ?? []));
      ExclusiveStartKey = page.LastEvaluatedKey;
    } while (ExclusiveStartKey);
    return items;
  }
}
