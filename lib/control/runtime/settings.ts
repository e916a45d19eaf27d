import {
  GetParameterCommand,
  GetParametersByPathCommand,
  type SSMClient,
} from '@aws-sdk/client-ssm';
import { allPages } from '../../aws/cloud.js';
import { unless } from '../../aws/errors.js';
import { type ClusterSettings, clusterSettingsSchema } from '../../config/settings.js';
import { without } from '../../model/observed.js';

export interface SettingsStore {
  /** Undefined for a cluster that is not, or no longer, in the fleet. */
  get(cluster: string): Promise<ClusterSettings | undefined>;
  names(): Promise<string[]>;
}

/** After a failed read, the last value serves for this part of the cache's time before the next. */
const PAUSE_AFTER_FAILURE = 1 / 6;

/** The last value of one read from SSM. Concurrent callers share one call. */
class Remembered<Value> {
  #last: { value: Value; until: number } | undefined;
  #reading: Promise<Value> | undefined;

  get value(): Value | undefined {
    return this.#last?.value;
  }

  set(value: Value, freshMs: number): void {
    this.#last = { value, until: Date.now() + freshMs };
  }

  /** `read` calls `set`. If it fails, the last value serves for `pauseMs`. */
  async get(read: () => Promise<Value>, pauseMs: number, onStale: OnStale): Promise<Value> {
    if (this.#last && this.#last.until > Date.now()) return this.#last.value;
    this.#reading ??= read()
      .catch((error: unknown) => {
        if (!this.#last) throw error;
        onStale(error);
        this.set(this.#last.value, pauseMs);
        return this.#last.value;
      })
      .finally(() => {
        this.#reading = undefined;
      });
    return this.#reading;
  }
}

type OnStale = (error: unknown) => void;

/** Each cluster's stack holds its settings as a parameter under `path`. */
export function ssmSettings(
  ssm: SSMClient,
  path: string,
  cacheMs: number,
  onStale: OnStale = () => {},
): SettingsStore {
  const pauseMs = cacheMs * PAUSE_AFTER_FAILURE;
  const fleet = new Remembered<string[]>();
  const parameters = new Map<string, Remembered<string | undefined>>();
  function parameterOf(cluster: string): Remembered<string | undefined> {
    const parameter = parameters.get(cluster) ?? new Remembered();
    parameters.set(cluster, parameter);
    return parameter;
  }

  async function readOne(cluster: string): Promise<string | undefined> {
    const command = new GetParameterCommand({ Name: `${path}/${cluster}` });
    const found = await unless('notFound', ssm.send(command));
    if (found) {
      const json = found.Parameter?.Value ?? '';
      parameterOf(cluster).set(json, cacheMs);
      return json;
    }
    // Absence is not remembered: a failed read must never pass for a cluster that has left.
    parameters.delete(cluster);
    if (fleet.value?.includes(cluster)) fleet.set(without(fleet.value, [cluster]), 0);
    return undefined;
  }

  async function readAll(): Promise<string[]> {
    const found = await allPages(async (NextToken) => {
      const page = await ssm.send(new GetParametersByPathCommand({ Path: path, NextToken }));
      return [page.Parameters, page.NextToken];
    });
    const names = found.map(({ Name = '', Value = '' }) => {
      const cluster = Name.slice(path.length + 1);
      parameterOf(cluster).set(Value, cacheMs);
      return cluster;
    });
    for (const gone of without([...parameters.keys()], names)) parameters.delete(gone);
    fleet.set(names, 0);
    return names;
  }

  return {
    async get(cluster) {
      const json = await parameterOf(cluster).get(() => readOne(cluster), pauseMs, onStale);
      return json === undefined ? undefined : clusterSettingsSchema.parse(JSON.parse(json));
    },
    names: async () => [...(await fleet.get(readAll, pauseMs, onStale))],
  };
}
