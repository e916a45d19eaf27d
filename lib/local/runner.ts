/** The whole system in one process: a forwarder, the four handlers, and the services between them. */
import type { AwsService } from '../aws/clients.js';
import type { FleetCluster } from '../config/fleet.js';
import { deploymentNames, infrastructureNames } from '../config/names.js';
import {
  createDeleteSecurityGroupHandler,
  createIngestHandler,
  createReconcileHandler,
  createSweepHandler,
} from '../control/handlers/index.js';
import { createRuntime, type Log } from '../control/runtime/runtime.js';
import type { Cluster } from '../forwarder/ports.js';
import { runForwarder } from '../forwarder/run.js';
import { SqsQueues } from '../forwarder/sqs-queues.js';
import { type LocalServices, startLocalServices } from './services/index.js';
import { localClientConfig } from './services/loopback.js';

export interface RunnerOptions {
  deployment: string;
  served: Pick<FleetCluster, 'account' | 'settings'>;
  cluster: Cluster;
  /** Takes the ELB, EC2, ACM, STS and tagging calls. */
  awsEndpoint: string;
  ledgerPath?: string;
  timeScale: number;
  log: Log;
}

export interface Runner {
  services: LocalServices;
  /** Resolves once the forwarder is watching, or has been stopped. */
  ready: Promise<void>;
  /** Releases the Lease and lets running invocations finish. */
  stop(): Promise<void>;
}

export async function startRunner(options: RunnerOptions): Promise<Runner> {
  const { deployment, cluster, awsEndpoint, ledgerPath, timeScale, log } = options;
  const { account, settings } = options.served;
  const { name, region } = settings;
  const role = infrastructureNames(deployment).clusterRole(name);
  const services = await startLocalServices({
    deployment,
    region,
    clusters: [{ ...settings, roleArn: account && `arn:aws:iam::${account}:role/${role}` }],
    timeScale,
    ledgerPath,
    onError: (error) => log.error('A local service failed', { error }),
    onInvocation({ function: functionName, error }) {
      // DependencyViolation is expected: it makes the state machine wait and retry.
      if (error && error.name !== 'DependencyViolation') {
        log.error('An invocation failed', { function: functionName, error });
      }
    },
  });

  const { queueUrlPrefix, stateMachineArn } = services;
  const endpoints: Partial<Record<AwsService, string>> = services.endpoints;
  const clientConfig = (service: AwsService) =>
    localClientConfig(endpoints[service] ?? awsEndpoint, region);
  const runtime = createRuntime({
    deployment,
    queueUrlPrefix,
    stateMachineArn,
    timeScale,
    logger: log,
    clientConfig,
  });
  services.run({
    ingest: createIngestHandler(runtime),
    reconcile: createReconcileHandler(runtime),
    'delete-security-group': createDeleteSecurityGroupHandler(runtime),
    sweep: createSweepHandler(runtime),
  });

  const names = deploymentNames(deployment);
  const queues = new SqsQueues({
    eventsQueueUrl: queueUrlPrefix + names.eventsQueue(name),
    repliesQueueUrl: queueUrlPrefix + names.repliesQueue(name),
    client: clientConfig('sqs'),
    log,
  });
  const forwarder = runForwarder({ cluster, queues, timeScale, log });
  return {
    services,
    ready: forwarder.ready,
    async stop() {
      await forwarder.stop();
      queues.close();
      await services.close();
    },
  };
}
