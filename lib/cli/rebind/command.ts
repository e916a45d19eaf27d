import type { Command } from 'commander';
import { runsOnDeployment, timeoutOption, YES } from '../common/options.js';

export function registerRebind(program: Command): void {
  const command = program
    .command('rebind')
    .description("accept a rebuilt cluster, and retain the old one's load balancers")
    .argument('<cluster>')
    .option('--force', 'go ahead although the old cluster is still reporting')
    .addOption(timeoutOption('10m'))
    .option(...YES);
  runsOnDeployment(command, async () => (await import('./run.js')).rebind);
}
