import type * as sdk from '@aws-sdk/client-ec2';
import { ensure, hasRepeats, refuse } from '../errors.js';
import type { Ec2 } from '../operation.js';
import type { State } from '../state.js';
import type { Table } from '../table.js';
import { mergePairs, type Pair, unlessEmpty } from '../values.js';

const INVALID = 'InvalidParameterValue';

function merged(state: State, present: sdk.Tag[] | undefined, added: sdk.Tag[]): Pair[] {
  for (const { Key = '', Value = '' } of added) {
    ensure(Key.length >= 1 && Key.length <= 127, INVALID, 'A tag key has 1 to 127 characters');
    ensure(Value.length <= 256, INVALID, 'A tag value has at most 256 characters');
    ensure(!/^aws:/i.test(Key), INVALID, "Tag keys starting with 'aws:' are reserved");
  }
  ensure(!hasRepeats(added.map(({ Key }) => Key)), INVALID, 'A tag key is given twice');
  const tags = mergePairs(present, added);
  const limit = state.quotas.tagsPerResource;
  ensure(tags.length <= limit, 'TagLimitExceeded', `A resource has at most ${limit} tags`);
  return tags;
}

export function tagsOnCreate(
  state: State,
  type: sdk.ResourceType,
  specifications: sdk.TagSpecification[] = [],
): Pair[] {
  for (const { ResourceType, Tags } of specifications) {
    ensure(ResourceType === type, INVALID, `'${ResourceType}' cannot be tagged by this action`);
    ensure(Tags, INVALID, 'A tag specification needs at least one tag');
  }
  const tags = specifications.flatMap(({ Tags = [] }) => Tags);
  return merged(state, [], tags);
}

interface Taggable {
  tags: sdk.Tag[] | undefined;
  store(tags: sdk.Tag[]): void;
}

function taggable(state: State, id: string): Taggable {
  function inTable<Row, Index extends string>(
    table: Table<Row, Index>,
    notFound: string,
    field = 'Tags' as keyof Row,
  ): Taggable {
    const row = table.find(id) ?? refuse(notFound, `The ID '${id}' does not exist`);
    return {
      tags: row[field] as sdk.Tag[] | undefined,
      store: (tags) => table.put(id, { ...row, [field]: unlessEmpty(tags) }),
    };
  }
  const byPrefix = new Map<string | undefined, () => Taggable>([
    ['sg', () => inTable(state.groups, 'InvalidGroup.NotFound')],
    ['sgr', () => inTable(state.rules, 'InvalidSecurityGroupRuleId.NotFound')],
    ['subnet', () => inTable(state.subnets, 'InvalidSubnetID.NotFound')],
    ['vpc', () => inTable(state.vpcs, 'InvalidVpcID.NotFound')],
    ['rtb', () => inTable(state.routeTables, 'InvalidRouteTableID.NotFound')],
    ['i', () => inTable(state.instances, 'InvalidInstanceID.NotFound')],
    ['eni', () => inTable(state.interfaces, 'InvalidNetworkInterfaceID.NotFound', 'TagSet')],
    ['eipalloc', () => inTable(state.elasticIps, 'InvalidAllocationID.NotFound')],
  ]);
  return byPrefix.get(id.split('-')[0])?.() ?? refuse('InvalidID', `The ID '${id}' is not valid`);
}

export const CreateTags: Ec2<'CreateTags'> = (state, { Resources = [], Tags = [] }) => {
  const edits = Resources.map((id) => {
    const { tags, store } = taggable(state, id);
    return { store, tags: merged(state, tags, Tags) };
  });
  for (const { store, tags } of edits) store(tags);
  return {};
};

/** With no tags named, all go. A tag named with a value goes only if it has that value. */
export const DeleteTags: Ec2<'DeleteTags'> = (state, { Resources = [], Tags }) => {
  const doomed = (tag: sdk.Tag) =>
    !Tags || Tags.some(({ Key, Value = tag.Value }) => Key === tag.Key && Value === tag.Value);
  for (const { tags = [], store } of Resources.map((id) => taggable(state, id))) {
    store(tags.filter((tag) => !doomed(tag)));
  }
  return {};
};
