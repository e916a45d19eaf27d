/**
 * Makes a virtual world's table count DynamoDB's units, from items as `DynamoTable` stores them, and
 * throttle as DynamoDB does.
 */
import { DynamoTable } from '../../lib/ledger/dynamo-table.js';
import { sum } from './figures.js';

const WRITE_UNIT_BYTES = 1024;
const READ_UNIT_BYTES = 4096;
/** Two keys and a number. */
const INDEX_ENTRY_BYTES = 100;

/** What one partition serves in a second. The index has partitions of its own. */
const UNITS_A_SECOND = { reads: 3000, writes: 1000, indexReads: 3000, indexWrites: 1000 };
/** The SDK's DynamoDB client: four attempts, with full jitter on a doubling delay. */
const [ATTEMPTS, FIRST_DELAY_MS] = [4, 1000];

const units = (bytes, unit) => Math.max(1, Math.ceil(bytes / unit));

const valueBytes = ({ S, N, B }) =>
  B?.length ?? (N ? Math.ceil(N.length / 2) + 1 : Buffer.byteLength(S));

async function storedBytes(partition, key, item) {
  let bytes = 0;
  async function send({ input }) {
    const attributes = Object.entries(input.Item ?? {});
    bytes += sum(attributes.map(([name, value]) => name.length + valueBytes(value)));
    return {};
  }
  await new DynamoTable({ send }, 'meter').swap(partition, key, undefined, item);
  return bytes;
}

/** Each partition's units of the last second. No unused capacity is saved up for a burst. */
function partitions(clock) {
  const windows = new Map();
  function lastSecond(partition, kind) {
    const window = windows.get(`${partition} ${kind}`) ?? { spent: [], total: 0, peak: 0 };
    windows.set(`${partition} ${kind}`, window);
    while (window.spent[0]?.at <= clock.now() - 1000) window.total -= window.spent.shift().count;
    return window;
  }
  return {
    isFull: (partition, kind) => lastSecond(partition, kind).total >= UNITS_A_SECOND[kind],
    spend(partition, kind, count) {
      const window = lastSecond(partition, kind);
      window.spent.push({ at: clock.now(), count });
      window.total += count;
      window.peak = Math.max(window.peak, window.total);
    },
    /** The most write units in any second since the last call. */
    takePeak(partition) {
      const window = lastSecond(partition, 'writes');
      const { peak } = window;
      window.peak = 0;
      return peak;
    },
  };
}

export function meterTable({ runtime, clock, random }) {
  const { table } = runtime;
  const stored = new Map();
  const bytesOf = (partition, key) => stored.get(`${partition} ${key}`)?.bytes ?? 0;
  const used = { reads: 0, writes: 0, indexWrites: 0 };
  const load = partitions(clock);
  let throttled = 0;
  function spend(partition, kind, count) {
    used[kind === 'indexReads' ? 'reads' : kind] += count;
    load.spend(partition, kind, count);
  }
  /** Makes `request` as soon as an attempt finds room in the partition. */
  async function admitted(partition, kinds, request) {
    for (let attempt = 1; kinds.some((kind) => load.isFull(partition, kind)); attempt++) {
      throttled++;
      if (attempt === ATTEMPTS) {
        throw Object.assign(new Error('Throughput exceeds the capacity of the partition.'), {
          name: 'ProvisionedThroughputExceededException',
          $metadata: { httpStatusCode: 400, attempts: attempt },
        });
      }
      await clock.sleep(random() * FIRST_DELAY_MS * 2 ** (attempt - 1));
    }
    return request();
  }

  runtime.table = {
    identity: () => table.identity(),
    get: (partition, key) =>
      admitted(partition, ['reads'], () => {
        spend(partition, 'reads', units(bytesOf(partition, key), READ_UNIT_BYTES));
        return table.get(partition, key);
      }),
    list: (partition, prefix) =>
      admitted(partition, ['reads'], async () => {
        const items = await table.list(partition, prefix);
        const bytes = sum(items.map(({ key }) => bytesOf(partition, key)));
        spend(partition, 'reads', units(bytes, READ_UNIT_BYTES));
        return items;
      }),
    waking: (partition, ...range) =>
      admitted(partition, ['indexReads'], async () => {
        const found = await table.waking(partition, ...range);
        spend(
          partition,
          'indexReads',
          units(found.length * INDEX_ENTRY_BYTES, READ_UNIT_BYTES) / 2,
        );
        return found;
      }),
    // An index that cannot keep up throttles the table's writes.
    swap: (partition, key, expected, item) =>
      admitted(partition, ['writes', 'indexWrites'], async () => {
        const bytes = item ? await storedBytes(partition, key, item) : 0;
        const before = stored.get(`${partition} ${key}`);
        // The larger of the two is billed, and so is a write whose condition fails.
        spend(partition, 'writes', units(Math.max(bytes, before?.bytes ?? 0), WRITE_UNIT_BYTES));
        if (!(await table.swap(partition, key, expected, item))) return false;
        // Moving an entry in the index is a delete and a put.
        const entries = [before?.wakeAt, item?.wakeAt];
        if (entries[0] !== entries[1])
          spend(partition, 'indexWrites', entries.filter(Boolean).length);
        stored.set(`${partition} ${key}`, { bytes, wakeAt: item?.wakeAt });
        return true;
      }),
  };
  return {
    used,
    bytes: () => sum([...stored.values()].map(({ bytes }) => bytes)),
    throttled: () => throttled,
    takePeak: load.takePeak,
  };
}
