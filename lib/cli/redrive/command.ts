import { type Command, InvalidArgumentError, Option } from 'commander';
import { type CommonOptions, collecting, withConnection, YES } from '../common/options.js';
import type { Redriving } from './run.js';

const MOST_LETTERS = 10_000;

export function registerRedrive(program: Command): void {
  const command = program
    .command('redrive')
    .description('send dead letters back to the queues that they came from')
    .addOption(new Option('--list', 'only list them').conflicts('discard'))
    .option('--discard', 'delete them instead')
    .option(
      '--only <id-or-queue>',
      'just this message, or those from this queue; repeatable',
      collecting,
    )
    .option('--max <count>', 'read at most this many', parseMax, 1000)
    .option(...YES);
  withConnection(command).action(async (options: CommonOptions & Redriving) => {
    const { operate } = await import('../common/operate.js');
    const { redrive } = await import('./run.js');
    await operate(options, (operator, { deadLetters }) => redrive(operator, deadLetters, options));
  });
}

function parseMax(text: string): number {
  const most = Number(text);
  if (Number.isInteger(most) && most >= 1 && most <= MOST_LETTERS) return most;
  throw new InvalidArgumentError(`Give a whole number from 1 to ${MOST_LETTERS}.`);
}
