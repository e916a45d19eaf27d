import { previewService } from '../../lib/control/preview.js';
import { trim } from '../../lib/forwarder/trim.js';
import { annotations, drive, setUp } from '../system/harness.js';

export const ADOPT = { 'fairlead.dev/adopt': 'true' };
export const CONFIRM = { 'fairlead.dev/confirm-adoption': 'true' };
export const CCM_FINALIZER = 'service.kubernetes.io/load-balancer-cleanup';

/** A cluster that allows adoption, and is new to Fairlead: its old controllers count as running. */
export function migrating(settings = {}, options = {}) {
  return extended(setUp({ ...options, settings: { allowAdoption: true, ...settings } }));
}

/** Another cluster of the same deployment, in the same VPC. */
export function secondCluster({ world }, name = 'staging') {
  const cluster = world.addCluster(name, { allowAdoption: true });
  const instances = [0, 1, 2].map((index) => cluster.addNode(`node-${index}`));
  cluster.startForwarder();
  return extended({ ...drive(world, cluster), instances });
}

function extended(t) {
  const classic = (name) =>
    t.aws.listing().classicLoadBalancers.find(({ DNSName }) => DNSName === t.hostname(name));
  return {
    ...t,
    classic,
    /** As `HTTPS 443 HTTP`. */
    classicListeners: (name) =>
      classic(name)
        .ListenerDescriptions.map(({ Listener }) => Listener)
        .sort((a, b) => a.LoadBalancerPort - b.LoadBalancerPort)
        .map((each) => `${each.Protocol} ${each.LoadBalancerPort} ${each.InstanceProtocol}`),
    members: (name) =>
      classic(name)
        .Instances.map(({ InstanceId }) => InstanceId)
        .sort(),
    balancerCount() {
      const { loadBalancers, classicLoadBalancers } = t.aws.listing();
      return loadBalancers.length + classicLoadBalancers.length;
    },
    /** Edits a live Service's annotations, and waits. A value of null removes one. */
    annotate(name, short, minutes = 5) {
      t.cluster.kube.patch('Service', name, { metadata: { annotations: annotations(short) } });
      return t.wait(minutes);
    },
    edit(name, spec, minutes = 5) {
      t.cluster.kube.patch('Service', name, { spec });
      return t.wait(minutes);
    },
    /** For `throughout`: each Service reaches a healthy target on ports 80 and 443. */
    allServe:
      (...names) =>
      () =>
        names.every((name) => [80, 443].every((port) => t.serves(name, { port }))),
    /** What `fairlead plan --live` works from. */
    preview(manifest, { ledger = true } = {}) {
      const { settings } = t.cluster;
      const { runtime } = t.world;
      return previewService({
        deployment: runtime.deployment,
        now: runtime.now,
        settings,
        cloud: runtime.cloud(settings),
        ledger: ledger ? t.world.scope(t.cluster).ledger : undefined,
        service: trim('Service', manifest).snapshot,
      });
    },
  };
}

/** A Service written for cloud-provider-aws's Classic ELB. */
export function classicService(name, { ports = [80, 443], annotate = {}, ...spec } = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name, namespace: 'default', annotations: annotations(annotate) },
    spec: {
      type: 'LoadBalancer',
      ports: ports.map((port) => (typeof port === 'number' ? { name: `p${port}`, port } : port)),
      ...spec,
    },
  };
}

/** Loses the whole ledger, and waits until it is trusted again. */
export async function loseLedger(t) {
  t.world.table.lose();
  await t.wait(25);
}
