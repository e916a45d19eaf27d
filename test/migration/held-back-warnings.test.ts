/** Warnings describe the settings in force, not those that adoption holds back. */
import { expect, it } from 'vitest';
import { ADOPT, CONFIRM, migrating } from './harness.js';
import { inherit } from './old-controllers.js';

it.each([
  ['the PROXY protocol', { 'proxy-protocol': '*' }],
  ['an HTTPS check', { 'healthcheck-protocol': 'HTTPS' }],
])('%s under policy Local spoils no health check until it is confirmed', async (_, ignored) => {
  const t = migrating();
  inherit(t, 'ccm-nlb', { name: 'web' });
  await t.edit('web', { externalTrafficPolicy: 'Local' }, 1);
  const HealthCheckPort = `${t.get('web').spec.healthCheckNodePort}`;
  for (const port of [80, 443]) {
    const { TargetGroupArn } = t.targetGroup('web', port);
    const check = { HealthCheckProtocol: 'HTTP', HealthCheckPort, HealthCheckPath: '/healthz' };
    t.aws.call('elb', 'ModifyTargetGroup', { TargetGroupArn, ...check });
  }
  await t.annotate('web', { ...ignored, ...ADOPT }, 10);
  t.expectReady('web');
  expect(t.warnings('web')).toMatch(/AdoptionHeldBack/);
  expect(t.warnings('web')).not.toMatch(/HealthCheckCannotPass/);
  await t.annotate('web', CONFIRM);
  t.expectNotReady('web', /HealthCheckCannotPass/);
});
