/** A run on a copy of a Service's record, whose writes to the ledger and the queues go nowhere. */

import type { Cloud } from '../aws/cloud.js';
import { Refusal } from '../aws/refusal.js';
import { findTaggedResources } from '../aws/tagged.js';
import type { ClusterSettings } from '../config/settings.js';
import { timings } from '../config/timings.js';
import type { Ledger } from '../ledger/ledger.js';
import type { Table } from '../ledger/table.js';
import type { ServiceSnapshot } from '../messages/snapshots.js';
import { blankServiceRecord, type ServiceRecord, type Stack } from '../model/records.js';
import type { Problem } from '../model/spec.js';
import { ownerTags, TAG } from '../model/tags.js';
import { leadsToService } from './resync/rebuild.js';
import { Run } from './runtime/run.js';
import { Scope } from './runtime/scope.js';
import type { Context } from './service/context.js';
import { backendIdsOf, rebuildStacks } from './service/recover.js';

export interface PreviewInput {
  deployment: string;
  settings: ClusterSettings;
  cloud: Cloud;
  /** Matched by namespace and name. Node ports that it lacks are taken from the live one. */
  service: ServiceSnapshot;
  /** Without it the load balancer is found by its tags; targets and removed settings go unplanned. */
  ledger?: Ledger;
  now?: () => number;
}

class DryRun extends Run<ServiceRecord> {
  /** There is no later attempt, so only a refusal is a finding. Any other error ends the preview. */
  override failed(error: unknown): Problem {
    if (error instanceof Refusal) return error.problem;
    throw error;
  }
}

const nothing = async (): Promise<undefined> => undefined;
const none = async (): Promise<never[]> => [];

function dryScope({ deployment, settings, cloud, ledger, now = Date.now }: PreviewInput): Scope {
  const table: Table = {
    get: (...given) => ledger?.table.get(...given) ?? nothing(),
    list: (...given) => ledger?.table.list(...given) ?? none(),
    swap: async () => true,
    waking: none,
  };
  const logger = { debug: nothing, info: nothing, warn: nothing, error: nothing };
  const inert = { logger, publish: nothing, send: nothing, startDeletion: nothing };
  const given = { deployment, now, timings: timings(), table, cloud: () => cloud };
  return new Scope({ ...inert, ...given, settings: { get: nothing, names: none } }, settings);
}

/** The record is that of the live Service of the same name, as if `input.service` had been applied to it. */
export async function dryRun(
  input: PreviewInput,
): Promise<{ run: DryRun; live?: ServiceSnapshot }> {
  const { namespace, name, deleting } = input.service;
  const scope = dryScope(input);
  // A Service that is being deleted is no predecessor of the manifest that will create it again.
  const stored = [...(await scope.ledger.list('service')).values()].find(
    ({ service: each, gone }) =>
      !gone && each?.namespace === namespace && each.name === name && (deleting || !each.deleting),
  );
  const { uid, hostnames } = stored?.service ?? input.service;
  const record = stored ?? blankServiceRecord({ epoch: 0, sequence: 0 }, 0);
  const copy = { ...record, service: { ...input.service, uid, hostnames } };
  const cluster = await scope.ledger.get('cluster');
  return {
    run: new DryRun(scope, { record: copy, save: nothing }, cluster, true),
    live: record.service,
  };
}

/** Stands in for the ledger: reads the Service's stacks back by their tags, as a resync does. */
export async function recoverFromTags(context: Context): Promise<Context & { backendId?: string }> {
  const { run, service, state } = context;
  const tagged = await findTaggedResources(run.cloud, ownerTags(context.identity));
  const backendIds = backendIdsOf(tagged);
  const named = tagged.filter(
    ({ tags }) => tags[TAG.serviceName] === `${service.namespace}/${service.name}`,
  );
  const uids = named.filter(leadsToService).map(({ tags }) => tags[TAG.serviceUid]);
  const uid = uids.includes(service.uid) ? service.uid : (uids[0] ?? service.uid);
  const found = { ...context, service: { ...service, uid } };
  const own = named.filter(({ tags }) => tags[TAG.serviceUid] === uid);
  await rebuildStacks(found, own, { backendIds, rules: [] });
  const attached = state.stacks.flatMap(({ view }) => view.loadBalancer?.securityGroups ?? []);
  return { ...found, backendId: backendIds.find((id) => attached.includes(id)) ?? backendIds[0] };
}

/** The API server keeps a port's node port across applies, and a manifest rarely names it. */
export function withNodePorts(
  service: ServiceSnapshot,
  live: ServiceSnapshot | undefined,
  stack: Stack | undefined,
): ServiceSnapshot {
  const listeners =
    stack?.blueprint.spec.targetType === 'instance' ? stack.blueprint.spec.listeners : [];
  const checkPort = listeners[0]?.targetGroup.healthCheck.port;
  const local = service.externalTrafficPolicy === 'Local';
  return {
    ...service,
    healthCheckNodePort:
      service.healthCheckNodePort ??
      (local ? (live ? live.healthCheckNodePort : Number(checkPort) || undefined) : undefined),
    ports: service.ports.map((port) => ({
      ...port,
      nodePort:
        port.nodePort ??
        (live
          ? live.ports.find(({ name }) => name === port.name)?.nodePort
          : listeners.find((listener) => listener.port === port.port)?.targetGroup.port),
    })),
  };
}
