/** Temporary: what 200 fixed histories send to AWS, the cluster and the ledger, as digests. */
import { createHash } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { AwsModel } from '../../lib/local/aws/index.js';
import { VirtualCluster } from '../../lib/local/virtual/cluster.js';
import { MemoryTable } from '../../lib/local/virtual/memory-table.js';
import { canonicalJson } from '../../lib/messages/hash.js';

let streams = { calls: [], replies: [], ledger: [] };

function tap(prototype, method, stream, describe) {
  const real = prototype[method];
  prototype[method] = function (...given) {
    const line = describe(...given).replace(/"owner":"[\w-]{36}"/, '');
    streams[stream].push(line);
    if (process.env.GOLDEN_TRACE) appendFileSync(process.env.GOLDEN_TRACE, `${line}\n`);
    return real.apply(this, given);
  };
}

const sorted = (json) => (json ? canonicalJson(JSON.parse(json)) : '');
if (!AwsModel.tapped) {
  AwsModel.tapped = true;
  tap(AwsModel.prototype, 'request', 'calls', (_, action, input) => action + canonicalJson(input));
  tap(VirtualCluster.prototype, 'deliverReply', 'replies', (body) => body);
  tap(MemoryTable.prototype, 'swap', 'ledger', (_, key, __, item) => key + sorted(item?.body));
}

export function takeDigests() {
  const digest = (lines) =>
    createHash('sha256').update(lines.join('\n')).digest('hex').slice(0, 16);
  const taken = Object.entries(streams).map(
    ([name, all]) => `${name} ${all.length} ${digest(all)}`,
  );
  streams = { calls: [], replies: [], ledger: [] };
  return taken.join(', ');
}
