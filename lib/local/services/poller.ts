import { setTimeout as sleep } from 'node:timers/promises';
import {
  ChangeMessageVisibilityCommand,
  DeleteMessageCommand,
  type Message,
  ReceiveMessageCommand,
} from '@aws-sdk/client-sqs';
import type { SQSBatchResponse } from 'aws-lambda';
import type { EventSourceWiring, QueueWiring } from '../../config/wiring.js';
import type { Invoker } from './invoker.js';
import type { LocalQueues } from './queues.js';

export interface PollerOptions {
  queues: LocalQueues;
  queue: QueueWiring;
  consumer: EventSourceWiring;
  invoker: Invoker;
  timeScale: number;
  signal: AbortSignal;
  onError(error: unknown): void;
}

/** An SQS event source mapping. Resolves once aborted and its last delivery has ended. */
export async function poll(options: PollerOptions): Promise<void> {
  const { queues, queue, consumer, signal, onError } = options;
  const deliveries = new Set<Promise<void>>();
  while (!signal.aborted) {
    if (deliveries.size >= consumer.maxConcurrency) {
      await Promise.race(deliveries);
      continue;
    }
    try {
      const receive = new ReceiveMessageCommand({
        QueueUrl: queues.urlPrefix + queue.name,
        MaxNumberOfMessages: consumer.batchSize,
        WaitTimeSeconds: 20,
        MessageSystemAttributeNames: ['All'],
        MessageAttributeNames: ['All'],
      });
      const { Messages = [] } = await queues.client.send(receive, { abortSignal: signal });
      if (Messages.length === 0) continue;
      const delivery: Promise<void> = deliver(Messages, options)
        .catch(onError)
        .finally(() => deliveries.delete(delivery));
      deliveries.add(delivery);
    } catch (error) {
      if (signal.aborted) break;
      onError(error);
      await sleep(1000);
    }
  }
  await Promise.all(deliveries);
}

async function deliver(messages: Message[], options: PollerOptions): Promise<void> {
  const { queues, queue, consumer, invoker, timeScale } = options;
  const arn = queues.arnOf(queue.name);
  const Records = messages.map((message) => toRecord(message, arn));
  const ids = messages.map(({ MessageId }) => MessageId);
  const failed = await invoker.invoke(consumer.function, { Records }).then(
    (response) => failuresIn(response, ids),
    () => ids,
  );
  const QueueUrl = queues.urlPrefix + queue.name;
  // A failed message's visibility timeout is a wait, so it follows the time scale.
  const VisibilityTimeout = Math.ceil(queue.visibilitySeconds / timeScale);
  await Promise.all(
    messages.map(({ MessageId, ReceiptHandle }) =>
      failed.includes(MessageId)
        ? queues.client.send(
            new ChangeMessageVisibilityCommand({ QueueUrl, ReceiptHandle, VisibilityTimeout }),
          )
        : queues.client.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle })),
    ),
  );
}

/** As in Lambda, an entry that names no message of the batch fails all of it. */
function failuresIn(response: unknown, ids: (string | undefined)[]): (string | undefined)[] {
  const failures = (response as Partial<SQSBatchResponse> | null)?.batchItemFailures ?? [];
  const named = failures.map((failure) => failure?.itemIdentifier);
  return named.every((id) => ids.includes(id)) ? named : ids;
}

function toRecord(message: Message, eventSourceARN: string): object {
  const attributes = Object.entries(message.MessageAttributes ?? {}).map(([name, value]) => [
    name,
    { dataType: value.DataType, stringValue: value.StringValue },
  ]);
  return {
    messageId: message.MessageId,
    receiptHandle: message.ReceiptHandle,
    body: message.Body,
    md5OfBody: message.MD5OfBody,
    attributes: message.Attributes,
    messageAttributes: Object.fromEntries(attributes),
    eventSource: 'aws:sqs',
    eventSourceARN,
    awsRegion: eventSourceARN.split(':')[3],
  };
}
