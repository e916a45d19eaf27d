import { InputError } from '../../lib/config/input-error.js';
import { MemoryCluster } from '../../lib/local/cluster/memory-cluster.js';
import { MINUTE, service, setUp } from '../system/harness.js';

export const PATIENCE = { timeoutMs: 45 * MINUTE };
export const RETAIN = { annotate: { 'fairlead.dev/deletion-policy': 'Retain' } };
export const PROTECTED = { annotate: { attributes: 'deletion_protection.enabled=true' } };

/** `meanwhile` runs while the question is open. */
export function operatorOf(world, { agrees = true, meanwhile = () => {} } = {}) {
  const operator = {
    runtime: world.runtime,
    plan: '',
    said: [],
    async confirm(plan) {
      operator.plan = plan.join('\n');
      await meanwhile();
      if (!agrees) throw new InputError('declined');
    },
    progress: (line) => operator.said.push(line),
    sleep: (ms) => world.advance(ms),
  };
  return operator;
}

/** A cluster that serves these Services: each a name, or a manifest. */
export async function serving(services, options = {}) {
  const rig = setUp(options);
  for (const each of services) {
    rig.cluster.kube.apply(typeof each === 'string' ? service(each) : each);
  }
  await rig.world.advance(6 * MINUTE);
  return {
    ...rig,
    operator: operatorOf(rig.world),
    arns: () => rig.aws.listing().loadBalancers.map(({ LoadBalancerArn }) => LoadBalancerArn),
  };
}

/** Replaces the cluster with an empty one that has another kube-system UID. */
export function rebuild({ cluster, world }, clockErrorMs = 0) {
  cluster.stopForwarder();
  cluster.kube = new MemoryCluster({ name: 'rebuilt', now: world.clock.now });
  const instance = cluster.addNode('new-node');
  cluster.startForwarder(clockErrorMs);
  return instance;
}

/** What `verify` is given in place of an API server. */
export function testedCluster({ cluster: { kube } }) {
  return {
    uid: async () => kube.clusterUid,
    create: async (manifest) => kube.apply(manifest),
    get: async (name) => kube.get('Service', name),
    remove: async (name) => void kube.delete('Service', name),
  };
}

export const textOf = ({ lines }) => lines.join('\n');
