import { createWorld, permission } from './world.js';

export const LoadBalancerName = 'web';
export const listener = (changes = {}) => ({
  Protocol: 'tcp',
  LoadBalancerPort: 80,
  InstancePort: 30080,
  ...changes,
});
export const instances = (...ids) => ({ Instances: ids.map((InstanceId) => ({ InstanceId })) });

/** A world with a Classic ELB that is open to all, and a node that admits its security group. */
export function classicWorld(options = {}, settings = {}) {
  const world = createWorld(options);
  const { model, vpc } = world;
  const front = model.seed.securityGroup({ vpcId: vpc.vpcId });
  const classic = (action, input = {}) =>
    model.request('classic', action, { LoadBalancerName, ...input });
  const create = (input = {}) =>
    classic('CreateLoadBalancer', {
      Listeners: [listener()],
      Subnets: vpc.publicSubnetIds,
      SecurityGroups: [front],
      ...settings,
      ...input,
    });
  for (const [GroupId, rule] of [
    [front, permission(80, '0.0.0.0/0')],
    [vpc.nodeSecurityGroupId, permission(30080, front)],
  ]) {
    model.call('ec2', 'AuthorizeSecurityGroupIngress', { GroupId, IpPermissions: [rule] });
  }
  return {
    ...world,
    front,
    node: vpc.addInstance({ zone: 'us-east-1b' }).id,
    hostname: create().DNSName,
    classic,
    create,
    listed: () => model.listing().classicLoadBalancers[0],
  };
}
