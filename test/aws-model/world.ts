import { AwsError, AwsModel, directCloud, seedSampleVpc } from '../../lib/local/aws/index.js';

export const forward = (TargetGroupArn) => [{ Type: 'forward', TargetGroupArn }];

export const permission = (port, source, IpProtocol = 'tcp') => ({
  IpProtocol,
  FromPort: port,
  ToPort: port,
  ...sourceFields(source),
});

function sourceFields(source) {
  if (source.startsWith('sg-')) return { UserIdGroupPairs: [{ GroupId: source }] };
  if (source.startsWith('pl-')) return { PrefixListIds: [{ PrefixListId: source }] };
  if (source.includes(':')) return { Ipv6Ranges: [{ CidrIpv6: source }] };
  return { IpRanges: [{ CidrIp: source }] };
}

/** The wire code that the call is refused with, or 'ok'. */
export function outcome(call) {
  try {
    call();
    return 'ok';
  } catch (error) {
    if (error instanceof AwsError) return error.code;
    throw error;
  }
}

/** A sample VPC on a virtual clock, with short ways to call the model's API. */
export function createWorld(options = {}) {
  let now = Date.UTC(2030, 0, 1);
  const model = new AwsModel({ now: () => now, ...options });
  const vpc = seedSampleVpc(model, { clusterId: 'prod' });
  const elb = (action, input = {}) => model.request('elb', action, input);
  const ec2 = (action, input = {}) => model.request('ec2', action, input);
  const rules =
    (action) =>
    (GroupId, ...IpPermissions) =>
      ec2(action, { GroupId, IpPermissions });
  return {
    model,
    vpc,
    cloud: directCloud(model),
    elb,
    ec2,
    advance(ms) {
      now += ms;
    },
    allow: rules('AuthorizeSecurityGroupIngress'),
    revoke: rules('RevokeSecurityGroupIngress'),
    group: (GroupName, input = {}) =>
      ec2('CreateSecurityGroup', { GroupName, Description: 'test', VpcId: vpc.vpcId, ...input })
        .GroupId,
    loadBalancer: (input = {}) =>
      elb('CreateLoadBalancer', {
        Name: 'web',
        Type: 'network',
        Subnets: input.SubnetMappings ? undefined : vpc.publicSubnetIds,
        ...input,
      }).LoadBalancers[0].LoadBalancerArn,
    targetGroup: (input = {}) =>
      elb('CreateTargetGroup', {
        Name: 'web',
        Protocol: 'TCP',
        Port: 30080,
        VpcId: vpc.vpcId,
        ...input,
      }).TargetGroups[0].TargetGroupArn,
    listener: (LoadBalancerArn, groupArn, input = {}) =>
      elb('CreateListener', {
        LoadBalancerArn,
        Protocol: 'TCP',
        Port: 80,
        DefaultActions: forward(groupArn),
        ...input,
      }).Listeners[0].ListenerArn,
    register: (TargetGroupArn, ...ids) =>
      elb('RegisterTargets', { TargetGroupArn, Targets: ids.map((Id) => ({ Id })) }),
    deregister: (TargetGroupArn, ...ids) =>
      elb('DeregisterTargets', { TargetGroupArn, Targets: ids.map((Id) => ({ Id })) }),
    health: (TargetGroupArn) =>
      elb('DescribeTargetHealth', { TargetGroupArn }).TargetHealthDescriptions.map(
        ({ TargetHealth }) => TargetHealth.State,
      ),
  };
}

/** A service's module exports helpers too. */
export const actionsIn = (module) => Object.keys(module).filter((name) => /^[A-Z][a-z]/.test(name));
