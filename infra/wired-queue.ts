import { Duration, Stack } from 'aws-cdk-lib';
import { CfnEventSourceMapping } from 'aws-cdk-lib/aws-lambda';
import { type IQueue, Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import type { FunctionName, QueueWiring } from '../lib/config/wiring.js';
import { LIMITS } from '../lib/messages/limits.js';

/** What a queue's reader needs. Lambda checks for all three when an event source is made. */
export const CONSUME_ACTIONS = [
  'sqs:ReceiveMessage',
  'sqs:DeleteMessage',
  'sqs:GetQueueAttributes',
];

export interface QueueNeighbours {
  deadLetterQueue: IQueue;
  deployedName(name: FunctionName): string;
}

export function queueArn(scope: Construct, name: string): string {
  return Stack.of(scope).formatArn({ service: 'sqs', resource: name });
}

/** A queue as the wiring describes it, with its event source. */
export function wiredQueue(
  scope: Construct,
  id: string,
  { name, visibilitySeconds, retentionSeconds, deadLetters, consumer }: QueueWiring,
  neighbours?: QueueNeighbours,
): Queue {
  const queue = new Queue(scope, id, {
    queueName: name,
    visibilityTimeout: Duration.seconds(visibilitySeconds),
    retentionPeriod: Duration.seconds(retentionSeconds),
    maxMessageSizeBytes: LIMITS.messageBytes,
    // Unlike the AWS managed KMS key, SQS-managed encryption works across accounts.
    encryption: QueueEncryption.SQS_MANAGED,
    enforceSSL: true,
    deadLetterQueue: deadLetters &&
      neighbours && { queue: neighbours.deadLetterQueue, maxReceiveCount: deadLetters.maxReceives },
  });
  if (consumer && neighbours) {
    new CfnEventSourceMapping(scope, `${id}Source`, {
      functionName: neighbours.deployedName(consumer.function),
      eventSourceArn: queue.queueArn,
      batchSize: consumer.batchSize,
      scalingConfig: { maximumConcurrency: consumer.maxConcurrency },
      functionResponseTypes: ['ReportBatchItemFailures'],
    });
  }
  return queue;
}
