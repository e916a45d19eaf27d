import { sameValue } from '../messages/hash.js';
import type { NodeSnapshot, ServiceSnapshot, SliceSnapshot } from '../messages/snapshots.js';
import type { ClusterObserver, Observer } from './ports.js';
import {
  compareText,
  type GatedPod,
  isReported,
  KINDS,
  type Kind,
  type TrimmedService,
  type TrimmedSlice,
} from './trim.js';

export interface StateListener {
  /** Something in a reported Service's report, or about its pods' gates, may have changed. */
  serviceChanged(uid: string): void;
  /** The Service was seen being deleted, or is no longer of a kind that is reported. */
  serviceGone(uid: string): void;
  /** The Service is no longer in the cluster, whether or not its deletion was seen. */
  serviceForgotten(uid: string): void;
  nodesChanged(): void;
  caughtUp(): void;
}

/** The cluster as the watches show it. */
export class ClusterState {
  readonly observer: ClusterObserver;
  readonly #listener: StateListener;
  readonly #current = new Set<Kind>();
  readonly #services = new Map<string, TrimmedService>();
  readonly #nodes = new Map<string, NodeSnapshot>();
  readonly #slices = new Map<string, TrimmedSlice>();
  readonly #pods = new Map<string, GatedPod>();
  readonly #servicesByPath = new Index<ServiceSnapshot>();
  readonly #slicesByServicePath = new Index<TrimmedSlice>();
  readonly #slicesByPodUid = new Index<TrimmedSlice>();
  #clusterUid: string | undefined;

