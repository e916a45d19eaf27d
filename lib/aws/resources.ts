/** Keeps the ledger ahead of AWS: nothing is created that is not already on record. */
import type { Timings } from '../config/timings.js';
import type { Resource } from '../model/records.js';
import type { Tags } from '../model/spec.js';
import { bearsTags } from '../model/tags.js';
import { errorKind, outcomeUnknown } from './errors.js';

export interface Recorder {
  now(): number;
  timings: Timings;
  /** Writes the working state to the ledger. */
  save(): Promise<void>;
}

interface Holder {
  resources: Resource[];
}

export function findResource(
  { resources }: Holder,
  kind: Resource['kind'],
  name: string,
): Resource | undefined {
  return resources.find((resource) => resource.kind === kind && resource.name === name);
}

export async function createOnRecord<Created extends { id: string }>(
  recorder: Recorder,
  holder: Holder,
  intent: Pick<Resource, 'kind' | 'name' | 'classic'>,
  create: () => Promise<Created>,
): Promise<Created> {
  const resource = findResource(holder, intent.kind, intent.name) ?? ({ ...intent } as Resource);
  if (!holder.resources.includes(resource)) holder.resources.push(resource);
  // An earlier create of unknown outcome may still take effect, whatever happens to this one.
  const earlier = resource.openUntil;
  resource.openUntil = recorder.now() + recorder.timings.openIntent;
  await recorder.save();
  try {
    const created = await create();
    // Only these two creates can succeed by returning another owner's resource.
    const verified = resource.classic || !['loadBalancer', 'targetGroup'].includes(resource.kind);
    Object.assign(resource, { id: created.id, foundAt: recorder.now(), verified });
    resource.openUntil = earlier;
    return created;
  } catch (error) {
    if (!outcomeUnknown(error) && errorKind(error) !== 'duplicate') {
      resource.openUntil = earlier;
      forgetResource(holder, resource, recorder.now());
    }
    throw error;
  }
}

/** Marks a resource as gone. Its name stays on record while an earlier create could take effect. */
export function forgetResource(holder: Holder, resource: Resource, now: number): void {
  Object.assign(resource, { id: undefined, foundAt: undefined, verified: undefined });
  if ((resource.openUntil ?? 0) <= now) {
    holder.resources = holder.resources.filter((each) => each !== resource);
  }
}

export type Ownership = 'ours' | 'absent' | 'foreign' | 'disowned';

/** Brings a record up to date with what a read by name has just found. */
export function recordSighting(
  recorder: Recorder,
  holder: Holder,
  resource: Resource,
  found: { id: string; tags: Tags } | undefined,
  ownerTags: Tags,
): Ownership {
  const now = recorder.now();
  if (!found) {
    // A new resource may not show in reads yet, so its name stays on record as an open intent.
    const hiddenUntil =
      (resource.foundAt ?? Number.NEGATIVE_INFINITY) + recorder.timings.openIntent;
    if (hiddenUntil > (resource.openUntil ?? now)) resource.openUntil = hiddenUntil;
    forgetResource(holder, resource, now);
    return 'absent';
  }
  if (bearsTags(found.tags, ownerTags)) {
    if (resource.id !== found.id) resource.foundAt = now;
    Object.assign(resource, { id: found.id, verified: true });
    return 'ours';
  }
  if (resource.verified && resource.id === found.id) return 'disowned';
  resource.openUntil = undefined;
  forgetResource(holder, resource, now);
  return 'foreign';
}
