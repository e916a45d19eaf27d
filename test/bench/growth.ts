/** The same life at one size and at ten times that: create, change, and audit everything once. */
import { setTimeout as sleep } from 'node:timers/promises';
import { atMost, range } from './figures.js';
import { meterTable } from './table-meter.js';
import { quietWorld, startCluster, untilReady } from './work.js';

const AUDIT_MINUTES = 45;
const SETTLE_MS = 50;

/** Each makes its cluster, and gives the names of its Services and one change to it. */
const DIMENSIONS = {
  Services(world, size) {
    const prod = startCluster(world, 'prod', { auditMinutes: AUDIT_MINUTES });
    return { prod, names: prod.addServices(size), change: () => prod.cluster.addNode('new') };
  },
  nodes(world, size) {
    const prod = startCluster(world, 'prod', { nodes: size, auditMinutes: AUDIT_MINUTES });
    return { prod, names: prod.addServices(10), change: () => prod.cluster.addNode('new') };
  },
  endpoints(world, size) {
    const prod = startCluster(world, 'prod', { nodes: 50, auditMinutes: AUDIT_MINUTES });
    const names = range(5).map((index) => `pods-${index}`);
    const replacers = names.map((name) => prod.addPodService(name, size / names.length));
    return { prod, names, change: () => replacers.map((replace) => replace()) };
  },
};

const SIZES = { Services: 50, nodes: 70, endpoints: 500 };

function heapInUse() {
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

/**
 * The heap that is freed with these objects. A reading from before they were made would count the
 * code compiled since, and miss as much as the compiler's background jobs still held of the last run.
 */
async function heapHeldBy(objects) {
  await sleep(SETTLE_MS);
  const held = heapInUse();
  const references = objects.splice(0).map((object) => new WeakRef(object));
  for (let attempt = 0; attempt < 100; attempt++) {
    await sleep(SETTLE_MS);
    const left = heapInUse();
    if (references.every((reference) => !reference.deref())) return held - left;
  }
  throw new Error('Something keeps a finished run in memory.');
}

/** Memory needs `--expose-gc`. */
export async function usage(dimension, size) {
  const objects = [];
  const used = await live(dimension, size, objects);
  return { ...used, memory: globalThis.gc && (await heapHeldBy(objects)) };
}

async function live(dimension, size, objects) {
  const world = quietWorld();
  const { used } = meterTable(world);
  const { prod, names, change } = DIMENSIONS[dimension](world, size);
  const cpuBefore = process.cpuUsage();
  await untilReady(
    world,
    names.map((name) => [prod, name]),
  );
  change();
  await prod.wait(2 * AUDIT_MINUTES - 5);
  const { user, system } = process.cpuUsage(cpuBefore);
  objects.push(world, world.clock, world.table, world.aws, prod.cluster.kube);
  if (!names.every(prod.isReady)) throw new Error('A Service is no longer ready.');
  return {
    CPU: user + system,
    'read units': used.reads,
    'write units': used.writes + used.indexWrites,
  };
}

export async function growth() {
  const figures = [];
  for (const [dimension, size] of Object.entries(SIZES)) {
    // Compiling the code would otherwise be charged to the small run, and flatter the ratio.
    for (const _ of range(2)) await usage(dimension, size);
    const small = await usage(dimension, size);
    const large = await usage(dimension, 10 * size);
    for (const key of Object.keys(small)) {
      const name = `${size} to ${10 * size} ${dimension}: ${key}`;
      figures.push(atMost(name, large[key] / small[key], 12, 'x'));
    }
  }
  return figures;
}