  constructor(listener: StateListener) {
    this.#listener = listener;
    this.observer = {
      identified: (uid) => {
        this.#clusterUid = uid;
        if (this.synced) listener.caughtUp();
      },
      Service: this.#observe('Service', this.#services, {
        keyOf: ({ snapshot }) => snapshot.uid,
        onChange: (uid, before, after, seen) =>
          this.#onService(uid, before?.snapshot, after?.snapshot, seen),
      }),
      Node: this.#observe('Node', this.#nodes, {
        keyOf: (node) => node.name,
        onChange: () => listener.nodesChanged(),
      }),
      EndpointSlice: this.#observe('EndpointSlice', this.#slices, {
        keyOf: (slice) => pathOf(slice.namespace, slice.name),
        onChange: (_path, before, after) => this.#onSlice(before, after),
      }),
      Pod: this.#observe('Pod', this.#pods, {
        keyOf: (pod) => pod.uid,
        onChange: (uid) => this.#touch(this.servicesOfPod(uid)),
      }),
    };
  }

  get synced(): boolean {
    return this.#clusterUid !== undefined && this.#current.size === KINDS.length;
  }

  get clusterUid(): string | undefined {
    return this.#clusterUid;
  }

  service(uid: string): TrimmedService | undefined {
    return this.#services.get(uid);
  }

  reportedUids(): string[] {
    return [...this.#services.values()]
      .flatMap(({ snapshot }) => (isReported(snapshot) ? snapshot.uid : []))
      .sort();
  }

  nodes(): NodeSnapshot[] {
    return [...this.#nodes.values()].sort((a, b) => compareText(a.name, b.name));
  }

  slicesOf(service: ServiceSnapshot): SliceSnapshot[] {
    return this.#trimmedSlicesOf(service)
      .toSorted((a, b) => compareText(a.name, b.name))
      .map(({ addressType, ports, endpoints }) => ({
        addressType,
        ports,
        endpoints: endpoints.map(({ podUid = '', ...endpoint }) => {
          const pod = this.#pods.get(podUid);
          if (!pod) return endpoint;
          const { containersReady, open, others } = pod;
          return { ...endpoint, gate: { podUid, containersReady, open, others } };
        }),
      }));
  }

  endpointCount(service: ServiceSnapshot): number {
    return this.#trimmedSlicesOf(service).reduce((sum, { endpoints }) => sum + endpoints.length, 0);
  }

  /** The Service's pods with a readiness gate that is still shut. */
  waitingPodsOf(service: ServiceSnapshot): GatedPod[] {
    if (this.#pods.size === 0) return [];
    return this.#trimmedSlicesOf(service)
      .flatMap(podUidsOf)
      .flatMap((uid) => this.#pods.get(uid) ?? [])
      .filter((pod) => pod.open === false || Object.values(pod.others ?? {}).includes(false));
  }

  servicesOfPod(podUid: string): ServiceSnapshot[] {
    return this.#slicesByPodUid.get(podUid).flatMap((slice) => this.#servicesOfSlice(slice));
  }

  #trimmedSlicesOf({ namespace, name }: ServiceSnapshot): readonly TrimmedSlice[] {
    return this.#slicesByServicePath.get(pathOf(namespace, name));
  }

  #servicesOfSlice({ namespace, service }: TrimmedSlice): readonly ServiceSnapshot[] {
    return this.#servicesByPath.get(pathOf(namespace, service));
  }

  #onService(uid: string, before?: ServiceSnapshot, after?: ServiceSnapshot, seen = false): void {
    if (before) this.#servicesByPath.remove(pathOf(before.namespace, before.name), before);
    if (after) this.#servicesByPath.add(pathOf(after.namespace, after.name), after);
    else this.#listener.serviceForgotten(uid);

    if (after && isReported(after)) this.#listener.serviceChanged(uid);
    else if (before && isReported(before)) {
      if (seen) this.#listener.serviceGone(uid);
      this.#touchServicesSharing(this.#trimmedSlicesOf(before));
    }
  }

  #onSlice(before?: TrimmedSlice, after?: TrimmedSlice): void {
    if (before) {
      this.#slicesByServicePath.remove(pathOf(before.namespace, before.service), before);
      for (const uid of podUidsOf(before)) this.#slicesByPodUid.remove(uid, before);
    }
    if (after) {
      this.#slicesByServicePath.add(pathOf(after.namespace, after.service), after);
      for (const uid of podUidsOf(after)) this.#slicesByPodUid.add(uid, after);
      this.#touch(this.#servicesOfSlice(after));
    }
    if (before) {
      this.#touch(this.#servicesOfSlice(before));
      this.#touchServicesSharing([before]);
    }
  }

  /** When a pod leaves one Service, its remaining Services may all allow its gate to open. */
  #touchServicesSharing(slices: readonly TrimmedSlice[]): void {
    for (const uid of slices.flatMap(podUidsOf)) {
      if (this.#pods.get(uid)?.open === false) this.#touch(this.servicesOfPod(uid));
    }
  }

  #touch(services: readonly ServiceSnapshot[]): void {
    for (const service of services) {
      if (isReported(service)) this.#listener.serviceChanged(service.uid);
    }
  }

  #observe<Item>(
    kind: Kind,
    items: Map<string, Item>,
    { keyOf, onChange }: Tracking<Item>,
  ): Observer<Item> {
    const set = (key: string, after: Item | undefined, seen: boolean): void => {
      const before = items.get(key);
      if (before && sameValue(before, after)) return;
      if (after) items.set(key, after);
      else items.delete(key);
      onChange(key, before, after, seen);
    };
    const resumed = (): void => {
      this.#current.add(kind);
      if (this.synced) this.#listener.caughtUp();
    };
    return {
      listed: (list) => {
        const keys = new Set(list.map(keyOf));
        for (const key of items.keys()) if (!keys.has(key)) set(key, undefined, false);
        for (const item of list) set(keyOf(item), item, true);
        resumed();
      },
      changed: (item) => set(keyOf(item), item, true),
      deleted: (item) => set(keyOf(item), undefined, true),
      interrupted: () => this.#current.delete(kind),
      resumed,
    };
  }
}

interface Tracking<Item> {
  keyOf(item: Item): string;
  /** `seen` is false when the change is only inferred from an absence. */
  onChange(key: string, before: Item | undefined, after: Item | undefined, seen: boolean): void;
}

/** Most keys have one value, for which an array is far smaller than a set. */
class Index<Value> {
  readonly #values = new Map<string, Value[]>();

  get(key: string): readonly Value[] {
    return this.#values.get(key) ?? [];
  }

  add(key: string, value: Value): void {
    this.#values.set(key, this.get(key).concat([value]));
  }

  remove(key: string, value: Value): void {
    const rest = this.get(key).filter((other) => other !== value);
    if (rest.length > 0) this.#values.set(key, rest);
    else this.#values.delete(key);
  }
}

function pathOf(namespace: string, name: string): string {
  return `${namespace}/${name}`;
}

function podUidsOf(slice: TrimmedSlice): string[] {
  return slice.endpoints.flatMap((endpoint) => endpoint.podUid ?? []);
}
