import {
  ChangeMessageVisibilityCommand,
  DeleteMessageCommand,
  GetQueueAttributesCommand,
  ReceiveMessageCommand,
  type SQSClient,
} from '@aws-sdk/client-sqs';

/** How long the letters stay hidden if the command is killed. */
const HIDDEN_SECONDS = 180;

export interface DeadLetter {
  id: string;
  handle: string;
  body: string;
  sentAt?: number;
  /** The ARN of the queue that it came from. */
  source?: string;
  /** Why a handler set it aside. Absent when SQS moved it after repeated failures. */
  reason?: string;
  /** The tenant, for SQS fair queues. */
  group?: string;
}

export class DeadLetterQueue {
  constructor(
    private readonly sqs: Pick<SQSClient, 'send'>,
    private readonly QueueUrl: string,
  ) {}

  async describe(): Promise<{ arn: string; count: number }> {
    const { Attributes = {} } = await this.sqs.send(
      new GetQueueAttributesCommand({ QueueUrl: this.QueueUrl, AttributeNames: ['All'] }),
    );
    const { QueueArn = '', ApproximateNumberOfMessages: visible = 0 } = Attributes;
    const hidden = Attributes.ApproximateNumberOfMessagesNotVisible ?? 0;
    return { arn: QueueArn, count: Number(visible) + Number(hidden) };
  }

  /** Hides up to ten letters from other readers. They stay in the queue until they are removed. */
  async receive(most: number): Promise<DeadLetter[]> {
    const { Messages = [] } = await this.sqs.send(
      new ReceiveMessageCommand({
        QueueUrl: this.QueueUrl,
        MaxNumberOfMessages: Math.min(most, 10),
        VisibilityTimeout: HIDDEN_SECONDS,
        // Without a wait, SQS asks only some of its servers.
        WaitTimeSeconds: 1,
        MessageSystemAttributeNames: ['All'],
        MessageAttributeNames: ['All'],
      }),
    );
    return Messages.map(
      ({ MessageId, ReceiptHandle, Body, Attributes = {}, MessageAttributes }) => {
        const { DeadLetterQueueSourceArn: movedFrom, SentTimestamp, MessageGroupId } = Attributes;
        // A forwarder can forge message attributes, so the source that SQS recorded wins.
        const setAside = movedFrom ? undefined : MessageAttributes;
        return {
          id: MessageId ?? '',
          handle: ReceiptHandle ?? '',
          body: Body ?? '',
          sentAt: Number(SentTimestamp) || undefined,
          source: movedFrom ?? setAside?.sourceQueue?.StringValue,
          reason: setAside?.reason?.StringValue,
          group: MessageGroupId,
        };
      },
    );
  }

  async remove({ handle: ReceiptHandle }: DeadLetter): Promise<void> {
    await this.sqs.send(new DeleteMessageCommand({ QueueUrl: this.QueueUrl, ReceiptHandle }));
  }

  /** If this fails, the letter shows again by itself a little later. */
  async putBack({ handle: ReceiptHandle }: DeadLetter): Promise<void> {
    const input = { QueueUrl: this.QueueUrl, ReceiptHandle, VisibilityTimeout: 0 };
    await this.sqs.send(new ChangeMessageVisibilityCommand(input)).catch(() => {});
  }
}
