import type * as sdk from '@aws-sdk/client-ec2';
import { ensure } from '../errors.js';
import type { Ec2 } from '../operation.js';
import { ec2Page } from '../paging.js';
import type { PrefixListRow } from '../rows.js';
import { type Kind, matching, select } from './filters.js';

const vpcs: Kind<sdk.Vpc> = {
  idOf: (row) => row.VpcId,
  notFound: 'InvalidVpcID.NotFound',
  tagsOf: (row) => row.Tags,
  filters: {
    'vpc-id': (row) => row.VpcId,
    cidr: (row) => row.CidrBlock,
    'is-default': (row) => row.IsDefault,
    state: (row) => row.State,
  },
};

const subnets: Kind<sdk.Subnet> = {
  idOf: (row) => row.SubnetId,
  notFound: 'InvalidSubnetID.NotFound',
  tagsOf: (row) => row.Tags,
  filters: {
    'subnet-id': (row) => row.SubnetId,
    'vpc-id': (row) => row.VpcId,
    'availability-zone': (row) => row.AvailabilityZone,
    'availability-zone-id': (row) => row.AvailabilityZoneId,
    'cidr-block': (row) => row.CidrBlock,
    state: (row) => row.State,
  },
};

const routeTables: Kind<sdk.RouteTable> = {
  idOf: (row) => row.RouteTableId,
  notFound: 'InvalidRouteTableID.NotFound',
  tagsOf: (row) => row.Tags,
  pageSizes: [5, 100],
  filters: {
    'route-table-id': (row) => row.RouteTableId,
    'vpc-id': (row) => row.VpcId,
    'association.subnet-id': (row) => row.Associations?.map((item) => item.SubnetId),
    'association.main': (row) => row.Associations?.map((item) => item.Main),
    'route.gateway-id': (row) => row.Routes?.map((item) => item.GatewayId),
  },
};

const zones: Kind<sdk.AvailabilityZone> = {
  idOf: (row) => row.ZoneName,
  notFound: 'InvalidParameterValue',
  tagsOf: () => [],
  filters: {
    'zone-name': (row) => row.ZoneName,
    'zone-id': (row) => row.ZoneId,
    'zone-type': (row) => row.ZoneType,
    'region-name': (row) => row.RegionName,
    'opt-in-status': (row) => row.OptInStatus,
    state: (row) => row.State,
  },
};

const addresses: Kind<sdk.Address> = {
  idOf: (row) => row.AllocationId,
  notFound: 'InvalidAllocationID.NotFound',
  tagsOf: (row) => row.Tags,
  filters: {
    'allocation-id': (row) => row.AllocationId,
    'association-id': (row) => row.AssociationId,
    'network-interface-id': (row) => row.NetworkInterfaceId,
    'public-ip': (row) => row.PublicIp,
  },
};

const prefixLists: Kind<PrefixListRow> = {
  idOf: ({ shape }) => shape.PrefixListId,
  notFound: 'InvalidPrefixListID.NotFound',
  tagsOf: ({ shape }) => shape.Tags,
  pageSizes: [1, 100],
  pagesIds: true,
  filters: {
    'prefix-list-id': ({ shape }) => shape.PrefixListId,
    'prefix-list-name': ({ shape }) => shape.PrefixListName,
    'owner-id': ({ shape }) => shape.OwnerId,
  },
};

export const DescribeVpcs: Ec2<'DescribeVpcs'> = (state, input) => {
  const [Vpcs, NextToken] = select(state, vpcs, state.vpcs, input.VpcIds, input);
  return { Vpcs, NextToken };
};

export const DescribeSubnets: Ec2<'DescribeSubnets'> = (state, input) => {
  const [Subnets, NextToken] = select(state, subnets, state.subnets, input.SubnetIds, input);
  return { Subnets, NextToken };
};

export const DescribeRouteTables: Ec2<'DescribeRouteTables'> = (state, input) => {
  const [RouteTables, NextToken] = select(
    state,
    routeTables,
    state.routeTables,
    input.RouteTableIds,
    input,
  );
  return { RouteTables, NextToken };
};

export const DescribeAvailabilityZones: Ec2<'DescribeAvailabilityZones'> = (state, input) => {
  const byId: typeof zones = { ...zones, idOf: (row) => row.ZoneId };
  const rows = matching(byId, state.zones.visible(), input.ZoneIds);
  return { AvailabilityZones: matching(zones, rows, input.ZoneNames, input.Filters) };
};

export const DescribeAddresses: Ec2<'DescribeAddresses'> = (state, input) => {
  const byAddress: typeof addresses = {
    ...addresses,
    idOf: (row) => row.PublicIp,
    notFound: 'InvalidAddress.NotFound',
  };
  const rows = matching(byAddress, state.elasticIps.visible(), input.PublicIps);
  return { Addresses: matching(addresses, rows, input.AllocationIds, input.Filters) };
};

export const DescribeManagedPrefixLists: Ec2<'DescribeManagedPrefixLists'> = (state, input) => {
  const [found, NextToken] = select(
    state,
    prefixLists,
    state.prefixLists,
    input.PrefixListIds,
    input,
  );
  return { PrefixLists: found.map(({ shape }) => shape), NextToken };
};

export const GetManagedPrefixListEntries: Ec2<'GetManagedPrefixListEntries'> = (state, input) => {
  const list = state.prefixLists.find(input.PrefixListId);
  ensure(list, prefixLists.notFound, `The ID '${input.PrefixListId}' does not exist`);
  const [Entries, NextToken] = ec2Page(state, list.entries, ({ Cidr }) => Cidr, input, [1, 100]);
  return { Entries, NextToken };
};
