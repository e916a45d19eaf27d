import type { Command } from 'commander';
import { type CommonOptions, withConnection } from '../common/options.js';

export function registerExplain(program: Command): void {
  const command = program
    .command('explain')
    .description(
      "follow the path from a client to a Service's targets, and name the first broken hop",
    )
    .argument('<cluster/namespace/name>')
    .option('--from <ip>', "the client's address (default: one that the Service allows)");
  withConnection(command).action(
    async (service: string, options: CommonOptions & { from?: string }) => {
      const { operate } = await import('../common/operate.js');
      const { explain } = await import('./run.js');
      await operate(options, (operator) => explain(operator, service, options));
    },
  );
}
