import { canonicalAddress, isAddress } from '../aws/path/addresses.js';
import { subnetHolding } from '../aws/path/network.js';
import type { FleetCluster } from '../config/fleet.js';
import { instanceIdOf } from '../model/nodes.js';
import {
  AwsModel,
  REALISTIC_DELAYS,
  type SampleVpc,
  scaleDelays,
  seedSampleVpc,
} from './aws/index.js';
import type { Tap } from './tap.js';

export interface EmbeddedAws {
  model: AwsModel;
  /** Makes instances and pod addresses exist for what the cluster shows. */
  mirror: Tap;
}

/** The model of ELB and EC2, with the sample VPC under the cluster's own IDs. */
export function embeddedAws(
  { account, settings }: Pick<FleetCluster, 'account' | 'settings'>,
  timeScale: number,
): EmbeddedAws {
  const { region, vpcId, clusterId, nodeSecurityGroups } = settings;
  const delays = scaleDelays(REALISTIC_DELAYS, timeScale);
  const {
    rulesPerSecurityGroup: rulesPerGroup,
    targetsPerZone,
    targetsPerLoadBalancer,
    targetsPerGroup,
  } = settings;
  const quotas = { rulesPerGroup, targetsPerZone, targetsPerLoadBalancer, targetsPerGroup };
  const model = new AwsModel({ account, region, delays, quotas });
  const vpc = seedSampleVpc(model, { clusterId, vpcId });
  const named = [...new Set(nodeSecurityGroups)].map((id) =>
    model.seed.securityGroup({ id, vpcId }),
  );
  const groups = [vpc.nodeSecurityGroupId, ...named.slice(0, 1)];
  return { model, mirror: mirrorInto(model, vpc, groups) };
}

/** Instances and addresses are only added: in AWS too, an instance can outlive its Node. */
function mirrorInto(model: AwsModel, vpc: SampleVpc, groups: string[]): Tap {
  const { subnets } = model.picture();
  const instances = new Set<string>();
  const instanceOfNode = new Map<string | undefined, string>();
  const addresses = new Set<string>();
  let spare: string | undefined;

  return {
    seen: {
      Node(node) {
        const id = instanceIdOf(node);
        if (!id) return;
        instanceOfNode.set(node.name, id);
        if (instances.has(id)) return;
        instances.add(id);
        const named =
          node.providerId?.split('/').at(-2) || node.labels['topology.kubernetes.io/zone'];
        vpc.addInstance({ id, groups, zone: vpc.zones.find((zone) => zone === named) });
      },
      EndpointSlice({ endpoints }) {
        const fresh = endpoints.filter(
          ({ address }) =>
            !addresses.has(address) && isAddress(address) && subnetHolding(subnets, address),
        );
        for (const { address, node } of fresh) {
          addresses.add(address);
          const host = instanceOfNode.get(node) ?? spare ?? vpc.addInstance({ groups }).id;
          if (!instances.has(host)) spare = host;
          // A pod on the host's network has an address that an instance holds already.
          const Name = address.includes(':')
            ? 'ipv6-addresses.ipv6-address'
            : 'addresses.private-ip-address';
          const Filters = [{ Name, Values: [canonicalAddress(address)] }];
          const { NetworkInterfaces } = model.call('ec2', 'DescribeNetworkInterfaces', { Filters });
          if (!NetworkInterfaces?.length) model.seed.podAddress(host, address);
        }
      },
    },
  };
}
