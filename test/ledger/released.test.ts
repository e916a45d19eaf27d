/**
 * What is released. Live resources and stored records bear these values, so a change that
 * fails here would replace or orphan them. Change the code back, never the values.
 */
import { expect, it } from 'vitest';
import { deploymentNames } from '../../lib/config/names.js';
import { Ledger } from '../../lib/ledger/ledger.js';
import { MemoryTable } from '../../lib/local/virtual/memory-table.js';
import { hashOf } from '../../lib/messages/hash.js';
import { formatRule } from '../../lib/model/access.js';
import * as names from '../../lib/model/names.js';
import { tagsFor } from '../../lib/model/tags.js';

const cluster = { deployment: 'fairlead', cluster: 'prod', clusterId: 'prod-id' };
const owner = {
  ...cluster,
  uid: '11111111-2222-3333-4444-555555555555',
  namespace: 'kube-system',
  name: 'web-frontend',
  life: 1,
};
const listener = { port: 443, protocol: 'TLS', targetGroup: { protocol: 'TCP', port: 31443 } };

it('hashes', () => {
  // The first 16 digits of the SHA-256 of {"a":[1,"é",null],"b":{"c":true}}.
  expect(hashOf({ b: { c: true, d: undefined }, a: [1, 'é', null] })).toBe('ead29b9720d6773f');
});

it('resource names', () => {
  expect([
    names.loadBalancerName(owner, {}),
    names.loadBalancerName({ ...owner, life: 2 }, {}),
    names.targetGroupName(owner, { targetType: 'instance', targetFamily: 'ipv4' }, listener),
    names.targetGroupName(owner, { targetType: 'ip', targetFamily: 'ipv6' }, listener),
    names.frontendGroupName(owner, 0),
    names.backendGroupName(cluster, 1),
  ]).toEqual([
    'fl-kubesys-webfron-24557f295164e',
    'fl-kubesys-webfron-099c8082c1bdb',
    'fl-kubesys-webfron-eeeb9c0ed0a1c',
    'fl-kubesys-webfron-5d75e8fc39120',
    'fl-kubesys-webfron-eb1016c0531fa',
    'fl-backend-prod-ba8ef85d5ccdd',
  ]);
});

it('tags', () => {
  const shared = {
    'kubernetes.io/cluster/prod-id': 'owned',
    'fairlead.dev/deployment': 'fairlead',
    'fairlead.dev/cluster': 'prod',
  };
  expect(tagsFor(cluster, 'backend')).toEqual({ ...shared, 'fairlead.dev/role': 'backend' });
  expect(tagsFor(owner, 'load-balancer')).toEqual({
    ...shared,
    'kubernetes.io/service-name': 'kube-system/web-frontend',
    'fairlead.dev/service-uid': owner.uid,
    'fairlead.dev/life': '1',
    'fairlead.dev/role': 'load-balancer',
  });
});

it('where and how records are stored', async () => {
  const table = new MemoryTable();
  const grants = [formatRule({ group: 'sg-1', protocol: 'tcp', port: 80, source: 'backend' })];
  await new Ledger(table, 'prod').update('claim#a', () => ({ grants, auditAt: 5 }));
  const { body, wakeAt } = await table.get('cluster#prod', 'claim#a');
  expect(JSON.parse(body)).toEqual({ format: 1, grants: ['sg-1 tcp 80 backend'], auditAt: 5 });
  expect([wakeAt, deploymentNames('fairlead').table]).toEqual([
    100_000_000_000_005,
    'fairlead_ledger',
  ]);
});
