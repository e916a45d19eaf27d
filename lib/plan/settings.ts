/** Attributes and tags: Fairlead resets what it once set, and leaves the rest alone. */
import { attributeDefault } from '../model/attributes.js';
import type { Managed } from '../model/observed.js';
import type { Attributes, Protocol, Tags } from '../model/spec.js';
import { type Role, TAG, tagsFor } from '../model/tags.js';
import type { Desired, Step, StepOf, Subject } from './steps.js';

export function planAttributes(
  { spec }: Desired,
  on: Subject,
  wanted: Attributes,
  managed: Managed = {},
  protocol: Protocol = 'TCP',
): Step[] {
  const released = Object.keys(managed).filter((key) => !Object.hasOwn(wanted, key));
  const changed = Object.entries(wanted).some(([key, value]) => managed[key] !== value);
  if (!changed && released.length === 0) return [];

  // All wanted values go together, since AWS checks some against each other.
  const values = { ...wanted };
  const context = { scheme: spec.scheme, targetType: spec.targetType, protocol };
  for (const key of released) {
    const fallback = attributeDefault(on.type, key, context);
    if (fallback !== undefined) values[key] = fallback;
  }
  return [{ do: 'setAttributes', on, values, released }];
}

export function wantedTags({ spec, owner }: Desired, role: Role): Tags {
  return {
    ...spec.tags,
    ...tagsFor(owner, role),
    [TAG.profile]: spec.row,
    ...(spec.host && { [TAG.sharedNlb]: spec.host }),
  };
}

export function planTags(
  desired: Desired,
  on: StepOf<'setTags'>['on'],
  role: Role,
  present: Tags | undefined,
): Step[] {
  if (!present) return [];
  const wanted = wantedTags(desired, role);
  const add = Object.entries(wanted).filter(([key, value]) => present[key] !== value);
  const remove = desired.tagKeys.filter(
    (key) => Object.hasOwn(present, key) && !Object.hasOwn(wanted, key),
  );
  if (add.length + remove.length === 0) return [];
  return [{ do: 'setTags', on, add: Object.fromEntries(add), remove }];
}
