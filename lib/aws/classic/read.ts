import * as elb from '@aws-sdk/client-elastic-load-balancing';
import type { ObservedClassic, ObservedLoadBalancer } from '../../model/observed.js';
import type { Attributes } from '../../model/spec.js';
import { allPages, type Cloud } from '../cloud.js';
import { unless } from '../errors.js';
import { fromPairs } from '../shapes.js';
import { classicPartOf, fromAttributes, fromDescription } from './shapes.js';

export interface FoundClassic {
  loadBalancer: ObservedLoadBalancer;
  classic: ObservedClassic;
  vpcId?: string;
}

/** Without names, every Classic ELB. An unknown name fails the call. */
export function findClassics(
  cloud: Cloud,
  names?: string[],
): Promise<elb.LoadBalancerDescription[]> {
  return allPages(async (Marker) => {
    const command = new elb.DescribeLoadBalancersCommand({ LoadBalancerNames: names, Marker });
    const page = await cloud.classic.send(command);
    return [page.LoadBalancerDescriptions, page.NextMarker];
  });
}

export async function readClassic(cloud: Cloud, name: string): Promise<FoundClassic | undefined> {
  const [found] = (await unless('notFound', findClassics(cloud, [name]))) ?? [];
  if (!found) return undefined;
  const command = new elb.DescribeTagsCommand({ LoadBalancerNames: [name] });
  const { TagDescriptions } = await cloud.classic.send(command);
  const loadBalancer = fromDescription(found, fromPairs(TagDescriptions?.[0]?.Tags));
  return { loadBalancer, classic: classicPartOf(found), vpcId: found.VPCId };
}

export async function readClassicAttributes(
  cloud: Cloud,
  LoadBalancerName: string,
): Promise<Attributes> {
  const command = new elb.DescribeLoadBalancerAttributesCommand({ LoadBalancerName });
  return fromAttributes((await cloud.classic.send(command)).LoadBalancerAttributes);
}

/** The security groups of every Classic ELB but one. */
export async function groupsOfOtherClassics(cloud: Cloud, except: string): Promise<string[]> {
  return (await findClassics(cloud))
    .filter((each) => each.LoadBalancerName !== except)
    .flatMap((each) => each.SecurityGroups ?? []);
}
