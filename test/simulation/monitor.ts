/** Judges over time: how long a change or an untruth has stood, and each Event as it comes. */
import { FUNCTION_TIMEOUT_SECONDS } from '../../lib/config/timings.js';
import { checkAtRest } from './checks.js';
import { EventBound } from './events.js';
import { frontsOf, shareOf } from './fronts.js';
import { lateChanges } from './timeliness.js';
import { MINUTE } from './trouble.js';
import { isHealthy, UNTRUTHS, untruthsOf } from './truth.js';

const LOOK_EVERY_MS = 5000;
const LATE = { limitMs: MINUTE, needs: 'speed' };

/** One tenant's standing. It is worked out again only when AWS or the cluster has changed. */
class Watch {
  #seen = [];
  /** What is wrong now, by kind, and since when. */
  #wrong = new Map();
  #sweptFrom = 0;
  #timedAt = undefined;

  constructor(tenant) {
    this.tenant = tenant;
    this.events = new EventBound(tenant);
  }

  /** Returns what has been wrong for too long. */
  look(now) {
    const { tenant } = this;
    const { aws, world, trouble, tally } = tenant.stage;
    // Whoever waits for a port tries again with backoff.
    if (tenant.condition()?.reason === 'PortTaken') trouble.mark('refused', tenant);
    if (world.sweepStopped) this.#sweptFrom = now;
    // With no finalizer to hold it, only inventories show it gone if that one report is lost.
    if (!tenant.object() && now <= tenant.editedAt + MINUTE)
      tenant.vanished ||= trouble.speaksFrom(tenant) > tenant.editedAt;
    const seen = [aws.picture(), tenant.object(), tenant.changedAt, tenant.vanished];
    if (seen.some((each, index) => each !== this.#seen[index])) this.#assess(now);
    this.#seen = seen;

    const works = trouble.worksFrom(tenant);
    const from = {
      speech: trouble.speaksFrom(tenant),
      work: works,
      audit: Math.max(works, this.#sweptFrom),
      speed: tenant.stage.lagging ? now : works,
    };
    const { changedAt } = tenant;
    if (from.speed <= changedAt && now >= changedAt + MINUTE && this.#timedAt !== changedAt) {
      this.#timedAt = changedAt;
      if (changedAt > tenant.stage.begunAt) tally.timed++;
    }
    for (const [kind, { text, since }] of this.#wrong) {
      const { limitMs, needs } = UNTRUTHS[kind] ?? LATE;
      const forMs = now - Math.max(since, changedAt, from[needs]);
      const verdict = kind in UNTRUTHS ? 'Untrue' : 'Late';
      if (forMs > limitMs)
        return `${verdict} after ${Math.round(forMs / 1000)} s: ${tenant.label} ${text}`;
    }
    return undefined;
  }

  #assess(now) {
    const { tenant } = this;
    const { aws } = tenant.stage;
    const fronts = frontsOf(aws, tenant);
    const front = fronts.find(({ hostname }) => hostname === tenant.hostname());
    const healthy = front !== undefined && isHealthy(front);
    if (healthy) tenant.hasServed.add(front.hostname);
    if (front) tenant.hasShown.add(front.hostname);
    const found = { ...lateChanges(aws, tenant, fronts), ...untruthsOf(aws, tenant, front) };
    const wrong = Object.entries(found).filter(([, text]) => text);
    this.#wrong = new Map(
      wrong.map(([kind, text]) => [kind, { text, since: this.#wrong.get(kind)?.since ?? now }]),
    );
    const overQuota = fronts.some((each) =>
      each.routes.some(({ group }) => tenant.targetIds(group.pods).length > shareOf(tenant, each)),
    );
    const unready = tenant.condition()?.status !== 'True';
    const problems = [unready, !healthy, tenant.pods.length === 0, overQuota];
    const settled = wrong.length === 0 && (healthy || !front || tenant.pods.length === 0);
    this.events.note(now, problems, settled && !checkAtRest(aws, tenant));
  }
}

/** Calls `broken` with each promise that is. */
export function monitor(stage, broken) {
  const { world, sites, tenants, trouble } = stage;
  const watches = new Map();
  const watchOf = (tenant) => {
    if (!watches.has(tenant)) watches.set(tenant, new Watch(tenant));
    return watches.get(tenant);
  };
  world.clock.every(LOOK_EVERY_MS, () => {
    trouble.carryOver();
    for (const tenant of tenants) broken(watchOf(tenant).look(world.clock.now()));
  });
  for (const { cluster } of sites) {
    const createEvent = cluster.kube.createEvent.bind(cluster.kube);
    cluster.kube.createEvent = async (event) => {
      await createEvent(event);
      const tenant = tenants.find(({ uid }) => uid === event.involvedObject.uid);
      const wrong = watchOf(tenant).events.judge(world.clock.now(), event);
      broken(wrong && `Events: ${tenant.label} ${wrong}`);
    };
  }
  world.onInvocation = ({ function: name, tookMs }) => {
    if (tookMs > FUNCTION_TIMEOUT_SECONDS * 1000) broken(`Killed: ${name} met its time limit`);
  };
}
