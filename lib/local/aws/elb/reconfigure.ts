import type * as sdk from '@aws-sdk/client-elastic-load-balancing-v2';
import { ensure } from '../errors.js';
import type { Elb } from '../operation.js';
import type { State } from '../state.js';
import { checkFamilies } from './families.js';
import {
  checkChoice,
  checkProvisioned,
  loadBalancerOf,
  MISCONFIGURED,
  securityGroupIn,
} from './lookup.js';
import {
  checkNewPlace,
  mappingOf,
  type Place,
  placesOf,
  subnetOf,
  syncInterfaces,
  zoneOf,
} from './placement.js';

export function checkGroups(state: State, { SecurityGroups = [], VpcId }: sdk.LoadBalancer): void {
  const limit = state.quotas.groupsPerLoadBalancer;
  ensure(
    SecurityGroups.length <= limit,
    MISCONFIGURED,
    `A load balancer has at most ${limit} security groups`,
  );
  for (const id of SecurityGroups) securityGroupIn(state, VpcId, id);
}

function store(state: State, shape: sdk.LoadBalancer): void {
  state.loadBalancers.update(shape.LoadBalancerArn, { shape });
  syncInterfaces(state, shape);
}

export const SetSecurityGroups: Elb<'SetSecurityGroups'> = (state, input) => {
  const { shape } = loadBalancerOf(state, input.LoadBalancerArn);
  const SecurityGroups = [...new Set(input.SecurityGroups)];
  ensure(
    shape.SecurityGroups || shape.Type !== 'network',
    MISCONFIGURED,
    'A Network Load Balancer that was created without security groups cannot be given any',
  );
  ensure(SecurityGroups.length > 0, MISCONFIGURED, 'At least one security group must remain');
  const key = 'EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic';
  checkChoice(key, input[key], ['on', 'off']);
  const enforce = (input[key] ?? shape[key]) as (typeof input)[typeof key];
  const edited = { ...shape, SecurityGroups, [key]: enforce };
  checkGroups(state, edited);
  store(state, edited);
  return { SecurityGroupIds: SecurityGroups, [key]: enforce };
};

/** A subnet that stays keeps its addresses, which a mapping may repeat but not change. */
function keptZone(state: State, shape: sdk.LoadBalancer, zone: sdk.AvailabilityZone, place: Place) {
  const mapping = mappingOf(zone);
  for (const key of ['AllocationId', 'PrivateIPv4Address', 'IPv6Address'] as const) {
    const given = place.mapping[key];
    const gainsIpv6 = key === 'IPv6Address' && !mapping[key] && shape.IpAddressType === 'dualstack';
    ensure(
      given === undefined || given === mapping[key] || gainsIpv6,
      MISCONFIGURED,
      `The addresses in ${zone.SubnetId} cannot be changed`,
    );
    if (gainsIpv6 && given !== undefined) {
      checkNewPlace(state, shape, { ...place, mapping: { IPv6Address: given } });
      mapping[key] = given;
    }
  }
  if (shape.IpAddressType !== 'dualstack') mapping.IPv6Address = undefined;
  mapping.SourceNatIpv6Prefix =
    zone.SourceNatIpv6Prefixes?.[0] ?? place.mapping.SourceNatIpv6Prefix;
  return zoneOf(state, shape, { ...place, mapping });
}

export const SetSubnets: Elb<'SetSubnets'> = (state, input) => {
  const row = loadBalancerOf(state, input.LoadBalancerArn);
  checkProvisioned(row);
  const before = row.shape.AvailabilityZones ?? [];
  const {
    IpAddressType = row.shape.IpAddressType,
    EnablePrefixForIpv6SourceNat = row.shape.EnablePrefixForIpv6SourceNat,
  } = input;
  const shape = { ...row.shape, IpAddressType, EnablePrefixForIpv6SourceNat };
  const AvailabilityZones = placesOf(state, input).map((place) => {
    const { SubnetId, VpcId, AvailabilityZone } = place.subnet;
    ensure(VpcId === shape.VpcId, 'InvalidSubnet', `${SubnetId} is in another VPC`);
    const zone = before.find(({ ZoneName }) => ZoneName === AvailabilityZone);
    if (!zone) {
      checkNewPlace(state, shape, place);
      return zoneOf(state, shape, place);
    }
    ensure(
      zone.SubnetId === SubnetId,
      MISCONFIGURED,
      `Remove ${zone.SubnetId} before adding another subnet in ${AvailabilityZone}`,
    );
    return keptZone(state, shape, zone, place);
  });
  const removes = before.some((old) => AvailabilityZones.every((z) => z.SubnetId !== old.SubnetId));
  const services = state.endpointServices.by('loadBalancer', row.arn);
  ensure(
    !removes || services.length === 0,
    MISCONFIGURED,
    'A subnet cannot be removed while the load balancer has active VPC endpoints',
  );
  shape.AvailabilityZones = AvailabilityZones;
  checkFamilies(state, shape);
  store(state, shape);
  return { AvailabilityZones, IpAddressType, EnablePrefixForIpv6SourceNat };
};

export const SetIpAddressType: Elb<'SetIpAddressType'> = (
  state,
  { LoadBalancerArn, IpAddressType },
) => {
  const row = loadBalancerOf(state, LoadBalancerArn);
  checkProvisioned(row);
  const shape = { ...row.shape, IpAddressType };
  checkFamilies(state, shape);
  shape.AvailabilityZones = shape.AvailabilityZones?.map((zone) =>
    keptZone(state, shape, zone, { subnet: subnetOf(state, zone.SubnetId), mapping: {} }),
  );
  store(state, shape);
  return { IpAddressType };
};
