/** What can happen to a cluster. An action that does not fit the moment does nothing. */

import { idOf, isOurs } from './checks.js';
import { MISHAPS } from './mishaps.js';
import { nameOf, Tenant } from './stage.js';
import { MINUTE } from './trouble.js';

export const alive = (tenant) => tenant && !tenant.wish.deleted;

function handEdit({ aws, tenants, inherited, trouble }, { site, tenant, what }) {
  const listing = aws.listing();
  // With the ledger lost, only its load balancer says whose the parts of a half-tagged adoption are.
  const untagged = (each) => inherited.has(idOf(each)) && !isOurs(each);
  const halfTagged = [...listing.targetGroups, ...listing.securityGroups].some(untagged);
  if (tenant.wish.adopt && tenant.forgotten && halfTagged && what === 'balancer') return;
  const own = (items) => items.find(({ Tags }) => Tags['fairlead.dev/service-uid'] === tenant.uid);
  const [balancer, listener, group, frontend] = [
    listing.loadBalancers,
    listing.listeners,
    listing.targetGroups,
    listing.securityGroups,
  ].map(own);
  const target = listing.targets.find((each) => each.TargetGroupArn === group?.TargetGroupArn);
  const revoke = (GroupId, matches) => {
    const rule = listing.rules.find(
      (each) => each.GroupId === GroupId && !each.IsEgress && matches(each),
    );
    if (!rule) return;
    aws.call('ec2', 'RevokeSecurityGroupIngress', {
      GroupId,
      SecurityGroupRuleIds: [rule.SecurityGroupRuleId],
    });
  };
  const hurt = what === 'nodeRule' ? tenants.filter((each) => each.site === site) : [tenant];
  for (const each of hurt) each.steady = undefined;
  trouble.mark('drifted', what === 'nodeRule' ? site : tenant);
  const classic = own(listing.classicLoadBalancers);
  const named = { LoadBalancerName: classic?.LoadBalancerName };
  if (what === 'balancer' && classic) aws.call('classic', 'DeleteLoadBalancer', named);
  if (what === 'listener' && classic)
    aws.call('classic', 'DeleteLoadBalancerListeners', { ...named, LoadBalancerPorts: [80] });
  if (what === 'target' && classic?.Instances.length > 0) {
    aws.call('classic', 'DeregisterInstancesFromLoadBalancer', {
      ...named,
      Instances: [classic.Instances[0]],
    });
  }
  if (what === 'listener' && listener)
    aws.call('elb', 'DeleteListener', { ListenerArn: listener.ListenerArn });
  if (what === 'balancer' && balancer)
    aws.call('elb', 'DeleteLoadBalancer', { LoadBalancerArn: balancer.LoadBalancerArn });
  if (what === 'target' && target) {
    aws.call('elb', 'DeregisterTargets', {
      TargetGroupArn: target.TargetGroupArn,
      Targets: [{ Id: target.Id, Port: target.Port }],
    });
  }
  if (what === 'health' && group)
    aws.call('elb', 'ModifyTargetGroup', {
      TargetGroupArn: group.TargetGroupArn,
      HealthyThresholdCount: 9,
    });
  if (what === 'rule') revoke(frontend?.GroupId, () => true);
  if (what === 'nodeRule')
    revoke(site.cluster.vpc.nodeSecurityGroupId, ({ Tags }) => 'fairlead.dev/role' in Tags);
  if (what === 'extraRule' && frontend && !tenant.exposedByHand) {
    tenant.exposedByHand = true;
    const IpPermissions = [{ IpProtocol: '-1', IpRanges: [{ CidrIp: '0.0.0.0/0' }] }];
    aws.call('ec2', 'AuthorizeSecurityGroupIngress', { GroupId: frontend.GroupId, IpPermissions });
  }
}

function remove(force) {
  return (_stage, { site, tenant }) => {
    if (!tenant?.object()) return;
    tenant.note({ ...tenant.wish, deleted: true });
    site.cluster.kube.delete('Service', tenant.name, { force });
  };
}

