import * as elb from '@aws-sdk/client-elastic-load-balancing-v2';
import { FRONTEND } from '../../plan/steps.js';
import { createOnRecord } from '../resources.js';
import { fromLoadBalancer, toPairs, toSubnetMapping } from '../shapes.js';
import type { Apply } from './context.js';
import { type Applier, ensureOwned, loadBalancerOf, present, recordDeleted } from './context.js';
import { writeManaged } from './settings.js';

export function securityGroupIds({ stack }: Applier, groups: string[]): string[] {
  return groups.map((id) =>
    id === FRONTEND ? present(stack.view.frontend, 'the security group').id : id,
  );
}

export const createLoadBalancer: Apply<'createLoadBalancer'> = async (
  applier,
  { name, securityGroups, tags },
) => {
  const { cloud, stack } = applier;
  const { spec, placement } = stack.blueprint;
  const command = new elb.CreateLoadBalancerCommand({
    Name: name,
    Type: 'network',
    Scheme: spec.scheme,
    IpAddressType: spec.ipAddressType,
    EnablePrefixForIpv6SourceNat: spec.ipv6SourceNat ? 'on' : undefined,
    SubnetMappings: placement.subnets.map(toSubnetMapping),
    SecurityGroups:
      securityGroups.length > 0 ? securityGroupIds(applier, securityGroups) : undefined,
    Tags: toPairs(tags),
  });
  const intent = { kind: 'loadBalancer', name } as const;
  const { observed } = await createOnRecord(applier, stack, intent, async () => {
    const [created] = (await cloud.elb.send(command)).LoadBalancers ?? [];
    const observed = fromLoadBalancer(present(created, 'the new load balancer'), tags);
    return { id: observed.arn, observed };
  });
  // The create call's response may not list the subnets' addresses yet.
  const subnets = placement.subnets.map(({ cidrs: _, ...mapping }) => mapping);
  stack.view.loadBalancer = { ...observed, subnets, ipAddressType: spec.ipAddressType };
  stack.view.listeners = [];
  stack.polledAt = applier.now();
};

export async function deleteLoadBalancer(applier: Applier): Promise<void> {
  const { arn, name } = loadBalancerOf(applier);
  await ensureOwned(applier, { toDelete: arn });
  await applier.cloud.elb.send(new elb.DeleteLoadBalancerCommand({ LoadBalancerArn: arn }));
  recordDeleted(applier, 'loadBalancer', name);
}

export const setSecurityGroups: Apply<'setSecurityGroups'> = async (
  applier,
  { securityGroups, privateLinkRules },
) => {
  const live = loadBalancerOf(applier);
  const SecurityGroups = securityGroupIds(applier, securityGroups);
  const reset = 'privateLinkRules' in live.options ? 'on' : undefined;
  await writeManaged(applier, live.options, { privateLinkRules }, () =>
    applier.cloud.elb.send(
      new elb.SetSecurityGroupsCommand({
        LoadBalancerArn: live.arn,
        SecurityGroups,
        EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic: privateLinkRules ?? reset,
      }),
    ),
  );
  live.securityGroups = SecurityGroups;
};

export const setSubnets: Apply<'setSubnets'> = async (applier, { subnets, addressing }) => {
  const live = loadBalancerOf(applier);
  const nat = addressing.ipv6SourceNat ? 'on' : live.ipv6SourceNat ? 'off' : undefined;
  await applier.cloud.elb.send(
    new elb.SetSubnetsCommand({
      LoadBalancerArn: live.arn,
      SubnetMappings: subnets.map(toSubnetMapping),
      IpAddressType: addressing.ipAddressType,
      EnablePrefixForIpv6SourceNat: nat,
    }),
  );
  Object.assign(live, { subnets }, addressing);
};

export const setIpAddressType: Apply<'setIpAddressType'> = async (applier, { ipAddressType }) => {
  const live = loadBalancerOf(applier);
  await applier.cloud.elb.send(
    new elb.SetIpAddressTypeCommand({ LoadBalancerArn: live.arn, IpAddressType: ipAddressType }),
  );
  live.ipAddressType = ipAddressType;
};

export const setCapacity: Apply<'setCapacity'> = async (applier, { units }) => {
  const live = loadBalancerOf(applier);
  await writeManaged(applier, live.options, { capacityUnits: units?.toString() }, () =>
    applier.cloud.elb.send(
      new elb.ModifyCapacityReservationCommand({
        LoadBalancerArn: live.arn,
        ...(units
          ? { MinimumLoadBalancerCapacity: { CapacityUnits: units } }
          : { ResetCapacityReservation: true }),
      }),
    ),
  );
};
