/** What a run may do, worked out once. */

import type { ClusterSettings } from '../config/settings.js';
import type { ClusterRecord } from '../model/cluster-records.js';
import type { ServiceRecord } from '../model/records.js';
import type { Problem } from '../model/spec.js';
import { someOf } from '../plan/describe.js';
import { isLeaving } from './phases.js';
import type { Doubt } from './trust.js';
import { awaitsSearch } from './trust.js';

export interface Permissions {
  /** False while the ledger may be behind AWS, for this record. */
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
  /** Shut out the clients that the Service no longer admits. */
  readonly narrow: boolean;
  readonly doubt: Doubt | undefined;
}

export function permissionsOf(
  { observeOnly }: ClusterSettings,
  cluster: ClusterRecord | undefined,
): Permissions {
  const [write, trustLedger] = [!observeOnly, !awaitsSearch(cluster)];
  return { trustLedger, manage: cluster?.mode !== 'released', write, remove: write && trustLedger };
}

export function servicePermissions(
  may: Permissions,
  record: ServiceRecord,
  doubt: Doubt | undefined,
): ServicePermissions {
  // Nothing is built for a Service that the cluster no longer lists.
  const wanting = may.manage && !isLeaving(record) && record.absentSince === undefined;
  const trustLedger = may.trustLedger && doubt === undefined;
  const narrow = wanting && may.write && doubt !== 'unheard';
  const remove = may.remove && trustLedger;
  return { ...may, trustLedger, remove, decide: wanting && trustLedger, narrow, doubt };
}

/** What to tell the Service's owner if the run may not take these actions. */
export function forbiddenWrites({ write }: Permissions, actions: string[]): Problem[] {
  if (write || actions.length === 0) return [];
  const message = `The cluster is observe-only, so Fairlead does not ${someOf(actions)}. Turn off observeOnly in fairlead.yaml to let it.`;
  return [{ reason: 'ObserveOnly', message }];
}
