import {
  DeleteMessageCommand,
  ReceiveMessageCommand,
  SendMessageCommand,
} from '@aws-sdk/client-sqs';
import { describe, expect, it, onTestFinished } from 'vitest';
import { DeadLetterQueue } from '../../lib/cli/common/dead-letters.js';
import { redrive } from '../../lib/cli/redrive/run.js';
import { centralQueues, clusterQueues } from '../../lib/config/wiring.js';
import { createRuntime } from '../../lib/control/runtime/runtime.js';
import { localClientConfig } from '../../lib/local/services/loopback.js';
import { serveQueues } from '../../lib/local/services/queues.js';
import { encodeMessage } from '../../lib/messages/codec.js';
import { operatorOf, textOf } from './harness.js';

const DEAD = 'fairlead_dead-letters';
const WORK = encodeMessage({ cluster: 'prod', key: 'nodes' });

async function setUp(options) {
  const wiring = [
    centralQueues('fairlead'),
    ...['prod', 'dev'].map((name) => clusterQueues('fairlead', name)),
  ];
  const queues = await serveQueues(wiring.flatMap(Object.values), 'us-east-1');
  onTestFinished(queues.close);
  const { client, urlPrefix, arnOf } = queues;
  const runtime = {
    ...createRuntime({
      deployment: 'fairlead',
      queueUrlPrefix: urlPrefix,
      stateMachineArn: '',
      clientConfig: () => localClientConfig(queues.url, 'us-east-1'),
    }),
    settings: { names: async () => ['prod', 'dev'] },
  };
  // fauxqs does not say where it moved a message from, so this adds what SQS would.
  const movedFrom = new Map();
  const sqs = {
    async send(command) {
      const output = await client.send(command);
      for (const { Attributes, MessageId } of output.Messages ?? []) {
        Attributes.DeadLetterQueueSourceArn = movedFrom.get(MessageId);
      }
      return output;
    },
  };
  const operator = operatorOf({ runtime }, options);
  return {
    runtime,
    arnOf,
    run: (flags) =>
      redrive(operator, new DeadLetterQueue(sqs, urlPrefix + DEAD), { max: 100, ...flags }),
    setAside: (body, sourceQueue) =>
      runtime.send({ queue: DEAD, body, attributes: { sourceQueue, reason: 'it is not JSON' } }),
    async move(MessageBody, from, MessageAttributes) {
      const input = { QueueUrl: urlPrefix + DEAD, MessageBody, MessageAttributes };
      movedFrom.set((await client.send(new SendMessageCommand(input))).MessageId, arnOf(from));
    },
    /** Takes the visible messages out. */
    async drain(name) {
      const QueueUrl = urlPrefix + name;
      const { Messages = [] } = await client.send(
        new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 10 }),
      );
      for (const { ReceiptHandle } of Messages) {
        await client.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
      }
      return Messages.map(({ Body }) => Body).sort();
    },
  };
}

describe('fairlead redrive', () => {
  it('lists letters without taking them, then sends each to its own queue', async () => {
    const rig = await setUp();
    await rig.move(WORK, 'fairlead_changes');
    await rig.setAside('oops', rig.arnOf('fairlead_events_prod'));
    const listed = textOf(await rig.run({ list: true }));
    expect(listed).toMatch(/fairlead_changes +prod nodes/);
    expect(listed).toMatch(/fairlead_events_prod +"oops" +it is not JSON/);
    expect((await rig.run()).ok).toBe(true);
    expect(await rig.drain('fairlead_changes')).toEqual([WORK]);
    expect(await rig.drain('fairlead_events_prod')).toEqual(['oops']);
    expect(textOf(await rig.run())).toBe('There are no dead letters.');
  });

  it("believes SQS over a message's own attribute, and knows only the fleet's queues", async () => {
    const rig = await setUp();
    const claim = { DataType: 'String', StringValue: rig.arnOf('fairlead_events_prod') };
    await rig.move('from dev', 'fairlead_events_dev', { sourceQueue: claim });
    await rig.setAside('a', rig.arnOf('fairlead_replies_prod'));
    await rig.setAside('b', 'arn:aws:sqs:us-east-1:111111111111:fairlead_events_prod');
    await rig.move('c', 'fairlead_events_removed');
    expect((await rig.run()).ok).toBe(false);
    expect(await rig.drain('fairlead_events_prod')).toEqual([]);
    expect(await rig.drain('fairlead_events_dev')).toEqual(['from dev']);
    expect(await rig.drain(DEAD)).toEqual(['a', 'b', 'c']);
  });

  it('loses nothing when a send fails, or the operator declines', async () => {
    const failing = await setUp();
    await failing.move(WORK, 'fairlead_changes');
    failing.runtime.send = () => Promise.reject(new Error('cut off'));
    await expect(failing.run()).rejects.toThrow('cut off');
    expect(await failing.drain(DEAD)).toEqual([WORK]);

    const declining = await setUp({ agrees: false });
    await declining.move(WORK, 'fairlead_changes');
    await expect(declining.run({ discard: true })).rejects.toThrow('declined');
    expect(await declining.drain(DEAD)).toEqual([WORK]);
  });

  it('discards only what is named', async () => {
    const rig = await setUp();
    await rig.move(WORK, 'fairlead_changes');
    await rig.move('junk', 'fairlead_events_dev');
    await rig.run({ discard: true, only: ['fairlead_events_dev'] });
    expect(await rig.drain('fairlead_events_dev')).toEqual([]);
    expect((await rig.run({ list: true })).report).toMatchObject({
      letters: [{ queue: 'fairlead_changes' }],
      unread: 0,
    });
  });
});