/** What each of an owner's edits changes in the wish. */
export const EDITS = {
  edit: (action) => action.edit,
  leaveClassic: () => ({ classic: false }),
  toClusterIp: () => ({ clusterIp: true }),
  toLoadBalancer: () => ({ clusterIp: false }),
};

function edit(_stage, action) {
  const { tenant } = action;
  if (alive(tenant)) tenant.apply({ ...tenant.wish, ...EDITS[action.do](action) });
}

/** Under a quota, the node that leaves may have been a port's only target. */
function nodesChanged({ world, tenants, quotas }, site, left = false) {
  for (const tenant of tenants.filter((each) => each.site === site)) {
    tenant.changedAt = world.clock.now();
    if (left && quotas) tenant.losesHealth('nodes');
  }
}

export const ACTIONS = {
  ...MISHAPS,
  create(stage, { site, tenant, service, wish }) {
    if (!tenant?.object()) site.slots[service] = new Tenant(stage, site, nameOf(service), wish);
  },
  edit,
  leaveClassic: edit,
  toClusterIp: edit,
  toLoadBalancer: edit,
  delete: remove(false),
  forceDelete: remove(true),
  movePods(_stage, { tenant, count, node, keep, sliceless }) {
    if (alive(tenant)) tenant.movePods(count, node, { keep, sliceless });
  },
  addNode(stage, { site, otherGroup }) {
    stage.nodesMade = (stage.nodesMade ?? 0) + 1;
    const name = `extra-${stage.nodesMade}`;
    const instance = otherGroup ? { groups: [site.otherGroup] } : {};
    site.extras.push({ name, ready: true, id: site.cluster.addNode(name, { instance }).id });
    nodesChanged(stage, site);
  },
  removeNode(stage, { site, terminate }) {
    const node = site.extras.shift();
    if (!node) return;
    if (terminate) stage.aws.seed.setInstanceState(node.id, 'terminated');
    site.cluster.kube.delete('Node', node.name);
    nodesChanged(stage, site, true);
  },
  flipNode(stage, { site }) {
    const [node] = site.extras;
    if (!node) return;
    node.ready = !node.ready;
    site.cluster.setNodeReady(node.name, node.ready);
    nodesChanged(stage, site, !node.ready);
  },
  changeLeader({ world }, { site: { cluster }, overlapMs, clockErrorMs }) {
    const old = cluster.leader;
    if (!old) return;
    cluster.startForwarder(clockErrorMs);
    world.clock.after(overlapMs, () => cluster.stopForwarder(old));
  },
  forwarderDown({ trouble }, { site: { cluster }, minutes }) {
    if (!cluster.leader) return;
    trouble.strike(minutes * MINUTE);
    trouble.last(cluster, minutes * MINUTE, (down) =>
      down ? cluster.stopForwarder() : cluster.startForwarder(),
    );
  },
  /** For eight minutes the API server lists the cluster without one of its Services. */
  async staleList({ world, tenants, trouble }, { site, tenant }) {
    const { kube } = site.cluster;
    if (!alive(tenant) || site.wasStale || kube.watches.length !== 1) return;
    site.wasStale = true;
    trouble.strike(8 * MINUTE);
    tenant.hiddenAs = tenant.hostname();
    const saved = kube.save();
    for (const watch of kube.watches) watch.lag();
    kube.delete('Service', tenant.name, { force: true });
    for (const watch of kube.watches) watch.relist();
    if (tenant.wishes.length > 1) tenant.steady = undefined;
    // The others' status is rolled back with it, so a hostname they show may be an old one.
    for (const other of tenants)
      if (other.site === site && other.wishes.length > 1) other.steady = undefined;
    await world.advance(8 * MINUTE);
    kube.restore(saved);
    site.objects.clear();
    for (const watch of kube.watches) watch.relist();
    tenant.hiddenAs = undefined;
  },
  handEdit(stage, action) {
    if (action.tenant) handEdit(stage, action);
  },
};
