import { CreateTagsCommand, DeleteTagsCommand } from '@aws-sdk/client-ec2';
import { AddTagsCommand, RemoveTagsCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import type {
  Managed,
  ObservedListener,
  ObservedLoadBalancer,
  ObservedTargetGroup,
} from '../../model/observed.js';
import type { Tags } from '../../model/spec.js';
import type { StepOf, Subject } from '../../plan/steps.js';
import { writeAttributes } from '../attributes.js';
import type { Cloud } from '../cloud.js';
import { outcomeUnknown } from '../errors.js';
import { toPairs } from '../shapes.js';
import type { Apply } from './context.js';
import { type Applier, listenerOf, loadBalancerOf, present, targetGroupOf } from './context.js';

function subjectOf(
  applier: Applier,
  on: Subject,
): ObservedLoadBalancer | ObservedListener | ObservedTargetGroup {
  if (on.type === 'listener') return listenerOf(applier, on.port);
  return on.type === 'targetGroup' ? targetGroupOf(applier, on.name) : loadBalancerOf(applier);
}

/**
 * Records a setting as managed before its first write, or a crash would leave a setting that is
 * never reset. An undefined value means that `write` resets the setting, which ends its management.
 */
export async function writeManaged(
  applier: Applier,
  managed: Managed,
  values: Record<string, string | undefined>,
  write: () => Promise<unknown>,
): Promise<void> {
  const fresh = Object.keys(values).filter((key) => values[key] !== undefined && !(key in managed));
  for (const key of fresh) managed[key] = null;
  if (fresh.length > 0) await applier.save();
  try {
    await write();
  } catch (error) {
    if (!outcomeUnknown(error)) for (const key of fresh) delete managed[key];
    throw error;
  }
  for (const [key, value] of Object.entries(values)) {
    if (value === undefined) delete managed[key];
    else managed[key] = value;
  }
}

export function writeAttributeStep(
  applier: Applier,
  managed: Managed,
  { values, released }: StepOf<'setAttributes'>,
  write: () => Promise<unknown>,
): Promise<void> {
  const after = { ...values, ...Object.fromEntries(released.map((key) => [key, undefined])) };
  return writeManaged(applier, managed, after, write);
}

export function setAttributes(applier: Applier, step: StepOf<'setAttributes'>): Promise<void> {
  const { arn, attributes } = subjectOf(applier, step.on);
  return writeAttributeStep(applier, attributes, step, () =>
    writeAttributes(applier.cloud, step.on.type, arn, step.values),
  );
}

export function retagged(
  tags: Tags,
  { add, remove }: Pick<StepOf<'setTags'>, 'add' | 'remove'>,
): Tags {
  return {
    ...Object.fromEntries(Object.entries(tags).filter(([key]) => !remove.includes(key))),
    ...add,
  };
}

/** `id` is a security group ID or an ELBv2 ARN. Removals go first, to stay within 50 tags. */
export async function writeTags(
  { ec2, elb }: Cloud,
  id: string,
  add: Tags,
  remove: string[] = [],
): Promise<void> {
  const Tags = toPairs(add);
  if (id.startsWith('sg-')) {
    const keys = remove.map((Key) => ({ Key }));
    if (keys.length > 0) await ec2.send(new DeleteTagsCommand({ Resources: [id], Tags: keys }));
    if (Tags.length > 0) await ec2.send(new CreateTagsCommand({ Resources: [id], Tags }));
  } else {
    if (remove.length > 0)
      await elb.send(new RemoveTagsCommand({ ResourceArns: [id], TagKeys: remove }));
    if (Tags.length > 0) await elb.send(new AddTagsCommand({ ResourceArns: [id], Tags }));
  }
}

export const setTags: Apply<'setTags'> = async (applier, step) => {
  const { on } = step;
  const subject =
    on.type === 'frontend'
      ? present(applier.stack.view.frontend, 'the security group')
      : subjectOf(applier, on);
  await writeTags(applier.cloud, 'id' in subject ? subject.id : subject.arn, step.add, step.remove);
  subject.tags = retagged(subject.tags, step);
};
