/** The load balancers that AWS has for a Service, and how each differs from what the Service asks. */
import { checkPath } from '../../lib/aws/path/index.js';
import { allows, CLIENTS, probesOf, protocolOf, targetPortOf } from './wishes.js';

export const UID_TAG = 'fairlead.dev/service-uid';

export const ownedBy = (tenant, items) => items.filter(({ Tags }) => Tags[UID_TAG] === tenant.uid);

/** A picture never changes, so each path through it is followed once. */
const followed = new WeakMap();

export function reaches(picture, loadBalancer, { client, port }, health = 'configuration') {
  if (!followed.has(picture)) followed.set(picture, new Map());
  const known = followed.get(picture);
  const key = `${loadBalancer} ${client} ${port} ${health}`;
  const query = { loadBalancer, port, protocol: protocolOf(port), client: CLIENTS[client], health };
  if (!known.has(key)) known.set(key, checkPath(picture, query).reachable);
  return known.get(key);
}

function routeOf(picture, { Protocol, Port, DefaultActions: [{ ForwardConfig }] }) {
  const groups = ForwardConfig.TargetGroups.toSorted((a, b) => b.Weight - a.Weight).map((each) => {
    const group = picture.targetGroups.find((one) => one.TargetGroupArn === each.TargetGroupArn);
    const targets = group.Targets.filter(({ TargetHealth }) => TargetHealth.State !== 'draining');
    return {
      pods: group.TargetType === 'ip',
      targets: targets.map(({ Target, TargetHealth }) => ({
        id: Target.Id,
        port: Target.Port,
        healthy: TargetHealth.State === 'healthy',
      })),
    };
  });
  return { protocol: Protocol, port: Port, group: groups[0], standby: groups[1] };
}

function nlbFront(picture, balancer, listeners, shared) {
  const { LoadBalancerArn } = balancer;
  const { State } = picture.loadBalancers.find((each) => each.LoadBalancerArn === LoadBalancerArn);
  return {
    kind: shared ? 'shared' : 'nlb',
    hostname: balancer.DNSName,
    scheme: balancer.Scheme,
    groups: balancer.SecurityGroups ?? [],
    active: State.Code === 'active',
    crossZone: balancer.Attributes['load_balancing.cross_zone.enabled'] === 'true',
    routes: listeners.map((listener) => routeOf(picture, listener)),
  };
}

function classicFront(picture, balancer) {
  const { DNSName, Instances, ListenerDescriptions } = balancer;
  const { InstanceStates } = picture.classicLoadBalancers.find((each) => each.DNSName === DNSName);
  const healthy = (id) =>
    InstanceStates.some(({ InstanceId, State }) => InstanceId === id && State === 'InService');
  return {
    kind: 'classic',
    hostname: DNSName,
    scheme: balancer.Scheme,
    groups: balancer.SecurityGroups,
    active: true,
    crossZone: balancer.Attributes.CrossZoneLoadBalancing.Enabled,
    routes: ListenerDescriptions.map(
      ({ Listener: { Protocol, LoadBalancerPort, InstancePort } }) => ({
        protocol: Protocol === 'SSL' ? 'TLS' : Protocol,
        port: LoadBalancerPort,
        group: {
          pods: false,
          targets: Instances.map(({ InstanceId: id }) => ({
            id,
            port: InstancePort,
            healthy: healthy(id),
          })),
        },
      }),
    ),
  };
}

/** Its own load balancers, and the shared ones on which it has a listener. */
export function frontsOf(aws, tenant) {
  const [listing, picture] = [aws.listing(), aws.picture()];
  const nlbs = listing.loadBalancers.flatMap((balancer) => {
    const all = listing.listeners.filter(
      (each) => each.LoadBalancerArn === balancer.LoadBalancerArn,
    );
    const shared = balancer.Tags[UID_TAG] !== tenant.uid;
    const listeners = shared ? ownedBy(tenant, all) : all;
    const host = 'fairlead.dev/shared-with' in balancer.Tags;
    return shared && !(host && listeners.length > 0)
      ? []
      : nlbFront(picture, balancer, listeners, shared);
  });
  const classics = ownedBy(tenant, listing.classicLoadBalancers);
  return [...nlbs, ...classics.map((balancer) => classicFront(picture, balancer))];
}

