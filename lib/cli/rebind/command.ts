import type { Command } from 'commander';
import { timeoutOption, type WaitingOptions, withConnection, YES } from '../common/options.js';

export function registerRebind(program: Command): void {
  const command = program
    .command('rebind')
    .description("accept a rebuilt cluster, and retain the old one's load balancers")
    .argument('<cluster>')
    .option('--force', 'go ahead although the old cluster is still reporting')
    .addOption(timeoutOption('10m'))
    .option(...YES);
  withConnection(command).action(
    async (cluster: string, options: WaitingOptions & { force?: boolean }) => {
      const { operate } = await import('../common/operate.js');
      const { rebind } = await import('./run.js');
      await operate(options, (operator) =>
        rebind(operator, cluster, { ...options, timeoutMs: options.timeout }),
      );
    },
  );
}
