/** A target that AWS rejects harms only itself. */
import { expect, it } from 'vitest';
import { idsOf, service, setUp } from './harness.js';

const reject = ({ aws }, rejected) =>
  aws.fail({
    action: 'RegisterTargets',
    code: 'InvalidTarget',
    times: Infinity,
    when: ({ input }) => input.Targets.some(({ Id }) => rejected(Id)),
  });

it('one rejected node is a warning on a ready Service, and is tried again', async () => {
  const t = setUp();
  const [bad, ...good] = t.instances;
  const fault = reject(t, (id) => id === bad.id);
  await t.apply(service('web'), 10);
  t.expectReady('web');
  expect(t.targets('web')).toEqual(idsOf(good));
  expect(t.events('web', 'TargetRejected')).toHaveLength(1);

  await t.apply(service('web', { annotate: { 'healthcheck-interval': 'soon' } }), 1);
  t.expectNotReady('web', /healthcheck-interval/);
  await t.apply(service('web'), 1);
  t.expectReady('web');

  fault.cancel();
  await t.wait(6);
  expect(t.targets('web')).toEqual(idsOf(t.instances));
});

it('a listener does not move to a target group whose every target is rejected', async () => {
  const t = setUp();
  await t.apply(service('web', { ports: [{ port: 80, nodePort: 30080 }] }));
  const before = t.targetGroup('web').TargetGroupArn;
  reject(t, () => true);
  await t.apply(service('web', { ports: [{ port: 80, nodePort: 30081 }] }));
  expect(t.targetGroup('web').TargetGroupArn).toBe(before);
  t.expectNotReady('web', /TargetRejected/);
});
