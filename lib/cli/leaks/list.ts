import type { Scope } from '../../control/runtime/scope.js';
import type { ServiceRecord } from '../../model/records.js';
import { explainFailure } from '../common/failures.js';
import { type Operator, type Result, scopesOf } from '../common/operator.js';
import {
  type Balancer,
  balancersOf,
  describeBalancer,
  isRetained,
  serviceName,
  withArns,
} from '../common/records.js';
import { indent, isoTime, section } from '../common/text.js';
import { describeStray, doubtAboutLedger, listStrays, type Stray } from './strays.js';

export interface StuckGroup {
  groupId: string;
  name: string;
  lastTried?: string;
  blockers: string[];
}

/** A node's or pod's security group on which AWS refuses to revoke Fairlead's rules. */
export interface StuckRules {
  groupId: string;
  reason: string;
}

export interface Leaks {
  cluster: string;
  strays: Stray[];
  /** Why AWS could not be searched for strays. */
  error?: string;
  /** Why the strays may not be strays. */
  doubt?: string;
  stuck: StuckGroup[];
  stuckRules: StuckRules[];
  blocked: (Balancer & { reason?: string })[];
  held: Balancer[];
  retained: Balancer[];
}

export async function stuckGroups({ ledger }: Scope): Promise<StuckGroup[]> {
  return [...(await ledger.list('group')).values()].flatMap(({ groupId, name, stuck }) =>
    stuck ? { groupId, name, lastTried: isoTime(stuck.at), blockers: stuck.blockers } : [],
  );
}

export function describeStuck({
  groupId,
  blockers,
}: Pick<StuckGroup, 'groupId' | 'blockers'>): string {
  const cause = blockers.join(', ') || 'something that this account cannot see';
  return `security group ${groupId}, held by ${cause}`;
}

export async function stuckRules({ ledger }: Scope): Promise<StuckRules[]> {
  const stuck = (await ledger.get('shared'))?.state.stuck;
  return stuck?.groups.map((groupId) => ({ groupId, reason: stuck.problem.message })) ?? [];
}

export const describeStuckRules = ({ groupId, reason }: StuckRules): string =>
  `rules on ${groupId}: ${reason}`;

/** What was last said about a Service. Once it is gone, that is only in its Events. */
export function lastComplaint(record: ServiceRecord | undefined): string | undefined {
  const reply = record?.state.reply;
  if (reply?.condition?.ready === false) return reply.condition.message;
  return reply?.events.findLast(({ type }) => type === 'Warning')?.message;
}

/** Load balancers that AWS refuses to delete, and parts that have outlived theirs. */
export function blockedDeletions(records: Map<string, ServiceRecord>): Leaks['blocked'] {
  const parts = [...records].flatMap(([uid, record]) =>
    record.state.stacks.flatMap(({ life, phase, view, resources, disowned = [] }) => {
      if (phase !== 'removing' || view.loadBalancer) return [];
      // A part that is only in use for a moment longer is not worth listing.
      const lasting = record.failingSince !== undefined && record.passingSince === undefined;
      return resources
        .filter(({ id, name }) => id && (disowned.length > 0 ? disowned.includes(name) : lasting))
        .map(({ name, id }) => ({ service: serviceName(record), uid, life, phase, name, arn: id }));
    }),
  );
  return [...balancersOf(records, ({ blocked }) => blocked), ...parts].map((each) => ({
    ...each,
    reason: lastComplaint(records.get(each.uid)),
  }));
}

/** All but the strays, which take a search of AWS. */
export async function recordedLeaks(scope: Scope): Promise<Leaks> {
  const records = await scope.ledger.list('service');
  return {
    cluster: scope.settings.name,
    strays: [],
    stuck: await stuckGroups(scope),
    stuckRules: await stuckRules(scope),
    blocked: blockedDeletions(records),
    held: balancersOf(records, (stack, { deletionHeld }) => deletionHeld && !isRetained(stack)),
    retained: await withArns(scope, balancersOf(records, isRetained)),
  };
}

export async function listLeaks(
  operator: Operator,
  cluster?: string,
): Promise<Result<{ clusters: Leaks[] }>> {
  const clusters: Leaks[] = [];
  for (const scope of await scopesOf(operator, cluster)) {
    operator.progress(`Searching AWS for the strays of ${scope.settings.name}`);
    const leaks = await recordedLeaks(scope);
    try {
      leaks.strays = await listStrays(scope);
      if (leaks.strays.length > 0) leaks.doubt = await doubtAboutLedger(scope);
    } catch (error) {
      // One account out of reach must not hide the others.
      leaks.error = explainFailure(error);
      if (!leaks.error) throw error;
    }
    clusters.push(leaks);
  }
  const lines = clusters.length > 0 ? clusters.flatMap(render) : ['The fleet has no clusters.'];
  return { ok: clusters.every(({ error }) => !error), report: { clusters }, lines };
}

function render(leaks: Leaks): string[] {
  const { cluster, strays, error, doubt, stuck, blocked, held, retained } = leaks;
  const remedy = (flag: string): string => `(fairlead leaks ${cluster} ${flag})`;
  const lines = [
    ...(error ? [`Could not search for strays: ${error}`] : []),
    ...section(`Strays ${remedy('--collect')}:`, strays.map(describeStray)),
    ...(doubt ? [`These cannot be collected yet: ${doubt}`] : []),
    ...section(`Stuck deletions ${remedy('--retry')}:`, [
      ...stuck.map(describeStuck),
      ...leaks.stuckRules.map(describeStuckRules),
    ]),
    ...section(
      `Blocked deletions ${remedy('--retry')}:`,
      blocked.flatMap((each) => [
        describeBalancer(each),
        ...indent(each.reason ? [each.reason] : []),
      ]),
    ),
    ...section(`Held deletions ${remedy('--release-held')}:`, held.map(describeBalancer)),
    ...section(
      `Retained ${remedy('--delete-retained NAME')}:`,
      retained.map(({ service, arn }) => `${service}: ${arn}`),
    ),
  ];
  return lines.length > 0 ? section(`${cluster}:`, lines) : [`${cluster}: no leaks.`];
}
