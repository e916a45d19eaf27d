import type { Annotation } from '../annotations/definition.js';
import { ALIBABA, GENERAL, NETWORK } from '../annotations/table.js';
import { type Family, normalizeCidr } from '../cidr.js';
import type { LoadBalancerSpec, Scheme, SubnetRequest } from '../spec.js';
import { type Context, dualStackRemedy, hasCcmDefaults } from './context.js';

export type Network = Pick<
  LoadBalancerSpec,
  'scheme' | 'ipAddressType' | 'ipv6SourceNat' | 'network' | 'targetFamily'
>;

const SCHEME_ANNOTATIONS = [GENERAL.scheme, GENERAL.internal, ALIBABA.addressType];
const MOST_SUBNETS = 20;

export function buildNetwork(context: Context): Network {
  const { annotations } = context;
  const scheme = schemeOf(context);
  const ipAddressType = annotations.get(NETWORK.ipAddressType) ?? 'ipv4';
  const ipv6SourceNat = annotations.get(NETWORK.sourceNat) ?? false;
  const needs = (annotation: Annotation, other: Annotation, value: string): void => {
    if (!annotations.get(annotation) || annotations.isInvalid(other)) return;
    const message = `this needs ${annotations.label(other)}: "${value}". Add that, or remove this.`;
    annotations.error(annotation, 'ConflictingAnnotations', message);
  };
  if (ipAddressType !== 'dualstack') {
    needs(NETWORK.ipv6Addresses, NETWORK.ipAddressType, 'dualstack');
    needs(NETWORK.sourceNat, NETWORK.ipAddressType, 'dualstack');
  }
  if (!ipv6SourceNat) needs(NETWORK.sourceNatPrefixes, NETWORK.sourceNat, 'on');
  return {
    scheme,
    ipAddressType,
    ipv6SourceNat,
    network: subnetRequest(context, scheme),
    targetFamily: targetFamily(context, ipAddressType === 'dualstack'),
  };
}

function asScheme(inside: boolean): Scheme {
  return inside ? 'internal' : 'internet-facing';
}

export function schemeOf(context: Context): Scheme {
  const { profile, existing } = context;
  const stated = statedScheme(context);
  if (stated) return stated.scheme;
  if (hasCcmDefaults(profile)) return 'internet-facing';
  // A shared NLB's scheme is not carried over: its owner's security groups protected it.
  const live = existing?.spec.host ? undefined : existing?.spec.scheme;
  return live ?? asScheme(profile !== 'alibaba');
}

export function statedScheme({
  annotations,
}: Context): { annotation: Annotation; scheme: Scheme } | undefined {
  const internal = annotations.get(GENERAL.internal);
  const addressType = annotations.get(ALIBABA.addressType);
  const stated = new Map<Annotation, Scheme | undefined>([
    [GENERAL.scheme, annotations.get(GENERAL.scheme)],
    [GENERAL.internal, internal === undefined ? undefined : asScheme(internal)],
    [ALIBABA.addressType, addressType && asScheme(addressType === 'intranet')],
  ]);
  const [first, ...others] = [...stated].filter(([, scheme]) => scheme !== undefined);
  for (const [annotation, scheme] of others) {
    if (!first || scheme === first[1]) continue;
    annotations.error(
      annotation,
      'ConflictingAnnotations',
      `this says ${scheme}, but ${annotations.label(first[0])} says ${first[1]}, and controllers differ on which wins. Remove one of them.`,
    );
  }
  return first?.[1] && { annotation: first[0], scheme: first[1] };
}

export function targetFamily(context: Context, dualStack: boolean): Family {
  const { service, profile, annotations, findings } = context;
  const families = service.ipFamilies ?? [];
  if (!families.includes('IPv6')) return 'ipv4';
  if (families.includes('IPv4')) return dualStack && !hasCcmDefaults(profile) ? 'ipv6' : 'ipv4';
  if (!dualStack && !annotations.isInvalid(NETWORK.ipAddressType)) {
    findings.error(
      'NeedsDualStack',
      `An IPv6 Service needs a dual-stack load balancer. ${dualStackRemedy(context.kind)}.`,
      ['spec', 'ipFamilies'],
    );
  }
  return 'ipv6';
}

function subnetRequest({ annotations }: Context, scheme: Scheme): SubnetRequest {
  const zoneMap = annotations.get(ALIBABA.zoneMaps);
  const fromZoneMap = (part: 'allocation' | 'privateAddress'): string[] | undefined =>
    zoneMap?.[0]?.[part] ? zoneMap.flatMap((entry) => entry[part] ?? []) : undefined;
  const subnets =
    zoneMap?.map(({ subnet, zone }) => ({ ref: subnet, zone })) ??
    annotations.get(NETWORK.subnets)?.map((ref) => ({ ref }));
  const allocationIds = fromZoneMap('allocation') ?? annotations.get(NETWORK.allocations);
  const privateIpv4Addresses =
    fromZoneMap('privateAddress') ?? annotations.get(NETWORK.privateAddresses);
  const ipv6Addresses = annotations.get(NETWORK.ipv6Addresses);
  const sourceNatPrefixes = annotations.get(NETWORK.sourceNatPrefixes)?.map(normalizeCidr);

  const alsoInZoneMap = [
    zoneMap && NETWORK.subnets,
    fromZoneMap('allocation') && NETWORK.allocations,
    fromZoneMap('privateAddress') && NETWORK.privateAddresses,
  ];
  for (const annotation of alsoInZoneMap) {
    if (!annotation || !annotations.has(annotation)) continue;
    const message = `${annotations.label(ALIBABA.zoneMaps)} sets this too. Remove one of them.`;
    annotations.error(annotation, 'ConflictingAnnotations', message);
  }

  const source = (annotation: Annotation): Annotation =>
    annotations.has(annotation) ? annotation : ALIBABA.zoneMaps;
  if (subnets && subnets.length > MOST_SUBNETS) {
    const message = `${subnets.length} subnets are too many. List one for each zone.`;
    annotations.error(source(NETWORK.subnets), 'InvalidSubnets', message);
  }
  if (!SCHEME_ANNOTATIONS.some((annotation) => annotations.isInvalid(annotation))) {
    const [unusable, annotation, what] =
      scheme === 'internal'
        ? [allocationIds, NETWORK.allocations, 'Elastic IPs']
        : [privateIpv4Addresses, NETWORK.privateAddresses, 'chosen private addresses'];
    const message = `an ${scheme} load balancer cannot have ${what}. Change aws-load-balancer-scheme, or remove them.`;
    if (unusable) annotations.error(source(annotation), 'InvalidAddresses', message);
  }
  for (const annotation of PER_SUBNET) {
    const count = annotations.get(annotation)?.length;
    if (!subnets || count === undefined || count === subnets.length) continue;
    const message = `it lists ${count} for ${subnets.length} subnets. Give exactly one for each subnet.`;
    annotations.error(annotation, 'InvalidAddresses', message);
  }
  return {
    ...(subnets && { subnets }),
    ...(allocationIds && { allocationIds }),
    ...(privateIpv4Addresses && { privateIpv4Addresses }),
    ...(ipv6Addresses && { ipv6Addresses }),
    ...(sourceNatPrefixes && { sourceNatPrefixes }),
  };
}

const PER_SUBNET = [
  NETWORK.allocations,
  NETWORK.privateAddresses,
  NETWORK.ipv6Addresses,
  NETWORK.sourceNatPrefixes,
];
