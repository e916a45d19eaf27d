/** A load balancer that an old controller made, and the Service that adopts it. */
import { recreate } from '../migration/old-controllers.js';
import { idOf } from './checks.js';
import { Tenant } from './stage.js';
import { MINUTE } from './trouble.js';
import { PLAIN, targetPortOf } from './wishes.js';

const BASE = 0;

function wishFor(controller) {
  const groups = controller === 'in-tree-nlb' ? 'none' : 'managed';
  return {
    ...PLAIN,
    ports: [80, 443],
    groups,
    legacy: true,
    classic: controller === 'ccm-classic',
    adopt: controller,
  };
}

export function seedInherited(stage, controller) {
  const {
    aws,
    sites: [{ cluster, anchors }],
  } = stage;
  const wish = wishFor(controller);
  const items = () => Object.values(aws.listing()).flat();
  const before = new Set(items().map(idOf));
  const nodePorts = wish.ports.map((port) => targetPortOf(BASE, wish, port));
  const old = recreate(controller, {
    aws,
    vpc: cluster.vpc,
    clusterId: cluster.settings.clusterId,
    instances: [anchors[0]],
    nodePorts,
  });
  // The old controller's backend group, and the rule for it, are shared with its Ingresses.
  const shared = (item) =>
    old.backendGroupId &&
    [item.GroupId, item.ReferencedGroupInfo?.GroupId].includes(old.backendGroupId);
  for (const item of items())
    if (!before.has(idOf(item)) && !shared(item)) stage.inherited.add(idOf(item));
  stage.old = { ...old, wish };
}

export function beginAdoption(stage) {
  const {
    old,
    sites: [site],
  } = stage;
  const { kube } = site.cluster;
  const { finalizers, ...metadata } = old.manifest.metadata;
  kube.apply({ ...old.manifest, metadata });
  kube.patch('Service', old.name, {
    metadata: { finalizers },
    status: { loadBalancer: { ingress: [{ hostname: old.hostname }] } },
  });
  const tenant = new Tenant(stage, site, old.name, old.wish, BASE);
  tenant.steady = { hostname: old.hostname };
  return tenant;
}

/** Until Fairlead has it on record, the load balancer is the old controller's to delete. */
export async function adoptInherited(stage, calmly) {
  beginAdoption(stage);
  const from = stage.aws.calls.length;
  const begun = () => stage.aws.calls.slice(from).some(({ action }) => action === 'AddTags');
  await stage.advance(5 * MINUTE, begun);
  // It takes some twenty reads in a row, and here no SDK retries a throttled one.
  if (!begun()) await calmly(() => stage.advance(30 * MINUTE, begun));
}
