import { loadFleet, selectCluster } from '../../config/fleet.js';
import { InputError } from '../../config/input-error.js';
import { infrastructureNames } from '../../config/names.js';
import { describeStack, findStack } from '../common/connect.js';
import { throwExplained } from '../common/failures.js';
import { printLine } from '../common/terminal.js';
import type { InstallOptions } from './command.js';
import { type ClusterOutputs, installScript } from './script.js';

export async function runInstall(
  name: string,
  options: InstallOptions,
  version: string,
): Promise<void> {
  const fleet = loadFleet(options.config);
  const cluster = selectCluster(fleet, name);
  const stackName = infrastructureNames(fleet.name).clusterStack(name);
  const outputs = await readOutputs(stackName, options).catch(throwExplained);
  const script = installScript({ ...options, deployment: fleet.name, cluster, outputs, version });
  for (const line of script) printLine(line);
}

async function readOutputs(StackName: string, options: InstallOptions): Promise<ClusterOutputs> {
  const { clientConfig, place } = await findStack(options);
  const stack = await describeStack(clientConfig, StackName);
  const output = (key: string): string => {
    const value = stack?.Outputs?.find(({ OutputKey }) => OutputKey === key)?.OutputValue;
    if (value) return value;
    const state = stack ? `is ${stack.StackStatus} and has no output ${key}` : 'does not exist';
    throw new InputError(`the stack ${StackName} (${place}) ${state}. Run: cdk deploy --all`);
  };
  return {
    eventsQueueUrl: output('EventsQueueUrl'),
    repliesQueueUrl: output('RepliesQueueUrl'),
    roleArn: output('ForwarderRoleArn'),
  };
}
