import type { Command } from 'commander';
import { type CommonOptions, collecting, withConnection, YES } from '../common/options.js';
import type { RepairOptions } from './repair.js';

export function registerLeaks(program: Command): void {
  const command = program
    .command('leaks')
    .description('list strays, stuck and held deletions and retained load balancers, or clear them')
    .argument('[cluster]')
    .option('--collect', 'delete the strays')
    .option('--retry', 'try stuck and blocked deletions again now')
    .option('--release-held', 'let held deletions go ahead')
    .option(
      '--only <name>',
      'limit those three to a name, ID or namespace/name; repeatable',
      collecting,
    )
    .option(
      '--delete-retained <name>',
      'delete this retained load balancer; repeatable',
      collecting,
    )
    .option(...YES);
  withConnection(command).action(
    async (cluster: string | undefined, options: CommonOptions & RepairOptions) => {
      const { operate } = await import('../common/operate.js');
      const { collect, retry, releaseHeld, deleteRetained, only } = options;
      const narrowable = collect || retry || releaseHeld;
      if (only && !narrowable)
        command.error('error: --only needs --collect, --retry or --release-held.');
      if (!narrowable && !deleteRetained) {
        const { listLeaks } = await import('./list.js');
        return operate(options, (operator) => listLeaks(operator, cluster));
      }
      if (cluster === undefined) return command.error('error: name the cluster to change.');
      const { repairLeaks } = await import('./repair.js');
      await operate(options, (operator) => repairLeaks(operator, cluster, options));
    },
  );
}
