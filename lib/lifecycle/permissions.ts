/** What a run may do, worked out once. */
import type { ClusterSettings } from '../config/settings.js';
import type { ClusterRecord, ServiceRecord } from '../model/records.js';
import type { Problem } from '../model/spec.js';
import { someOf } from '../plan/describe.js';
import { isLeaving } from './phases.js';

export interface Permissions {
  /** False during a resync, when the ledger may be behind AWS. */
  readonly trustLedger: boolean;
  /** False once an operator has released the cluster. */
  readonly manage: boolean;
  /** False in an observe-only cluster. */
  readonly write: boolean;
  readonly remove: boolean;
}

export interface ServicePermissions extends Permissions {
  /** Work out what the Service asks for now, and start on it. */
  readonly decide: boolean;
  readonly removeTargets: boolean;
}

export function permissionsOf(
  { observeOnly }: ClusterSettings,
  cluster: ClusterRecord | undefined,
  resyncing: boolean,
): Permissions {
  const [write, trustLedger] = [!observeOnly, !resyncing];
  return { trustLedger, manage: cluster?.mode !== 'released', write, remove: write && trustLedger };
}

export function servicePermissions(
  may: Permissions,
  record: ServiceRecord,
  cluster: ClusterRecord | undefined,
): ServicePermissions {
  // Nothing is built for a Service that the cluster no longer lists.
  const wanting = !isLeaving(record) && record.absentSince === undefined;
  // What a resync has found goes on record in a run's first stage.
  const readBack = (record.found?.resync ?? -1) === cluster?.resync?.since;
  const decide = wanting && may.manage && may.trustLedger;
  return { ...may, decide, removeTargets: may.trustLedger || readBack };
}

/** What to tell the Service's owner if the run may not take these actions. */
export function forbiddenWrites({ write }: Permissions, actions: string[]): Problem[] {
  if (write || actions.length === 0) return [];
  const message = `The cluster is observe-only, so Fairlead does not ${someOf(actions)}. Turn off observeOnly in fairlead.yaml to let it.`;
  return [{ reason: 'ObserveOnly', message }];
}
