/** The inventory heals every lost message, in either direction, and is the only proof of absence. */
import { markDue } from '../../../ledger/leases.js';
import { KEEP } from '../../../ledger/ledger.js';
import { isWanted } from '../../../lifecycle/phases.js';
import { chunks } from '../../../messages/chunks.js';
import { LIMITS } from '../../../messages/limits.js';
import { isNewer, type ReportOf } from '../../../messages/reports.js';
import type { ServiceRecord } from '../../../model/records.js';
import { inParallel, isTamperedWith, markGone } from '../../concern.js';
import { storeHealth } from '../../health-summary.js';
import type { Scope } from '../../runtime/scope.js';

/** More load balancers than this, absent together, look like a restored etcd, not like deletions. */
export const MOST_UNATTENDED_DELETIONS = 5;

type Inventory = ReportOf<'inventory'>;

/** `sentAt` is when SQS got it. Time that an inventory spends in the queue must not count as absence. */
export async function ingestInventory(
  scope: Scope,
  inventory: Inventory,
  sentAt: number,
): Promise<void> {
  const { stamp, services } = inventory;
  const tooManyServices =
    inventory.tooManyServices ??
    (services.length > LIMITS.servicesPerCluster ? services.length : undefined);
  const cluster = await scope.ledger.update('cluster', (current) =>
    current && isNewer(stamp, current.inventory?.stamp)
      ? { ...current, inventory: { stamp, at: sentAt }, tooManyServices }
      : KEEP,
  );
  if (isNewer(cluster?.inventory?.stamp ?? stamp, stamp) || tooManyServices) return;

  const records = await scope.ledger.list('service');
  const nodes = await scope.ledger.get('nodes');
  const outdated = services.filter(({ uid, hash }) => {
    const record = records.get(uid);
    return !record || ((record.hash !== hash || record.gone) && isNewer(stamp, record.stamp));
  });
  const nodesOutdated = nodes?.hash !== inventory.nodesHash && isNewer(stamp, nodes?.stamp);
  const uids = outdated.map(({ uid }) => uid);
  for (const part of uids.length > 0 ? chunks(uids, 1000) : nodesOutdated ? [[]] : []) {
    await scope.reply({ kind: 'resend', services: part, nodes: nodesOutdated, inventory: false });
  }

  await inParallel(services, async ({ uid, applied }) => {
    const record = records.get(uid);
    const reply = record?.state.reply;
    if (!record || !reply || (applied === reply.version && !isTamperedWith({ ...record, applied })))
      return;
    if (applied > reply.version && applied !== record.applied) {
      await scope.beginResync(
        `${reply.namespace}/${reply.name} has had a reply that the ledger lacks`,
      );
    } else if (reply.condition || applied > 0 || isTamperedWith(record)) {
      await scope.reply(reply);
    }
  });
  await trackAbsence(scope, inventory, records, sentAt, scope.isResyncing(cluster));
  await storeHealth(scope, records);

  scope.log('info', 'Inventory received', { services: services.length, resends: outdated.length });
  const since = cluster?.resync?.since;
  if (since === undefined) return;
  // In a busy cluster some report is always under way, so one heard since the resync began will do.
  const heard = (record?: { receivedAt?: number }): boolean => (record?.receivedAt ?? -1) >= since;
  if (uids.every((uid) => heard(records.get(uid))) && (!nodesOutdated || heard(nodes))) {
    // The ledger now holds every snapshot. The sweep takes the resync on from here.
    await scope.updateResync(since, (resync) => ({ ...resync, confirmedAt: scope.now() }));
  }
}

async function trackAbsence(
  scope: Scope,
  { stamp, services }: Inventory,
  records: Map<string, ServiceRecord>,
  sentAt: number,
  resyncing: boolean,
): Promise<void> {
  const listed = new Set(services.map(({ uid }) => uid));
  const isAbsent = (uid: string, record: ServiceRecord): boolean =>
    !listed.has(uid) && !record.gone && isNewer(stamp, record.stamp);
  const wouldDelete = ({ state }: ServiceRecord): boolean =>
    !state.retain && state.stacks.some(isWanted);
  const atStake = [...records].filter(([uid, each]) => isAbsent(uid, each) && wouldDelete(each));

  const next = (uid: string, record: ServiceRecord | undefined): ServiceRecord | typeof KEEP => {
    if (!record) return KEEP;
    if (!isAbsent(uid, record)) {
      const back = listed.has(uid) && record.absentSince !== undefined;
      return back
        ? markDue({ ...record, absentSince: undefined, deletionHeld: undefined }, scope.now())
        : KEEP;
    }
    if (record.deletionHeld) return KEEP;
    if (record.absentSince === undefined) return { ...record, absentSince: sentAt };
    if (resyncing || record.absentSince + scope.timings.absenceGrace > sentAt) return KEEP;
    return wouldDelete(record) && atStake.length > MOST_UNATTENDED_DELETIONS
      ? { ...record, deletionHeld: true }
      : markGone(scope, { ...record, stamp });
  };

  const changing = [...records].filter(([uid, record]) => next(uid, record) !== KEEP);
  await inParallel(changing, async ([uid]) => {
    const key = `service#${uid}` as const;
    const record = await scope.ledger.update(key, (current) => next(uid, current));
    if (record?.deletionHeld)
      scope.log('warn', 'Too many Services are absent: deletion is held', { key });
    else if (record?.gone) scope.log('warn', 'An absent Service now counts as deleted', { key });
    else if (record?.absentSince)
      scope.log('warn', 'A Service is absent from the inventory', { key });
    if (record?.dueAt !== undefined) await scope.queue(key);
  });
}
