import {
  GetParameterCommand,
  GetParametersByPathCommand,
  type SSMClient,
} from '@aws-sdk/client-ssm';
import { allPages } from '../../aws/cloud.js';
import { unless } from '../../aws/errors.js';
import { type ClusterSettings, clusterSettingsSchema } from '../../config/settings.js';

export interface SettingsStore {
  /** Undefined for a cluster that is not, or no longer, in the fleet. */
  get(cluster: string): Promise<ClusterSettings | undefined>;
  names(): Promise<string[]>;
}

/** Each cluster's stack holds its settings as a parameter under `path`. */
export function ssmSettings(ssm: SSMClient, path: string, cacheMs: number): SettingsStore {
  const cache = new Map<string, { json: string; at: number }>();
  const remember = (cluster: string, json = ''): string => {
    cache.set(cluster, { json, at: Date.now() });
    return json;
  };
  return {
    async get(cluster) {
      const cached = cache.get(cluster);
      let json = cached && cached.at + cacheMs > Date.now() ? cached.json : undefined;
      if (json === undefined) {
        const command = new GetParameterCommand({ Name: `${path}/${cluster}` });
        const found = await unless('notFound', ssm.send(command));
        if (!found) return undefined;
        json = remember(cluster, found.Parameter?.Value);
      }
      return clusterSettingsSchema.parse(JSON.parse(json));
    },
    async names() {
      const parameters = await allPages(async (NextToken) => {
        const page = await ssm.send(new GetParametersByPathCommand({ Path: path, NextToken }));
        return [page.Parameters, page.NextToken];
      });
      return parameters.map(({ Name = '', Value }) => {
        const cluster = Name.slice(path.length + 1);
        remember(cluster, Value);
        return cluster;
      });
    },
  };
}
