/** Looks up each node's instance once, for all of a cluster's Services, and tells those concerned. */
import { readInstances } from '../aws/instances.js';
import { markDue } from '../ledger/leases.js';
import { KEEP } from '../ledger/ledger.js';
import { isManaged } from '../lifecycle/phases.js';
import { hashOf } from '../messages/hash.js';
import { LIMITS } from '../messages/limits.js';
import type {
  InstanceFacts,
  NodeInstance,
  NodeInstancesRecord,
  NodesRecord,
} from '../model/cluster-records.js';
import { concernedBy } from '../model/node-changes.js';
import { instanceIdOf, nodeInstancesOf } from '../model/nodes.js';
import { sortedSet } from '../model/observed.js';
import type { Problem } from '../model/spec.js';
import { wakeServices } from './concern.js';
import type { Run } from './runtime/run.js';
import { NEW_NODES, type Scope } from './runtime/scope.js';

export const NO_NODES: Problem = {
  reason: 'NodesMissing',
  message:
    'The cluster reports no nodes, yet their instances are running. Targets are kept for ten minutes in case the list is wrong.',
};

/** Has the nodes' instances looked up, the first time that a Service needs them. */
export async function activateNodes(scope: Scope): Promise<void> {
  const record = await scope.ledger.update('nodes', (current = NEW_NODES) =>
    current.active && current.dueAt !== undefined
      ? KEEP
      : markDue({ ...current, active: true }, scope.now()),
  );
  if (!record?.lease) await scope.queue('nodes');
}

export async function reconcileNodes(run: Run<NodesRecord>): Promise<void> {
  const { scope, state, settings } = run;
  const { nodes = [], tooManyNodes } = run.record;
  if (!run.record.nodes && !tooManyNodes) return;
  const earlier = (await scope.ledger.get('members'))?.members ?? [];

  const empty = run.record.nodes?.length === 0;
  const suspect = empty && earlier.length > 0 && emptyListIsSuspect(run);
  if (!empty) state.emptySince = undefined;
  const ids = sortedSet(
    suspect
      ? earlier.map(({ instanceId }) => instanceId)
      : nodes.flatMap((node) => instanceIdOf(node) ?? []),
  );
  const listed = new Set(ids);
  const rereadAll = run.audit || suspect || state.settingsHash !== hashOf(settings);
  const toRead = new Set(rereadAll ? ids : idsToRead(run, ids, earlier));
  // If the lookup keeps failing, the instances known already still show which nodes have left.
  let problem: Problem | undefined;
  const read = await readInstances(run.cloud, settings, [...toRead], state.instances).catch(
    (error) => {
      problem = run.failed(error, "look up the nodes' instances");
      return undefined;
    },
  );
  if (!read && !problem) return;
  if (!read) toRead.clear();
  state.instances = {
    ...Object.fromEntries(
      Object.entries(state.instances).filter(([id]) => !toRead.has(id) && listed.has(id)),
    ),
    ...read,
  };
  if (read) state.settingsHash = hashOf(settings);

  const members: NodeInstance[] = suspect
    ? earlier.filter(({ instanceId }) => state.instances[instanceId]?.running)
    : nodeInstancesOf(nodes, state.instances, earlier, settings);
  const warnings = [
    ...(suspect && members.length > 0 ? [NO_NODES] : []),
    ...(tooManyNodes ? [tooMany(tooManyNodes)] : []),
  ];
  const unread = read ? undefined : ids.filter((id) => !state.instances[id]);
  await publish(run, { members, warnings, problem, unread });

  // A Ready node's instance may not be visible yet, and an unclear security group may be put right.
  const readyIds = nodes.filter(({ ready }) => ready).map(instanceIdOf);
  if (readyIds.some((id) => id !== undefined && !isSettled(state.instances[id]))) run.retryLater();
  run.scheduleAudit(ids.length > 0, run.audit && read !== undefined);
}

const isSettled = (facts?: InstanceFacts): boolean => facts?.running === true && !facts.problem;

/** A node that has just gone NotReady may have lost its instance, and must then not stay a target. */
function idsToRead(
  { record, state }: Run<NodesRecord>,
  ids: string[],
  earlier: NodeInstance[],
): string[] {
  const wasReady = new Set(earlier.filter((m) => m.health === 'ready').map((m) => m.instanceId));
  const notReady = new Set(record.nodes?.filter(({ ready }) => !ready).map(instanceIdOf));
  return ids.filter(
    (id) => !isSettled(state.instances[id]) || (notReady.has(id) && wasReady.has(id)),
  );
}

/** An empty list is believed once a later inventory, ten minutes on, has not contradicted it. */
function emptyListIsSuspect(run: Run<NodesRecord>): boolean {
  run.state.emptySince ??= run.now();
  const believedFrom = run.state.emptySince + run.timings.absenceGrace;
  if ((run.cluster?.inventory?.at ?? 0) >= believedFrom) return false;
  run.requeueIn(run.timings.waitPoll);
  return true;
}

async function publish(run: Run<NodesRecord>, record: NodeInstancesRecord): Promise<void> {
  const { scope, state } = run;
  const hash = hashOf(record);
  const stored = await scope.ledger.get('members');
  // A run that died before it had woken every Service has left nothing to compare with.
  const announced = stored && hashOf(stored) === state.announced ? stored : undefined;
  if (announced && state.announced === hash) return;
  state.announced = undefined;
  await run.save();
  await scope.ledger.update('members', () => record);
  const concerns = concernedBy(announced, record);
  await wakeServices(scope, (service) => {
    const { stacks, pending } = service.state;
    const blueprints = [pending, ...stacks.filter(isManaged).map(({ blueprint }) => blueprint)];
    // A running reconcile may have read the old list, for a blueprint that is not stored yet.
    return (
      service.lease !== undefined || blueprints.some((each) => each && concerns(each.spec, service))
    );
  });
  state.announced = hash;
}

function tooMany(count: number): Problem {
  return {
    reason: 'TooManyNodes',
    message: `The cluster has ${count} nodes and Fairlead follows at most ${LIMITS.nodes}. Targets stay as they were until it is smaller.`,
  };
}
