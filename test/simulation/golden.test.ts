import fc from 'fast-check';
import { expect, it } from 'vitest';
import { takeDigests } from './golden.js';
import { histories } from './history.js';
import { play } from './play.js';

it('sends what the released code sends', async () => {
  const lines = [];
  for (let seed = 0; seed < 200; seed++) {
    await play(fc.sample(histories, { seed, numRuns: 1, unbiased: true })[0]);
    lines.push(`${seed}: ${takeDigests()}\n`);
  }
  await expect(lines.join('')).toMatchFileSnapshot('golden.txt');
}, 900_000);
