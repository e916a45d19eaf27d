import type * as sdk from '@aws-sdk/client-elastic-load-balancing';
import { asLoadBalancer } from '../../../aws/path/classic.js';
import { INVALID, MISCONFIGURED, securityGroupIn } from '../elb/lookup.js';
import { checkNewPlace, placesOf, syncInterfaces } from '../elb/placement.js';
import { ensure } from '../errors.js';
import type { Classic } from '../operation.js';
import type { ClassicRow } from '../rows.js';
import type { State } from '../state.js';
import { classicOf, reshape } from './lookup.js';

type Description = sdk.LoadBalancerDescription;

const LONGEST_PREFIX = 27;

export function subnetFields(state: State, subnetIds: string[]): Description {
  const Subnets = [...new Set(subnetIds)];
  const subnets = placesOf(state, { Subnets }).map(({ subnet }) => subnet);
  const AvailabilityZones = subnets.flatMap((subnet) => subnet.AvailabilityZone ?? []);
  return { Subnets, AvailabilityZones, VPCId: subnets[0]?.VpcId };
}

export function checkNewSubnets(state: State, Subnets: string[]): void {
  for (const place of Subnets.length > 0 ? placesOf(state, { Subnets }) : []) {
    const { SubnetId, CidrBlock = '' } = place.subnet;
    ensure(
      Number(CidrBlock.split('/')[1]) <= LONGEST_PREFIX,
      'InvalidSubnet',
      `${SubnetId} must be a /${LONGEST_PREFIX} or larger`,
    );
    checkNewPlace(state, {}, place);
  }
}

export function securityFields(
  state: State,
  vpcId: string | undefined,
  ids: string[],
): Description {
  const SecurityGroups = [...new Set(ids)];
  const limit = state.quotas.groupsPerLoadBalancer;
  ensure(
    SecurityGroups.length > 0 && SecurityGroups.length <= limit,
    MISCONFIGURED,
    `A load balancer has from 1 to ${limit} security groups`,
  );
  const groups = SecurityGroups.map((id) => securityGroupIn(state, vpcId, id));
  const SourceSecurityGroup = { OwnerAlias: state.account, GroupName: groups[0]?.GroupName };
  return { SecurityGroups, SourceSecurityGroup };
}

export function syncClassicInterfaces(state: State, shape: Description): void {
  syncInterfaces(state, asLoadBalancer(state.network, shape));
}

function move(state: State, row: ClassicRow, changes: Description): Description {
  const { shape } = reshape(state, row, changes);
  syncClassicInterfaces(state, shape);
  return shape;
}

export const AttachLoadBalancerToSubnets: Classic<'AttachLoadBalancerToSubnets'> = (
  state,
  input,
) => {
  const row = classicOf(state, input);
  ensure(input.Subnets?.length, INVALID, 'Subnets must have at least one member');
  const present = row.shape.Subnets ?? [];
  const added = [...new Set(input.Subnets)].filter((id) => !present.includes(id));
  const fields = subnetFields(state, [...present, ...added]);
  checkNewSubnets(state, added);
  return { Subnets: move(state, row, fields).Subnets };
};

export const DetachLoadBalancerFromSubnets: Classic<'DetachLoadBalancerFromSubnets'> = (
  state,
  input,
) => {
  const row = classicOf(state, input);
  ensure(input.Subnets?.length, INVALID, 'Subnets must have at least one member');
  const kept = (row.shape.Subnets ?? []).filter((id) => !input.Subnets?.includes(id));
  ensure(kept.length > 0, MISCONFIGURED, 'A load balancer must keep at least one subnet');
  return { Subnets: move(state, row, subnetFields(state, kept)).Subnets };
};

export const ApplySecurityGroupsToLoadBalancer: Classic<'ApplySecurityGroupsToLoadBalancer'> = (
  state,
  input,
) => {
  const row = classicOf(state, input);
  const fields = securityFields(state, row.shape.VPCId, input.SecurityGroups ?? []);
  return { SecurityGroups: move(state, row, fields).SecurityGroups };
};
