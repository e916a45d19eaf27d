import { describe, expect, it } from 'vitest';
import { repairLeaks } from '../../lib/cli/leaks/repair.js';
import { rebind } from '../../lib/cli/rebind/run.js';
import { release } from '../../lib/cli/release/run.js';
import { retire } from '../../lib/cli/retire/run.js';
import { FINALIZER, MINUTE, service } from '../system/harness.js';
import { PATIENCE, rebuild, serving } from './harness.js';

describe('fairlead release', () => {
  it('drops the finalizers and leaves every load balancer serving', async () => {
    const rig = await serving(['a', 'b']);
    const before = rig.aws.listing();
    expect((await release(rig.operator, 'prod', PATIENCE)).ok).toBe(true);
    for (const name of ['a', 'b']) {
      expect(rig.get(name).metadata.finalizers ?? []).toEqual([]);
      expect(rig.reaches(name)).toBe(true);
    }
    const shown = repairLeaks(rig.operator, 'prod', { deleteRetained: ['default/b'] });
    await expect(shown).rejects.toThrow('default/b still shows');
    await rig.remove('a');
    await rig.apply(service('b', { ports: [443] }), 30);
    expect(rig.aws.listing()).toEqual(before);
  });

  it('is undone with the same load balancers', async () => {
    const rig = await serving(['web']);
    const arns = rig.arns();
    await release(rig.operator, 'prod', PATIENCE);
    await rig.apply(service('web', { ports: [80, 443] }));
    expect((await release(rig.operator, 'prod', { ...PATIENCE, undo: true })).ok).toBe(true);
    expect(rig.get('web').metadata.finalizers).toEqual([FINALIZER]);
    await rig.world.advance(5 * MINUTE);
    expect(rig.arns()).toEqual(arns);
    expect(rig.reaches('web', { port: 443 })).toBe(true);
    await rig.remove('web');
    rig.expectNothingLeft();
  });

  it('claims no confirmation from a forwarder that is down', async () => {
    const rig = await serving(['web']);
    rig.cluster.stopForwarder();
    expect(await release(rig.operator, 'prod', { timeoutMs: 2 * MINUTE })).toMatchObject({
      ok: false,
      report: { unconfirmed: ['default/web'] },
    });
  });
});

describe('fairlead rebind', () => {
  it("serves the rebuilt cluster, and retains the old one's load balancer", async () => {
    const rig = await serving(['web']);
    const [arn] = rig.arns();
    const hostname = rig.hostname('web');
    const oldKube = rig.cluster.kube;
    // Its stamps are older than the old forwarder's.
    const node = rebuild(rig, -60 * MINUTE);
    await rig.apply(service('api'), 1);
    expect(rig.condition('api').reason).toBe('ClusterNotRecognised');

    const result = await rebind(rig.operator, 'prod', PATIENCE);
    expect(result).toMatchObject({ ok: true, report: { heard: true, retained: [{ arn }] } });
    expect(rig.operator.plan).toContain(`default/web: fairlead.dev/adopt=${arn}`);
    await rig.world.advance(30 * MINUTE);
    expect(rig.targets('api')).toEqual([node.id]);
    expect(rig.reaches('api')).toBe(true);

    // The old cluster wakes up and deletes its Service.
    const { kube, leader } = rig.cluster;
    rig.cluster.kube = oldKube;
    const zombie = rig.cluster.startForwarder();
    Object.assign(rig.cluster, { kube, leader });
    oldKube.delete('Service', 'web', { force: true });
    await rig.world.advance(MINUTE);
    rig.cluster.stopForwarder(zombie);
    await rig.world.advance(6 * MINUTE);
    expect(rig.reaches(hostname)).toBe(true);
    await expect(rebind(rig.operator, 'prod', PATIENCE)).rejects.toThrow('later than the other');
  });

  it('refuses when no other cluster has reported', async () => {
    const rig = await serving(['web']);
    await expect(rebind(rig.operator, 'prod', PATIENCE)).rejects.toThrow('no other cluster');
  });

  it.each(['before', 'after'])('ends a retirement %s the new cluster reports', async (when) => {
    const rig = await serving(['web']);
    rig.cluster.stopForwarder();
    await retire(rig.operator, 'prod', { ...PATIENCE, force: true, wait: true });
    if (when === 'before') await rebind(rig.operator, 'prod', PATIENCE);
    const node = rebuild(rig);
    await rig.apply(service('web'), 1);
    if (when === 'after') await rebind(rig.operator, 'prod', PATIENCE);
    await rig.world.advance(6 * MINUTE);
    expect(rig.targets('web')).toEqual([node.id]);
    expect(rig.reaches('web')).toBe(true);
  });
});
