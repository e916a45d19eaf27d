/** When the cluster, or the ledger, is behind the truth. */
import { describe, expect, it } from 'vitest';
import { ccmService, podService, service, setUp, slice, usersGroup, watch } from './harness.js';

const balancers = (t) => t.aws.listing().loadBalancers.length;
const logged = (t, pattern) => t.world.logs.some(({ message }) => pattern.test(message));

function restoreEtcd({ cluster }, saved) {
  cluster.kube.restore(saved);
  for (const each of cluster.kube.watches) each.relist();
}

describe('a Service that is absent', () => {
  it('is reported, and collected once inventories have agreed for ten minutes', async () => {
    const t = setUp();
    await t.apply(service('web'));
    t.cluster.stopForwarder();
    t.cluster.kube.delete('Service', 'web', { force: true });
    await t.expectNoWrites(() => t.wait(60));
    expect(logged(t, /silent/)).toBe(true);
    t.cluster.startForwarder();
    await t.expectNoWrites(() => t.wait(9.9));
    expect(logged(t, /absent/)).toBe(true);
    await t.wait(10);
    t.expectNothingLeft();
  });

  it('is not collected on one inventory followed by silence', async () => {
    const t = setUp();
    const saved = t.cluster.kube.save();
    await t.apply(service('web'), 6);
    restoreEtcd(t, saved);
    await t.wait(5);
    t.cluster.kube.watches[0].interrupt();
    await t.expectNoWrites(() => t.wait(60));
  });

  it('keeps its load balancer if it comes back in time, again and again', async () => {
    const t = setUp();
    const without = t.cluster.kube.save();
    await t.apply(service('web'));
    const whole = t.cluster.kube.save();
    await t.expectNoWrites(async () => {
      for (const saved of [without, whole, without, whole, without, whole]) {
        restoreEtcd(t, saved);
        await t.wait(8);
      }
    });
    t.expectReady('web');
  });

  it.each([
    [5, 0],
    [6, 6],
  ])('of %i at once, %i wait for an operator', async (count, held) => {
    const t = setUp();
    const saved = t.cluster.kube.save();
    for (let index = 0; index < count; index++) t.cluster.kube.apply(service(`web-${index}`));
    await t.wait(5);
    restoreEtcd(t, saved);
    await t.wait(60);
    expect([balancers(t), logged(t, /held/)]).toEqual([held, held > 0]);
  });

  it('is no reason to hold deletions that were seen', async () => {
    const t = setUp();
    const names = Array.from({ length: 8 }, (_, index) => `web-${index}`);
    for (const name of names) t.cluster.kube.apply(service(name));
    await t.wait(5);
    for (const name of names) t.cluster.kube.delete('Service', name, { force: true });
    await t.wait(6);
    t.expectNothingLeft();
  });
});

describe('etcd is restored', () => {
  it('to before an edit: AWS and the status follow', async () => {
    const t = setUp();
    const unserved = t.cluster.kube.apply(service('web'));
    const saved = t.cluster.kube.save();
    await t.wait(5);
    const hostname = t.hostname('web');
    await t.apply(service('web', { ports: [443] }));
    restoreEtcd(t, saved);
    expect(t.get('web')).toEqual(unserved);
    await t.wait(11);
    expect([t.hostname('web'), t.serves('web'), t.finalizers('web').length]).toEqual([
      hostname,
      true,
      1,
    ]);
  });

  it('to before a deletion: the Service is served again', async () => {
    const t = setUp();
    await t.apply(service('web'));
    const saved = t.cluster.kube.save();
    await t.remove('web');
    await t.wait(5);
    restoreEtcd(t, saved);
    await t.wait(15);
    expect([t.serves('web'), balancers(t)]).toEqual([true, 1]);
    await t.remove('web');
    t.expectNothingLeft();
  });
});

