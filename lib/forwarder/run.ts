import { hostname } from 'node:os';
import { Election, LEASE_TIMINGS } from './election.js';
import { Forwarder } from './forwarder.js';
import type { ObjectName } from './kube-objects.js';
import { Leading } from './leading.js';
import { type Cluster, type Log, type Queues, reasonOf, silentLog } from './ports.js';
import { pause } from './waiting.js';

export const DEFAULT_LEASE: ObjectName = { namespace: 'kube-system', name: 'fairlead-forwarder' };

const SYNC_CHECK_MS = 20;

export interface RunOptions {
  cluster: Cluster;
  queues: Queues;
  /** Speeds up debouncing, retries and inventories. The Lease and the stamps keep real time. */
  timeScale?: number;
  log?: Log;
  lease?: ObjectName;
  identity?: string;
}

export interface RunningForwarder {
  /** Resolves once it is watching and has stood for election, or has been stopped. */
  ready: Promise<void>;
  status(): { synced: boolean; leading: boolean };
  /** Finishes the calls under way and releases the Lease. */
  stop(): Promise<void>;
}

/** Runs a forwarder on the real clock, as leader whenever it holds the Lease. */
export function runForwarder(options: RunOptions): RunningForwarder {
  const { cluster, queues, timeScale = 1, log = silentLog, lease = DEFAULT_LEASE } = options;
  const { identity = `${hostname()}_${process.pid}` } = options;
  const now = (): number => Date.now();
  const elapsed = (): number => performance.now();
  const abort = new AbortController();
  const { signal } = abort;
  let leading: Leading | undefined;
  let deadline: NodeJS.Timeout | undefined;
  let lastTermEnded: Promise<void> | undefined;
  let stopped: Promise<void> | undefined;

  const election = new Election({ cluster, lease, identity, now, elapsed });
  const forwarder = new Forwarder({
    cluster,
    queue: queues,
    now,
    log,
    onPending: (backlog) => leading?.schedule(backlog),
  });

  function stepDown(): void {
    clearTimeout(deadline);
    if (!leading) return;
    log.info('stopped leading', { identity, epoch: leading.epoch });
    lastTermEnded = leading.stop();
    leading = undefined;
  }

  function followElection(): void {
    const leadership = signal.aborted ? undefined : election.leadership;
    if (leadership?.epoch !== leading?.epoch) stepDown();
    if (!leadership) return;
    const { epoch, until } = leadership;
    if (!leading) log.info('started leading', { identity, epoch });
    leading ??= new Leading({ forwarder, queues, epoch, timeScale, log });
    // A renewal can hang, so the deadline has a timer of its own.
    clearTimeout(deadline);
    deadline = setTimeout(stepDown, until - elapsed());
  }

  async function campaign(): Promise<void> {
    try {
      // A replica whose watches are broken lets the Lease lapse, so that a sound one can lead.
      if (forwarder.synced) await election.campaign();
    } catch (error) {
      log.warn('could not read or write the Lease', { identity, reason: reasonOf(error) });
    }
    followElection();
  }

  async function start(): Promise<void> {
    while (!forwarder.synced && !signal.aborted) await pause(SYNC_CHECK_MS, signal);
    if (!signal.aborted) await campaign();
  }

  async function keepCampaigning(): Promise<void> {
    for (;;) {
      await pause(LEASE_TIMINGS.retryMs, signal);
      if (signal.aborted) return;
      await campaign();
    }
  }

  async function stop(): Promise<void> {
    abort.abort();
    stepDown();
    forwarder.close();
    await Promise.all([campaigning, lastTermEnded]);
    try {
      await election.release();
    } catch (error) {
      log.warn('could not release the Lease', { identity, reason: reasonOf(error) });
    }
  }

  const ready = start();
  const campaigning = ready.then(keepCampaigning);
  return {
    ready,
    status: () => ({ synced: forwarder.synced, leading: leading !== undefined }),
    stop: () => {
      stopped ??= stop();
      return stopped;
    },
  };
}
