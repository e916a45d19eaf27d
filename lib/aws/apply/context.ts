import type {
  ObservedListener,
  ObservedLoadBalancer,
  ObservedTargetGroup,
} from '../../model/observed.js';
import type { Resource, Stack } from '../../model/records.js';
import type { StackIdentity } from '../../model/tags.js';
import type { Step, StepOf } from '../../plan/steps.js';
import { readTags } from '../elb-reads.js';
import type { Observer } from '../observe.js';
import { nameTaken, tagsDisagree } from '../refusal.js';
import { findResource, forgetResource, recordSighting } from '../resources.js';

/** Each step updates `stack.view` and `stack.resources` with what it did in AWS. */
export interface Applier extends Observer {
  stack: Stack;
  owner: StackIdentity;
  /** The IDs whose tags have been read in this invocation. */
  tagsChecked: Set<string>;
  /** Hands a security group to the deletion loop. */
  retire(group: Resource): Promise<void>;
}

export type Apply<Do extends Step['do']> = (applier: Applier, step: StepOf<Do>) => Promise<void>;

/** Checks tags before a change, since a create can succeed and return another owner's resource. */
export async function ensureOwned(applier: Applier, about?: { toDelete: string }): Promise<void> {
  const { stack, tagsChecked } = applier;
  if (about && tagsChecked.has(about.toDelete)) return;
  const unread = stack.resources.filter(
    ({ kind, id, verified }) =>
      id && kind !== 'securityGroup' && (about ? !tagsChecked.has(id) : !verified),
  );
  const ids = unread.map(({ id }) => id ?? '');
  const tags = await readTags(applier.cloud, ids);
  for (const resource of unread) {
    const { id = '', name } = resource;
    const found = { id, tags: tags.get(id) ?? {} };
    const ownership = recordSighting(applier, stack, resource, found, applier.ownerTags);
    if (ownership === 'ours') tagsChecked.add(id);
    if (ownership === 'disowned' && id === about?.toDelete) throw tagsDisagree([name]);
    if (ownership === 'foreign') {
      dropFromObserved(stack, id);
      throw nameTaken(name);
    }
  }
}

export function recordDeleted(applier: Applier, kind: Resource['kind'], name: string): void {
  const resource = findResource(applier.stack, kind, name);
  if (!resource) return;
  dropFromObserved(applier.stack, resource.id);
  forgetResource(applier.stack, resource, applier.now());
}

function dropFromObserved({ view }: Stack, id: string | undefined): void {
  if (view.frontend?.id === id) view.frontend = undefined;
  view.targetGroups = view.targetGroups.filter(({ arn }) => arn !== id);
  view.listeners = view.listeners.filter(({ arn }) => arn !== id);
  if (view.loadBalancer?.arn !== id) return;
  view.loadBalancer = undefined;
  view.listeners = [];
}

/** Throws if it is missing: the planner orders each step after the creation of what it uses. */
export function present<Thing>(thing: Thing | undefined, what: string): Thing {
  if (thing === undefined) throw new Error(`A step refers to ${what}, which does not exist.`);
  return thing;
}

export function loadBalancerOf({ stack }: Applier): ObservedLoadBalancer {
  return present(stack.view.loadBalancer, 'the load balancer');
}

export function listenerOf({ stack }: Applier, port: number): ObservedListener {
  const listener = stack.view.listeners.find((each) => each.port === port);
  return present(listener, `listener ${port}`);
}

export function targetGroupOf({ stack }: Applier, name: string): ObservedTargetGroup {
  const group = stack.view.targetGroups.find((each) => each.name === name);
  return present(group, `target group ${name}`);
}
