import type { Subnet } from '@aws-sdk/client-ec2';
import type * as sdk from '@aws-sdk/client-elastic-load-balancing-v2';
import { covers, type Family, familyOf, isAddress } from '../../../aws/path/addresses.js';
import { addressesOf, interfaceDescription } from '../../../aws/path/picture.js';
import { normaliseCidr, subBlock } from '../ec2/cidr.js';
import {
  addInterface,
  addressFields,
  allocateAddress,
  cidrOf,
  groupFields,
  holderOf,
  removeInterface,
  updateInterface,
} from '../ec2/interfaces.js';
import { ensure, hasRepeats, refuse } from '../errors.js';
import type { State } from '../state.js';
import { INVALID, MISCONFIGURED } from './lookup.js';

const FREE_ADDRESSES_NEEDED = 8;

export interface Place {
  subnet: Subnet;
  mapping: sdk.SubnetMapping;
}

export function subnetOf(state: State, id: string | undefined): Subnet {
  return state.subnets.get(id) ?? refuse('SubnetNotFound', `The subnet ID '${id}' is not valid`);
}

export function placesOf(
  state: State,
  { Subnets = [], SubnetMappings = [] }: Pick<sdk.SetSubnetsInput, 'Subnets' | 'SubnetMappings'>,
): Place[] {
  ensure(
    Subnets.length > 0 !== SubnetMappings.length > 0,
    INVALID,
    'Give either subnets or subnet mappings, and not both',
  );
  const mappings = [...Subnets.map((SubnetId) => ({ SubnetId })), ...SubnetMappings];
  const places = mappings.map((mapping) => ({
    mapping,
    subnet: subnetOf(state, mapping.SubnetId),
  }));
  const subnets = places.map(({ subnet }) => subnet);
  ensure(
    !hasRepeats(subnets.map((subnet) => subnet.AvailabilityZone)),
    MISCONFIGURED,
    'A load balancer cannot have two subnets in one Availability Zone',
  );
  ensure(
    new Set(subnets.map((subnet) => subnet.VpcId)).size === 1,
    MISCONFIGURED,
    'All subnets must be in one VPC',
  );
  ensure(
    !hasRepeats(SubnetMappings.flatMap(({ AllocationId }) => AllocationId ?? [])),
    MISCONFIGURED,
    'An Elastic IP address is given twice',
  );
  return places;
}

function checkOwnAddress(state: State, subnet: Subnet, address: string, family: Family): void {
  const cidr = cidrOf(subnet, family);
  ensure(
    isAddress(address) && cidr && covers(cidr, address),
    MISCONFIGURED,
    `'${address}' is not an ${family} address in ${subnet.SubnetId}`,
  );
  ensure(!holderOf(state, subnet, address), 'ResourceInUse', `'${address}' is already in use`);
}

/** Checks a subnet that the load balancer is not in yet. */
export function checkNewPlace(state: State, shape: sdk.LoadBalancer, place: Place): void {
  const { subnet, mapping } = place;
  const { AllocationId, PrivateIPv4Address, IPv6Address, SourceNatIpv6Prefix: prefix } = mapping;
  ensure(
    shape.Type !== 'network' ||
      state.zones.get(subnet.AvailabilityZone)?.ZoneType === 'availability-zone',
    'AvailabilityZoneNotSupported',
    `Network Load Balancers are not supported in ${subnet.AvailabilityZone}`,
  );
  ensure(
    (subnet.AvailableIpAddressCount ?? 0) >= FREE_ADDRESSES_NEEDED,
    'InvalidSubnet',
    `${subnet.SubnetId} needs at least ${FREE_ADDRESSES_NEEDED} free IP addresses`,
  );
  const internal = shape.Scheme === 'internal';
  if (AllocationId !== undefined) {
    ensure(!internal, MISCONFIGURED, 'An internal load balancer cannot have Elastic IP addresses');
    const address = state.elasticIps.get(AllocationId);
    ensure(address, 'AllocationIdNotFound', `The allocation ID '${AllocationId}' does not exist`);
    ensure(!address.AssociationId, 'ResourceInUse', `'${AllocationId}' is already in use`);
  }
  if (PrivateIPv4Address !== undefined) {
    ensure(internal, MISCONFIGURED, 'Only an internal load balancer takes private IPv4 addresses');
    checkOwnAddress(state, subnet, PrivateIPv4Address, 'ipv4');
  }
  if (IPv6Address !== undefined) {
    ensure(shape.IpAddressType === 'dualstack', MISCONFIGURED, 'An IPv6 address needs dualstack');
    checkOwnAddress(state, subnet, IPv6Address, 'ipv6');
  }
  if (prefix !== undefined) {
    ensure(shape.EnablePrefixForIpv6SourceNat === 'on', MISCONFIGURED, 'Source NAT is off');
    const inSubnet = normaliseCidr(prefix, 'ipv6') && covers(cidrOf(subnet, 'ipv6') ?? '', prefix);
    ensure(
      prefix === 'auto_assigned' || (inSubnet && prefix.endsWith('/80')),
      MISCONFIGURED,
      `'${prefix}' is not a /80 prefix in ${subnet.SubnetId}`,
    );
  }
}

