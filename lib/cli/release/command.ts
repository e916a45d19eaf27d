import type { Command } from 'commander';
import { timeoutOption, type WaitingOptions, withConnection, YES } from '../common/options.js';

export function registerRelease(program: Command): void {
  const command = program
    .command('release')
    .description("drop Fairlead's finalizers in a cluster, and leave every load balancer serving")
    .argument('<cluster>')
    .option('--undo', 'manage the cluster again')
    .addOption(timeoutOption('10m'))
    .option(...YES);
  withConnection(command).action(
    async (cluster: string, options: WaitingOptions & { undo?: boolean }) => {
      const { operate } = await import('../common/operate.js');
      const { release } = await import('./run.js');
      await operate(options, (operator) =>
        release(operator, cluster, { ...options, timeoutMs: options.timeout }),
      );
    },
  );
}
