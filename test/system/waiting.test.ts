import { expect, it } from 'vitest';
import { service, setUp } from './harness.js';

const INTERNAL = { scheme: 'internal' };

/** The reasons logged since the last call, in the order in which they first appeared. */
function reasons({ world }) {
  return [...new Set(world.logs.splice(0).flatMap(({ fields }) => fields.held ?? []))];
}

it('logs what a create waits for, and nothing once it is ready', async () => {
  const t = setUp();
  await t.apply(service('web'));
  expect(reasons(t)).toEqual(['finalizer', 'nodesUnknown', 'claimPending']);
  await t.wait(30);
  t.expectReady('web');
  expect(reasons(t)).toEqual([]);
});

it('logs each wait of a replacement', async () => {
  const t = setUp();
  await t.apply(service('web'));
  reasons(t);
  await t.apply(service('web', { annotate: INTERNAL }));
  expect(t.world.logs.map(({ message }) => message)).toContain(
    'Waiting: a replacement needs consent',
  );
  expect(reasons(t)).toEqual(['consent']);
  const annotate = { ...INTERNAL, 'fairlead.dev/allow-replacement': 'true' };
  await t.apply(service('web', { annotate }), 30);
  expect(reasons(t)).toEqual(expect.arrayContaining(['targetHealth', 'dnsWait']));
});

it('logs that a create and a deletion wait in an observe-only cluster', async () => {
  const t = setUp();
  await t.apply(service('web'));
  t.cluster.settings.observeOnly = true;
  reasons(t);
  await t.apply(service('api'));
  expect(reasons(t)).toEqual(['observeOnly']);
  t.cluster.kube.delete('Service', 'web');
  await t.wait(1);
  expect(reasons(t)).toEqual(['observeOnly']);
});
