import { expect, it } from 'vitest';
import * as z from 'zod';
import { decodeMessage } from '../../lib/messages/codec.js';
import { READY, reply, service } from './builders.js';
import { leading } from './harness.js';

const TYPE = 'LoadBalancerServing';
const SERVING = { status: 'True', reason: 'Serving', message: 'Every port serves.' };
const OTHER = { type: 'Other', status: 'True' };

async function setUp() {
  const { cluster, clock, forwarder, objects } = await leading(service('web'));
  const write = (conditions) => cluster.patch('Service', 'web', { status: { conditions } });
  write([OTHER]);
  return {
    clock,
    write,
    apply: (version, serving) =>
      forwarder.handleReply(reply(objects[0], version, { condition: READY, serving })),
    conditions: () => cluster.get('Service', 'web').status.conditions,
  };
}

it('is set, changed and removed beside the other conditions, and its time follows its status', async () => {
  const { clock, apply, conditions } = await setUp();
  const replies = [
    [{ status: 'Unknown', reason: 'HealthUnknown', message: 'Not read.' }, 0],
    [{ status: 'False', reason: 'NoEndpoints', message: 'No pod.' }, 1],
    [{ status: 'False', reason: 'TargetsUnhealthy', message: 'Ill.' }, 1],
    [SERVING, 3],
    [undefined],
  ];
  const at = (second) => ({ lastTransitionTime: `2030-01-01T00:00:0${second}Z` });
  const ready = expect.objectContaining({ type: 'LoadBalancerReady', status: 'True', ...at(0) });
  for (const [index, [serving, since]] of replies.entries()) {
    await apply(index + 1, serving);
    const own = serving ? [{ type: TYPE, ...serving, ...at(since) }] : [];
    expect(conditions()).toEqual([OTHER, ready, ...own]);
    clock.now += 1000;
  }
});

it.each([
  ['wiped', () => []],
  ['edited', (shown) => [{ ...shown, status: 'False', reason: 'Mine' }]],
  ['doubled', (shown) => [shown, { ...shown, status: 'False' }]],
])('is put right when it was %s and the reply is repeated', async (_, tamper) => {
  const { apply, write, conditions } = await setUp();
  await apply(1, SERVING);
  const before = conditions();
  write(before.flatMap((each) => (each.type === TYPE ? tamper(each) : each)));
  await apply(1, SERVING);
  expect(conditions()).toEqual(before);
});

it('is ignored by a forwarder of release 0.1', () => {
  const version = z.number().int().positive();
  const told = { reason: z.string(), message: z.string() };
  const released = z.object({
    kind: z.literal('service'),
    uid: z.string(),
    namespace: z.string(),
    name: z.string(),
    version,
    finalizer: z.boolean(),
    hostname: z.string().nullable().optional(),
    condition: z.object({ ready: z.boolean(), ...told }).optional(),
    healthyPods: z.array(z.string()).optional(),
    inheritedGates: z.array(z.string()).optional(),
    inheritedFinalizers: z.array(z.string()).optional(),
    events: z.array(z.object({ version, type: z.enum(['Normal', 'Warning']), ...told })),
  });
  const web = { metadata: { uid: 'uid-1', namespace: 'default', name: 'web' } };
  const read = (fields) => decodeMessage(released, reply(web, 1, { condition: READY, ...fields }));
  expect(read({ serving: SERVING })).toEqual(read({}));
});
