/**
 * Lets audits that run side by side share their reads by name. A read is held until every audit
 * that is still reading has one held, so no timer is needed.
 */
import type { Cloud } from './cloud.js';
import { errorKind } from './errors.js';
import { asMergeable, comesBetweenMergeable, type MergeableRead } from './mergeable-reads.js';

type Command = { input: object };
type Output = Record<string, unknown>;

interface Held extends MergeableRead {
  reader: Reader;
  /** Makes the caller's own call. */
  alone(): Promise<object>;
  settle(output: Promise<object>): void;
}

export interface Reader {
  cloud: Cloud;
  /** Must be called when the reader's work ends, however it ends. */
  leave(): void;
}

export class MergedReads {
  readonly #reading = new Set<Reader>();
  #held: Held[] = [];

  /** Every reader acts with the rights of `cloud`. */
  constructor(private readonly cloud: Cloud) {}

  join(): Reader {
    const clients = Object.entries(this.cloud).map(([name, client]) => [
      name,
      { send: (command: Command) => this.#send(reader, command, () => client.send(command)) },
    ]);
    const reader: Reader = {
      cloud: Object.fromEntries(clients),
      leave: () => {
        if (this.#reading.delete(reader)) this.#flushSoon();
      },
    };
    this.#reading.add(reader);
    return reader;
  }

  #send(reader: Reader, command: Command, alone: Held['alone']): Promise<object> {
    const read = this.#reading.has(reader) ? asMergeable(command) : undefined;
    if (!read) {
      // One that has gone on to details or repairs may take long, so nobody waits for it.
      if (!comesBetweenMergeable(command)) reader.leave();
      return alone();
    }
    this.#flushSoon();
    return new Promise((settle) => this.#held.push({ ...read, reader, alone, settle }));
  }

  /** Once every promise that can run has run, so that a reader's parallel reads are all held. */
  #flushSoon(): void {
    queueMicrotask(() => process.nextTick(() => this.#flush()));
  }

  #flush(): void {
    const waiting = new Set(this.#held.map(({ reader }) => reader));
    if ([...this.#reading].some((reader) => !waiting.has(reader))) return;
    for (const reads of packed(this.#held.splice(0))) {
      const merged = readTogether(this.cloud, reads);
      for (const [index, read] of reads.entries())
        read.settle(merged.then((outputs) => outputs?.[index] ?? read.alone()));
    }
  }
}

const namesOf = (reads: Held[]): string[] => [...new Set(reads.flatMap(({ names }) => names))];

/** The reads of each call. No read is split between calls. */
function packed(held: Held[]): Held[][] {
  const calls: Held[][] = [];
  for (const read of held) {
    const call = calls.find(
      (reads) => reads[0]?.kind === read.kind && namesOf([...reads, read]).length <= read.most,
    );
    if (call) call.push(read);
    else calls.push([read]);
  }
  return calls;
}

/** Each read's own output, or undefined if each must make its own call. */
async function readTogether(cloud: Cloud, reads: Held[]): Promise<Output[] | undefined> {
  const [first, second] = reads;
  if (!first || !second) return undefined;
  const { list, nameField } = first;
  const names = namesOf(reads);
  let output: Output;
  try {
    output = (await first.send(cloud, names)) as Output;
  } catch (error) {
    // More calls would only make these worse. Each audit is tried again by itself.
    if (['throttled', 'unknown'].includes(errorKind(error))) throw error;
    // One unknown name or one denied resource fails the whole call, and must harm only its owner.
    return undefined;
  }
  const items = (output[list] ?? []) as Output[];
  const among = (wanted: string[]) => (item: Output) => wanted.includes(item[nameField] as string);
  if (output.NextMarker || output.NextToken || !items.every(among(names))) return undefined;
  return reads.map((read) => ({
    ...output,
    [list]: structuredClone(items.filter(among(read.names))),
  }));
}
