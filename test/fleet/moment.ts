/** A moment is all that outlives a deployment: AWS, the cluster's objects and the ledger. */
import { World } from '../../lib/local/virtual/world.js';
import { drive } from '../system/harness.js';

/** The model derives IDs from the order of calls, so the same calls give the same account. */
export function idsIn(aws) {
  const { loadBalancers, classicLoadBalancers, targetGroups, listeners, securityGroups, rules } =
    aws.listing();
  return [
    ...[...loadBalancers, ...classicLoadBalancers].map(({ DNSName }) => DNSName),
    ...targetGroups.map(({ TargetGroupArn }) => TargetGroupArn),
    ...listeners.map(({ ListenerArn }) => ListenerArn),
    ...securityGroups.map(({ GroupId }) => GroupId),
    ...rules.map(({ SecurityGroupRuleId }) => SecurityGroupRuleId),
  ];
}

/** Queued messages and running executions are lost, which the product must survive anyway. */
export async function bringBack({ at, settings, before, writes, kube, items }) {
  const world = new World();
  const cluster = world.addCluster('prod', settings);
  const { aws, clock } = world;
  async function replay(log) {
    for (const [time, service, action, ...input] of log) {
      await world.advance(time - clock.now());
      if (service === 'seed') aws.seed[action](...input);
      else aws.call(service, action, ...input);
    }
  }

  world.centreDown = true;
  await replay(before);
  const start = aws.listing();
  await replay(writes);
  await world.advance(at - clock.now());
  cluster.kube.restore(kube);
  for (const { partition, key, record, ...item } of items) {
    await world.table.swap(partition, key, undefined, { ...item, body: JSON.stringify(record) });
  }
  world.centreDown = false;
  cluster.startForwarder();
  return { ...drive(world, cluster), start };
}
