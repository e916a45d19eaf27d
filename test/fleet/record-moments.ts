/**
 * Runs the product on the virtual clock, stops it at each moment below, and writes that down.
 * For a release: `node scripts/record-moments.js test/fixtures/releases/<version>-moments`.
 */
import { deepStrictEqual } from 'node:assert';
import { mkdirSync, writeFileSync } from 'node:fs';
import { World } from '../../lib/local/virtual/world.js';
import { ADOPT, classicService } from '../migration/harness.js';
import { inherit } from '../migration/old-controllers.js';
import {
  annotations,
  ccmService,
  drive,
  foreignBalancer,
  podService,
  service,
  slice,
  usersGroup,
} from '../system/harness.js';
import { bringBack, idsIn } from './moment.js';

const SETTINGS = {
  replaces: ['cloud-provider-aws', 'aws-load-balancer-controller'],
  nlbSecurityGroupMode: 'Managed',
  allowAdoption: true,
};
const CONSENT = { 'fairlead.dev/allow-replacement': 'true' };
const RETAIN = { 'fairlead.dev/deletion-policy': 'Retain' };

/** Every change of the account, whoever makes it. */
function logWrites({ aws, clock }) {
  const log = [];
  const note = (...entry) => log.push(structuredClone([clock.now(), ...entry]));
  const tap = (holder, method, after) => {
    const real = holder[method].bind(holder);
    holder[method] = (...input) => {
      const output = real(...input);
      after(...input);
      return output;
    };
  };
  tap(aws, 'call', (to, action, input) => action.startsWith('Describe') || note(to, action, input));
  for (const method of Object.getOwnPropertyNames(Object.getPrototypeOf(aws.seed))) {
    if (method !== 'constructor')
      tap(aws.seed, method, (...input) => note('seed', method, ...input));
  }
  aws.afterCall((call) => call.write && !call.error && note(call.service, call.action, call.input));
  return log;
}

/** The table cannot list its partitions, and `until` cannot await. */
function mirror(table) {
  const items = new Map();
  const swap = table.swap.bind(table);
  table.swap = async (partition, key, expected, item) => {
    if (!(await swap(partition, key, expected, item))) return false;
    const { body, ...rest } = item ?? {};
    if (item)
      items.set(`${partition} ${key}`, { partition, key, ...rest, record: JSON.parse(body) });
    else items.delete(`${partition} ${key}`);
    return true;
  };
  return items;
}

function recorder() {
  const world = new World();
  const cluster = world.addCluster('prod', SETTINGS);
  const [log, items] = [logWrites(world), mirror(world.table)];
  const instances = [0, 1].map((index) => cluster.addNode(`node-${index}`));
  cluster.startForwarder();
  let began = log.length;
  const records = (kind) =>
    [...items.values()].filter(({ key }) => key.startsWith(kind)).map(({ record }) => record);
  // A dead holder's lease marks the observed state stale, so less of the record is trusted.
  const idle = () => records('').every(({ lease }) => !lease);
  const until = (done) => world.until(() => idle() && done(), 60 * 60_000);
  return {
    ...drive(world, cluster),
    instances,
    records,
    until,
    untilState: (test) => until(() => records('service#').some(({ state }) => test(state))),
    untilStack: (test) =>
      until(() => records('service#').some(({ state }) => state.stacks.some(test))),
    /** What has been made so far is not Fairlead's, and must outlive the Services. */
    markStart() {
      began = log.length;
    },
    annotate: (short) =>
      cluster.kube.patch('Service', 'web', { metadata: { annotations: annotations(short) } }),
    refuse: (action) => world.aws.fail({ action, code: 'AccessDenied', times: Infinity }),
    loseLedger() {
      world.table.lose();
      items.clear();
    },
    moment: () => ({
      at: world.clock.now(),
      settings: SETTINGS,
      before: log.slice(0, began),
      writes: log.slice(began),
      ids: idsIn(world.aws),
      kube: cluster.kube.save(),
      items: [...items.values()],
    }),
  };
}

async function onPods(t, manifest = podService('web')) {
  const pods = t.instances.map(({ id }) => t.aws.seed.podAddress(id));
  const endpoints = pods.map((pod, index) => ({ addresses: [pod], nodeName: `node-${index}` }));
  t.cluster.kube.apply(slice('web', endpoints));
  await t.apply(manifest);
  return pods;
}

async function replacing(t) {
  await t.apply(service('web', { annotate: { scheme: 'internal' } }));
  t.annotate({ scheme: 'internet-facing', ...CONSENT });
}

async function inheriting(t, controller, annotate) {
  inherit(t, controller, { name: 'web', annotate });
  // A replay takes the usual time to provision it.
  await t.wait(6);
  t.annotate(ADOPT);
}

async function retaining(t) {
  await t.apply(service('old', { annotate: RETAIN }));
  const arn = t.balancer('old').LoadBalancerArn;
  await t.remove('old');
  await t.wait(1);
  return service('web', { annotate: { 'fairlead.dev/adopt': arn } });
}

