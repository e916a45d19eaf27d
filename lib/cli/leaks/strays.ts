/** Strays have no record for a function to follow, so the command deletes them itself. */

import { DeleteLoadBalancerCommand as DeleteClassicCommand } from '@aws-sdk/client-elastic-load-balancing';
import * as elb from '@aws-sdk/client-elastic-load-balancing-v2';
import { readClassic } from '../../aws/classic/read.js';
import type { Cloud } from '../../aws/cloud.js';
import { readLoadBalancer, readTags } from '../../aws/elb-reads.js';
import { errorCode, errorKind, unless } from '../../aws/errors.js';
import { groupsById, inboundRulesOf, revokeById } from '../../aws/security-groups.js';
import { findStrays } from '../../control/resync/strays.js';
import type { Scope } from '../../control/runtime/scope.js';
import { handOverGroup } from '../../control/security-groups/deletion.js';
import { reasonOf } from '../../forwarder/ports.js';
import { PROTECTION } from '../../model/attributes.js';
import { isClassicArn } from '../../model/names.js';
import type { Resource, ServiceRecord } from '../../model/records.js';
import type { Tags } from '../../model/spec.js';
import { bearsTags, ownerTags, TAG } from '../../model/tags.js';
import { describeRule } from '../../plan/describe.js';
import { placedKey } from '../../plan/target-rules.js';
import type { Operator } from '../common/operator.js';
import { heardAt, isRecent, KIND_NAMES, serviceShowing } from '../common/records.js';

export interface Stray {
  kind: Resource['kind'] | 'rule';
  id: string;
  name: string;
  /** From its tags. Absent for what a cluster's Services share. */
  service?: string;
  uid?: string;
  /** The security group that a rule is on. */
  group?: string;
}

export interface Collected extends Stray {
  /** `deleting`: a security group that the deletion loop now has. */
  outcome: 'deleted' | 'deleting' | 'kept';
  reason?: string;
}

/** Each may be in use by those before it. */
const ORDER: Record<Stray['kind'], number> = {
  loadBalancer: 0,
  listener: 1,
  targetGroup: 2,
  rule: 3,
  securityGroup: 4,
};

export function describeStray({ kind, id, name, service }: Stray): string {
  const shown = id.startsWith('arn:') ? name : `${id} (${name})`;
  return `${KIND_NAMES[kind]} ${shown}${service ? `, made for ${service}` : ''}`;
}

export async function listStrays(scope: Scope): Promise<Stray[]> {
  const { resources, rules } = await findStrays(scope);
  const strays: Stray[] = [
    ...resources.map(({ kind, id, name, tags }) => {
      return { kind, id, name, service: tags[TAG.serviceName], uid: tags[TAG.serviceUid] };
    }),
    ...rules.map(({ id, group, rule }): Stray => {
      return { kind: 'rule', id, name: `${describeRule(rule)} on ${group}`, group };
    }),
  ];
  return strays.sort((a, b) => ORDER[a.kind] - ORDER[b.kind]);
}

/** Why "not in the ledger" proves nothing just now, if that is so. */
export async function doubtAboutLedger(scope: Scope): Promise<string | undefined> {
  const { name } = scope.settings;
  const cluster = await scope.ledger.get('cluster');
  if (!cluster) {
    return `the ledger has no record of ${name}, so it may have been lost. Run: fairlead recover ${name}`;
  }
  if (scope.isResyncing(cluster)) {
    return `the ledger may be behind AWS until ${name} has resynced. Follow that with: fairlead recover ${name}`;
  }
  if (cluster.mode === 'retired') return undefined;
  if (!isRecent(scope, heardAt(cluster))) {
    return `${name} is silent, so nobody knows which hostnames its Services show. Start its forwarder, or run: fairlead retire ${name}`;
  }
  if (isRecent(scope, cluster.createdAt)) {
    return `the ledger's record of ${name} is only minutes old, so it may be incomplete. Run: fairlead recover ${name}`;
  }
  return undefined;
}

export async function isProtected(cloud: Cloud, LoadBalancerArn: string): Promise<boolean> {
  // A Classic ELB, which has no protection, is known by its hostname or an ARN of another shape.
  if (!LoadBalancerArn.startsWith('arn:') || isClassicArn(LoadBalancerArn)) return false;
  const command = new elb.DescribeLoadBalancerAttributesCommand({ LoadBalancerArn });
  const found = await unless('notFound', cloud.elb.send(command));
  return (
    found?.Attributes?.some(({ Key, Value }) => Key === PROTECTION && Value === 'true') === true
  );
}

