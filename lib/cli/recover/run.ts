import type { Scope } from '../../control/runtime/scope.js';
import type { Resource, ServiceRecord } from '../../model/records.js';
import { placedKey } from '../../plan/target-rules.js';
import {
  type Operator,
  type Patience,
  type Result,
  scopesOf,
  waitFor,
} from '../common/operator.js';
import {
  type Balancer,
  balancersOf,
  isRetained,
  KIND_NAMES,
  serviceName,
} from '../common/records.js';
import { count, section } from '../common/text.js';

interface Recorded extends Pick<Resource, 'kind' | 'name' | 'id'> {
  service?: string;
}

export interface Recovery {
  cluster: string;
  /** The stage that had not ended when time ran out. */
  waitingFor?: string;
  resources: Recorded[];
  rules: number;
  /** Put back with no Service in the cluster. */
  retained: Balancer[];
}

export async function recover(
  operator: Operator,
  cluster: string | undefined,
  patience: Patience,
): Promise<Result<{ clusters: Recovery[] }>> {
  const scopes = await scopesOf(operator, cluster);
  if (scopes.length === 0) {
    return { ok: true, report: { clusters: [] }, lines: ['The fleet has no clusters.'] };
  }
  await operator.confirm([
    `Check the ledger against AWS's tags and the Services of ${scopes.map(({ settings }) => settings.name).join(', ')}.`,
    "Until a cluster's check is done, which takes a few minutes and needs its forwarder, its load balancers serve on and gain targets, and every other change waits.",
  ]);
  const started = [];
  for (const scope of scopes) {
    started.push({ scope, before: await onRecord(scope) });
    await scope.beginResync('an operator asked for it');
  }

  const stages = new Map<Scope, string | undefined>();
  await waitFor(operator, patience, async () => {
    for (const scope of scopes.filter((each) => !stages.has(each) || stages.get(each))) {
      stages.set(scope, await resyncStage(scope));
    }
    return [...stages.values()].filter((stage) => stage !== undefined);
  });

  const clusters: Recovery[] = [];
  for (const { scope, before } of started) {
    const after = await onRecord(scope);
    const known = new Set(before.resources.map(({ id }) => id));
    const resources = after.resources.filter(({ id }) => !known.has(id) && after.found.has(id));
    clusters.push({
      cluster: scope.settings.name,
      waitingFor: stages.get(scope),
      resources,
      rules: after.foundRules.filter((rule) => !before.rules.has(rule)).length,
      retained: balancersOf(after.records, isRetained).filter(({ arn }) => !known.has(arn)),
    });
  }
  const ok = clusters.every(({ waitingFor }) => !waitingFor);
  return { ok, report: { clusters }, lines: clusters.flatMap(render) };
}

/** What a resync is waiting for. Undefined once it is over. */
export async function resyncStage({ ledger, settings }: Scope): Promise<string | undefined> {
  const { name } = settings;
  const { resync, mode } = (await ledger.get('cluster')) ?? {};
  if (!resync) {
    // The shared key puts its findings on record only once the ledger is trusted again.
    const shared = await ledger.get('shared');
    const behind = shared?.found && shared.found.resync !== shared.state.recovered;
    return behind ? `the shared groups and rules of ${name} to go on record` : undefined;
  }
  if (!resync.confirmedAt && !mode) return `the forwarder of ${name} to send every Service again`;
  if (!resync.searchedAt) return `the sweep to search AWS for the resources of ${name}`;
  const late = [...(await ledger.list('service')).values()].find(
    ({ found, state }) => found && state.recovered !== found.resync,
  );
  return late
    ? `the resources of ${name}/${serviceName(late)} to go on record`
    : `the sweep to end the resync of ${name}`;
}

async function onRecord({ ledger }: Scope) {
  const records = await ledger.list('service');
  const shared = await ledger.get('shared');
  const plain = ({ kind, name, id }: Resource): Recorded => ({ kind, name, id });
  const ofService = (record: ServiceRecord): Recorded[] =>
    record.state.stacks
      .flatMap(({ resources }) => resources)
      .map((resource) => ({ ...plain(resource), service: serviceName(record) }));
  const searches = [...records.values(), shared].flatMap((record) => record?.found ?? []);
  return {
    records,
    resources: [
      ...[...records.values()].flatMap(ofService),
      ...(shared?.state.resources.map(plain) ?? []),
    ],
    rules: new Set(shared?.state.rules.map(placedKey)),
    found: new Set<unknown>(searches.flatMap(({ resources }) => resources.map(({ id }) => id))),
    foundRules:
      shared?.found && shared.found.resync === shared.state.recovered
        ? shared.found.rules.map(placedKey)
        : [],
  };
}

function render({ cluster, waitingFor, resources, rules, retained }: Recovery): string[] {
  if (waitingFor) {
    return [
      `${cluster}: still waiting for ${waitingFor}. The resync goes on without this command.`,
    ];
  }
  const recovered = [
    ...resources.map(
      ({ service, kind, name }) => `${service ?? 'shared'}: ${KIND_NAMES[kind]} ${name}`,
    ),
    ...(rules > 0 ? [`shared: ${count(rules, 'rule')} on node and pod groups`] : []),
  ];
  if (recovered.length === 0) return [`${cluster}: resynced. The ledger lacked nothing.`];
  return [
    ...section(`${cluster}: resynced. Back on record:`, recovered),
    ...section(
      `These have no Service and are retained (see: fairlead leaks ${cluster}):`,
      retained.map(({ service, arn }) => `${service}: ${arn}`),
    ),
  ];
}
