import { Forwarder } from '../../lib/forwarder/forwarder.js';
import { MemoryCluster } from '../../lib/local/cluster/memory-cluster.js';
import { decodeMessage } from '../../lib/messages/codec.js';
import { reportSchema } from '../../lib/messages/reports.js';

/** A forwarder on a clock of its own, with a queue that can be told to refuse reports. */
export function attach(cluster = new MemoryCluster()) {
  const clock = { now: Date.UTC(2030, 0, 1) };
  const errors = [];
  const queue = {
    reports: [],
    refuses: (_report) => false,
    async send(bodies) {
      return bodies.map((body) => {
        const report = decodeMessage(reportSchema, body);
        if (queue.refuses(report)) return false;
        queue.reports.push(report);
        return true;
      });
    },
  };
  const log = { info() {}, warn() {}, error: (message) => errors.push(message) };
  const forwarder = new Forwarder({ cluster, queue, now: () => clock.now, log });
  const watch = cluster.watches.at(-1);
  /** Flushes, and gives what reached the queue since the last call. */
  const sent = async (backlogs?) => {
    await forwarder.flush(backlogs);
    return queue.reports.splice(0);
  };
  const inventory = async () => {
    await forwarder.sendInventory();
    return queue.reports.splice(0).at(-1);
  };
  return { cluster, forwarder, queue, clock, errors, watch, sent, inventory };
}

/** A leader that has already reported these objects. */
export async function leading(...manifests) {
  const harness = attach();
  const objects = manifests.map((manifest) => harness.cluster.apply(manifest));
  harness.forwarder.start(1);
  await harness.sent();
  return { ...harness, objects };
}
