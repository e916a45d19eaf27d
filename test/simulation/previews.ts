/** An owner's action with a preview first, which must agree with what AWS and the Service then show. */
import { isDeepStrictEqual } from 'node:util';
import { previewService } from '../../lib/control/preview.js';
import { trim } from '../../lib/forwarder/trim.js';
import { ACTIONS, alive, EDITS } from './actions.js';
import { idOf } from './checks.js';
import { UID_TAG } from './fronts.js';
import { nameOf, nextBase } from './stage.js';
import { manifestOf, possible } from './wishes.js';

export const VERDICTS = ['refuse', 'create', 'keep', 'replace', 'wait', 'delete', 'retain', 'skip'];

const CHANGES = {
  createLoadBalancer: 'create load balancer',
  deleteLoadBalancer: 'delete load balancer',
  createTargetGroup: 'create target group',
  deleteTargetGroup: 'delete target group',
  createFrontend: 'create security group',
  retireGroup: 'delete security group',
  createListener: 'create listener',
  createClassicListener: 'create listener',
  tryClassicCertificate: ['create listener', 'delete listener'],
  deleteListener: 'delete listener',
};

const ofBalancers = (changes) => changes.filter((each) => each.endsWith('load balancer'));

/** Out of the type with Retain, and back in without. No other action ever meets a retained load balancer. */
const RETENTION = [{ retain: true }, { clusterIp: true }, { clusterIp: false, retain: false }];

export const isOwners = (action) => action.do === 'create' || action.do in EDITS;

/** Starts and ends at rest. Returns the verdicts. */
export async function performPreviewed(stage, action, rest) {
  const { site, tenant, service } = action;
  if (action.do === 'create') {
    if (tenant?.object()) return [];
    const manifest = manifestOf(
      nameOf(service),
      nextBase(stage),
      possible(action.wish),
      stage.facts,
    );
    const preview = await previewOf(stage, site, manifest);
    ACTIONS.create(stage, action);
    return [await compare(stage, site.slots[service], preview, undefined, rest)];
  }
  if (!alive(tenant)) return [];
  const retains = action.do === 'toClusterIp' && action.cluster === 1 && !tenant.wish.clusterIp;
  const verdicts = [];
  for (const changes of [...(retains ? RETENTION : []), EDITS[action.do](action)]) {
    const wish = possible({ ...tenant.wish, ...changes });
    const manifest = manifestOf(tenant.name, tenant.base, wish, stage.facts);
    const preview = await previewOf(stage, site, manifest);
    // A Service of another type shows no hostname, though its load balancer may be retained.
    const hostname = tenant.hostname() ?? entranceOf(stage.aws, tenant);
    tenant.apply(wish);
    verdicts.push(await compare(stage, tenant, preview, hostname, rest));
  }
  return verdicts;
}

/** From a file's manifest, which has no UID and no status. Throws if the preview writes. */
async function previewOf({ world, aws }, { cluster }, built) {
  const { runtime, table, deliveries } = world;
  const { settings } = cluster;
  // A file holds no undefined value.
  const manifest = JSON.parse(JSON.stringify(built));
  const from = aws.calls.length;
  const written = [];
  const { swap } = table;
  table.swap = async (_partition, key) => written.push(`${key} to the table`);
  world.deliveries = ({ queue }) => [written.push(`a message to ${queue}`)];
  // Its calls take no time here, so they would empty any of AWS's buckets.
  aws.throttling = false;
  const preview = await previewService({
    deployment: runtime.deployment,
    now: runtime.now,
    settings,
    cloud: runtime.cloud(settings),
    ledger: world.scope(cluster).ledger,
    service: trim('Service', { ...manifest, metadata: { ...manifest.metadata, uid: 'unknown' } })
      .snapshot,
  });
  aws.throttling = true;
  table.swap = swap;
  world.deliveries = deliveries;
  written.push(...aws.calls.slice(from).flatMap(({ write, action }) => (write ? action : [])));
  if (written.length > 0) throw new Error(`A preview writes: ${written.join(', ')}`);
  return preview;
}

