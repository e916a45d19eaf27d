/** What a large cluster's changes write to its one partition, on a table that throttles. */
import { READINESS_GATE } from '../../lib/messages/names.js';
import { MINUTE, podService, slice } from '../system/harness.js';
import { atMost, note, percentile, range } from './figures.js';
import { meterTable } from './table-meter.js';
import { quietWorld, startCluster, untilReady } from './work.js';

const PARTITION = 'cluster#prod';
/** Fewer than Kubernetes puts in one, since the simulated API server copies a slice for each pod. */
const ENDPOINTS_PER_SLICE = 20;
/** Long enough that no audit falls among the changes. */
const AUDIT_MINUTES = 240;

/** The write units, the index's included, that a node with no pods costs by joining. */
export async function emptyNodeJoins({ services }) {
  const world = quietWorld();
  const { used } = meterTable(world);
  const prod = startCluster(world, 'prod', { auditMinutes: AUDIT_MINUTES });
  const names = range(services).map((index) => `pods-${index}`);
  for (const name of names) prod.addPodService(name, 2);
  await untilReady(
    world,
    names.map((name) => [prod, name]),
  );
  await prod.wait(10);
  const before = used.writes + used.indexWrites;
  prod.cluster.addNode('empty');
  await prod.wait(1);
  const { members } = await world.scope(prod.cluster).ledger.get('members');
  if (!members.some(({ name }) => name === 'empty')) throw new Error('The node was not noticed.');
  return used.writes + used.indexWrites - before;
}

/** Stands in for the kubelet and the EndpointSlice controller. */
function gatedPods({ cluster, aws, instances }, count) {
  const { kube } = cluster;
  const pods = [];
  const changed = new Set();
  const touched = new Set();
  kube.onChange((_change, kind, { metadata }) => kind === 'Pod' && touched.add(metadata.name));
  let started = 0;
  const sliceOf = (index) => Math.floor(index / ENDPOINTS_PER_SLICE);
  function start(index) {
    if (pods[index]) kube.delete('Pod', pods[index].name);
    const [name, node] = [`pod-${started}`, started++ % instances.length];
    const { uid } = kube.apply({
      kind: 'Pod',
      metadata: { name },
      spec: {
        containers: [{ name: 'app', image: 'app' }],
        readinessGates: [{ conditionType: READINESS_GATE }],
      },
      status: { conditions: [{ type: 'ContainersReady', status: 'True' }] },
    }).metadata;
    pods[index] = {
      name,
      uid,
      node,
      address: aws.seed.podAddress(instances[node].id),
      ready: false,
    };
    changed.add(sliceOf(index));
    return pods[index].address;
  }
  function publish() {
    for (const index of changed) {
      const part = pods.slice(index * ENDPOINTS_PER_SLICE, (index + 1) * ENDPOINTS_PER_SLICE);
      const endpoints = part.map(({ name, uid, node, address, ready }) => ({
        addresses: [address],
        nodeName: `node-${node}`,
        conditions: { ready },
        targetRef: { kind: 'Pod', name, uid },
      }));
      kube.apply(slice('gated', endpoints, { name: `gated-${index}` }));
    }
    changed.clear();
  }
  range(count).forEach(start);
  publish();
  return {
    replace(index) {
      const address = start(index);
      publish();
      return address;
    },
    /** Pods whose gates have opened turn ready. */
    noticeGates() {
      for (const [index, pod] of pods.entries()) {
        if (pod.ready || !touched.delete(pod.name) || !kube.isGateOpen(pod.name)) continue;
        pod.ready = true;
        changed.add(sliceOf(index));
      }
      publish();
    },
    allReady: () => pods.every(({ ready }) => ready),
  };
}

/** Every pod of one Service is replaced, `aSecond` at a time, and is watched until its gate opens. */
export async function rollGatedPods({ pods, aSecond = 25, delays, paced = true }) {
  // Old and new pods together fit every quota.
  const room = { targetsPerGroup: 3000, targetsPerZone: 3000, targetsPerLoadBalancer: 3000 };
  const world = quietWorld({ aws: { quotas: room, ...(delays && { delays }) } });
  const { clock } = world;
  const table = meterTable(world);
  const prod = startCluster(world, 'prod', { nodes: 50, auditMinutes: AUDIT_MINUTES, ...room });
  prod.cluster.kube.apply(podService('gated'));
  const app = gatedPods(prod, pods);
  clock.every(500, app.noticeGates);
  await world.until(app.allReady);
  await prod.wait(1);

  // As a forwarder of an earlier release, which reports a large Service as often as any other.
  if (!paced) prod.cluster.flushAfterMs.churning = prod.cluster.flushAfterMs.services;
  const startedAt = new Map();
  const delaysMs = new Map();
  world.aws.afterCall(({ action, input, error, at }) => {
    if (action !== 'RegisterTargets' || error) return;
    for (const { Id } of input.Targets)
      if (!delaysMs.has(Id)) delaysMs.set(Id, at - startedAt.get(Id));
  });
  table.takePeak(PARTITION);
  const before = table.throttled();
  for (const index of range(pods)) {
    startedAt.set(app.replace(index), clock.now());
    await world.advance(1000 / aSecond);
  }
  const replacedAt = clock.now();
  await world.until(app.allReady, 5 * MINUTE);
  const gatesSeconds = (clock.now() - replacedAt) / 1000;
  await prod.wait(1);
  if (`${prod.targets('gated')}` !== `${[...startedAt.keys()].sort()}`)
    throw new Error('The targets are not the new pods.');
  const seconds = [...delaysMs.values()].map((ms) => ms / 1000);
  return {
    peak: table.takePeak(PARTITION),
    throttled: table.throttled() - before,
    p95: percentile(seconds, 95),
    slowest: percentile(seconds, 100),
    gatesSeconds,
  };
}

export async function ledger() {
  const joining = await emptyNodeJoins({ services: 300 });
  const roll = await rollGatedPods({ pods: 1000 });
  return [
    atMost('An empty node joins 300 pod-target Services', joining, 50, 'WCU'),
    atMost('1,000 gated pods replaced at 25 a second: busiest second', roll.peak, 500, 'WCU'),
    atMost('Registration, 95th percentile', roll.p95, 2, 's'),
    note('Slowest registration', roll.slowest, 's'),
    note('The last gate opens after', roll.gatesSeconds, 's'),
    atMost('Requests that the table throttled', roll.throttled, 0),
  ];
}
