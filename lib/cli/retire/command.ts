import type { Command } from 'commander';
import { timeoutOption, type WaitingOptions, withConnection, YES } from '../common/options.js';
import type { Retirement } from './run.js';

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
  withConnection(command).action(
    async (cluster: string, options: WaitingOptions & Omit<Retirement, 'timeoutMs'>) => {
      const { operate } = await import('../common/operate.js');
      const { retire } = await import('./run.js');
      await operate(options, (operator) =>
        retire(operator, cluster, { ...options, timeoutMs: options.timeout }),
      );
    },
  );
}
