/** Which nodes are targets. The rules are the same in every defaults profile. */
import type { ClusterSettings } from '../config/settings.js';
import type { NodeSnapshot } from '../messages/snapshots.js';
import type { InstanceFacts, NodeInstance } from './cluster-records.js';
import type { Tags } from './spec.js';
import { isTaggedForCluster } from './tags.js';

const EXCLUDE_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
const OLD_EXCLUDE_LABEL = 'alpha.service-controller.kubernetes.io/exclude-balancer';
const CONTROL_PLANE_LABELS = [
  'node-role.kubernetes.io/control-plane',
  'node-role.kubernetes.io/master',
];
const REMOVAL_TAINTS = ['ToBeDeletedByClusterAutoscaler', 'karpenter.sh/disrupted'];

/** From `aws:///<zone>/<id>`, `aws:////<id>` or a bare ID. Fargate and hybrid nodes have none. */
export function instanceIdOf(node: NodeSnapshot): string | undefined {
  return /(?:^|\/)(i-[0-9A-Za-z]+)$/.exec(node.providerId ?? '')?.[1];
}

function exclusionOf(node: NodeSnapshot, settings: ClusterSettings): NodeInstance['excluded'] {
  const { labels, taints, deleting } = node;
  const excluded = labels[EXCLUDE_LABEL];
  if (
    (excluded !== undefined && !/^(0|f|false)$/i.test(excluded)) ||
    OLD_EXCLUDE_LABEL in labels ||
    labels['eks.amazonaws.com/compute-type'] === 'fargate'
  )
    return 'label';
  if (settings.excludeControlPlaneNodes && CONTROL_PLANE_LABELS.some((key) => key in labels))
    return 'controlPlane';
  return deleting || taints.some(({ key }) => REMOVAL_TAINTS.includes(key)) ? 'removal' : undefined;
}

export function nodeInstancesOf(
  nodes: NodeSnapshot[],
  instances: Record<string, InstanceFacts>,
  earlier: NodeInstance[],
  settings: ClusterSettings,
): NodeInstance[] {
  const joined = earlier.filter(({ health }) => health !== 'joining');
  const onceReady = new Set(joined.map(({ instanceId }) => instanceId));
  return nodes.flatMap((node): NodeInstance | [] => {
    const instanceId = instanceIdOf(node);
    const facts = instanceId === undefined ? undefined : instances[instanceId];
    if (!instanceId || !facts?.running) return [];
    const { name, labels, ready } = node;
    const { zone, group, problem, uniform } = facts;
    const health = ready ? 'ready' : onceReady.has(instanceId) ? 'lost' : 'joining';
    const excluded = exclusionOf(node, settings);
    const eligible = excluded === undefined;
    return { name, instanceId, zone, labels, eligible, excluded, health, uniform, group, problem };
  });
}

/**
 * When most nodes go NotReady together, the control plane is a likelier cause than the nodes, so
 * they stay targets and the load balancer's own health checks decide.
 */
export function mostAreLost(instances: NodeInstance[]): boolean {
  const count = (health: NodeInstance['health']): number =>
    instances.filter((node) => node.health === health).length;
  return count('lost') > count('ready');
}

/** Of an interface's security groups, the one that gets Fairlead's rules. */
export function chooseSecurityGroup(
  attached: string[],
  tagsOf: (groupId: string) => Tags | undefined,
  settings: ClusterSettings,
  chosenBefore?: string,
): { group: string } | { problem: string } {
  const tagged = attached.filter((id) => isTaggedForCluster(tagsOf(id) ?? {}, settings.clusterId));
  const group =
    settings.nodeSecurityGroups.find((id) => attached.includes(id)) ??
    (attached.length === 1 ? attached[0] : undefined) ??
    (tagged.length === 1 ? tagged[0] : undefined) ??
    attached.find((id) => id === chosenBefore);
  if (group) return { group };
  const found =
    tagged.length > 0
      ? `several security groups tagged for the cluster (${tagged.sort().join(', ')})`
      : `no security group tagged for the cluster among ${[...attached].sort().join(', ')}`;
  return {
    problem: `${found}. Name the one to use under nodeSecurityGroups in fairlead.yaml, or leave the tag kubernetes.io/cluster/${settings.clusterId} on exactly one.`,
  };
}
