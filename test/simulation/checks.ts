/** The promises, as checks on AWS and Kubernetes. Each returns what is wrong, or nothing. */
import { isDeepStrictEqual } from 'node:util';
import { checkPath } from '../../lib/aws/path/index.js';
import { allows, CLIENTS, hostOf, PORTS, protocolOf, targetPortOf } from './wishes.js';

export const UID_TAG = 'fairlead.dev/service-uid';
const PROBES = PORTS.flatMap((port) => Object.keys(CLIENTS).map((client) => ({ client, port })));

export const isOurs = ({ Tags }) => 'fairlead.dev/deployment' in Tags;

export const idOf = (item) =>
  item.SecurityGroupRuleId ??
  item.GroupId ??
  item.ListenerArn ??
  item.TargetGroupArn ??
  item.LoadBalancerName;

/** `inherited` holds the IDs of what an old controller made for a Service that is to be adopted. */
export function foreignPart(listing, inherited) {
  const { targets, securityGroups, rules, ...rest } = listing;
  const foreign = (items) => items.filter((item) => !isOurs(item) && !inherited.has(idOf(item)));
  const groups = new Set(foreign(securityGroups).map(({ GroupId }) => GroupId));
  const targetGroups = new Set(foreign(listing.targetGroups).map((each) => each.TargetGroupArn));
  return {
    ...Object.fromEntries(Object.entries(rest).map(([kind, items]) => [kind, foreign(items)])),
    securityGroups: foreign(securityGroups),
    rules: foreign(rules).filter(({ GroupId }) => groups.has(GroupId)),
    targets: targets.filter(({ TargetGroupArn }) => targetGroups.has(TargetGroupArn)),
  };
}

function reaches(picture, loadBalancer, { client, port }) {
  const query = { loadBalancer, port, protocol: protocolOf(port), client: CLIENTS[client] };
  return checkPath(picture, { ...query, health: 'configuration' }).reachable;
}

/** The hostnames through which a client on this port could be this Service's. */
function entrancesOf(listing, tenant, port) {
  const own = (items) => items.filter(({ Tags }) => Tags[UID_TAG] === tenant.uid);
  const arns = own(listing.listeners)
    .filter(({ Port }) => Port === port)
    .map((each) => each.LoadBalancerArn);
  const hosts = listing.loadBalancers.filter(({ LoadBalancerArn }) =>
    arns.includes(LoadBalancerArn),
  );
  return new Set(
    [...own(listing.loadBalancers), ...own(listing.classicLoadBalancers), ...hosts].map(
      ({ DNSName }) => DNSName,
    ),
  );
}

/**
 * After every AWS call. `tenant.wishes` are the valid wishes since the system was last at rest:
 * what none of them allows must be shut, and what all of them allow must stay open.
 */
export function checkAlways({ aws, tenants, inherited }, start) {
  const listing = aws.listing();
  if (!isDeepStrictEqual(foreignPart(listing, inherited), start))
    return 'a foreign resource has changed';
  const picture = aws.picture();
  for (const tenant of tenants) {
    for (const probe of PROBES) {
      const allowed = tenant.wishes.map((wish) => allows(wish, probe.client, probe.port));
      const what = `${probe.client} on port ${probe.port} of ${tenant.label}`;
      if (!tenant.exposedByHand && !allowed.includes(true)) {
        const open = [...entrancesOf(listing, tenant, probe.port)].find((hostname) =>
          reaches(picture, hostname, probe),
        );
        if (open) return `exposure: ${what} gets in through ${open}`;
      }
      if (
        tenant.steady &&
        !allowed.includes(false) &&
        !reaches(picture, tenant.hostname() ?? 'none', probe)
      ) {
        return `outage: ${what} is shut out`;
      }
    }
    const consented = tenant.wishes.some(
      ({ consent, clusterIp, deleted }) => consent || clusterIp || deleted,
    );
    if (tenant.steady && !consented && tenant.hostname() !== tenant.steady.hostname) {
      return `${tenant.label} has a new hostname without consent`;
    }
  }
  return undefined;
}

