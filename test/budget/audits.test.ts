import { describe, expect, it } from 'vitest';
import { NO_DELAYS } from '../../lib/local/aws/index.js';
import { range } from '../bench/figures.js';
import {
  baselineService,
  isThrottle,
  quietWorld,
  startCluster,
  wrapClients,
} from '../bench/work.js';
import { ccmService, service } from '../system/harness.js';

async function built(manifests, settings = {}) {
  const world = quietWorld({ aws: { delays: NO_DELAYS } });
  const prod = startCluster(world, 'prod', { nodes: 2, ...settings });
  for (const manifest of manifests) prod.cluster.kube.apply(manifest);
  await prod.wait(5);
  const calls = [];
  prod.aws.afterCall((call) => calls.push(call));
  return { ...prod, calls };
}

const names = range(6).map((index) => `web-${index}`);
const nlbs = () => names.map((name) => ccmService(name));

describe('audits that run side by side', () => {
  it('read Classic load balancers and their tags in one call each', async () => {
    const classics = names.map((name) => service(name, { loadBalancerClass: undefined }));
    const t = await built(classics);
    await t.wait(8);
    const asked = (action) =>
      t.calls
        .filter((call) => call.service === 'classic' && call.action === action)
        .flatMap(({ input }) => input.LoadBalancerNames?.length ?? []);
    expect(asked('DescribeLoadBalancers')).toEqual([6]);
    expect(asked('DescribeTags')).toEqual([6]);
    expect(t.calls.filter(({ write }) => write)).toEqual([]);
  });

  it('rebuild the one load balancer that has vanished, and leave the others alone', async () => {
    const t = await built(nlbs());
    const before = names.map(t.hostname);
    t.aws.call('elb', 'DeleteLoadBalancer', {
      LoadBalancerArn: t.balancer('web-2').LoadBalancerArn,
    });
    await t.wait(10);
    expect(names.filter((name, index) => t.hostname(name) !== before[index])).toEqual(['web-2']);
    expect(names.filter((name) => t.warnings(name))).toEqual(['web-2']);
    expect(names.filter((name) => !t.reaches(name))).toEqual([]);
  });

  it('repair their own drift while reads of one load balancer are denied', async () => {
    const t = await built(nlbs());
    const denied = t.balancer('web-0').LoadBalancerArn;
    let sharedDenials = 0;
    wrapClients(t.world, (send) => async (command) => {
      const { ResourceArns = [] } = command.input;
      if (!ResourceArns.includes(denied)) return send(command);
      if (ResourceArns.length > 3) sharedDenials++;
      throw Object.assign(new Error('Not allowed'), { name: 'AccessDenied' });
    });
    const others = names.slice(1);
    for (const name of others)
      t.aws.call('elb', 'DeleteListener', { ListenerArn: t.listeners(name)[0].ListenerArn });
    await t.wait(8);
    expect(sharedDenials).toBeGreaterThan(0);
    expect(others.filter((name) => !t.reaches(name))).toEqual([]);
    expect(names.filter((name) => /AccessDenied/.test(t.warnings(name)))).toEqual(['web-0']);
  });

  it('do not all start at once when an outage ends', async () => {
    const t = await built(
      range(24).map((index) => baselineService(`web-${index}`)),
      { auditMinutes: 1 },
    );
    await t.world.until(() => t.calls.some(({ action }) => action === 'DescribeListeners'));
    t.world.centreDown = true;
    await t.wait(4);
    t.aws.throttling = true;
    t.world.centreDown = false;
    t.calls.length = 0;
    await t.wait(2);
    expect(t.calls.filter(({ error }) => isThrottle(error))).toEqual([]);
    expect(t.calls.filter(({ action }) => action === 'DescribeListeners').length).toBeGreaterThan(
      20,
    );
  });

  it("stay within a fifth of ELB's budget when Services have many ports", async () => {
    const ports = range(25).map((index) => 8000 + index);
    const t = await built(
      names.map((name) => ccmService(name, { ports })),
      { auditMinutes: 1 },
    );
    await t.wait(10);
    const reads = t.calls.filter((call) => call.service === 'elb');
    expect(reads.length).toBeLessThanOrEqual((10 * 60 * 10) / 5);
    const audited = reads.filter(({ action }) => action === 'DescribeListeners');
    expect(new Set(audited.map(({ input }) => input.LoadBalancerArn)).size).toBe(6);
  });
});