/** Deletes `chosen`. While anything that carries traffic stays, so does what it may need. */
export async function collectStrays(
  operator: Operator,
  scope: Scope,
  chosen: Stray[],
): Promise<Collected[]> {
  // One whose tags have changed since it was chosen is no stray any more, and stands all the same.
  const known = [...chosen, ...(await listStrays(scope))];
  const standing = known.filter(({ kind }) => ORDER[kind] < ORDER.rule);
  const collected: Collected[] = [];
  const isDeleted = ({ id }: Stray): boolean =>
    collected.some((each) => each.id === id && each.outcome === 'deleted');
  for (const stray of chosen.toSorted((a, b) => ORDER[a.kind] - ORDER[b.kind])) {
    const user = standing.find(
      (each) =>
        ORDER[each.kind] < ORDER[stray.kind] &&
        !isDeleted(each) &&
        (!stray.uid || stray.uid === each.uid),
    );
    const reason = user
      ? `${KIND_NAMES[user.kind]} ${user.name} stays and may need it`
      : await collect(operator, scope, stray).catch(
          (error) => `${errorCode(error)}: ${reasonOf(error)}`,
        );
    const done = stray.kind === 'securityGroup' ? 'deleting' : 'deleted';
    const outcome = reason ? 'kept' : done;
    operator.progress(`${describeStray(stray)}: ${outcome}`);
    collected.push({ ...stray, outcome, reason });
  }
  return collected;
}

/** Returns why it was kept, if it was. AWS is read before the ledger, as in `findStrays`. */
async function collect(
  operator: Operator,
  scope: Scope,
  stray: Stray,
): Promise<string | undefined> {
  const cloud = scope.runtime.cloud(scope.settings);
  const deadline = scope.now() + 2 * scope.timings.readLag;
  for (;;) {
    const sighting = await look(cloud, stray);
    if (!sighting) return undefined;
    const objection = await objectionTo(scope, stray, sighting);
    if (objection) return objection;
    try {
      await remove(scope, cloud, stray);
      return undefined;
    } catch (error) {
      // A target group stays in use for a moment after its load balancer has gone.
      const passing = stray.kind === 'targetGroup' && errorKind(error) === 'inUse';
      if (!passing || scope.now() > deadline) throw error;
      await operator.sleep(scope.timings.firstRetry);
    }
  }
}

interface Sighting {
  tags: Tags;
  hostname?: string;
  protected?: boolean;
  ruleKey?: string;
}

async function look(cloud: Cloud, { kind, id, name, group }: Stray): Promise<Sighting | undefined> {
  if (kind === 'securityGroup') return (await groupsById(cloud, [id]))[0];
  if (kind === 'rule') {
    const rule = (await inboundRulesOf(cloud, [group ?? ''])).find((each) => each.id === id);
    return rule && { tags: rule.tags, ruleKey: placedKey(rule) };
  }
  if (isClassicArn(id)) return (await readClassic(cloud, name))?.loadBalancer;
  const tags = (await unless('notFound', readTags(cloud, [id])))?.get(id);
  if (!tags || kind !== 'loadBalancer') return tags && { tags };
  const hostname = (await readLoadBalancer(cloud, name))?.DNSName;
  return hostname ? { tags, hostname, protected: await isProtected(cloud, id) } : undefined;
}

async function objectionTo(
  scope: Scope,
  stray: Stray,
  sighting: Sighting,
): Promise<string | undefined> {
  if (!bearsTags(sighting.tags, ownerTags(scope.identity))) return 'its tags have been changed';
  const records = await scope.ledger.list('service');
  if (await isOnRecord(scope, records, stray, sighting)) return 'the ledger knows it by now';
  const shownBy = serviceShowing(records, sighting.hostname);
  if (shownBy) {
    return `${shownBy} still shows its hostname. To put it back on record, run: fairlead recover ${scope.settings.name}`;
  }
  if (sighting.protected) return 'it has deletion protection. Turn that off in AWS';
  return doubtAboutLedger(scope);
}

async function isOnRecord(
  { ledger }: Scope,
  records: Map<string, ServiceRecord>,
  { kind, id, name }: Stray,
  { ruleKey }: Sighting,
): Promise<boolean> {
  const shared = (await ledger.get('shared'))?.state;
  if (kind === 'rule') return shared?.rules.some((rule) => placedKey(rule) === ruleKey) === true;
  return [
    ...[...records.values()].flatMap(({ state }) => state.stacks),
    ...(shared ? [shared] : []),
  ]
    .flatMap(({ resources }) => resources)
    .some((each) => each.id === id || (each.kind === kind && each.name === name));
}

function remove(scope: Scope, cloud: Cloud, { kind, id, name, group }: Stray): Promise<unknown> {
  switch (kind) {
    case 'loadBalancer':
      if (isClassicArn(id))
        return cloud.classic.send(new DeleteClassicCommand({ LoadBalancerName: name }));
      return cloud.elb.send(new elb.DeleteLoadBalancerCommand({ LoadBalancerArn: id }));
    case 'listener':
      return cloud.elb.send(new elb.DeleteListenerCommand({ ListenerArn: id }));
    case 'targetGroup':
      return cloud.elb.send(new elb.DeleteTargetGroupCommand({ TargetGroupArn: id }));
    case 'rule':
      return revokeById(cloud, group ?? '', [id]);
    case 'securityGroup':
      return handOverGroup(scope, { id, name }, ownerTags(scope.identity), []);
  }
}
