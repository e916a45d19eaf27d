/** Finds resources by their tags, without the ledger. The cost does not grow with the account. */
import { GetResourcesCommand } from '@aws-sdk/client-resource-groups-tagging-api';
import { isClassicArn, nameInArn } from '../model/names.js';
import type { TaggedResource } from '../model/records.js';
import type { Tags } from '../model/spec.js';
import { readClassic } from './classic/read.js';
import { allPages, type Cloud } from './cloud.js';
import { readLoadBalancer, readTargetGroups } from './elb-reads.js';
import { type FoundRule, findGroups, findInboundRules, groupsById } from './security-groups.js';
import { fromPairs } from './shapes.js';

const tagFilters = (tags: Tags) =>
  Object.entries(tags).map(([key, value]) => ({ Name: `tag:${key}`, Values: [value] }));

/** The tagging API lags: it can miss what is new, and list what is gone. */
export async function findTaggedBalancing(cloud: Cloud, tags: Tags): Promise<TaggedResource[]> {
  const mappings = await allPages(async (PaginationToken) => {
    const page = await cloud.tagging.send(
      new GetResourcesCommand({
        TagFilters: Object.entries(tags).map(([Key, value]) => ({ Key, Values: [value] })),
        ResourceTypeFilters: [
          'elasticloadbalancing:loadbalancer',
          'elasticloadbalancing:targetgroup',
        ],
        ResourcesPerPage: 100,
        PaginationToken,
      }),
    );
    return [page.ResourceTagMappingList, page.PaginationToken];
  });
  return mappings.map(({ ResourceARN: id = '', Tags }) => ({
    kind: id.includes(':targetgroup/') ? 'targetGroup' : 'loadBalancer',
    id,
    name: nameInArn(id),
    classic: isClassicArn(id) || undefined,
    tags: fromPairs(Tags),
  }));
}

export async function findTaggedResources(cloud: Cloud, tags: Tags): Promise<TaggedResource[]> {
  const balancing = await findTaggedBalancing(cloud, tags);
  const groups = await findGroups(cloud, tagFilters(tags));
  const kind = 'securityGroup' as const;
  return [...balancing, ...groups.map(({ id, name, tags }) => ({ kind, id, name, tags }))];
}

export function findTaggedRules(cloud: Cloud, tags: Tags): Promise<FoundRule[]> {
  return findInboundRules(cloud, tagFilters(tags));
}

export async function stillExists(
  cloud: Cloud,
  { kind, name, id, classic }: TaggedResource,
): Promise<boolean> {
  if (classic) return (await readClassic(cloud, name)) !== undefined;
  if (kind === 'loadBalancer') return (await readLoadBalancer(cloud, name))?.LoadBalancerArn === id;
  if (kind === 'targetGroup')
    return (await readTargetGroups(cloud, [name]))[0]?.TargetGroupArn === id;
  return (await groupsById(cloud, [id])).length > 0;
}