/** A Service that waits for its owner keeps whichever of its earlier wishes was last applied. */
export function waitsForOwner(tenant) {
  const { reason } = tenant.condition() ?? {};
  const { wish } = tenant;
  if (wish.deleted || wish.clusterIp) return Boolean(wish.retain);
  if (wish.invalid) return reason === 'InvalidAnnotation';
  if (reason === 'PortTaken') {
    const rival = (other) =>
      other !== tenant &&
      other.base % 20 === tenant.base % 20 &&
      other.wishes.some(({ shared }) => shared);
    const owners = tenant.base % 20 === 10 && wish.ports.includes(443);
    return (
      wish.shared &&
      (owners || tenant.stage.tenants.some((other) => rival(other) && other.object()))
    );
  }
  // Standing consent does not cover a replacement that cannot overlap.
  const bare = wish.groups === 'none' && /cannot overlap/.test(tenant.condition()?.message);
  return reason === 'ReplacementNeedsConsent' && (!wish.consent || bare);
}

export function checkAtRest(aws, tenant) {
  const { wish, label } = tenant;
  const listing = aws.listing();
  const own = (items) => items.filter(({ Tags }) => Tags[UID_TAG] === tenant.uid);
  const balancers = [...listing.loadBalancers, ...listing.classicLoadBalancers];
  const kinds = [balancers, listing.targetGroups, listing.securityGroups, listing.listeners];
  const counts = kinds.map((items) => own(items).length);
  if (wish.deleted || wish.clusterIp) {
    if (!wish.retain && counts.some((count) => count > 0))
      return `${label} has left ${counts} behind`;
    const { metadata, status } = tenant.object() ?? {};
    const marked = metadata?.finalizers?.length || status?.conditions?.length;
    return marked ? `${label} still bears Fairlead's finalizer or condition` : undefined;
  }
  if (waitsForOwner(tenant))
    return counts[0] > 1 ? `${label} has ${counts[0]} load balancers` : undefined;
  if (tenant.condition()?.status !== 'True')
    return `${label} is ${JSON.stringify(tenant.condition())}`;

  const perPort = wish.classic ? 0 : wish.ports.length;
  const expected = [wish.shared ? 0 : 1, perPort, wish.groups === 'managed' ? 1 : 0, perPort];
  if (!isDeepStrictEqual(counts, expected))
    return `${label} has ${counts} resources, not ${expected}`;
  const balancer = own(balancers)[0] ?? hostOf(tenant.base, tenant.stage.facts);
  if (balancer.DNSName !== tenant.hostname()) return `${label} shows another hostname`;
  if (balancer.Scheme !== wish.scheme) return `${label} has the wrong scheme`;
  const { Attributes = {} } = balancer;
  const crossZone =
    Attributes.CrossZoneLoadBalancing?.Enabled ??
    Attributes['load_balancing.cross_zone.enabled'] === 'true';
  // A lost ledger no longer knows which attributes were Fairlead's to reset.
  if (crossZone !== wish.crossZone && !(crossZone && tenant.forgotten))
    return `${label} has the wrong attributes`;

  const ids = tenant.targetIds();
  const routes = wish.classic
    ? classicRoutes(balancer)
    : nlbRoutes(listing, own(listing.listeners));
  const wanted = wish.ports.map((port) => {
    const protocol = port === 443 && wish.tls ? 'TLS' : protocolOf(port).toUpperCase();
    return route(
      protocol,
      port,
      ids.map((id) => `${id}:${targetPortOf(tenant.base, wish, port)}`),
    );
  });
  if (!isDeepStrictEqual(routes.sort(), wanted.sort()))
    return `${label} has ${routes}, not ${wanted}`;
  if (own(listing.targetGroups).some((group) => group.HealthyThresholdCount > 3))
    return `${label} keeps an edited health check`;
  const picture = aws.picture();
  const wrong = PROBES.filter(({ port }) => wish.ports.includes(port)).find(
    (probe) =>
      reaches(picture, balancer.DNSName, probe) !==
      (ids.length > 0 && allows(wish, probe.client, probe.port)),
  );
  return wrong && `${label} treats ${wrong.client} on port ${wrong.port} wrongly`;
}

const route = (protocol, port, targets) => `${protocol} ${port} to [${targets.sort()}]`;

function nlbRoutes({ targets }, listeners) {
  return listeners.map(({ Protocol, Port, DefaultActions: [{ TargetGroupArn }] }) =>
    route(
      Protocol,
      Port,
      targets
        .filter((each) => each.TargetGroupArn === TargetGroupArn)
        .map((each) => `${each.Id}:${each.Port}`),
    ),
  );
}

function classicRoutes({ ListenerDescriptions, Instances }) {
  return ListenerDescriptions.map(({ Listener: { Protocol, LoadBalancerPort, InstancePort } }) =>
    route(
      Protocol === 'SSL' ? 'TLS' : Protocol,
      LoadBalancerPort,
      Instances.map(({ InstanceId }) => `${InstanceId}:${InstancePort}`),
    ),
  );
}
