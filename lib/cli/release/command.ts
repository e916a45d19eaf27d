import type { Command } from 'commander';
import { runsOnDeployment, timeoutOption, YES } from '../common/options.js';

export function registerRelease(program: Command): void {
  const command = program
    .command('release')
    .description("drop Fairlead's finalizers in a cluster, and leave every load balancer serving")
    .argument('<cluster>')
    .option('--undo', 'manage the cluster again')
    .addOption(timeoutOption('10m'))
    .option(...YES);
  runsOnDeployment(command, async () => (await import('./run.js')).release);
}
