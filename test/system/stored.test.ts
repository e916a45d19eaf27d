import { randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { trim } from '../../lib/forwarder/trim.js';
import { decodeMessage, encodeMessage } from '../../lib/messages/codec.js';
import { reportSchema } from '../../lib/messages/reports.js';
import { ANNOTATIONS } from '../../lib/model/annotations/table.js';
import { keptService } from '../../lib/model/kept-service.js';
import { podService, service, setUp, slice } from './harness.js';

const noise = (characters) => randomBytes(characters / 2).toString('hex');
const stored = async (t, key = `service#${t.get('web').metadata.uid}`) =>
  (await t.world.table.get('cluster#prod', key)).body;

/** Changes every report on its way, as a forwarder that trims less would have sent it. */
function rewriteReports(t, change) {
  t.world.deliveries = (message) => {
    if (!message.queue.includes('events')) return [0];
    const report = decodeMessage(reportSchema, message.body);
    change(report);
    message.body = encodeMessage(report);
    return [0];
  };
}

describe('text that Fairlead does not read', () => {
  it.each([
    'service.example.com/notes',
    'example.com/load-balancer-notes',
    'service.beta.kubernetes.io/azure-load-balancer-notes',
    'service.beta.kubernetes.io/aws-load-balancer-nmae',
  ])('never reaches the ledger, and editing it wakes nothing: %s', async (key) => {
    const t = setUp();
    let value = noise(250_000);
    rewriteReports(
      t,
      ({ service }) => service && Object.assign(service.annotations, { [key]: value }),
    );
    await t.apply(service('web'), 7);
    t.expectReady('web');
    expect((await stored(t)).length).toBeLessThan(10_000);

    const { generation } = JSON.parse(await stored(t));
    value = noise(100);
    t.cluster.stopForwarder();
    t.cluster.startForwarder();
    await t.wait(1);
    expect(JSON.parse(await stored(t)).generation).toBe(generation);
    expect(t.events('web', 'UnknownAnnotation')).toHaveLength(key.endsWith('nmae') ? 1 : 0);
  });

  it('is not sent by the forwarder', async () => {
    const t = setUp();
    const sent = [];
    rewriteReports(t, ({ service }) => service && sent.push(service.annotations));
    const annotate = { 'service.example.com/notes': 'a', 'service.example.com/load-test': 'b' };
    await t.apply(service('web', { annotate }), 1);
    expect(sent[0]).not.toHaveProperty(['service.example.com/notes']);
    expect(sent[0]['service.example.com/load-test']).toBe('');
  });

  it("is dropped from finalizers, endpoints and a node's labels", async () => {
    const t = setUp();
    const many = Array.from({ length: 2000 }, () => `example.com/${noise(40)}`);
    const excluded = 'node.kubernetes.io/exclude-from-external-load-balancers';
    t.cluster.addNode('wordy', {
      labels: Object.fromEntries([...many, excluded].map((key) => [key, 'true'])),
    });
    const address = t.aws.seed.podAddress(t.instances[0].id);
    rewriteReports(t, ({ service, slices }) => {
      service?.finalizers.push(...many);
      for (const each of slices ?? []) {
        each.ports.push(...many.map((name) => ({ name, port: 1 })));
        const others = Object.fromEntries(many.map((type) => [type, false]));
        each.endpoints[0].gate = { podUid: 'a', containersReady: true, others };
      }
    });
    t.cluster.kube.apply(slice('web', [address]));
    t.cluster.kube.apply(service('nodes'));
    await t.apply(podService('web'));
    expect([t.targets('web'), t.targets('nodes').length]).toEqual([[address], 3]);
    expect((await stored(t)).length).toBeLessThan(15_000);
    expect((await stored(t, 'nodes')).length).toBeLessThan(25_000);
  });
});

describe('a Service with more than Fairlead reads', () => {
  const tags = { 'additional-resource-tags': `a=${noise(200_000)}` };

  it.each([
    [{ annotate: tags }, /at most 32768.*additional-resource-tags/],
    [{ loadBalancerSourceRanges: Array(4000).fill('10.0.0.0/8') }, /loadBalancerSourceRanges/],
  ])('is refused by name, and serves on as it was', async (edit, why) => {
    const t = setUp();
    await t.apply(service('web'));
    await t.expectNoWrites(() => t.apply(service('web', edit), 2));
    t.expectNotReady('web', why);
    expect((await stored(t)).length).toBeLessThan(10_000);
    await t.apply(service('web'), 1);
    t.expectReady('web');
  });

  it.each(['deletion-policy', 'deletion-polcy'])('keeps the protection of %s', async (key) => {
    const t = setUp();
    await t.apply(service('web'));
    await t.apply(service('web', { annotate: { ...tags, [`fairlead.dev/${key}`]: 'Retain' } }), 1);
    t.cluster.kube.delete('Service', 'web');
    await t.wait(5);
    expect(t.aws.listing().loadBalancers).toHaveLength(1);
  });
});

it('every annotation that Fairlead knows reaches the ledger with its value', () => {
  const keys = ANNOTATIONS.flatMap(({ prefixes, name, suffix }) =>
    prefixes.map((prefix) => `${prefix}${name}${suffix ? '.80' : ''}`),
  );
  const annotations = Object.fromEntries(keys.map((key) => [key, 'true']));
  const { snapshot } = trim('Service', {
    ...service('web'),
    metadata: { name: 'web', annotations },
  });
  expect(keptService(snapshot).annotations).toEqual(annotations);
});
