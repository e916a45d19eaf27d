/** What cloud-provider-aws, the in-tree provider or the AWS Load Balancer Controller made for a Service. */
import { UpdateSecurityGroupRuleDescriptionsIngressCommand } from '@aws-sdk/client-ec2';
import type { ClusterSettings } from '../config/settings.js';
import type { ServiceSnapshot } from '../messages/snapshots.js';
import { registeredTargets } from '../model/balancer.js';
import { isCidr } from '../model/cidr.js';
import { type Observed, type ObservedLoadBalancer, sortedSet } from '../model/observed.js';
import type { InheritedRule, Resource } from '../model/records.js';
import type { Tags } from '../model/spec.js';
import { clusterTag, isTaggedForCluster, LBC_TAG, TAG } from '../model/tags.js';
import { groupsOfOtherClassics, readClassic } from './classic/read.js';
import type { Cloud } from './cloud.js';
import { inVpc } from './ec2-reads.js';
import { findTargetGroups, readLoadBalancer, readTags } from './elb-reads.js';
import { unless } from './errors.js';
import { readInstances } from './instances.js';
import {
  type FoundRule,
  findGroups,
  groupsById,
  inboundRulesOf,
  revokeById,
} from './security-groups.js';
import { fromLoadBalancer } from './shapes.js';
import { findTaggedBalancing } from './tagged.js';

const CCM_CLIENT = 'kubernetes.io/rule/nlb/client=';
const CCM_HEALTH = 'kubernetes.io/rule/nlb/health=';
const CCM_MTU = 'kubernetes.io/rule/nlb/mtu';
const LBC_RULE = 'elbv2.k8s.aws/targetGroupBinding=shared';
const TAKEN_OVER = 'fairlead.dev/inherited=';
const LENT = 'fairlead.dev/borrowed-from=aws-load-balancer-controller';

export interface ExistingBalancer {
  loadBalancer: ObservedLoadBalancer;
  classic: boolean;
  vpcId?: string;
}

export async function readExisting(
  cloud: Cloud,
  name: string,
  classic: boolean,
): Promise<ExistingBalancer | undefined> {
  if (classic) {
    const found = await readClassic(cloud, name);
    return found && { loadBalancer: found.loadBalancer, classic, vpcId: found.vpcId };
  }
  const found = await readLoadBalancer(cloud, name);
  if (found?.Type !== 'network') return undefined;
  const arn = found.LoadBalancerArn ?? '';
  const tags = (await readTags(cloud, [arn])).get(arn) ?? {};
  return { loadBalancer: fromLoadBalancer(found, tags), classic, vpcId: found.VpcId };
}

export function madeForCluster(tags: Tags, { name, clusterId }: ClusterSettings): boolean {
  if (LBC_TAG.cluster in tags) return [name, clusterId].includes(tags[LBC_TAG.cluster] ?? '');
  return isTaggedForCluster(tags, clusterId);
}

/** `<namespace>/<name>` */
export function madeForService(tags: Tags): string | undefined {
  return tags[LBC_TAG.stack] ?? tags[TAG.serviceName];
}

export function providerName({ uid }: Pick<ServiceSnapshot, 'uid'>): string {
  return `a${uid.replaceAll('-', '')}`.slice(0, 32);
}

/** The load balancer's target groups and its own security group, but nothing that others use. */
export async function findParts(
  cloud: Cloud,
  settings: ClusterSettings,
  { loadBalancer, classic }: ExistingBalancer,
): Promise<{ resources: Resource[]; backendIds: string[] }> {
  const { name, arn, tags, securityGroups } = loadBalancer;
  const owner = madeForService(tags);
  const groups = await groupsById(cloud, securityGroups);
  const short = (owner ?? '')
    .split('/')
    .map((part) => part.replace(/[^A-Za-z0-9]/g, '').slice(0, 8));
  const generatedName = new RegExp(`^k8s-${short.join('-')}-[0-9a-f]{10}$`);
  const frontends = groups.filter((group) => {
    if (!madeForCluster(group.tags, settings)) return false;
    if (LBC_TAG.stack in tags) return group.tags[LBC_TAG.stack] === owner;
    return group.name === `k8s-elb-${name}` || generatedName.test(group.name);
  });
  const targetGroups = classic ? [] : await targetGroupNames(cloud, settings, arn, tags);
  return {
    resources: [
      { kind: 'loadBalancer', name, classic: classic || undefined },
      ...targetGroups.map((group): Resource => ({ kind: 'targetGroup', name: group })),
      ...frontends.map((group): Resource => ({ kind: 'securityGroup', name: group.name })),
    ],
    backendIds: groups.filter((group) => LBC_TAG.backendGroup in group.tags).map(({ id }) => id),
  };
}

