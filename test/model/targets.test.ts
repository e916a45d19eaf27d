import { describe, expect, it } from 'vitest';
import { nodeInstancesOf } from '../../lib/model/nodes.js';
import { selectTargets } from '../../lib/model/targets.js';
import { settingsOf, specOf } from './builders.js';

const TAINTED = { taints: [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }] };
const LABELLED = { labels: { 'node.kubernetes.io/exclude-from-external-load-balancers': '' } };
const LOCAL = { externalTrafficPolicy: 'Local' };

/** `nodes` has each node's differences from a sound one, by name. `podsOn` absent: no slice. */
function select(
  nodes,
  { podsOn, annotate = {}, addresses = {}, tooManyEndpoints, ...service } = {},
) {
  const sound = { labels: {}, taints: [], ready: true, deleting: false };
  const snapshots = Object.entries(nodes).map(([name, rest]) => ({
    ...sound,
    name,
    providerId: `i-${name}`,
    ...rest,
  }));
  const instances = Object.fromEntries(
    snapshots.map(({ name }) => [`i-${name}`, { zone: `zone-${name}`, running: true }]),
  );
  const endpoints = podsOn?.map((node, index) => ({
    address: `10.0.0.${index + 1}`,
    ready: true,
    terminating: false,
    node,
  }));
  const slices = endpoints
    ? [{ addressType: 'IPv4', ports: [{ name: 'http', port: 8080 }], endpoints }]
    : [];
  const nodeInstances = nodeInstancesOf(snapshots, instances, [], settingsOf());
  const spec = specOf({ 'nlb-target-type': 'instance', ...annotate });
  const sources = { nodeInstances, service, slices, addresses, tooManyEndpoints };
  const { byPort, unserved, warnings } = selectTargets(spec, sources);
  const targets = byPort.get(80);
  const ids = targets.map(({ id, idle }) => (idle ? `${id} idle` : id));
  return { targets, ids, warnings, why: unserved && `${unserved.reason}: ${unserved.message}` };
}

describe('why nothing can serve', () => {
  it.each([
    [{}, {}, /NoEligibleNode: The cluster has no node/],
    [{ a: { ready: false }, b: { ready: false } }, {}, /a and 1 more are not Ready/],
    [{ a: LABELLED, b: { ...TAINTED, ready: false } }, {}, /a is excluded.*label; b is tainted/],
    [{ a: {} }, { annotate: { 'target-node-labels': 'x=y' } }, /a is not matched by target-node/],
    [{ a: {}, b: LABELLED }, { ...LOCAL, podsOn: ['b'] }, /Local.*: b is excluded.*label\.$/],
    [{ a: {} }, { ...LOCAL, podsOn: ['z'] }, /Local.*z is without a running instance/],
    [{ a: {} }, { podsOn: [] }, /NoEndpoints.*no ready endpoint/],
    [{ a: {} }, { annotate: { 'nlb-target-type': 'ip' } }, /NoEndpoints.*no ready endpoint/],
  ])('is named for the nodes %j and the Service %j', (nodes, service, why) => {
    expect(select(nodes, service).why).toMatch(why);
  });

  it.each([{}, { podsOn: [], tooManyEndpoints: 9999 }])('is not guessed from %j', (unknown) => {
    expect(select({ a: {} }, { ...LOCAL, ...unknown })).toMatchObject({
      ids: ['i-a'],
      why: undefined,
    });
  });

  it('is no warning while nodes are targets', () => {
    expect(select({ a: {} }, { podsOn: [] }).warnings).toEqual([]);
  });
});

describe('a node that is up for removal', () => {
  it.each([
    ['stays if it has the only pod', { a: {}, b: TAINTED, c: TAINTED }, ['b'], ['i-a idle', 'i-b']],
    ['stays while being deleted', { a: {}, b: { deleting: true } }, ['b'], ['i-a idle', 'i-b']],
    ['goes once another has a pod', { a: {}, b: TAINTED }, ['a', 'b'], ['i-a']],
    ['goes if a label excludes it', { a: {}, b: { ...TAINTED, ...LABELLED } }, ['b'], ['i-a idle']],
  ])('under Local %s', (_, nodes, podsOn, ids) => {
    expect(select(nodes, { ...LOCAL, podsOn }).ids).toEqual(ids);
  });

  it('under Cluster stays only if every node is', () => {
    expect(select({ a: TAINTED, b: TAINTED }).ids).toEqual(['i-a', 'i-b']);
    expect(select({ a: {}, b: TAINTED }, { podsOn: ['b'] }).ids).toEqual(['i-a']);
  });
});

it("a pod is placed in its node's zone, unless it is outside the VPC", () => {
  const addresses = { '10.0.0.2': { outsideVpc: true } };
  const pods = { annotate: { 'nlb-target-type': 'ip' }, podsOn: ['a', 'a'], addresses };
  expect(select({ a: {} }, pods).targets.map(({ placedIn }) => placedIn)).toEqual([
    'zone-a',
    undefined,
  ]);
});
