/** How the commands read the ledger's records. */
import { findTaggedBalancing } from '../../aws/tagged.js';
import type { Scope } from '../../control/runtime/scope.js';
import type { ClusterRecord, Resource, ServiceRecord, Stack } from '../../model/records.js';
import { ownerTags } from '../../model/tags.js';

export const KIND_NAMES: Record<Resource['kind'] | 'rule', string> = {
  loadBalancer: 'load balancer',
  listener: 'listener',
  targetGroup: 'target group',
  securityGroup: 'security group',
  rule: 'rule',
};

export function serviceName({ service }: ServiceRecord): string {
  return service ? `${service.namespace}/${service.name}` : 'an unknown Service';
}

export function heardAt(cluster: ClusterRecord | undefined): number | undefined {
  return cluster?.inventory?.at ?? (cluster?.clusterUid ? cluster.createdAt : undefined);
}

export function isRecent({ now, timings }: Scope, at: number | undefined): boolean {
  return at !== undefined && at + timings.silence >= now();
}

export interface Balancer {
  service: string;
  uid: string;
  life: number;
  phase: Stack['phase'];
  name: string;
  arn?: string;
  hostname?: string;
}

/** The load balancers on record; `only` picks among them. */
export function balancersOf(
  records: Iterable<[string, ServiceRecord]>,
  only: (stack: Stack, record: ServiceRecord) => unknown = () => true,
): Balancer[] {
  const balancers = [...records].flatMap(([uid, record]) =>
    record.state.stacks.flatMap((stack) => {
      const { life, phase, view, resources } = stack;
      const resource = resources.find(({ kind, id }) => kind === 'loadBalancer' && id);
      if (!resource || !only(stack, record)) return [];
      const { name, id: arn } = resource;
      const hostname = view.loadBalancer?.hostname;
      return { service: serviceName(record), uid, life, phase, name, arn, hostname };
    }),
  );
  return balancers.sort((a, b) => a.service.localeCompare(b.service));
}

/** The ledger knows a Classic ELB by its hostname. Only the tagging API gives its ARN. */
export async function withArns(scope: Scope, balancers: Balancer[]): Promise<Balancer[]> {
  const lacks = ({ arn }: Balancer): boolean => !arn?.startsWith('arn:');
  if (!balancers.some(lacks)) return balancers;
  const tagged = await findTaggedBalancing(
    scope.runtime.cloud(scope.settings),
    ownerTags(scope.identity),
  );
  return balancers.map((each) =>
    lacks(each)
      ? { ...each, arn: tagged.find(({ classic, name }) => classic && name === each.name)?.id }
      : each,
  );
}

export function describeBalancer({ service, name, hostname }: Balancer): string {
  return `${service}: ${hostname ?? name}`;
}

export function isRetained({ phase }: Stack): boolean {
  return phase === 'retained';
}

/** The Service that still sends its clients to this hostname, if there is one. */
export function serviceShowing(
  records: Map<string, ServiceRecord>,
  hostname: string | undefined,
): string | undefined {
  const record = [...records.values()].find(
    ({ gone, service }) =>
      !gone && service?.hostnames.some((each) => each.toLowerCase() === hostname?.toLowerCase()),
  );
  return record && serviceName(record);
}
