import { LIMITS } from '../messages/limits.js';
import { type KubeLease, kubeMicroTime, type ObjectName } from './kube-objects.js';
import { type Cluster, hasStatus } from './ports.js';

export const EPOCH_ANNOTATION = 'fairlead.dev/epoch';

export const LEASE_TIMINGS = {
  /** How long a standby watches an unchanged Lease before it takes over. */
  durationMs: 15_000,
  /** How long a leader goes on without renewing. */
  renewDeadlineMs: 10_000,
  retryMs: 2_000,
};

export interface ElectionOptions {
  cluster: Cluster;
  lease: ObjectName;
  identity: string;
  /** The wall clock, for epochs. */
  now: () => number;
  /** A clock that never jumps, for durations. Other machines' timestamps are never trusted. */
  elapsed: () => number;
}

export interface Leadership {
  epoch: number;
  /** The reading of `elapsed` at which leadership ends unless it is renewed. */
  until: number;
}

/** An epoch is at least `now`, and above the last leader's unless that is far in the future. */
export function nextEpoch(predecessor: number, now: number): number {
  const isSound = Number.isSafeInteger(predecessor) && predecessor <= now + LIMITS.clockSkewMs;
  return Math.max(Math.ceil(now), isSound ? predecessor + 1 : 0);
}

/** Leader election on a Lease. It holds no timer: call `campaign` every `retryMs`. */
export class Election {
  readonly #options: ElectionOptions;
  #leadership: Leadership | undefined;
  /** The last epoch that this process tried to write. */
  #claimed: number | undefined;
  #observed: { resourceVersion?: string; at: number } | undefined;

  constructor(options: ElectionOptions) {
    this.#options = options;
  }

  get leadership(): Leadership | undefined {
    const leadership = this.#leadership;
    return leadership && this.#options.elapsed() < leadership.until ? leadership : undefined;
  }

  /** Renews the Lease, or takes it if it is free. Rejects if the API server gives no answer. */
  async campaign(): Promise<void> {
    const { cluster, lease: name, elapsed, now } = this.#options;
    const started = elapsed();
    const lease = (await cluster.readLease(name)) ?? { metadata: name };
    const isOurs = this.#isOurs(lease);
    if (!isOurs) {
      this.#leadership = undefined;
      if (!this.#isFree(lease)) return;
    }

    const renewed = this.leadership?.epoch;
    const epoch =
      renewed ?? Math.max(nextEpoch(epochOf(lease), now()), nextEpoch(this.#claimed ?? 0, now()));
    this.#claimed = epoch;
    try {
      await cluster.writeLease(this.#held(lease, epoch, isOurs));
    } catch (error) {
      if (hasStatus(error, 409)) return;
      throw error;
    }
    this.#leadership = { epoch, until: started + LEASE_TIMINGS.renewDeadlineMs };
  }

  /** Lets a standby take over without waiting. The epoch stays on the Lease for it. */
  async release(): Promise<void> {
    const { cluster, lease: name } = this.#options;
    this.#leadership = undefined;
    if (this.#claimed === undefined) return;
    const lease = await cluster.readLease(name);
    if (!lease || !this.#isOurs(lease)) return;
    await cluster.writeLease({ ...lease, spec: { ...lease.spec, holderIdentity: '' } });
  }

  #isOurs(lease: KubeLease): boolean {
    if (lease.spec?.holderIdentity !== this.#options.identity) return false;
    // If this process has claimed nothing yet, its container wrote the Lease before a restart.
    return this.#claimed === undefined || epochOf(lease) <= this.#claimed;
  }

  #isFree({ metadata: { resourceVersion }, spec }: KubeLease): boolean {
    if (!spec?.holderIdentity) return true;
    const at = this.#options.elapsed();
    if (!this.#observed || this.#observed.resourceVersion !== resourceVersion) {
      this.#observed = { resourceVersion, at };
    }
    return at - this.#observed.at >= LEASE_TIMINGS.durationMs;
  }

  #held(lease: KubeLease, epoch: number, wasOurs: boolean): KubeLease {
    const { metadata, spec } = lease;
    const time = kubeMicroTime(this.#options.now());
    return {
      metadata: {
        ...metadata,
        annotations: { ...metadata.annotations, [EPOCH_ANNOTATION]: String(epoch) },
      },
      spec: {
        holderIdentity: this.#options.identity,
        leaseDurationSeconds: Math.ceil(LEASE_TIMINGS.durationMs / 1000),
        acquireTime: wasOurs ? spec?.acquireTime : time,
        renewTime: time,
        leaseTransitions: (spec?.leaseTransitions ?? -1) + (wasOurs ? 0 : 1),
      },
    };
  }
}

function epochOf(lease: KubeLease): number {
  return Number(lease.metadata.annotations?.[EPOCH_ANNOTATION] ?? 0);
}
