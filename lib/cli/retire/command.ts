import type { Command } from 'commander';
import { runsOnDeployment, timeoutOption, YES } from '../common/options.js';

export function registerRetire(program: Command): void {
  const command = program
    .command('retire')
    .description('delete the load balancers of a cluster that no longer exists')
    .argument('<cluster>')
    .option('--wait', "return only when the VPC holds nothing of the cluster's")
    .option('--delete-retained', 'delete retained load balancers too')
    .option('--force', 'go ahead although the cluster may still be running')
    .addOption(timeoutOption('45m'))
    .option(...YES);
  runsOnDeployment(command, async () => (await import('./run.js')).retire);
}