/** The load balancer's target groups, including any that a failed change left detached. */
async function targetGroupNames(
  cloud: Cloud,
  settings: ClusterSettings,
  LoadBalancerArn: string,
  ownerTags: Tags,
): Promise<string[]> {
  const owner = madeForService(ownerTags);
  const attached = (await unless('notFound', findTargetGroups(cloud, { LoadBalancerArn }))) ?? [];
  const arns = attached.map((group) => group.TargetGroupArn ?? '');
  const tags = await readTags(cloud, arns);
  const key = LBC_TAG.stack in ownerTags ? LBC_TAG.stack : TAG.serviceName;
  const tagged = owner ? await findTaggedBalancing(cloud, { [key]: owner }) : [];
  const isIts = (found: Tags = {}): boolean =>
    madeForCluster(found, settings) &&
    (madeForService(found) ?? owner) === owner &&
    !(TAG.deployment in found);
  const names = attached
    .filter((group) => isIts(tags.get(group.TargetGroupArn ?? '')))
    .map((group) => group.TargetGroupName ?? '');
  for (const { kind, id, name, tags } of tagged) {
    if (kind !== 'targetGroup' || names.includes(name) || !isIts(tags)) continue;
    const [group] =
      (await unless('notFound', findTargetGroups(cloud, { TargetGroupArns: [id] }))) ?? [];
    if (group?.VpcId === settings.vpcId && !group.LoadBalancerArns?.length) names.push(name);
  }
  return names;
}

/** A node port belongs to one Service. Several can use the same pod port or health check port. */
function portsOf({ targetGroups }: Observed, service: ServiceSnapshot) {
  return {
    own: [
      service.healthCheckNodePort,
      ...service.ports.map(({ nodePort }) => nodePort),
      ...targetGroups.filter(({ targetType }) => targetType === 'instance').map(({ port }) => port),
    ],
    common: targetGroups.flatMap(({ port, targets, healthCheck }) => [
      port,
      healthCheck.port,
      ...targets.map((target) => target.port),
    ]),
  };
}

