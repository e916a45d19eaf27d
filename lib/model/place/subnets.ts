import { sameValue } from '../../messages/hash.js';
import { NETWORK } from '../annotations/table.js';
import { didYouMean, listOf, quote } from '../findings.js';
import type { Blueprint, Placement } from '../spec.js';
import {
  discoverSubnets,
  hasIpv6,
  isTooSmall,
  LEAST_FREE_ADDRESSES,
  zoneType,
} from './discovery.js';
import {
  type PlaceContext,
  type Request,
  refuse,
  type SubnetFact,
  subnetsAnnotation,
} from './facts.js';

export type ChosenSubnet = Pick<Placement['subnets'][number], 'subnetId' | 'zone' | 'cidrs'>;

/** The live load balancer, unless one of another kind or scheme is to take its place. */
function continuing({ spec, existing }: Request): Blueprint | undefined {
  if (!existing) return undefined;
  const { scheme, host, classic } = existing.spec;
  const same = scheme === spec.scheme && host === spec.host && !classic === !spec.classic;
  return same ? existing : undefined;
}

/**
 * A live load balancer stays in its subnets until the Service names others. That holds for a
 * Classic ELB too: if it followed discovery, an edit of subnet tags could take a zone out of service.
 */
export function keptSubnets(request: Request): ChosenSubnet[] | undefined {
  const { spec } = request;
  const existing = continuing(request);
  if (!existing) return undefined;
  const named = spec.network.subnets;
  if (named && !sameValue(named, existing.spec.network.subnets)) return undefined;
  return existing.placement.subnets.map(({ subnetId, zone, cidrs }) => ({ subnetId, zone, cidrs }));
}

/** Kept subnets are read again only to see whether they have gained the IPv6 blocks they need. */
export function needsSubnets(request: Request): boolean {
  const kept = keptSubnets(request);
  return !kept || (request.spec.ipAddressType === 'dualstack' && !kept.every(hasIpv6));
}

export function chooseSubnets(context: PlaceContext): ChosenSubnet[] {
  const { spec, facts } = context;
  const chosen =
    keptSubnets(context)?.map((kept) => ({
      ...kept,
      cidrs: facts.subnets?.find(({ id }) => id === kept.subnetId)?.cidrs ?? kept.cidrs,
    })) ?? chooseAnew(context);
  const without = chosen.filter((subnet) => !hasIpv6(subnet)).map(({ subnetId }) => subnetId);
  if (spec.ipAddressType === 'dualstack' && !spec.host && without.length > 0) {
    const message = `dualstack needs an IPv6 block in every subnet, and there is none in ${listOf(without)}. Add one, or name other subnets.`;
    refuse(context, NETWORK.ipAddressType, 'InvalidSubnets', message);
  }
  return chosen;
}

/** A shared NLB's subnets are its owner's choice, so they only have to be in the cluster's VPC. */
function subnetsOfSharedNlb({ spec, facts, settings, findings }: PlaceContext): ChosenSubnet[] {
  return (spec.network.subnets ?? []).flatMap(({ ref }) => {
    const subnet = facts.subnets?.find(({ id }) => id === ref);
    if (subnet) return { subnetId: ref, zone: subnet.zone, cidrs: subnet.cidrs };
    const message = `The shared NLB is in ${ref}, which is not a subnet of ${settings.vpcId}. Name an NLB in the cluster's VPC.`;
    findings.error('InvalidSubnets', message, ['metadata', 'annotations']);
    return [];
  });
}

function chooseAnew(context: PlaceContext): ChosenSubnet[] {
  if (context.spec.host) return subnetsOfSharedNlb(context);
  const subnets = context.spec.network.subnets ? namedSubnets(context) : discoverSubnets(context);
  const types = new Set(subnets.map(zoneType));
  if (types.size > 1) {
    reject(
      context,
      `a load balancer cannot mix zone types (${listOf([...types])}). Name subnets of one type.`,
    );
  }
  return subnets.map(({ id, zone, cidrs }) => ({ subnetId: id, zone, cidrs }));
}

function reject(context: PlaceContext, message: string): void {
  refuse(context, subnetsAnnotation(context.spec), 'InvalidSubnets', message);
}

/** Empty unless all were found, since addresses are paired by position. */
function namedSubnets(context: PlaceContext): SubnetFact[] {
  const named = context.spec.network.subnets ?? [];
  const inUse = continuing(context)?.placement.subnets ?? [];
  const found: SubnetFact[] = [];
  for (const { ref, zone } of named) {
    const subnet = findSubnet(context, ref);
    if (!subnet) continue;
    if (zone && zone !== subnet.zone && zone !== subnet.zoneId) {
      reject(
        context,
        `${subnet.id} is in ${subnet.zone}, not ${zone}. Correct the zone or the subnet.`,
      );
    }
    const neighbour = found.find((other) => other.zone === subnet.zone);
    if (neighbour) {
      reject(
        context,
        `${neighbour.id} and ${subnet.id} are both in ${subnet.zone}. Name one subnet for each zone.`,
      );
    }
    const joins = !inUse.some(({ subnetId }) => subnetId === subnet.id);
    if (joins && subnet.freeAddresses < LEAST_FREE_ADDRESSES) {
      reject(
        context,
        `${subnet.id} has ${subnet.freeAddresses} free addresses, and AWS wants ${LEAST_FREE_ADDRESSES}. Free some, or name another.`,
      );
    }
    if (joins && isTooSmall(context, subnet)) {
      reject(
        context,
        `${subnet.id} is smaller than the /27 that a Classic load balancer needs. Name another.`,
      );
    }
    found.push(subnet);
  }
  return found.length === named.length ? found : [];
}

function findSubnet(context: PlaceContext, ref: string): SubnetFact | undefined {
  const { subnets = [] } = context.facts;
  const byId = subnets.find(({ id }) => id === ref);
  const matches = byId ? [byId] : subnets.filter(({ tags }) => tags.get('Name') === ref);
  if (matches.length === 1) return matches[0];
  const known = subnets.flatMap(({ id, tags }) => [id, tags.get('Name') ?? id]);
  reject(
    context,
    matches.length === 0
      ? `${context.settings.vpcId} has no subnet with the ID or Name tag ${quote(ref)}.${didYouMean(ref, known) || ' Name one of its subnets.'}`
      : `several subnets are named ${quote(ref)}: ${listOf(matches.map(({ id }) => id))}. Use an ID.`,
  );
  return undefined;
}
