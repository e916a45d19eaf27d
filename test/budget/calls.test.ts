import { beforeAll, describe, expect, it } from 'vitest';
import { CALL_LIMITS, countCalls } from '../bench/calls.js';

describe('AWS calls on the baseline work', () => {
  let counts: Record<string, number>;
  beforeAll(async () => {
    counts = await countCalls();
  });

  it.each(Object.entries(CALL_LIMITS))('%s: at most %d', (operation, limit) => {
    expect(counts[operation]).toBeLessThanOrEqual(limit);
  });

  it('are the same with 5,000 foreign target groups in the account', async () => {
    expect(await countCalls({ foreignGroups: 5000 })).toEqual(counts);
  });
});
