/** What should have reached AWS, and has not. With no fault active, none of it may last a minute. */
import { waitsForOwner } from './checks.js';
import { differenceOf, fits, reaches, shareNow, targetsDiffer } from './fronts.js';
import { allows, probesOf } from './wishes.js';

/** Targets follow whatever else waits: on an outgoing load balancer too, and after an invalid edit. */
function lateTargets(tenant, fronts) {
  for (const front of fronts) {
    for (const { port, group } of front.routes) {
      const wrong = targetsDiffer(tenant, group, shareNow(tenant, front));
      if (wrong) return `has on port ${port} ${wrong}`;
    }
  }
  return undefined;
}

/** Source ranges bind every load balancer that does not have the user's groups. */
function lateNarrowing(aws, tenant, fronts) {
  const { wish, stage } = tenant;
  if (stage.facts.userGroups[wish.groups] || tenant.exposedByHand) return undefined;
  const users = [...Object.values(stage.facts.userGroups)];
  const ranges = { ...wish, scheme: 'internet-facing' };
  const barred = probesOf(wish).filter(({ client }) => !allows(ranges, client, wish.ports[0]));
  for (const { kind, groups, hostname } of fronts) {
    if (kind === 'shared' || groups.some((id) => users.includes(id))) continue;
    const probe = barred.find((each) => reaches(aws.picture(), hostname, each));
    if (probe) return `still lets ${probe.client} in on port ${probe.port}`;
  }
  return undefined;
}

function lateEdit(aws, tenant, fronts) {
  const { wish } = tenant;
  if (waitsForOwner(tenant)) return undefined;
  const fitting = fronts.filter((front) => fits(front, wish));
  // A Service has two load balancers at most, so a third waits until DNS has left the first.
  const shown = fronts.findIndex(({ hostname }) => hostname === tenant.hostname());
  if (fronts.length > 1 && tenant.outgoing(fronts) && !fits(fronts[shown], wish)) return undefined;
  // Without groups the two share their targets' rules, so wider ranges wait for the public one to go.
  const bare = (front) => front.groups.length === 0 && front.scheme === 'internet-facing';
  if (wish.groups === 'none' && wish.scheme === 'internal' && fronts.some(bare) && fitting[0])
    return undefined;
  if (fitting.length === 0) return 'has no load balancer of the kind that it asks for';
  const differences = fitting.map((front) => differenceOf(aws, tenant, front, true));
  return differences.every(Boolean) ? `has ${differences[0]}` : undefined;
}

/** By the kind of change. */
export function lateChanges(aws, tenant, fronts) {
  const { wish } = tenant;
  if (wish.deleted || wish.clusterIp) {
    const due = fronts.length > 0 && !wish.retain && !tenant.vanished;
    return { deletion: due ? 'still has a load balancer' : undefined };
  }
  return {
    targets: lateTargets(tenant, fronts),
    narrowing: wish.invalid ? undefined : lateNarrowing(aws, tenant, fronts),
    edit: wish.invalid ? undefined : lateEdit(aws, tenant, fronts),
  };
}
