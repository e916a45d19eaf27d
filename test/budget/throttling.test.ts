import { describe, expect, it } from 'vitest';
import { NO_DELAYS } from '../../lib/local/aws/index.js';
import { percentile } from '../bench/figures.js';
import { fleet } from '../bench/fleet.js';
import { podDelays } from '../bench/neighbour.js';
import { isThrottle, quietWorld, startCluster, untilReady } from '../bench/work.js';

describe("an account's API budget", () => {
  it('is shared by its clusters, which build, audit and register within it', async () => {
    const size = { accounts: 1, clusters: 2, servicesEach: 30 };
    const figures = await fleet({ ...size, auditMinutes: 1, delays: NO_DELAYS });
    const figure = (pattern) => figures.find(({ name }) => pattern.test(name)).value;
    expect(figure(/^Time against/)).toBeLessThanOrEqual(1.25);
    expect(figure(/^Audits' share/)).toBeLessThanOrEqual(20);
    // 55 minutes for 1,000 Services are 3.3 for these 60.
    expect(figure(/stretches/)).toBeGreaterThan(2);
    expect(figure(/stretches/)).toBeLessThanOrEqual(3.3);
    expect(figure(/^Dead letters/)).toBe(0);
  });

  it('is not spent all at once by rate-limit slots that came due while the centre was busy', async () => {
    const world = quietWorld({ aws: { delays: NO_DELAYS } });
    const prod = startCluster(world, 'prod');
    prod.addServices(70);
    await prod.wait(1);
    prod.aws.throttling = true;
    prod.cluster.addNode('one-more');
    await world.advance(6000);
    world.centreDown = true;
    await world.advance(40_000);
    world.centreDown = false;

    let throttled = 0;
    prod.aws.afterCall(({ error }) => isThrottle(error) && throttled++);
    await prod.wait(2);
    expect(prod.aws.listing().targets).toHaveLength(70 * 2 * 11);
    expect(throttled).toBeLessThanOrEqual(2);
  });

  it('is not taken by overdue audits when many Services wait for a rate-limit slot', async () => {
    const world = quietWorld({ aws: { delays: NO_DELAYS } });
    const prod = startCluster(world, 'prod', { nodes: 1, auditMinutes: 1 });
    prod.addServices(70);
    await prod.wait(2);
    prod.aws.throttling = true;
    let audits = 0;
    prod.aws.afterCall(({ action }) => action === 'DescribeListeners' && audits++);
    prod.cluster.addNode('one-more');
    await prod.wait(1);
    expect(prod.aws.listing().targets).toHaveLength(70 * 2 * 2);
    // What one sweep queues.
    expect(audits).toBeLessThanOrEqual(32);
  });

  it('lets pod changes through while another cluster waits to create', async () => {
    const delays = (await podDelays({ services: 25 })).map(({ tookMs }) => tookMs);
    expect(percentile(delays, 95)).toBeLessThan(2000);
    expect(Math.max(...delays)).toBeLessThan(30_000);
  });

  it('paces Services that had started before the first throttle, and no other account', async () => {
    const world = quietWorld({ aws: { throttling: true } });
    const busy = startCluster(world, 'busy');
    const other = startCluster(world, 'other', { roleArn: 'arn:aws:iam::210987654321:role/other' });
    let throttledCreates = 0;
    busy.aws.afterCall(({ action, error }) => {
      if (action === 'CreateLoadBalancer' && isThrottle(error)) throttledCreates++;
    });
    const waiting = busy.addServices(60).map((name) => [busy, name]);
    await busy.wait(1);
    expect(await untilReady(world, [[other, other.addServices(1)[0]]])).toBeLessThan(200);
    await untilReady(world, waiting);
    // At most the invocations that were under way, of the 50 that the burst has no room for.
    expect(throttledCreates).toBeLessThanOrEqual(20);
  });
});
