import { Metrics, MetricUnit } from '@aws-lambda-powertools/metrics';
import type { Cloud } from '../../aws/cloud.js';
import { errorKind } from '../../aws/errors.js';
import { type Counter, METRIC_NAMESPACE, type Measurements } from '../../config/metrics.js';
import type { Log, Runtime } from './runtime.js';

type Count = (counter: Counter, by?: number) => void;

interface Client {
  send(...given: unknown[]): Promise<unknown>;
}

/** Writes one log line in the embedded metric format, which costs no call and needs no rights. */
export function emfPublisher(deployment: string): Runtime['publish'] {
  const metrics = new Metrics({ namespace: METRIC_NAMESPACE, serviceName: deployment });
  return (measurements) => {
    for (const [name, value] of Object.entries(measurements)) {
      metrics.addMetric(name, MetricUnit.Count, value);
    }
    metrics.publishStoredMetrics();
  };
}

/** Runs one invocation with its AWS calls and drift counted, and `fields` on each of its log lines. */
export async function metered<Result>(
  runtime: Runtime,
  invocation: (runtime: Runtime) => Promise<Result>,
  fields: Record<string, unknown> = {},
): Promise<Result> {
  const counts: Measurements = {};
  const count: Count = (counter, by = 1) => {
    counts[counter] = (counts[counter] ?? 0) + by;
  };
  const log =
    (level: keyof Log): Log['info'] =>
    (message, own) => {
      if (own.reason === 'Drift') count('DriftFound');
      runtime.logger[level](message, { ...own, ...fields });
    };
  try {
    return await invocation({
      ...runtime,
      logger: { debug: log('debug'), info: log('info'), warn: log('warn'), error: log('error') },
      cloud: (settings) => countedCloud(runtime.cloud(settings), count),
    });
  } finally {
    if (Object.keys(counts).length > 0) runtime.publish(counts);
  }
}

function countedCloud(cloud: Cloud, count: Count): Cloud {
  const counted = (client: Client): Client => ({
    async send(...given) {
      try {
        const output = await client.send(...given);
        count('AwsCalls', attemptsOf(output));
        return output;
      } catch (error) {
        count('AwsCalls', attemptsOf(error));
        if (errorKind(error) === 'throttled') count('ThrottledCalls');
        throw error;
      }
    },
  });
  const clients = Object.entries(cloud).map(([name, client]) => [name, counted(client)]);
  return Object.fromEntries(clients) as Cloud;
}

/** The SDK's own retries spend the account's budget too. */
function attemptsOf(outcome: unknown): number {
  return (outcome as { $metadata?: { attempts?: number } } | undefined)?.$metadata?.attempts ?? 1;
}
