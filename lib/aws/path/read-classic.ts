import {
  DescribeInstanceHealthCommand,
  DescribeLoadBalancerAttributesCommand,
} from '@aws-sdk/client-elastic-load-balancing';
import { findClassics } from '../classic/read.js';
import type { Cloud } from '../cloud.js';
import { classicNameIn, isNamed, type PicturedClassic } from './picture.js';

export async function readClassic(
  cloud: Cloud,
  hostnameOrArn: string,
): Promise<PicturedClassic | undefined> {
  const name = classicNameIn(hostnameOrArn);
  if (!name && hostnameOrArn.startsWith('arn:')) return undefined;
  const found = (await findClassics(cloud, name ? [name] : undefined)).find(isNamed(hostnameOrArn));
  if (!found) return undefined;
  const input = { LoadBalancerName: found.LoadBalancerName };
  const settings = await cloud.classic.send(new DescribeLoadBalancerAttributesCommand(input));
  const { InstanceStates = [] } = await cloud.classic.send(
    new DescribeInstanceHealthCommand(input),
  );
  return { ...found, Attributes: settings.LoadBalancerAttributes ?? {}, InstanceStates };
}
