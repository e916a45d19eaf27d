/** Where a Service's conditions are not true to AWS, and for how long that may be. */
import { leftoversOf } from './checks.js';
import { differenceOf, fits } from './fronts.js';
import { AUDIT_MS, MINUTE, RECOVERY_MS } from './trouble.js';

/** A report's way to the centre, one reconcile, and the reply's way back. */
const TRANSIT_MS = 10_000;
const PROVISIONING_POLL_MS = 30_000;
const FIRST_READ_MS = 150_000;

/**
 * What each untruth needs before its time runs. `speech`: the centre can hear and answer. `work`: AWS
 * also refuses it nothing. `audit`: the sweep runs as well.
 */
export const UNTRUTHS = {
  readyTooSoon: { limitMs: MINUTE + TRANSIT_MS, needs: 'speech' },
  readyTooLate: { limitMs: MINUTE, needs: 'work' },
  fixedError: { limitMs: TRANSIT_MS, needs: 'speech' },
  servingByRecord: { limitMs: MINUTE, needs: 'speech' },
  servingByHealth: { limitMs: AUDIT_MS + TRANSIT_MS, needs: 'audit' },
  unread: { limitMs: PROVISIONING_POLL_MS + FIRST_READ_MS + TRANSIT_MS, needs: 'work' },
  recovered: { limitMs: RECOVERY_MS + TRANSIT_MS, needs: 'work' },
};

const shows = (condition) =>
  condition
    ? `shows ${condition.type} ${condition.status}, ${condition.reason},`
    : 'shows no condition';

function readyUntruths(aws, tenant, front) {
  const { wish } = tenant;
  const ready = tenant.condition();
  const but = (text) => `${shows(ready)} but ${text}`;
  const isTrue = ready?.status === 'True';
  if (wish.deleted || wish.clusterIp) return isTrue ? { readyTooSoon: but('has left') } : {};
  if (wish.invalid)
    return ready?.status === 'False' ? {} : { readyTooSoon: but('has an invalid annotation') };
  const fixed =
    ready?.reason === 'InvalidAnnotation' ||
    (ready?.reason === 'ReplacementNeedsConsent' && front && fits(front, wish));
  if (fixed) return { fixedError: but('that was put right') };
  const difference = front?.active ? differenceOf(aws, tenant, front) : 'no active load balancer';
  if (difference)
    return ready?.status === 'False' ? {} : { readyTooSoon: but(`has ${difference}`) };
  return isTrue || leftoversOf(aws, tenant) ? {} : { readyTooLate: but('AWS matches it') };
}

/** Why a port cannot serve, as far as that is known without asking for health. */
function causeOnRecord(tenant, front) {
  if (!tenant.sliceless && tenant.pods.length === 0) return 'has no ready endpoint';
  const empty = front.routes.find(({ group }) => group.targets.length === 0);
  return empty && `has no target on port ${empty.port}`;
}

export const isHealthy = (front) =>
  front.active &&
  front.routes.length > 0 &&
  front.routes.every(({ group }) => group.targets.some(({ healthy }) => healthy));

function servingUntruths(tenant, front) {
  const { wish } = tenant;
  if (wish.deleted || wish.clusterIp) return {};
  const serving = tenant.condition('LoadBalancerServing');
  const status = serving?.status;
  const but = (text) => `${shows(serving)} but ${text}`;
  if (!front) return status === 'True' ? { servingByRecord: but('has no load balancer') } : {};
  const cause = causeOnRecord(tenant, front);
  if (cause) return status === 'False' ? {} : { servingByRecord: but(cause) };
  if (status === 'False' && /Endpoints/.test(serving.reason) && tenant.pods.length > 0)
    return { servingByRecord: but('has a ready endpoint') };
  if (!isHealthy(front)) {
    if (status === 'True' && !tenant.hasServed.has(front.hostname))
      return { servingByRecord: but('has never had a healthy target on every port') };
    return status === 'False' ? {} : { servingByHealth: but('a port has no healthy target') };
  }
  // "Every port" may mean those that are asked for or those that are built, while they differ.
  const listens = (port) => front.routes.some((route) => route.port === port);
  if (status === 'True' || !wish.ports.every(listens)) return {};
  return { [status === 'False' ? 'recovered' : 'unread']: but('every port has a healthy target') };
}

/** By the keys of `UNTRUTHS`. `front` is the load balancer whose hostname the Service shows. */
export function untruthsOf(aws, tenant, front) {
  if (!tenant.object()) return {};
  return { ...readyUntruths(aws, tenant, front), ...servingUntruths(tenant, front) };
}