/** The old controller's rules for this load balancer, on any security group. */
export async function findInheritedRules(
  cloud: Cloud,
  settings: ClusterSettings,
  observed: Observed,
  service: ServiceSnapshot,
): Promise<(InheritedRule & { stillTheirs?: boolean })[]> {
  const { loadBalancer, frontend, classic } = observed;
  if (!loadBalancer) return [];
  const groupIdsBy = async (Name: string, Values: string[]): Promise<string[]> =>
    (await findGroups(cloud, [inVpc(settings.vpcId), { Name, Values }])).map(({ id }) => id);
  const targetIds = sortedSet(registeredTargets(observed).map(({ id }) => id));
  const instanceIds = targetIds.filter((id) => id.startsWith('i-'));
  const instances = await readInstances(cloud, settings, instanceIds, {});
  const nodeGroups = [
    ...Object.values(instances).flatMap(({ group }) => group ?? []),
    ...(await groupIdsBy('tag-key', [clusterTag(settings.clusterId)])),
  ];
  const sources = classic ? loadBalancer.securityGroups : frontend ? [frontend.id] : [];
  const admitting = sources.length > 0 ? await groupIdsBy('ip-permission.group-id', sources) : [];
  const groups = sortedSet([...nodeGroups, ...admitting]);
  const rules = (await inboundRulesOf(cloud, groups)).filter(
    ({ tags }) => !(TAG.deployment in tags),
  );
  const { own, common } = portsOf(observed, service);
  const on = (ports: unknown[], { rule }: FoundRule): boolean =>
    rule.fromPort === rule.toPort && ports.includes(rule.fromPort);
  const allClients = rules.filter(({ description }) => description?.startsWith(CCM_CLIENT));
  const clients = rules.filter(({ description }) => description === CCM_CLIENT + loadBalancer.name);
  // cloud-provider-aws lets one of an ELB's security groups reach the nodes. If it is unclear
  // which, no rule is inherited: leaving a rule behind is safer than revoking a user's own.
  const usersSource = frontend
    ? undefined
    : sources.find((id) => sources.length === 1 || id === settings.elbSecurityGroup);
  const providersNlb = !classic && !(LBC_TAG.stack in loadBalancer.tags);

  return rules.flatMap((found) => {
    const { id, group, rule, description = '' } = found;
    const mine = { id, group, rule };
    if (clients.includes(found) || description === TAKEN_OVER + loadBalancer.name) return [mine];
    // Other load balancers of cloud-provider-aws may rely on a health rule for a common port.
    if (description === CCM_HEALTH + loadBalancer.name) return on(own, found) ? [mine] : [];
    if (description === CCM_MTU) {
      const users = allClients.filter(
        (each) => each.group === group && each.rule.source === rule.source,
      );
      // An MTU rule with no client rule left has outlived those that Fairlead replaced.
      const used = users.length === 0 ? providersNlb : users.some((each) => clients.includes(each));
      return used ? [{ ...mine, shared: true }] : [];
    }
    if ([LBC_RULE, LENT].includes(description) && isCidr(rule.source)) {
      const stillTheirs = description === LBC_RULE;
      if (stillTheirs && on(own, found)) return [{ ...mine, stillTheirs }];
      const needed = loadBalancer.securityGroups.length === 0 && on(common, found);
      return needed ? [{ ...mine, stillTheirs, lent: true }] : [];
    }
    const providers = classic !== undefined && rule.protocol === '-1' && description === '';
    if (rule.source === frontend?.id) return providers || description === LBC_RULE ? [mine] : [];
    const toNodes = nodeGroups.includes(group) && !sources.includes(group);
    return providers && toNodes && rule.source === usersSource ? [{ ...mine, shared: true }] : [];
  });
}

async function describeAs({ ec2 }: Cloud, rule: InheritedRule, Description: string): Promise<void> {
  const command = new UpdateSecurityGroupRuleDescriptionsIngressCommand({
    GroupId: rule.group,
    SecurityGroupRuleDescriptions: [{ SecurityGroupRuleId: rule.id, Description }],
  });
  await unless('noSuchRule', ec2.send(command));
}

/** The AWS Load Balancer Controller revokes rules by description, so a new one protects a rule. */
export function takeOverRule(cloud: Cloud, rule: InheritedRule, balancer: string): Promise<void> {
  return describeAs(cloud, rule, rule.lent ? LENT : TAKEN_OVER + balancer);
}

/**
 * Revokes the rules that are unchanged and that no other load balancer relies on. A `lent` rule
 * gets its old description back instead, and its controller revokes it once no binding needs it.
 */
export async function revokeInherited(
  cloud: Cloud,
  rules: InheritedRule[],
  balancer: string,
): Promise<void> {
  const present = await inboundRulesOf(cloud, sortedSet(rules.map(({ group }) => group)));
  const going = new Set(rules.map(({ id }) => id));
  const byGroupSource = rules.some(({ shared, rule }) => shared && !isCidr(rule.source));
  const inUse = byGroupSource ? await groupsOfOtherClassics(cloud, balancer) : [];
  const reliedOn = ({ group, rule: { source } }: InheritedRule): boolean =>
    inUse.includes(source) ||
    present.some(
      (other) =>
        !going.has(other.id) &&
        other.group === group &&
        other.rule.source === source &&
        other.description?.startsWith(CCM_CLIENT),
    );
  for (const inherited of rules) {
    const same = present.some(
      ({ id, rule }) => id === inherited.id && rule.source === inherited.rule.source,
    );
    if (!same) continue;
    // This permission ends with allowAdoption, and its absence must not block a deletion.
    if (inherited.lent) await unless('denied', describeAs(cloud, inherited, LBC_RULE));
    else if (!(inherited.shared && reliedOn(inherited)))
      await revokeById(cloud, inherited.group, [inherited.id]);
  }
}