/** Whether edits alone can make it what the wish asks. */
export function fits(front, wish) {
  const kind = wish.shared ? 'shared' : wish.classic ? 'classic' : 'nlb';
  const bare = front.groups.length === 0;
  return front.kind === kind && front.scheme === wish.scheme && bare === (wish.groups === 'none');
}

/** How many targets each of the target groups can have, wherever the targets are. */
export function shareOf({ stage: { quotas } }, front) {
  if (!quotas) return Number.POSITIVE_INFINITY;
  if (front.kind === 'classic') return quotas.targetsPerGroup;
  const inAll = Math.min(quotas.targetsPerZone, quotas.targetsPerLoadBalancer);
  return Math.min(quotas.targetsPerGroup, Math.floor(inAll / front.routes.length));
}

/** All that should be targets are, or at least `share` of them, and nothing else is. */
export function targetsDiffer(tenant, { pods, targets }, share) {
  const wanted = tenant.targetIds(pods);
  const ids = [...new Set(targets.map(({ id }) => id))];
  const enough = ids.length >= Math.min(wanted.length, share);
  if (enough && ids.every((id) => wanted.includes(id))) return undefined;
  return `the targets [${ids.sort()}], not [${wanted.sort()}]`;
}

function groupDiffers(tenant, port, group, share) {
  const { wish, base } = tenant;
  if (group.pods !== wish.pods) return 'targets of the other type';
  const wanted = targetPortOf(base, wish, port);
  const stray = group.targets.find((target) => target.port !== wanted);
  return stray ? `a target on ${stray.port}, not ${wanted}` : targetsDiffer(tenant, group, share);
}

/** While listeners move to other target groups, the old and the new share the quota. */
export const shareNow = (tenant, front) =>
  front.routes.some(({ standby }) => standby) && tenant.stage.quotas ? 1 : shareOf(tenant, front);

function routeDiffers(aws, tenant, front, port, begun) {
  const { wish } = tenant;
  const route = front.routes.find((each) => each.port === port);
  const protocol = port === 443 && wish.tls ? 'TLS' : protocolOf(port).toUpperCase();
  if (route?.protocol !== protocol) return `no ${protocol} listener`;
  if (route.standby && !begun) return 'a standby target group';
  const wrong = groupDiffers(tenant, port, route.standby ?? route.group, shareNow(tenant, front));
  if (wrong || route.standby) return wrong;
  const open = route.group.targets.length > 0;
  const probe = probesOf(wish).find(
    (each) =>
      each.port === port &&
      reaches(aws.picture(), front.hostname, each) !== (open && allows(wish, each.client, port)),
  );
  return probe && `the wrong answer for ${probe.client}`;
}

/** With `begun`, a target group that waits at weight 0 to turn healthy counts as the listener's. */
export function differenceOf(aws, tenant, front, begun = false) {
  const { wish } = tenant;
  if (!fits(front, wish)) return 'a load balancer of the wrong kind or scheme';
  // A lost ledger no longer knows which attributes were Fairlead's to reset.
  if (front.crossZone !== wish.crossZone && !(front.crossZone && tenant.forgotten))
    return 'the wrong attributes';
  const extra = front.routes.find(({ port }) => !wish.ports.includes(port));
  if (extra) return `a listener on port ${extra.port}`;
  for (const port of wish.ports) {
    const wrong = routeDiffers(aws, tenant, front, port, begun);
    if (wrong) return `on port ${port} ${wrong}`;
  }
  return undefined;
}
