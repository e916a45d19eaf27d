import { BatchProcessor, EventType, processPartialResponse } from '@aws-lambda-powertools/batch';
import type { SQSBatchResponse, SQSEvent, SQSRecord } from 'aws-lambda';
import { deploymentNames } from '../../config/names.js';
import { MessageError } from '../../messages/codec.js';
import type { Runtime } from './runtime.js';

export type QueueHandler = (event: SQSEvent) => Promise<SQSBatchResponse>;

/** Messages fail one by one. One that can never be read goes straight to the dead-letter queue. */
export function queueHandler(
  runtime: Runtime,
  handle: (record: SQSRecord) => Promise<void>,
): QueueHandler {
  const handleOrSetAside = async (record: SQSRecord): Promise<void> => {
    const fields = { queue: record.eventSourceARN, messageId: record.messageId };
    try {
      await handle(record);
    } catch (error) {
      if (!(error instanceof MessageError)) {
        runtime.logger.error('A message failed and will be delivered again', { ...fields, error });
        throw error;
      }
      runtime.logger.error('A malformed message is set aside', {
        ...fields,
        reason: error.message,
      });
      await runtime.send({
        queue: deploymentNames(runtime.deployment).deadLetterQueue,
        body: record.body,
        attributes: {
          sourceQueue: record.eventSourceARN,
          reason: error.message.replace(/[^ -~]/g, '?'),
        },
      });
    }
  };
  return (event) =>
    processPartialResponse(event, handleOrSetAside, new BatchProcessor(EventType.SQS), {
      throwOnFullBatchFailure: false,
    });
}
