import { DescribeLoadBalancersCommand } from '@aws-sdk/client-elastic-load-balancing-v2';
import { expect, it } from 'vitest';
import { cloudFactory } from '../../lib/aws/clients.js';
import { outcomeUnknown } from '../../lib/aws/errors.js';
import { AwsModel, serveAwsModel } from '../../lib/local/aws/index.js';

it.each([
  [['Throttling', 'Throttling'], false],
  [['InternalFailure', 'Throttling'], true],
  [['Throttling', 'InternalFailure'], true],
])("after the SDK's attempts end in %s, the call may have landed: %s", async (codes, landed) => {
  const model = new AwsModel();
  for (const code of codes) model.fail({ code });
  const { endpoint, close } = await serveAwsModel(model);
  const cloud = cloudFactory(() => ({ endpoint, maxAttempts: 2 }))({ region: 'us-east-1' });
  const error = await cloud.elb
    .send(new DescribeLoadBalancersCommand({}))
    .catch((thrown) => thrown);
  await close();
  expect([error.$metadata.attempts, outcomeUnknown(error)]).toEqual([2, landed]);
});
