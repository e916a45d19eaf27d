/** Calls that stop before the invocation's time is up, and reads that go on in the next one. */
import { hashOf } from '../messages/hash.js';
import type { Journal } from '../model/records.js';
import type { Cloud } from './cloud.js';
import { errorCode, errorKind, OutOfTime } from './errors.js';

interface Command {
  input?: unknown;
  /** The third entry names the operation. A minified class's name does not. */
  schema?: unknown[];
}

type Send = (command: Command) => Promise<unknown>;

function intercept(cloud: Cloud, wrap: (send: Send, service: string) => Send): Cloud {
  const clients = Object.entries(cloud).map(([service, client]) => [
    service,
    { send: wrap((command) => client.send(command), service) },
  ]);
  return Object.fromEntries(clients) as Cloud;
}

/** Makes no call once `isLate`, and throws `OutOfTime` in its place. */
export function untilLate(cloud: Cloud, isLate: () => boolean): Cloud {
  return intercept(cloud, (send) => async (command) => {
    if (isLate()) throw new OutOfTime();
    return send(command);
  });
}

/** For reads only. Each answer goes into the journal, and a read that is in there is not made again. */
export function journalled(cloud: Cloud, { answers }: Journal): Cloud {
  return intercept(cloud, (send, service) => async (command) => {
    const key = hashOf([service, command.schema?.[2], command.input]);
    const known = answers[key];
    if (known?.missing)
      throw Object.assign(new Error('It was not found.'), { Code: known.missing });
    if (known) return structuredClone(known.output);
    try {
      const { $metadata: _, ...output } = (await send(command)) as Record<string, unknown>;
      answers[key] = { output };
      return output;
    } catch (error) {
      if (errorKind(error) === 'notFound') answers[key] = { missing: errorCode(error) };
      throw error;
    }
  });
}