async function compare(stage, tenant, preview, hostname, rest) {
  const stop = recordChanges(stage.aws, tenant);
  await rest();
  const changes = stop();
  const verdict = verdictOf(preview);
  const goesAhead = !['refuse', 'wait'].includes(verdict);
  const taken = [...(preview.atOnce ?? []), ...(goesAhead ? preview.steps : [])];
  const steps = taken.flatMap((step) => CHANGES[step.do] ?? []);
  const { status, reason, message = '' } = tenant.condition() ?? {};
  const untold = preview.errors.filter((error) => !message.includes(error.message));
  const comparisons = {
    verdict: [verdict, outcomeOf(stage.aws, tenant, hostname)],
    'present hostname': [preview.hostname, hostname],
    reason: [preview.errors[0]?.reason, verdict === 'refuse' ? reason : undefined],
    'further errors': [untold, []],
    'creates and deletes': [steps.toSorted(), changes.toSorted()],
    'order of load balancers': [ofBalancers(steps), ofBalancers(changes)],
  };
  for (const [what, [foretold, seen]] of Object.entries(comparisons)) {
    if (isDeepStrictEqual(foretold, seen)) continue;
    throw new Error(
      `Preview of ${tenant.label}, ${what}: ${JSON.stringify(foretold)}, but then ${JSON.stringify(seen)}. The condition is ${status}: ${message}`,
    );
  }
  return verdict;
}

function verdictOf({ errors, blueprint, hostname, replacement, retained, steps }) {
  if (errors.length > 0) return 'refuse';
  if (replacement) return replacement.consented ? 'replace' : 'wait';
  if (blueprint) return hostname ? 'keep' : 'create';
  if (retained) return 'retain';
  return steps.length > 0 ? 'delete' : 'skip';
}

/** The same verdict, from AWS and Kubernetes alone. `before` is the hostname that the Service had. */
function outcomeOf(aws, tenant, before) {
  const { status, reason } = tenant.condition() ?? {};
  if (!status) {
    if (resourcesOf(aws, tenant).length > 0) return 'retain';
    return before ? 'delete' : 'skip';
  }
  const same = tenant.hostname() === before;
  if (status === 'True') return before ? (same ? 'keep' : 'replace') : 'create';
  if (!same) return 'refuse, with another hostname';
  return reason === 'ReplacementNeedsConsent' ? 'wait' : 'refuse';
}

/** What bears the Service's tags. `on` is the hostname of a load balancer, or of a listener's. */
function resourcesOf(aws, tenant) {
  const { loadBalancers, classicLoadBalancers, listeners, targetGroups, securityGroups } =
    aws.listing();
  const own = (items) => items.filter(({ Tags }) => Tags[UID_TAG] === tenant.uid);
  const hostnames = new Map(loadBalancers.map((each) => [each.LoadBalancerArn, each.DNSName]));
  const resource = (kind, id, on = undefined) => ({ kind, id, on });
  return [
    ...own([...loadBalancers, ...classicLoadBalancers]).map(({ DNSName }) =>
      resource('load balancer', DNSName, DNSName),
    ),
    ...own(listeners).map((each) =>
      resource('listener', idOf(each), hostnames.get(each.LoadBalancerArn)),
    ),
    ...own(classicLoadBalancers).flatMap(({ DNSName, ListenerDescriptions }) =>
      ListenerDescriptions.map(({ Listener }) =>
        resource('listener', `${DNSName} ${Listener.LoadBalancerPort}`, DNSName),
      ),
    ),
    ...own(targetGroups).map((each) => resource('target group', idOf(each))),
    ...own(securityGroups).map((each) => resource('security group', idOf(each))),
  ];
}

const entranceOf = (aws, tenant) => resourcesOf(aws, tenant).find(({ on }) => on)?.on;

/** Notes each create and delete in order. The result stops that, and returns them. */
function recordChanges(aws, tenant) {
  const changes = [];
  const notIn = (some, others) => some.filter(({ id }) => !others.some((each) => each.id === id));
  let before = resourcesOf(aws, tenant);
  const stop = aws.afterCall(({ action }) => {
    if (!/^(Create|Delete)/.test(action)) return;
    const after = resourcesOf(aws, tenant);
    const found = [
      ...notIn(after, before).map(({ kind }) => `create ${kind}`),
      ...notIn(before, after).map(({ kind }) => `delete ${kind}`),
    ];
    // One call makes a Classic ELB with its listeners, or deletes any load balancer with them.
    changes.push(...(action.endsWith('LoadBalancer') ? ofBalancers(found) : found));
    before = after;
  });
  return () => {
    stop();
    return changes;
  };
}
