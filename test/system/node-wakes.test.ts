import { describe, expect, it } from 'vitest';
import { meterTable } from '../bench/table-meter.js';
import { podService, service, setUp, slice } from './harness.js';

const LOCAL = { externalTrafficPolicy: 'Local' };
const TAINT = { spec: { taints: [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }] } };

/** No audit comes in time to hide a wake-up that is missing. */
const quiet = (options) => setUp({ ...options, settings: { auditMinutes: 600 } });

const podOn = (t, node) => ({
  addresses: [t.aws.seed.podAddress(t.instances[node].id)],
  nodeName: `node-${node}`,
});

function addPodService(t, name, node) {
  t.cluster.kube.apply(slice(name, [podOn(t, node)]));
  t.cluster.kube.apply(podService(name));
}

/** The names of the Services that are marked due by `change`. */
async function wokenBy(t, change) {
  const generations = async () => {
    const items = await t.world.runtime.table.list('cluster#prod', 'service#');
    return items
      .map(({ body }) => JSON.parse(body))
      .map((record) => `${record.service.name} ${record.generation}`);
  };
  const before = await generations();
  change();
  await t.wait(0.5);
  return (await generations())
    .filter((each) => !before.includes(each))
    .map((each) => each.split(' ')[0])
    .sort();
}

describe('a change of nodes', () => {
  it('costs pod-target Services no write when an empty node joins', async () => {
    const t = quiet();
    const { used } = meterTable(t.world);
    for (let index = 0; index < 12; index++) addPodService(t, `web-${index}`, index % 3);
    await t.wait(10);
    const before = used.writes + used.indexWrites;
    expect(await wokenBy(t, () => t.cluster.addNode('empty'))).toEqual([]);
    expect(used.writes + used.indexWrites - before).toBeLessThanOrEqual(50);
  });

  it('wakes the Services that it concerns, and no others', async () => {
    const t = quiet();
    const { kube } = t.cluster;
    kube.patch('Node', 'node-2', { metadata: { labels: { pool: 'edge' } } });
    for (const node of [0, 1]) addPodService(t, `pods-${node}`, node);
    kube.apply(service('edge', { annotate: { 'target-node-labels': 'pool=edge' } }));
    await t.apply(service('all'), 10);
    const label = (labels) => () => kube.patch('Node', 'node-0', { metadata: { labels } });
    expect(await wokenBy(t, label({ team: 'a' }))).toEqual([]);
    expect(await wokenBy(t, label({ pool: 'edge' }))).toEqual(['edge']);
    expect(await wokenBy(t, () => t.cluster.setNodeReady('node-1', false))).toEqual([
      'all',
      'pods-1',
    ]);
    // With a second node lost most are, which keeps the pods on the first.
    expect(await wokenBy(t, () => t.cluster.setNodeReady('node-2', false))).toEqual([
      'all',
      'edge',
      'pods-1',
    ]);
  });

  it('reaches a Service although the first attempt to wake it failed', async () => {
    const t = quiet();
    await t.apply(service('web'), 10);
    const { table } = t.world.runtime;
    let failures = 0;
    const swap = table.swap.bind(table);
    table.swap = (partition, key, ...rest) =>
      key.startsWith('service#') && failures++ === 0
        ? Promise.reject(new Error('Down.'))
        : swap(partition, key, ...rest);
    const added = t.cluster.addNode('later');
    await t.wait(3);
    expect(failures).toBeGreaterThan(1);
    expect(t.targets('web')).toContain(added.id);
  });
});

describe('a change of pods behind node targets', () => {
  it('wakes a Service only if its selection can change', async () => {
    const t = quiet();
    const names = ['cluster', 'local'];
    const runOn =
      (...nodes) =>
      () => {
        for (const name of names)
          t.cluster.kube.apply(
            slice(
              name,
              nodes.map((node) => podOn(t, node)),
            ),
          );
      };
    t.cluster.kube.apply(service('cluster'));
    await t.apply(service('local', LOCAL), 10);
    expect(await wokenBy(t, runOn(0))).toEqual(['local']);
    expect(await wokenBy(t, runOn(0, 0))).toEqual([]);
    expect(await wokenBy(t, runOn(0, 1))).toEqual(['local']);
    expect(await wokenBy(t, runOn())).toEqual(names);
  });

  it('lets a tainted node go only once another has a ready pod', async () => {
    const t = quiet();
    t.cluster.kube.apply(slice('web', [podOn(t, 0)]));
    await t.apply(service('web', LOCAL));
    t.cluster.kube.patch('Node', 'node-0', TAINT);
    await t.wait(1);
    expect(t.targets('web')).toContain(t.instances[0].id);
    await t.apply(slice('web', [podOn(t, 0), podOn(t, 1)]), 0.2);
    expect(t.targets('web')).not.toContain(t.instances[0].id);
  });
});
