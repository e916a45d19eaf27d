import { hashOf } from '../messages/hash.js';
import type { ServiceEvent, ServiceReply } from '../messages/replies.js';
import { kubeTime, qualifiedName } from './kube-objects.js';
import { type Cluster, hasStatus, type Log, reasonOf } from './ports.js';
import { readyOf, servicePatch } from './service-patch.js';
import type { TrimmedService } from './trim.js';
import { annotatedVersion, gistOf } from './trim.js';

const CONFLICT_ATTEMPTS = 5;

/** Writes replies to their Services, never an older one over a newer. */
export class ReplyApplier {
  /** The last reply that this process applied to each Service. It outlives the annotation. */
  readonly #applied = new Map<string, { version: number; shows: string }>();
  readonly #underWay = new Map<string, Promise<unknown>>();

  constructor(
    private readonly cluster: Cluster,
    private readonly now: () => number,
    private readonly log: Log,
  ) {}

  forget(uid: string): void {
    this.#applied.delete(uid);
  }

  /** False if someone has changed its conditions, or a forwarder that knew only one applied its reply. */
  isIntact({ snapshot, applied, shows }: TrimmedService): boolean {
    const last = this.#applied.get(snapshot.uid);
    if (!last) return shows[1] !== '';
    return last.version !== applied || last.shows === shows.join();
  }

  /** Resolves to false if the reply was dropped, and rejects if it is worth another try. */
  async apply(reply: ServiceReply): Promise<boolean> {
    const attempt = (): Promise<boolean> => this.#applyThroughConflicts(reply);
    const result = this.#underWay.get(reply.uid)?.then(attempt, attempt) ?? attempt();
    this.#underWay.set(reply.uid, result);
    try {
      return await result;
    } finally {
      if (this.#underWay.get(reply.uid) === result) this.#underWay.delete(reply.uid);
    }
  }

  async #applyThroughConflicts(reply: ServiceReply): Promise<boolean> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#applyOnce(reply);
      } catch (error) {
        if (hasStatus(error, 409) && attempt < CONFLICT_ATTEMPTS) continue;
        if (hasStatus(error, 404)) return this.#drop(reply, 'the Service no longer exists');
        if (!hasStatus(error, 400, 413, 422)) throw error;
        this.log.error('the API server refused a reply', {
          ...fieldsOf(reply),
          reason: reasonOf(error),
        });
        return false;
      }
    }
  }

  async #applyOnce(reply: ServiceReply): Promise<boolean> {
    // The watch may not show the previous reply yet, so only a fresh read tells what differs.
    const service = await this.cluster.readService(reply);
    if (service?.metadata.uid !== reply.uid) {
      return this.#drop(reply, 'the Service no longer exists');
    }
    const applied = Math.max(
      this.#applied.get(reply.uid)?.version ?? 0,
      annotatedVersion(service.metadata),
    );
    if (reply.version < applied) return this.#drop(reply, `version ${applied} is already applied`);

    const patch = servicePatch(service, reply, this.now());
    const events = reply.events.filter((event) => event.version > applied);
    await Promise.all([
      ...events.map((event) => this.#emit(reply, event)),
      patch && this.cluster.patchServiceStatus(reply, patch),
    ]);
    const shows = [readyOf(reply), reply.serving].map(gistOf).join();
    this.#applied.set(reply.uid, { version: reply.version, shows });
    this.log.info('applied a reply', { ...fieldsOf(reply), changed: patch !== undefined });
    return true;
  }

  async #emit(reply: ServiceReply, event: ServiceEvent): Promise<void> {
    const { uid, namespace, name } = reply;
    const time = kubeTime(this.now());
    try {
      await this.cluster.createEvent({
        // The same Event always has the same name, so a repeat is refused as a conflict.
        metadata: { namespace, name: `${name}.${hashOf([uid, event])}` },
        involvedObject: { apiVersion: 'v1', kind: 'Service', namespace, name, uid },
        type: event.type,
        reason: event.reason,
        message: event.message,
        source: { component: 'fairlead' },
        firstTimestamp: time,
        lastTimestamp: time,
        count: 1,
      });
    } catch (error) {
      if (hasStatus(error, 409)) return;
      this.log.warn('could not record an Event', { ...fieldsOf(reply), reason: reasonOf(error) });
    }
  }

  #drop(reply: ServiceReply, reason: string): false {
    this.log.info('dropped a reply', { ...fieldsOf(reply), reason });
    return false;
  }
}

export function fieldsOf(reply: ServiceReply): Record<string, unknown> {
  return { serviceUid: reply.uid, serviceName: qualifiedName(reply), replyVersion: reply.version };
}
