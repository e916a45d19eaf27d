import pLimit from 'p-limit';
import { FINALIZER, READINESS_GATE } from '../messages/names.js';
import type { ServiceReply } from '../messages/replies.js';
import type { ServiceSnapshot } from '../messages/snapshots.js';
import type { ClusterState } from './cluster-state.js';
import { kubeTime } from './kube-objects.js';
import { type Cluster, hasStatus, type Log, reasonOf } from './ports.js';
import type { GatedPod } from './trim.js';

const CONCURRENT_WRITES = 10;

interface Verdict {
  version: number;
  healthyPods: Set<string> | undefined;
  inheritedGates: string[];
}

/** Opens a pod's readiness gate once every Service that selects the pod allows it. */
export class Gates {
  readonly #verdicts = new Map<string, Verdict>();
  /** Pods whose gate is open before the watch shows it. The watch then replaces the pod object. */
  readonly #opened = new WeakSet<GatedPod>();

  constructor(
    private readonly state: ClusterState,
    private readonly cluster: Cluster,
    private readonly now: () => number,
    private readonly log: Log,
  ) {}

  record({ uid, version, healthyPods, inheritedGates = [] }: ServiceReply): void {
    this.#verdicts.set(uid, {
      version,
      healthyPods: healthyPods && new Set(healthyPods),
      inheritedGates,
    });
  }

  forget(serviceUid: string): void {
    this.#verdicts.delete(serviceUid);
  }

  forgetAll(): void {
    this.#verdicts.clear();
  }

  /** Whether a pod waits on a reply that only an earlier leader saw. */
  needsReply(service: ServiceSnapshot): boolean {
    return (
      bearsFinalizer(service) &&
      !this.#verdictOf(service.uid) &&
      this.state.waitingPodsOf(service).length > 0
    );
  }

  /** Opens the allowed gates of these Services' pods, and returns the Services to try again. */
  async open(serviceUids: string[]): Promise<string[]> {
    const serviceOfPod = new Map<GatedPod, string>();
    for (const uid of serviceUids) {
      const service = this.state.service(uid)?.snapshot;
      for (const pod of service ? this.state.waitingPodsOf(service) : []) {
        if (!this.#opened.has(pod) && this.#gatesToOpen(pod).length > 0) serviceOfPod.set(pod, uid);
      }
    }
    const failed = await pLimit(CONCURRENT_WRITES).map(serviceOfPod, async ([pod, uid]) =>
      (await this.#openGate(pod, uid)) ? [] : [uid],
    );
    return failed.flat();
  }

  #verdictOf(uid: string): Verdict | undefined {
    const verdict = this.#verdicts.get(uid);
    // An overlapping leader may have applied a later reply.
    const applied = this.state.service(uid)?.applied ?? 0;
    return verdict && verdict.version >= applied ? verdict : undefined;
  }

  #gatesToOpen(pod: GatedPod): string[] {
    const verdicts = this.state
      .servicesOfPod(pod.uid)
      .filter(bearsFinalizer)
      .map(({ uid }) => this.#verdictOf(uid));
    const allowing = verdicts.filter(
      (verdict) => verdict && (verdict.healthyPods?.has(pod.uid) ?? true),
    );
    const own = pod.open === false && verdicts.length > 0 && allowing.length === verdicts.length;
    // An old controller's gate belongs to one Service, so that Service alone can open it.
    const inherited = allowing.flatMap((verdict) => verdict?.inheritedGates ?? []);
    return [
      ...(own ? [READINESS_GATE] : []),
      ...inherited.filter((type) => pod.others?.[type] === false),
    ];
  }

  async #openGate(pod: GatedPod, serviceUid: string): Promise<boolean> {
    const fields = { serviceUid, pod: `${pod.namespace}/${pod.name}` };
    const opened = {
      status: 'True',
      reason: 'TargetHealthy',
      lastTransitionTime: kubeTime(this.now()),
    };
    const conditions = this.#gatesToOpen(pod).map((type) => ({ type, ...opened }));
    try {
      // The UID keeps the write from reaching a successor of the same name.
      await this.cluster.patchPodStatus(pod, {
        metadata: { uid: pod.uid },
        status: { conditions },
      });
    } catch (error) {
      if (hasStatus(error, 404)) return true;
      this.log.warn('could not open a readiness gate', { ...fields, reason: reasonOf(error) });
      return false;
    }
    this.#opened.add(pod);
    this.log.info('opened a readiness gate', fields);
    return true;
  }
}

function bearsFinalizer(service: ServiceSnapshot): boolean {
  return service.finalizers.includes(FINALIZER);
}
