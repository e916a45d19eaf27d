import type { Command } from 'commander';
import { timeoutOption, type WaitingOptions, withConnection, YES } from '../common/options.js';

export function registerRecover(program: Command): void {
  const command = program
    .command('recover')
    .description("rebuild a lost or restored ledger from AWS's tags and the clusters' reports")
    .argument('[cluster]', 'default: the whole fleet')
    .addOption(timeoutOption('20m'))
    .option(...YES);
  withConnection(command).action(async (cluster: string | undefined, options: WaitingOptions) => {
    const { operate } = await import('../common/operate.js');
    const { recover } = await import('./run.js');
    await operate(options, (operator) =>
      recover(operator, cluster, { timeoutMs: options.timeout }),
    );
  });
}
