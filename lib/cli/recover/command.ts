import type { Command } from 'commander';
import { runsOnDeployment, timeoutOption, YES } from '../common/options.js';

export function registerRecover(program: Command): void {
  const command = program
    .command('recover')
    .description("rebuild a lost or restored ledger from AWS's tags and the clusters' reports")
    .argument('[cluster]', 'default: the whole fleet')
    .addOption(timeoutOption('20m'))
    .option(...YES);
  runsOnDeployment(command, async () => (await import('./run.js')).recover);
}
