/** `fairlead local`: chooses the cluster and the AWS side from the flags, and runs until aborted. */
import { join } from 'node:path';
import { loadFleet, selectCluster } from '../config/fleet.js';
import { InputError } from '../config/input-error.js';
import type { Log } from '../control/runtime/runtime.js';
import { kubeconfigAccess } from '../forwarder/kubernetes/access.js';
import { KubernetesCluster } from '../forwarder/kubernetes/kubernetes-cluster.js';
import { type Cluster, reasonOf } from '../forwarder/ports.js';
import { serveAwsModel } from './aws/index.js';
import { MemoryCluster } from './cluster/memory-cluster.js';
import { ManifestWatch } from './cluster/watch-manifests.js';
import { embeddedAws } from './embedded-aws.js';
import { lineLog } from './line-log.js';
import { startRunner } from './runner.js';
import { SAMPLE_FLEET, supplySampleNodes } from './sample.js';
import { serviceNews } from './service-news.js';
import { checkTableFolder } from './services/table.js';
import { serveSignpost } from './signpost.js';
import { tapped } from './tap.js';

export interface SessionFlags {
  config?: string;
  cluster?: string;
  kubeconfig?: string;
  /** Unused with a kubeconfig. */
  manifests: string;
  awsEndpoint?: string;
  stateDir?: string;
  timeScale: number;
  verbose?: boolean;
}

export interface Output {
  print(line: string): void;
  /** For what goes wrong, and the log. */
  complain(line: string): void;
}

interface OpenCluster {
  cluster: Cluster;
  source: string;
  close(): void;
}

const MODEL_IS_NOT_KEPT =
  '--state-dir keeps the ledger but not the embedded AWS model, which starts empty every time. ' +
  'After a restart the load balancers on record are missing, and the next audit builds new ones. ' +
  'To keep the AWS side too, use --aws-endpoint.';

export async function runSession(
  flags: SessionFlags,
  { print, complain }: Output,
  stopped: Promise<void>,
): Promise<void> {
  const { timeScale, stateDir } = flags;
  const warn = (message: string): void => complain(`warning: ${message}`);
  const log = lineLog(complain, flags.verbose);
  const fleet = flags.config === undefined ? SAMPLE_FLEET : loadFleet(flags.config);
  fleet.warnings.forEach(warn);
  const served = selectCluster(fleet, flags.cluster);
  const { name, region, vpcId } = served.settings;
  const ledgerPath = stateDir && join(stateDir, 'ledger');
  if (ledgerPath) await checkTableFolder(ledgerPath);

  const cleanups: (() => unknown)[] = [];
  try {
    const opened = flags.kubeconfig
      ? await realCluster(flags.kubeconfig, log)
      : folderCluster(flags, name, region, warn);
    cleanups.push(opened.close);
    let cluster = tapped(
      opened.cluster,
      serviceNews((service, news) => print(`${service}: ${news}`)),
    );

    let { awsEndpoint } = flags;
    if (!awsEndpoint) {
      const { model, mirror } = embeddedAws(served, timeScale);
      // Nothing reads the model's record of calls here, and it would grow without end.
      model.afterCall(() => model.calls.splice(0));
      const server = await serveAwsModel(model);
      cleanups.push(server.close);
      awsEndpoint = server.endpoint;
      cluster = tapped(cluster, mirror);
      if (stateDir) warn(MODEL_IS_NOT_KEPT);
    }

    print(`Cluster ${name} (${region}, ${vpcId}), from ${opened.source}`);
    const runner = await startRunner({
      deployment: fleet.name,
      served,
      cluster,
      awsEndpoint,
      ledgerPath,
      timeScale,
      log,
    });
    cleanups.push(runner.stop);
    const { endpoints, queueUrlPrefix, stateMachineArn } = runner.services;
    const signpost = await serveSignpost({
      ...{ deployment: fleet.name, region, timeScale },
      ...{ endpoints, awsEndpoint, queueUrlPrefix, stateMachineArn },
    });
    cleanups.push(signpost.close);
    print(`To run an operator's command against it: fairlead status --local ${signpost.url}`);
    print('To look around with the aws command:');
    for (const [key, value] of Object.entries(runner.services.environment(awsEndpoint))) {
      if (key.startsWith('AWS_')) print(`  export ${key}=${value}`);
    }
    if (await Promise.race([runner.ready.then(() => true), stopped])) print('fairlead: ready');
    await stopped;
  } finally {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
  print('fairlead: stopped');
}

async function realCluster(kubeconfig: string, log: Log): Promise<OpenCluster> {
  const access = await kubeconfigAccess(kubeconfig).catch((cause: unknown) => {
    throw new InputError(reasonOf(cause), { cause });
  });
  const cluster = new KubernetesCluster(access, { log });
  return { cluster, source: access.server, close: () => cluster.close() };
}

function folderCluster(
  { manifests, stateDir, awsEndpoint }: SessionFlags,
  name: string,
  region: string,
  onProblem: (message: string) => void,
): OpenCluster {
  const cluster = new MemoryCluster({ name });
  const stateFile = stateDir && join(stateDir, `cluster-${name}.json`);
  const watch = new ManifestWatch(manifests, cluster, { onProblem, stateFile });
  if (!awsEndpoint) supplySampleNodes(cluster, region);
  else if (cluster.list('Node').length === 0) {
    onProblem(`${manifests} has no Nodes. Add some whose providerID names an instance.`);
  }
  return { cluster, source: manifests, close: () => watch.stop() };
}
