import { randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { errorKind } from '../../lib/aws/errors.js';
import { REALISTIC_DELAYS } from '../../lib/local/aws/index.js';
import { range } from '../bench/figures.js';
import { emptyNodeJoins, rollGatedPods } from '../bench/ledger.js';
import { meterTable } from '../bench/table-meter.js';
import { quietWorld } from '../bench/work.js';

describe('the model table', () => {
  const body = randomBytes(100 * 1024).toString('base64');
  const write = (world, partition, key) =>
    world.runtime.table.swap(partition, `${key}`, undefined, { revision: 'a', body });

  it('throttles a partition past 1,000 write units a second, and no other', async () => {
    const world = quietWorld();
    const table = meterTable(world);
    for (const key of range(10)) await write(world, 'hot', key);
    await write(world, 'cold', 0);
    expect(table.throttled()).toBe(0);
    const retried = write(world, 'hot', 10);
    await world.advance(7000);
    expect([await retried, table.throttled() > 0]).toEqual([true, true]);
  });

  it("fails a read once the SDK's attempts are used up", async () => {
    const world = quietWorld();
    meterTable({ ...world, random: () => 0.1 });
    await write(world, 'hot', 0);
    const reads = range(130).map(() =>
      world.runtime.table.get('hot', '0').then(() => 'read', errorKind),
    );
    await world.advance(7000);
    expect([await reads[100], await reads[129]]).toEqual(['read', 'throttled']);
  });
});

describe("a cluster's partition", () => {
  it('takes at most 50 write units when an empty node joins pod-target Services', async () => {
    expect(await emptyNodeJoins({ services: 20 })).toBeLessThanOrEqual(50);
  });

  // A record grows with its pods, and so would the write units without pacing.
  it.each([
    ['this', true, 150],
    ['an earlier', false, 250],
  ])('stays cool while gated pods roll, with a forwarder of %s release', async (_, paced, most) => {
    const delays = { ...REALISTIC_DELAYS, provisioningMs: 0, targetHealthyMs: 10_000 };
    const { peak, p95 } = await rollGatedPods({ pods: 200, delays, paced });
    expect(peak).toBeLessThanOrEqual(most);
    expect(p95).toBeLessThanOrEqual(2);
  });
});
