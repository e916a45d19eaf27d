import type {
  GetResourcesInput,
  GetResourcesOutput,
} from '@aws-sdk/client-resource-groups-tagging-api';
import { ensure, within } from './errors.js';
import { firstOf, inIdOrder, page } from './paging.js';
import type { State } from './state.js';
import type { Lookup, Table } from './table.js';
import { mergePairs, type Pair, tagKey } from './values.js';

const INVALID = 'InvalidParameterException';

interface Resource {
  arn: string;
  tags: Pair[];
}

/** By type, functions that yield in ARN order at least the matching resources beyond an ARN. */
function sourcesOf(state: State, byTag: Lookup[], arns: string[] | undefined) {
  const lookups = (keys: string[] | undefined) => (keys ? [{ index: 'id', keys }] : byTag);
  const elb = (type: string, scan: (after: string) => Iterable<Resource>) => ({
    type: `elasticloadbalancing:${type}`,
    scan,
  });
  function ec2<Row extends { Tags?: Partial<Pair>[] }, Index extends string>(
    type: string,
    table: Table<Row, Index>,
    idField: keyof Row,
  ) {
    const prefix = state.arn('ec2', `${type}/`);
    function* scan(after: string): Generator<Resource> {
      const inside = after.startsWith(prefix);
      if (!inside && after > prefix) return;
      const ids = arns?.map((arn) => arn.slice(prefix.length));
      for (const row of table.scan(lookups(ids), inside ? after.slice(prefix.length) : '')) {
        yield { arn: `${prefix}${row[idField]}`, tags: mergePairs(row.Tags) };
      }
    }
    return { type: `ec2:${type}`, scan };
  }
  return [
    elb('loadbalancer', (after) => state.loadBalancers.scan(lookups(arns), after)),
    // Classic ELBs are kept by their names in lower case, which is not the order of their ARNs.
    elb('loadbalancer', () => inIdOrder([...state.classics.scan(byTag, '')], ({ arn }) => arn)),
    elb('listener', (after) => state.listeners.scan(lookups(arns), after)),
    elb('targetgroup', (after) => state.targetGroups.scan(lookups(arns), after)),
    ec2('security-group', state.groups, 'GroupId'),
    ec2('security-group-rule', state.rules, 'SecurityGroupRuleId'),
    ec2('vpc', state.vpcs, 'VpcId'),
    ec2('subnet', state.subnets, 'SubnetId'),
    ec2('instance', state.instances, 'InstanceId'),
  ];
}

function GetResources(state: State, input: GetResourcesInput): GetResourcesOutput {
  const { TagFilters = [], ResourceTypeFilters: types = [], ResourceARNList: arns } = input;
  const { ResourcesPerPage = 50, PaginationToken } = input;
  ensure(within(ResourcesPerPage, 1, 100), INVALID, 'ResourcesPerPage must be from 1 to 100');
  ensure(
    TagFilters.length <= 50 &&
      TagFilters.every(({ Key, Values = [] }) => Key && Values.length <= 20),
    INVALID,
    'Give at most 50 tag filters, each with a key and at most 20 values',
  );
  ensure(
    !arns || (TagFilters.length + types.length === 0 && within(arns.length, 1, 100)),
    INVALID,
    'ResourceARNList takes 1 to 100 ARNs and cannot be combined with filters',
  );
  const matches = ({ arn, tags }: Resource) =>
    tags.length > 0 &&
    (!arns || arns.includes(arn)) &&
    TagFilters.every(({ Key, Values = [] }) =>
      tags.some((tag) => tag.Key === Key && (Values.length === 0 || Values.includes(tag.Value))),
    );
  const byTag = TagFilters.map(({ Key, Values = [] }) => ({
    index: 'tag',
    keys: Values.length > 0 ? Values.map((value) => tagKey(Key, value)) : [tagKey(Key)],
  }));
  const sources = sourcesOf(state, byTag, arns).filter(
    ({ type }) => types.length === 0 || types.some((wanted) => `${type}:`.startsWith(`${wanted}:`)),
  );
  const matching = (after: string) => {
    const heads = sources.flatMap(({ scan }) =>
      firstOf(scan(after), ResourcesPerPage + 1, (item) => item.arn > after && matches(item)),
    );
    return inIdOrder(heads, ({ arn }) => arn);
  };
  const [found, next = ''] = page(state, matching, ({ arn }) => arn, {
    token: PaginationToken,
    size: ResourcesPerPage,
    badToken: INVALID,
  });
  // This API ends with an empty token, not an absent one.
  return {
    PaginationToken: next,
    ResourceTagMappingList: found.map(({ arn, tags }) => ({ ResourceARN: arn, Tags: tags })),
  };
}

export const tagging = { GetResources };
