import { normalizeCidr } from '../model/cidr.js';
import type { Blueprint } from '../model/spec.js';
import type { Cloud } from './cloud.js';
import { byFilter, findSubnets } from './ec2-reads.js';
import { subnetCidrs } from './path/picture.js';

export async function readSubnetBlocks(
  cloud: Cloud,
  ids: string[],
): Promise<Map<string, { zone: string; cidrs: string[] }>> {
  const subnets = await byFilter('subnet-id', ids, (filters) => findSubnets(cloud, filters));
  return new Map(
    subnets.map((subnet) => [
      subnet.SubnetId ?? '',
      {
        zone: subnet.AvailabilityZone ?? '',
        cidrs: subnetCidrs(subnet).filter(Boolean).map(normalizeCidr),
      },
    ]),
  );
}

/** An inferred blueprint knows its subnets only by ID. */
export async function fillSubnetBlocks(cloud: Cloud, { placement }: Blueprint): Promise<void> {
  const ids = placement.subnets.map(({ subnetId }) => subnetId);
  const blocks = await readSubnetBlocks(cloud, ids);
  for (const subnet of placement.subnets) Object.assign(subnet, blocks.get(subnet.subnetId));
}