function dropListener(t) {
  const { ListenerArn } = t.listeners('web').find(({ Port }) => Port === 81);
  t.aws.call('elb', 'DeleteListener', { ListenerArn });
}

const MOMENTS = {
  async nlbs(t) {
    const tls = { 'ssl-cert': t.vpc.certificateArn, 'ssl-ports': '443' };
    const annotate = { ...tls, 'additional-resource-tags': 'team=a', 'no-such-thing': 'true' };
    const loadBalancerSourceRanges = ['203.0.113.0/24'];
    t.cluster.kube.apply(service('tls', { ports: [80, 443], annotate, loadBalancerSourceRanges }));
    t.cluster.kube.apply(ccmService('bare', { annotate: { 'disable-nlb-sg': 'true' } }));
    await onPods(t);
    await t.wait(12);
  },
  async classic(t) {
    await t.apply(classicService('web', { annotate: { 'proxy-protocol': '*' } }), 17);
  },
  async 'shared-nlb'(t) {
    const Tags = [{ Key: 'fairlead.dev/shared-with', Value: 'prod' }];
    const sharedNlb = foreignBalancer(t, 'edge', { SecurityGroups: [usersGroup(t)], Tags });
    await t.wait(4);
    t.markStart();
    await t.apply(
      service('web', { annotate: { 'fairlead.dev/load-balancer': sharedNlb.LoadBalancerArn } }),
    );
  },
  async tombstone(t) {
    t.cluster.kube.apply(service('old'));
    await t.apply(service('web'));
    await t.remove('old');
    await t.wait(5);
  },
  async 'killed-while-creating'(t) {
    t.cluster.kube.apply(service('web'));
    await t.world.until(() => t.aws.listing().loadBalancers.length > 0);
  },
  async provisioning(t) {
    t.cluster.kube.apply(service('web'));
    await t.untilStack(({ polledAt }) => polledAt);
  },
  async 'rate-limited'(t) {
    t.aws.fail({ action: 'CreateLoadBalancer', code: 'Throttling', times: 2 });
    for (const name of ['web', 'api']) t.cluster.kube.apply(service(name));
    await t.untilState(({ turn }) => turn);
  },
  async 'outage-announced'(t) {
    await t.apply(service('web', { annotate: { scheme: 'internal', name: 'edge' } }));
    t.annotate({ scheme: 'internet-facing' });
    await t.untilState(({ outageAnnounced, pending }) => outageAnnounced && pending);
    await t.wait(1);
  },
  async 'replacement-incoming'(t) {
    await replacing(t);
    await t.untilState(({ healthWait }) => healthWait);
  },
  async 'replacement-outgoing'(t) {
    await replacing(t);
    await t.untilStack(({ removeAt }) => removeAt);
  },
  async 'standby-warmed'(t) {
    await onPods(t, service('web', { ports: [{ name: 'web', port: 80, targetPort: 8080 }] }));
    t.cluster.kube.apply(podService('web'));
    await t.untilStack(({ warmed }) => warmed);
  },
  async 'subnets-moving'(t) {
    const subnets = (ids) => ({ scheme: 'internal', subnets: ids.join() });
    await t.apply(service('web', { annotate: subnets(t.vpc.publicSubnetIds) }));
    t.annotate(subnets(t.vpc.privateSubnetIds));
    await t.untilStack(({ subnetsSettleAt }) => subnetsSettleAt);
  },
  async 'prefix-list-changing'(t) {
    const list = (cidr) => ({
      'security-group-prefix-lists': t.aws.seed.prefixList({ cidrs: [cidr], maxEntries: 25 }),
    });
    await t.apply(service('web', { annotate: list('198.51.100.0/24') }));
    t.refuse(/SecurityGroupIngress/);
    t.annotate(list('203.0.113.0/24'));
    await t.untilStack(({ listWeights }) => listWeights);
  },
  async 'pods-draining'(t) {
    const groups = [t.aws.seed.securityGroup({ vpcId: t.vpc.vpcId })];
    const { id } = t.cluster.addNode('other', { instance: { groups } });
    t.markStart();
    await onPods(t);
    t.cluster.kube.apply(slice('web', [t.aws.seed.podAddress(id)]));
    await t.untilStack(({ drainingUntil }) => drainingUntil);
  },
  async 'pods-unready'(t) {
    const [first] = await onPods(t);
    const last = t.aws.seed.podAddress(t.instances[0].id);
    const unready = { addresses: [first], conditions: { ready: false } };
    await t.apply(slice('web', [first]), 1);
    t.cluster.kube.apply(slice('web', [unready, last]));
    await t.untilState(({ unreadySince }) => unreadySince);
  },
  async 'gate-shut'(t) {
    const [near, far] = t.instances.map(({ id }) => t.aws.seed.podAddress(id));
    const { uid } = t.cluster.kube.apply({
      kind: 'Pod',
      metadata: { name: 'far' },
      spec: {
        containers: [{ name: 'app', image: 'app' }],
        readinessGates: [{ conditionType: 'fairlead.dev/target-healthy' }],
      },
      status: { conditions: [{ type: 'ContainersReady', status: 'True' }] },
    }).metadata;
    const targetRef = { kind: 'Pod', name: 'far', uid };
    const gated = { addresses: [far], nodeName: 'node-1', conditions: { ready: false }, targetRef };
    t.cluster.kube.apply(slice('web', [near, gated]));
    await t.apply(podService('web', { annotate: { subnets: t.vpc.publicSubnetIds[0] } }));
    await t.untilState(({ gateProblem }) => gateProblem);
  },
  async 'adoption-half-tagged'(t) {
    await inheriting(t, 'ccm-classic');
    t.refuse('CreateTags');
    await t.untilStack(({ adopting, wroteAt }) => adopting && wroteAt);
  },
  async 'adoption-held-back'(t) {
    await inheriting(t, 'ccm-nlb', { 'proxy-protocol': '*' });
    await t.untilStack(({ taggedAt, inheritedRules }) => taggedAt && inheritedRules?.length);
  },
  async retained(t) {
    await retaining(t);
  },
  async 'retained-being-taken'(t) {
    t.cluster.kube.apply(await retaining(t));
    await t.untilStack(({ takenBy }) => takenBy && !takenBy.done);
  },
  async 'retained-taken'(t) {
    t.cluster.kube.apply(await retaining(t));
    const taken = ({ state }) => state.stacks.some(({ takenBy }) => takenBy?.done);
    await t.world.until(() => t.records('service#').some(taken));
  },
  async 'deletion-blocked'(t) {
    const annotate = { attributes: 'deletion_protection.enabled=true' };
    await t.apply(service('web', { annotate }));
    t.cluster.kube.delete('Service', 'web');
    await t.untilStack(({ blocked }) => blocked);
    await t.wait(1);
  },
  async 'groups-being-deleted'(t) {
    await t.apply(service('web'));
    t.cluster.kube.delete('Service', 'web');
    await t.untilState(({ balancerGoneAt, retiring }) => balancerGoneAt && retiring.length > 0);
  },
  async 'group-stuck'(t) {
    await t.apply(service('web'));
    const groups = [t.groups('frontend')[0].GroupId];
    const blocker = t.aws.seed.networkInterface({ subnetId: t.vpc.privateSubnetIds[0], groups });
    await t.remove('web');
    await t.until(() => t.records('group#').some(({ stuck }) => stuck));
    t.aws.seed.removeNetworkInterface(blocker);
  },
  async resyncing(t) {
    await t.apply(service('web'));
    t.loseLedger();
    await t.untilState(({ recovered }) => recovered);
  },
  async 'repair-paused'(t) {
    const annotate = { 'fairlead.dev/pause-repair': 'true' };
    await t.apply(service('web', { ports: [80, 81], annotate }));
    dropListener(t);
    await t.untilState(({ drift }) => drift);
    await t.wait(1);
  },
  async 'repair-refused'(t) {
    await t.apply(service('web', { ports: [80, 81] }));
    dropListener(t);
    t.refuse('CreateListener');
    await t.untilStack(({ drifted }) => drifted);
  },
  async 'shared-rule-repaired'(t) {
    await t.apply(service('web'));
    const GroupId = t.vpc.nodeSecurityGroupId;
    const rule = t.aws.listing().rules.find((each) => each.GroupId === GroupId && !each.IsEgress);
    const SecurityGroupRuleIds = [rule.SecurityGroupRuleId];
    t.aws.call('ec2', 'RevokeSecurityGroupIngress', { GroupId, SecurityGroupRuleIds });
    await t.untilState(({ repairSeen }) => repairSeen);
    await t.wait(1);
  },
  async 'audit-waiting'(t) {
    await t.apply(service('web'));
    let edits = 0;
    t.world.clock.every(20_000, () => t.annotate({ 'additional-resource-tags': `n=${edits++}` }));
    await t.untilState(({ auditWaits }) => auditWaits);
  },
  async disowned(t) {
    await t.apply(service('web'));
    const Tags = [{ Key: 'fairlead.dev/deployment', Value: 'other' }];
    t.aws.call('elb', 'AddTags', { ResourceArns: [t.balancer('web').LoadBalancerArn], Tags });
    await t.untilStack(({ disowned }) => disowned);
  },
};

/** One line for each write and each record. */
function textOf(moment) {
  const list = (items) => `[\n${items.map((item) => JSON.stringify(item)).join(',\n')}\n]`;
  const entries = Object.entries(moment).map(
    ([key, value]) => `"${key}": ${Array.isArray(value) ? list(value) : JSON.stringify(value)}`,
  );
  return `{\n${entries.join(',\n')}\n}\n`;
}

const [folder] = process.argv.slice(2);
if (!folder) throw new Error('Name the folder to write.');
// Throws if it exists: a release's moments are never written twice.
mkdirSync(folder);
for (const [name, reach] of Object.entries(MOMENTS)) {
  console.log(name);
  const t = recorder();
  await reach(t);
  const text = textOf(t.moment());
  const back = await bringBack(JSON.parse(text));
  deepStrictEqual(back.aws.listing(), t.aws.listing(), `${name} does not replay`);
  writeFileSync(`${folder}/${name}.json`, text);
}
