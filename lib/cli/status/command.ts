import type { Command } from 'commander';
import { type CommonOptions, withConnection } from '../common/options.js';

export function registerStatus(program: Command): void {
  const command = program
    .command('status')
    .description("list the fleet, or one cluster's Services")
    .argument('[cluster]');
  withConnection(command).action(async (cluster: string | undefined, options: CommonOptions) => {
    const { operate } = await import('../common/operate.js');
    const { status } = await import('./run.js');
    await operate(options, (operator, { deadLetters }) =>
      status(operator, cluster, async () => (await deadLetters.describe()).count),
    );
  });
}
