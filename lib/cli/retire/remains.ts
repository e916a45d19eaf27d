import { interfaceDescription } from '../../aws/path/picture.js';
import { byFilter, findInterfaces } from '../../aws/security-groups.js';
import type { Scope } from '../../control/runtime/scope.js';
import type { ServiceRecord } from '../../model/records.js';
import { isRetained, KIND_NAMES, serviceName } from '../common/records.js';
import { describeStuck, lastComplaint } from '../leaks/list.js';
import { describeStray, listStrays } from '../leaks/strays.js';

/** Everything of the cluster's that is still to go. AWS is searched once the ledger is clear. */
export async function remains(
  scope: Scope,
  arns: (string | undefined)[],
  keptStrays: Map<string, string>,
): Promise<string[]> {
  const { ledger } = scope;
  const records = [...(await ledger.list('service')).values()];
  const left = records.flatMap(remainsOfService);
  const retains = records.some(({ state }) => state.stacks.some(isRetained));
  const shared = await ledger.get('shared');
  if (retains) {
    if (shared && shared.handled !== shared.generation) left.push('rules to be revoked');
  } else if (shared) {
    const { resources, rules } = shared.state;
    left.push(...resources.map(({ id, name }) => `security group ${id ?? name}`));
    left.push(...rules.map(({ group }) => `a rule on ${group}`));
  }
  for (const { groupId, stuck } of (await ledger.list('group')).values()) {
    left.push(stuck ? describeStuck({ groupId, ...stuck }) : `security group ${groupId}`);
  }
  if (left.length > 0) return left;

  for (const stray of await listStrays(scope)) {
    const why = keptStrays.get(stray.id) ?? `see: fairlead leaks ${scope.settings.name}`;
    left.push(`stray ${describeStray(stray)}: ${why}`);
  }
  // A load balancer's interfaces outlive it, and hold its subnets.
  const cloud = scope.runtime.cloud(scope.settings);
  const retainedArns = records.flatMap(({ state }) =>
    state.stacks.map(({ view }) => view.loadBalancer?.arn),
  );
  const descriptions = arns
    .filter((arn) => arn?.includes(':loadbalancer/') && !retainedArns.includes(arn))
    .map((LoadBalancerArn) => interfaceDescription({ LoadBalancerArn }));
  const interfaces = await byFilter('description', descriptions, (by) => findInterfaces(cloud, by));
  return [
    ...left,
    ...interfaces.map(
      (each) => `network interface ${each.NetworkInterfaceId} (${each.Description})`,
    ),
  ];
}

function remainsOfService(record: ServiceRecord): string[] {
  const { state } = record;
  const going = state.stacks.filter((stack) => !isRetained(stack));
  if (going.length === 0) {
    const claiming = state.stacks.length === 0 && state.claimed;
    return claiming ? [`the rules of ${serviceName(record)}`] : [];
  }
  const [first] = going.flatMap(({ resources }) => resources);
  const what = first ? `${KIND_NAMES[first.kind]} ${first.name}` : 'the record';
  const troubled = record.failingSince !== undefined || going.some(({ blocked }) => blocked);
  const why = troubled ? lastComplaint(record) : undefined;
  return [`${what} of ${serviceName(record)}${why ? `: ${why}` : ''}`];
}
