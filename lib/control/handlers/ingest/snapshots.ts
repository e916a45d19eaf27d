import { markDue } from '../../../ledger/leases.js';
import { KEEP } from '../../../ledger/ledger.js';
import { hashOf } from '../../../messages/hash.js';
import { LIMITS } from '../../../messages/limits.js';
import { FINALIZER } from '../../../messages/names.js';
import { isNewer, type ReportOf, type Stamp } from '../../../messages/reports.js';
import { endpointDigest } from '../../../model/node-choice.js';
import { blankServiceRecord, type ServiceRecord } from '../../../model/records.js';
import { concernsFairlead, markGone } from '../../concern.js';
import { NEW_NODES, type Scope } from '../../runtime/scope.js';
import { putOff } from './pace.js';

/** Pods come and go all day. A load balancer that targets nodes depends on little of that. */
function podsChanged(before: ServiceRecord, next: ServiceRecord): boolean {
  const { state, lease } = before;
  const blueprints = [state.pending, ...state.stacks.map(({ blueprint }) => blueprint)];
  const types = blueprints.map((blueprint) => blueprint?.spec.targetType);
  // While it is being reconciled, the stored state may be out of date.
  const targetsPods = lease !== undefined || types.includes('ip') || !types.includes('instance');
  const seen = ({ service, slices, tooManyEndpoints }: ServiceRecord): string =>
    hashOf(
      targetsPods
        ? { slices, tooManyEndpoints }
        : endpointDigest(service, slices, tooManyEndpoints),
    );
  return seen(before) !== seen(next);
}

export async function ingestService(scope: Scope, report: ReportOf<'service'>): Promise<void> {
  const { service, stamp, hash, applied } = report;
  const key = `service#${service.uid}` as const;
  if (await putOff(scope, report)) return;
  const listed = report.slices.reduce((sum, { endpoints }) => sum + endpoints.length, 0);
  const tooManyEndpoints =
    report.tooManyEndpoints ?? (listed > LIMITS.endpointsPerService ? listed : undefined);
  const now = scope.now();

  const stored = await scope.ledger.get(key);
  if (service.finalizers.includes(FINALIZER) && applied > (stored?.state.reply?.version ?? 1)) {
    if (stored?.applied !== applied) {
      await scope.beginResync(
        `${service.namespace}/${service.name} has had a reply that the ledger lacks`,
      );
    }
  }
  let changed = false;
  const record = await scope.ledger.update(key, (current) => {
    changed = false;
    if (current && !isNewer(stamp, current.stamp)) return KEEP;
    const before = current ?? blankServiceRecord(stamp, now);
    const slices = tooManyEndpoints ? before.slices : report.slices;
    const digest = hashOf(service);
    const next: ServiceRecord = {
      ...before,
      ...{ stamp, receivedAt: now, hash, digest, applied, service, slices, tooManyEndpoints },
      ...{ gone: undefined, absentSince: undefined, deletionHeld: undefined, expiresAt: undefined },
    };
    changed =
      (digest !== before.digest ||
        before.gone === true ||
        before.absentSince !== undefined ||
        podsChanged(before, next)) &&
      concernsFairlead(next, scope.settings);
    return changed ? markDue(next, now) : next;
  });

  scope.log('info', 'Service received', {
    key,
    serviceName: `${service.namespace}/${service.name}`,
    changed,
  });
  if (changed && !record?.lease) await scope.queue(key);
  // A forwarder that has just become leader reports 0, and needs the last reply's healthy pods.
  if (applied === 0 && record?.state.reply?.finalizer) await scope.reply(record.state.reply);
}

export async function ingestGone(scope: Scope, uid: string, stamp: Stamp): Promise<void> {
  const key = `service#${uid}` as const;
  const record = await scope.ledger.update(key, (current) =>
    current && !isNewer(stamp, current.stamp)
      ? KEEP
      : markGone(scope, { ...(current ?? blankServiceRecord(stamp, scope.now())), stamp }),
  );
  scope.log('info', 'Service gone', { key });
  if (record?.dueAt !== undefined && !record.lease) await scope.queue(key);
}

export async function ingestNodes(scope: Scope, report: ReportOf<'nodes'>): Promise<void> {
  const { stamp, hash } = report;
  const listed = report.nodes.length;
  const tooManyNodes = report.tooManyNodes ?? (listed > LIMITS.nodes ? listed : undefined);
  let changed = false;
  const record = await scope.ledger.update('nodes', (current = NEW_NODES) => {
    changed = false;
    if (!isNewer(stamp, current.stamp)) return KEEP;
    const nodes = tooManyNodes ? current.nodes : report.nodes;
    const next = { ...current, stamp, receivedAt: scope.now(), hash, nodes, tooManyNodes };
    changed = current.active === true && hash !== current.hash;
    return changed ? markDue(next, scope.now()) : next;
  });
  scope.log('info', 'Nodes received', { key: 'nodes', nodes: listed, changed });
  if (changed && !record?.lease) await scope.queue('nodes');
}
