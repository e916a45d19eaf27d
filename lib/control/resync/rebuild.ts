/** Stacks made again from the resources that bear a Service's tags. */
import { readListeners } from '../../aws/elb-reads.js';
import { unless } from '../../aws/errors.js';
import { findParts, readExisting } from '../../aws/inherited.js';
import { type Observer, observeStack } from '../../aws/observe.js';
import { fillSubnetBlocks } from '../../aws/subnets.js';
import type { ClusterSettings } from '../../config/settings.js';
import type { ServiceSnapshot } from '../../messages/snapshots.js';
import { inferBlueprint } from '../../model/infer.js';
import { frontendGroupName } from '../../model/names.js';
import { nothingObserved, without } from '../../model/observed.js';
import { newStack, type Resource, type Stack, type TaggedResource } from '../../model/records.js';
import type { DefaultsProfile } from '../../model/spec.js';
import { type StackIdentity, TAG } from '../../model/tags.js';

/** Further than any Service switches between its own group and the user's. */
const MOST_FRONTENDS = 200;

export function livesOf(found: TaggedResource[]): number[] {
  const lives = found.map(({ tags }) => Number(tags[TAG.life])).filter(Number.isInteger);
  return [...new Set(lives)].sort((a, b) => a - b);
}

/** Reads one life back from AWS. `known` is what the ledger still has of it. */
export async function rebuildStack(
  observer: Observer,
  owner: StackIdentity,
  clues: {
    settings: ClusterSettings;
    service: ServiceSnapshot;
    found: TaggedResource[];
    backendIds: string[];
    known?: Stack;
  },
): Promise<Stack> {
  const { settings, service, known } = clues;
  const found = clues.found.filter(({ tags }) => tags[TAG.life] === String(owner.life));
  const host =
    known?.blueprint.spec.host ?? found.find(({ tags }) => TAG.host in tags)?.tags[TAG.host];
  // No search finds listeners. Those that turn out to be others' are dropped again.
  const listeners = host
    ? await unless('notFound', readListeners(observer.cloud, host))
    : undefined;
  // An adoption may have been cut short, so its parts are looked for as at first, and it is made again.
  const adopted = known ? undefined : found.find(({ tags }) => TAG.adoptedFrom in tags);
  const standing =
    adopted && (await readExisting(observer.cloud, adopted.name, adopted.classic === true));
  const parts = standing && (await findParts(observer.cloud, settings, standing));
  const backendIds = [...clues.backendIds, ...(parts?.backendIds ?? [])];
  const keyOf = ({ kind, name }: Resource): string => `${kind} ${name}`;
  const candidates: Resource[] = [
    ...without(parts?.resources ?? [], found, keyOf),
    ...found.map(({ kind, name, classic }) => ({ kind, name, classic })),
    ...(listeners ?? []).map(({ Port }) => ({ kind: 'listener' as const, name: `${Port}` })),
  ];
  const recorded = known?.resources ?? [];
  const unrecorded = without(candidates, recorded, keyOf);
  const before = {
    resources: [...recorded, ...unrecorded],
    view: known?.view ?? nothingObserved(),
  };
  const { view, resources } = await observeStack(
    parts ? { ...observer, ownerTags: {} } : observer,
    before,
    host,
  );

  const row = (found[0]?.tags[TAG.row] ??
    known?.blueprint.spec.row ??
    'fairlead') as DefaultsProfile;
  const blueprint = inferBlueprint(view, { row, host, ports: service.ports, backendIds });
  await fillSubnetBlocks(observer.cloud, blueprint);
  // A group that is not attached may already be in the deletion loop, so it is never used again.
  const attached = view.loadBalancer?.securityGroups ?? [];
  const groups = resources.filter(({ kind }) => kind === 'securityGroup');
  for (const group of groups) if (group.id && !attached.includes(group.id)) group.retired = true;
  if (view.frontend && !attached.includes(view.frontend.id)) view.frontend = undefined;

  return {
    ...(known ?? newStack(owner.life, blueprint, 'removing')),
    ...{
      blueprint,
      inferred: true,
      drifted: true,
      adopting: parts && true,
      resources,
      view,
      observedAt: observer.now(),
    },
    ...{
      frontends: nextSerial(owner, groups, known?.frontends ?? 0),
      unsure: undefined,
      disowned: undefined,
    },
  };
}

/** The serial of the group in use, or the first after those that are retired. */
function nextSerial(owner: StackIdentity, groups: Resource[], least: number): number {
  const serials = groups.map(({ name, retired }) => {
    const serial = Array.from({ length: MOST_FRONTENDS }).findIndex(
      (_, each) => frontendGroupName(owner, each) === name,
    );
    return retired ? serial + 1 : serial;
  });
  return Math.max(least, ...serials);
}
