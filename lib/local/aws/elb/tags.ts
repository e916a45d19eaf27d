import type * as sdk from '@aws-sdk/client-elastic-load-balancing-v2';
import { ensure, hasRepeats } from '../errors.js';
import type { Elb } from '../operation.js';
import type { State } from '../state.js';
import { mergePairs, type Pair } from '../values.js';
import { checkRange, INVALID, listenerOf, loadBalancerOf, targetGroupOf } from './lookup.js';

const TAG_TEXT = /^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$/u;

export function checkKey(key = ''): void {
  checkRange('The length of a tag key', key.length, 1, 127);
  ensure(TAG_TEXT.test(key), INVALID, `The tag key '${key}' has a character that is not allowed`);
  ensure(!/^aws:/i.test(key), INVALID, "Tag keys starting with 'aws:' are reserved");
}

/** `added` may be absent, but not empty. */
export function withTags(state: State, present: Pair[], added: sdk.Tag[] | undefined): Pair[] {
  if (!added) return present;
  ensure(added.length > 0, INVALID, 'Tags must have at least one member');
  for (const { Key, Value = '' } of added) {
    checkKey(Key);
    checkRange('The length of a tag value', Value.length, 0, 255);
    ensure(TAG_TEXT.test(Value), INVALID, `The tag '${Key}' has a character that is not allowed`);
  }
  ensure(!hasRepeats(added.map(({ Key }) => Key)), 'DuplicateTagKeys', 'A tag key is given twice');
  const tags = mergePairs(present, added);
  const limit = state.quotas.tagsPerResource;
  ensure(tags.length <= limit, 'TooManyTags', `A resource has at most ${limit} tags`);
  return tags;
}

function resourcesOf(state: State, arns: string[] = []) {
  checkRange('The number of resources', arns.length, 1, 20);
  return arns.map((arn) => {
    if (arn.includes(':listener/')) return { table: state.listeners, ...listenerOf(state, arn) };
    if (arn.includes(':targetgroup/')) {
      return { table: state.targetGroups, ...targetGroupOf(state, arn) };
    }
    return { table: state.loadBalancers, ...loadBalancerOf(state, arn) };
  });
}

export const AddTags: Elb<'AddTags'> = (state, input) => {
  const edits = resourcesOf(state, input.ResourceArns).map((resource) => ({
    ...resource,
    tags: withTags(state, resource.tags, input.Tags),
  }));
  for (const { table, arn, tags } of edits) table.update(arn, { tags });
  return {};
};

export const RemoveTags: Elb<'RemoveTags'> = (state, { ResourceArns, TagKeys = [] }) => {
  ensure(TagKeys.length > 0, INVALID, 'TagKeys must have at least one member');
  for (const key of TagKeys) checkKey(key);
  for (const { table, arn, tags } of resourcesOf(state, ResourceArns)) {
    table.update(arn, { tags: tags.filter(({ Key }) => !TagKeys.includes(Key)) });
  }
  return {};
};

export const DescribeTags: Elb<'DescribeTags'> = (state, input) => {
  const resources = resourcesOf(state, input.ResourceArns);
  return {
    TagDescriptions: resources.map(({ arn, tags }) => ({ ResourceArn: arn, Tags: tags })),
  };
};