describe('the ledger is lost', () => {
  it('nothing changes, and afterwards edits and deletions work as before', async () => {
    const t = setUp();
    const own = usersGroup(t);
    t.cluster.kube.apply(
      slice(
        'pods',
        t.instances.map(({ id }) => t.aws.seed.podAddress(id)),
      ),
    );
    t.markStart();
    const manifests = [
      service('managed', { annotate: { 'ssl-cert': t.vpc.certificateArn } }),
      service('supplied', { annotate: { 'security-groups': own, name: 'edge' } }),
      ccmService('bare', {
        annotate: { 'disable-nlb-sg': 'true' },
        loadBalancerSourceRanges: ['203.0.113.0/24'],
      }),
      podService('pods'),
    ];
    const names = manifests.map(({ metadata }) => metadata.name);
    for (const manifest of manifests) await t.apply(manifest);
    const [before, hostnames] = [t.aws.listing(), names.map(t.hostname)];

    t.world.table.lose();
    await t.expectNoWrites(() => t.wait(40));
    expect([t.aws.listing(), names.map(t.hostname)]).toEqual([before, hostnames]);
    for (const name of names) t.expectReady(name);
    await t.apply(service('managed', { ports: [443] }));
    expect(t.serves('managed', { port: 443 })).toBe(true);
    for (const name of names) await t.remove(name);
    await t.wait(20);
    t.expectNothingLeft();
  });

  it('a new Service and a deletion that come at once harm no other, and leak nothing', async () => {
    const t = setUp();
    for (const name of ['stays', 'goes']) await t.apply(service(name), 3);
    t.world.table.lose();
    t.cluster.kube.apply(service('new'));
    await t.wait(0.5);
    t.cluster.kube.delete('Service', 'goes');
    await t.throughout(
      () => t.serves('stays'),
      () => t.wait(40),
    );
    expect([t.get('goes'), t.serves('new'), balancers(t), t.groups('backend').length]).toEqual([
      undefined,
      true,
      2,
      1,
    ]);
    for (const name of ['stays', 'new']) await t.remove(name);
    t.expectNothingLeft();
  });

  it('a Service whose last edit was invalid keeps serving', async () => {
    const t = setUp();
    await t.apply(service('web'));
    await t.apply(service('web', { annotate: { 'healthcheck-interval': 'often' } }));
    t.world.table.lose();
    await t.expectNoWrites(() => t.wait(40));
    t.expectNotReady('web', /often/);
    await t.remove('web');
    t.expectNothingLeft();
  });

  it('a retained load balancer keeps serving', async () => {
    const t = setUp();
    await t.apply(service('other'));
    await t.apply(service('web', { annotate: { 'fairlead.dev/deletion-policy': 'Retain' } }));
    const hostname = t.hostname('web');
    await t.remove('web');
    t.world.table.lose();
    await t.throughout(
      () => t.serves(hostname),
      async () => {
        await t.wait(30);
        await t.remove('other');
        await t.wait(30);
      },
    );
  });
});

describe('the ledger is restored from an older copy', () => {
  it.each([1, 30])(
    'of %i minutes ago: what was made since is kept, and later removed',
    async (minutes) => {
      const t = setUp();
      await t.apply(service('old', { ports: [{ name: 'a', port: 80, nodePort: 30100 }] }), 8);
      const restore = t.world.table.backUp();
      t.cluster.kube.apply(
        service('old', { ports: [{ name: 'a', port: 80, nodePort: 31900 }, 443] }),
      );
      await t.apply(service('new'), minutes);
      const state = () => [t.aws.listing().listeners, t.aws.listing().targets, t.rules()];
      const before = state();
      restore();
      const stop = watch(
        t.aws,
        () => t.isOpen('old') && t.isOpen('old', { port: 443 }) && t.isOpen('new'),
      );
      await t.wait(40);
      expect([stop(), state()]).toEqual([[], before]);
      for (const name of ['old', 'new']) {
        t.expectReady(name);
        await t.remove(name);
      }
      await t.wait(20);
      t.expectNothingLeft();
    },
  );

  it('what was deleted since is not made again', async () => {
    const t = setUp();
    await t.apply(service('web'));
    const restore = t.world.table.backUp();
    await t.remove('web');
    await t.wait(20);
    restore();
    const from = t.aws.calls.length;
    await t.wait(60);
    expect(
      t.aws.calls
        .slice(from)
        .map(({ action }) => action)
        .filter((action) => action.startsWith('Create')),
    ).toEqual([]);
    t.expectNothingLeft();
  });
});

it('while all of Fairlead is down, load balancers serve, and changes converge afterwards', async () => {
  const t = setUp();
  for (const name of ['stays', 'goes']) await t.apply(service(name));
  t.cluster.stopForwarder();
  t.world.centreDown = true;
  t.cluster.kube.apply(service('inside', { type: 'ClusterIP' }));
  t.cluster.kube.apply(service('new'));
  t.cluster.kube.delete('Service', 'goes');
  await t.wait(30);
  t.world.centreDown = false;
  t.cluster.startForwarder();
  await t.throughout(
    () => t.serves('stays'),
    () => t.wait(15),
  );
  expect([t.serves('new'), t.get('goes'), balancers(t)]).toEqual([true, undefined, 2]);
});
