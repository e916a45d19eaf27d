/** The reads by name that AWS can answer for several callers in one call. */
import * as ec2 from '@aws-sdk/client-ec2';
import * as classic from '@aws-sdk/client-elastic-load-balancing';
import * as elb from '@aws-sdk/client-elastic-load-balancing-v2';
import type { Cloud } from './cloud.js';
import { inVpc } from './ec2-reads.js';

export interface MergeableRead {
  /** Reads with the same kind can be merged. */
  kind: string;
  names: string[];
  /** How many names one call takes. */
  most: number;
  /** The output's list, and the field that names each of its items. */
  list: string;
  nameField: string;
  send(cloud: Cloud, names: string[]): Promise<object>;
}

const ELB_NAMES = 20;
/** EC2 takes 200 filter values a call, and one is the VPC. */
const GROUP_NAMES = 190;

/** Undefined for any other command, and for one that asks for more than names, such as a page. */
export function asMergeable(command: { input: object }): MergeableRead | undefined {
  if (Object.values(command.input).filter((value) => value !== undefined).length !== 1)
    return undefined;
  if (command instanceof ec2.DescribeSecurityGroupsCommand) return groupsByName(command.input);
  const read = (
    kind: string,
    names: string[] | undefined,
    [list, nameField]: [string, string],
    send: MergeableRead['send'],
  ) => (names?.length ? { kind, names, most: ELB_NAMES, list, nameField, send } : undefined);

  if (command instanceof elb.DescribeLoadBalancersCommand) {
    return read('nlb', command.input.Names, ['LoadBalancers', 'LoadBalancerName'], (cloud, Names) =>
      cloud.elb.send(new elb.DescribeLoadBalancersCommand({ Names })),
    );
  }
  if (command instanceof elb.DescribeTargetGroupsCommand) {
    return read('group', command.input.Names, ['TargetGroups', 'TargetGroupName'], (cloud, Names) =>
      cloud.elb.send(new elb.DescribeTargetGroupsCommand({ Names })),
    );
  }
  if (command instanceof elb.DescribeTagsCommand) {
    return read(
      'tags',
      command.input.ResourceArns,
      ['TagDescriptions', 'ResourceArn'],
      (cloud, ResourceArns) => cloud.elb.send(new elb.DescribeTagsCommand({ ResourceArns })),
    );
  }
  if (command instanceof classic.DescribeLoadBalancersCommand) {
    return read(
      'classic',
      command.input.LoadBalancerNames,
      ['LoadBalancerDescriptions', 'LoadBalancerName'],
      (cloud, LoadBalancerNames) =>
        cloud.classic.send(new classic.DescribeLoadBalancersCommand({ LoadBalancerNames })),
    );
  }
  if (command instanceof classic.DescribeTagsCommand) {
    return read(
      'classic tags',
      command.input.LoadBalancerNames,
      ['TagDescriptions', 'LoadBalancerName'],
      (cloud, LoadBalancerNames) =>
        cloud.classic.send(new classic.DescribeTagsCommand({ LoadBalancerNames })),
    );
  }
  return undefined;
}

function groupsByName({
  Filters = [],
}: ec2.DescribeSecurityGroupsRequest): MergeableRead | undefined {
  const valuesOf = (name: string) => Filters.find(({ Name }) => Name === name)?.Values ?? [];
  const names = valuesOf('group-name');
  const [vpcId, ...otherVpcs] = valuesOf('vpc-id');
  if (Filters.length !== 2 || names.length === 0 || !vpcId || otherVpcs.length > 0)
    return undefined;
  return {
    kind: `security group in ${vpcId}`,
    names,
    most: GROUP_NAMES,
    list: 'SecurityGroups',
    nameField: 'GroupName',
    send: (cloud, Values) =>
      cloud.ec2.send(
        new ec2.DescribeSecurityGroupsCommand({
          Filters: [{ Name: 'group-name', Values }, inVpc(vpcId)],
        }),
      ),
  };
}

/** An audit makes this call between its mergeable reads. Any other means that those are over. */
export function comesBetweenMergeable(command: object): boolean {
  return command instanceof elb.DescribeListenersCommand;
}
