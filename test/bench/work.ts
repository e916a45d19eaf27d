/** The clusters and Services that the simulated sections work on. */
import { World } from '../../lib/local/virtual/world.js';
import { ccmService, drive, podService, slice } from '../system/harness.js';
import { range } from './figures.js';

const ENDPOINTS_PER_SLICE = 100;

/** It keeps no calls, log lines or metrics, and has room for thousands of load balancers. */
export function quietWorld({ aws = {}, ...options } = {}) {
  const quotas = { loadBalancers: 5000, targetGroups: 10_000, ...aws.quotas };
  const world = new World({ ...options, aws: { logCalls: false, ...aws, quotas } });
  const ignore = () => {};
  world.runtime.logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };
  world.runtime.publish = ignore;
  return world;
}

/** Internet-facing, with TCP 80 and 443, instance targets and managed security groups. */
export const baselineService = (name) => ccmService(name, { ports: [80, 443] });

export function startCluster(world, name, { nodes = 10, ...settings } = {}) {
  const cluster = world.addCluster(name, {
    replaces: ['cloud-provider-aws'],
    nlbSecurityGroupMode: 'Managed',
    ...settings,
  });
  const instances = range(nodes).map((index) => cluster.addNode(`node-${index}`));
  cluster.startForwarder();
  const driver = drive(world, cluster);
  let pods = 0;
  const newPod = () => {
    const node = pods++ % nodes;
    return {
      addresses: [cluster.aws.seed.podAddress(instances[node].id)],
      nodeName: `node-${node}`,
    };
  };

  return {
    ...driver,
    instances,
    isReady: (service) => driver.condition(service)?.reason === 'Ready',

    addServices(count, prefix = 'web') {
      const names = range(count).map((index) => `${prefix}-${index}`);
      for (const each of names) cluster.kube.apply(baselineService(each));
      return names;
    },

    /** Returns a function that replaces its oldest pod and gives the new pod's address. */
    addPodService(service, count) {
      const endpoints = range(count).map(newPod);
      const write = (index) => {
        const part = endpoints.slice(
          index * ENDPOINTS_PER_SLICE,
          (index + 1) * ENDPOINTS_PER_SLICE,
        );
        cluster.kube.apply(slice(service, part, { name: `${service}-${index}` }));
      };
      cluster.kube.apply(podService(service));
      range(Math.ceil(count / ENDPOINTS_PER_SLICE)).forEach(write);
      let replaced = 0;
      return () => {
        const index = replaced++ % count;
        endpoints[index] = newPod();
        write(Math.floor(index / ENDPOINTS_PER_SLICE));
        return endpoints[index].addresses[0];
      };
    },
  };
}

/** Asks once a second, which is far cheaper than `world.until`. Returns the seconds that it took. */
export async function untilReady(world, services: [object, string][], withinSeconds = 4 * 3600) {
  const waiting = [...services];
  for (let seconds = 0; seconds <= withinSeconds; seconds++) {
    while (waiting.at(-1)?.[0].isReady(waiting.at(-1)[1])) waiting.pop();
    if (waiting.length === 0) return seconds;
    await world.advance(1000);
  }
  const [cluster, name] = waiting.at(-1);
  throw new Error(`${name} is still not ready: ${JSON.stringify(cluster.condition(name))}`);
}

/** Puts `around(send)` in place of the `send` of every AWS client that the functions use. */
export function wrapClients(world, around, cloud = world.runtime.cloud) {
  world.runtime.cloud = (settings) =>
    Object.fromEntries(
      Object.entries(cloud(settings)).map(([name, client]) => [
        name,
        { send: around((command) => client.send(command)) },
      ]),
    );
}

/**
 * The SDK's standard retries: three attempts, with full jitter on a doubling delay. Its retry
 * quota, which would spare some attempts, is left out.
 */
export function retryLikeTheSdk(world) {
  const [attempts, firstDelayMs, latencyMs] = [3, 1000, 100];
  wrapClients(world, (send) => async (command) => {
    for (let attempt = 1; ; attempt++) {
      try {
        return await send(command);
      } catch (error) {
        if (attempt === attempts || !isThrottle(error.name)) throw error;
        await world.clock.sleep(world.random() * firstDelayMs * 2 ** (attempt - 1) + latencyMs);
      }
    }
  });
}

export const isThrottle = (code) => code === 'Throttling' || code === 'RequestLimitExceeded';