export function zoneOf(state: State, shape: sdk.LoadBalancer, place: Place): sdk.AvailabilityZone {
  const { AllocationId, PrivateIPv4Address, IPv6Address, SourceNatIpv6Prefix } = place.mapping;
  const IpAddress = state.elasticIps.get(AllocationId)?.PublicIp;
  const address = { IpAddress, AllocationId, PrivateIPv4Address, IPv6Address };
  const block = cidrOf(place.subnet, 'ipv6');
  const chosen = SourceNatIpv6Prefix === 'auto_assigned' ? undefined : SourceNatIpv6Prefix;
  const assign = (cidr: string) =>
    subBlock(cidr, 80, Number.parseInt(state.newSuffix().slice(-4), 16) | 1);
  return {
    ZoneName: place.subnet.AvailabilityZone,
    SubnetId: place.subnet.SubnetId,
    LoadBalancerAddresses: Object.values(address).some(Boolean) ? [address] : [],
    SourceNatIpv6Prefixes:
      shape.EnablePrefixForIpv6SourceNat === 'on' && block ? [chosen ?? assign(block)] : undefined,
  };
}

export function mappingOf(zone: sdk.AvailabilityZone): sdk.SubnetMapping {
  const { AllocationId, PrivateIPv4Address, IPv6Address } = zone.LoadBalancerAddresses?.[0] ?? {};
  return { SubnetId: zone.SubnetId, AllocationId, PrivateIPv4Address, IPv6Address };
}

function attach(state: State, shape: sdk.LoadBalancer, zone: sdk.AvailabilityZone): string {
  const subnet = subnetOf(state, zone.SubnetId);
  const { AllocationId, PrivateIPv4Address, IpAddress } = zone.LoadBalancerAddresses?.[0] ?? {};
  const AssociationId = AllocationId && state.newId('eipassoc');
  const id = addInterface(state, subnet, {
    ...addressFields([PrivateIPv4Address ?? allocateAddress(state, subnet, 'ipv4')]),
    Description: interfaceDescription(shape),
    InterfaceType: shape.Type === 'network' ? 'network_load_balancer' : 'interface',
    RequesterManaged: true,
    Attachment: { DeviceIndex: 1, InstanceOwnerId: 'amazon-aws', Status: 'attached' },
    Association: AllocationId ? { AllocationId, AssociationId, PublicIp: IpAddress } : undefined,
  });
  state.elasticIps.update(AllocationId, { AssociationId, NetworkInterfaceId: id });
  return id;
}

/** Syncs a load balancer's interfaces. Removed ones linger, and keep its security groups in use. */
export function syncInterfaces(state: State, shape: sdk.LoadBalancer): void {
  const attached = state.interfaces
    .by('key', interfaceDescription(shape))
    .filter((row) => row.Attachment?.Status === 'attached');
  const zones = shape.AvailabilityZones ?? [];
  for (const { NetworkInterfaceId: id, SubnetId, Attachment } of attached) {
    if (zones.some((zone) => zone.SubnetId === SubnetId)) continue;
    updateInterface(state, id, { Attachment: { ...Attachment, Status: 'detaching' } });
    const { now, delays } = state.time;
    state.time.schedule(now + delays.interfaceLingerMs, () => removeInterface(state, id));
  }
  for (const zone of zones) {
    const present = attached.find((row) => row.SubnetId === zone.SubnetId);
    const id = present?.NetworkInterfaceId ?? attach(state, shape, zone);
    const held = addressesOf(state.interfaces.get(id) ?? {});
    const addresses = held.filter((address) => familyOf(address) === 'ipv4');
    if (shape.IpAddressType === 'dualstack') {
      addresses.push(
        mappingOf(zone).IPv6Address ??
          held.find((address) => familyOf(address) === 'ipv6') ??
          allocateAddress(state, subnetOf(state, zone.SubnetId), 'ipv6'),
      );
    }
    const groups = groupFields(state, shape.SecurityGroups ?? []);
    updateInterface(state, id, { ...addressFields(addresses), ...groups });
  }
}
