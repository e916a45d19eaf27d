/** The load balancer that a Service has now, from the ledger or else from tags. */
import type { Cloud } from '../../aws/cloud.js';
import { type Observer, observeStack } from '../../aws/observe.js';
import { findTaggedResources } from '../../aws/tagged.js';
import type { ClusterSettings } from '../../config/settings.js';
import { timings } from '../../config/timings.js';
import type { Ledger } from '../../ledger/ledger.js';
import type { ServiceSnapshot } from '../../messages/snapshots.js';
import type { ServiceRecord, Stack } from '../../model/records.js';
import { type ClusterIdentity, ownerTags, type StackIdentity, TAG } from '../../model/tags.js';
import { livesOf, rebuildStack } from '../resync/rebuild.js';

export interface Reader {
  settings: ClusterSettings;
  cloud: Cloud;
  /** Matched by namespace and name. Node ports that it lacks are taken from the live one. */
  service: ServiceSnapshot;
}

export interface Live {
  stack?: Stack;
  uid?: string;
  backendId?: string;
  record?: ServiceRecord;
}

export function ownerOf(
  cluster: ClusterIdentity,
  { uid, namespace, name }: ServiceSnapshot,
  life: number,
): StackIdentity {
  return { ...cluster, uid, namespace, name, life };
}

export function observerOf(
  { cloud, settings }: Reader,
  owner: ClusterIdentity | StackIdentity,
): Observer {
  const readOnly = { now: Date.now, timings: timings(), save: async () => {} };
  return { ...readOnly, cloud, vpcId: settings.vpcId, ownerTags: ownerTags(owner) };
}

export async function fromLedger(
  input: Reader,
  ledger: Ledger,
  cluster: ClusterIdentity,
): Promise<Live> {
  const { namespace, name } = input.service;
  const record = [...(await ledger.list('service')).values()].find(
    ({ service, gone }) => !gone && service?.namespace === namespace && service.name === name,
  );
  const backendId = (await ledger.get('shared'))?.state.resources.find(
    ({ retired }) => !retired,
  )?.id;
  const stack = record?.state.stacks.find(({ phase }) => phase === 'serving');
  if (!stack || !record?.service) return { backendId, record, uid: record?.service?.uid };
  const observer = observerOf(input, ownerOf(cluster, record.service, stack.life));
  const { view, resources } = await observeStack(observer, stack, stack.blueprint.spec.host);
  return { stack: { ...stack, view, resources }, uid: record.service.uid, backendId, record };
}

export async function fromTags(input: Reader, cluster: ClusterIdentity): Promise<Live> {
  const { service, cloud } = input;
  const tagged = await findTaggedResources(cloud, ownerTags(cluster));
  const backendIds = tagged.filter(({ tags }) => tags[TAG.role] === 'backend').map(({ id }) => id);
  const own = tagged.filter(
    ({ tags }) => tags[TAG.serviceName] === `${service.namespace}/${service.name}`,
  );
  const balancers = own.filter(({ kind, tags }) => kind === 'loadBalancer' || TAG.host in tags);
  const uid = (balancers.find(({ tags }) => tags[TAG.serviceUid] === service.uid) ?? balancers[0])
    ?.tags[TAG.serviceUid];
  const found = own.filter(({ tags }) => tags[TAG.serviceUid] === uid);
  const life = livesOf(found.filter((each) => balancers.includes(each))).at(-1);
  if (!uid || life === undefined) return { backendId: backendIds[0] };
  const owner = ownerOf(cluster, { ...service, uid }, life);
  const stack = await rebuildStack(observerOf(input, owner), owner, {
    settings: input.settings,
    service,
    found,
    backendIds,
  });
  const attached = stack.view.loadBalancer?.securityGroups;
  if (!attached) return { backendId: backendIds[0] };
  return { stack, uid, backendId: backendIds.find((id) => attached.includes(id)) ?? backendIds[0] };
}

/** The API server keeps a port's node port across applies, and a manifest rarely names it. */
export function withNodePorts(
  service: ServiceSnapshot,
  live: ServiceSnapshot | undefined,
  stack: Stack | undefined,
): ServiceSnapshot {
  const listeners =
    stack?.blueprint.spec.targetType === 'instance' ? stack.blueprint.spec.listeners : [];
  const checkPort = listeners[0]?.targetGroup.healthCheck.port;
  const local = service.externalTrafficPolicy === 'Local';
  return {
    ...service,
    healthCheckNodePort:
      service.healthCheckNodePort ??
      (local ? (live ? live.healthCheckNodePort : Number(checkPort) || undefined) : undefined),
    ports: service.ports.map((port) => ({
      ...port,
      nodePort:
        port.nodePort ??
        (live
          ? live.ports.find(({ name }) => name === port.name)?.nodePort
          : listeners.find((listener) => listener.port === port.port)?.targetGroup.port),
    })),
  };
}
