// Plays many seeded histories, on every core. See docs/guarantees.md.
import { fork } from 'node:child_process';
import { rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { InvalidArgumentError, Option, program } from 'commander';
import { bundle } from '../test/simulation/bundle.js';
import { GUARDS } from '../test/simulation/guards.js';

function count(text) {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Give a whole number.');
  return Number(text);
}

const { histories, from, seed, shrink, trace, without, jobs } = program
  .name('npm run simulate --')
  .option('--histories <count>', 'how many to play', count, 10_000)
  .option('--from <seed>', 'the first seed', count, 0)
  .option('--seed <seed>', 'play one history, and shrink it if it fails', count)
  .option('--shrink <seconds>', 'with --seed: how long to shrink', count, 60)
  .option('--trace', 'with --seed: print all that happens in the shrunk history')
  .option('--jobs <count>', 'processes', count, availableParallelism())
  .addOption(
    new Option('--without <guard>', 'take a guard out, to see a failure').choices(
      Object.keys(GUARDS),
    ),
  )
  .parse()
  .opts();

const outfile = await bundle('test/simulation/main.ts', GUARDS[without]);

const single = seed !== undefined;
const step = single ? 1 : Math.max(1, jobs);
const range = single ? { from: seed, to: seed + 1 } : { from, to: from + histories };
const results = await Promise.all(
  Array.from({ length: step }, (_, job) => {
    const work = {
      ...range,
      from: range.from + job,
      step,
      shrinkSeconds: single ? shrink : undefined,
      trace: single && trace,
      stopAtFirst: Boolean(without),
    };
    const child = fork(outfile, [JSON.stringify(work)]);
    return new Promise((resolve, reject) => {
      child.once('message', resolve);
      child.once('exit', (code) => reject(new Error(`A simulation process ended with ${code}.`)));
    });
  }),
).finally(() => rmSync(outfile));

const total = (key) => results.reduce((sum, result) => sum + result[key], 0);
const failed = results.flatMap((result) => result.failed).sort((a, b) => a - b);
console.log(`${total('played')} histories, ${total('calls')} AWS calls, ${failed.length} failed.`);
if (!single) console.log(`${total('timed')} of those that passed held a change to its minute.`);
if (failed.length > 0)
  console.log(`Look closer with: npm run simulate -- --seed ${failed[0]} --trace`);
process.exitCode = failed.length > 0 ? 1 : 0;
