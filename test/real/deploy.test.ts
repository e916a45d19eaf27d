import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CloudFormationClient, DescribeStacksCommand } from '@aws-sdk/client-cloudformation';
import { DescribeTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DescribeStateMachineCommand, SFNClient } from '@aws-sdk/client-sfn';
import { GetQueueAttributesCommand, ListQueuesCommand, SQSClient } from '@aws-sdk/client-sqs';
import { SSMClient } from '@aws-sdk/client-ssm';
import { expect, inject, it, onTestFinished } from 'vitest';
import { deploymentNames, infrastructureNames } from '../../lib/config/names.js';
import { centralQueues, clusterQueues, FUNCTION_NAMES } from '../../lib/config/wiring.js';
import { ssmSettings } from '../../lib/control/runtime/settings.js';
import { localClientConfig } from '../../lib/local/services/loopback.js';
import { folderWith, ONE_CLUSTER } from '../config/files.js';
import { fairlead } from '../install/command.js';
import { cdk } from './rig/cdk.js';
import { DUMMY_AWS } from './rig/child.js';
import { startMoto } from './rig/moto.js';
import { findPrograms } from './rig/programs.js';
import { REGION } from './rig/system.js';

const programs = findPrograms(['motoServer']);
const ACCOUNT = '123456789012';

it.runIf(programs)('deploys to moto, where fairlead install finds the outputs', async () => {
  const moto = await startMoto(programs.motoServer, { MOTO_IAM_LOAD_MANAGED_POLICIES: 'true' });
  onTestFinished(moto.stop);
  // moto takes the first part of a numeric address for a bucket's name.
  const AWS_ENDPOINT_URL = moto.endpoint.replace('127.0.0.1', 'localhost');
  const env = { ...DUMMY_AWS, AWS_ENDPOINT_URL, CDK_S3_FORCE_PATH_STYLE: '1' };
  const home = folderWith();
  cpSync(inject('assembly'), join(home, 'cdk.out'), { recursive: true });
  const options = { home, cwd: home, env };
  await cdk(['bootstrap', `aws://${ACCOUNT}/${REGION}`], options);
  // moto keeps no outputs of a stack that a change set made.
  const flags = ['--method=direct', '--app=cdk.out', '--require-approval=never'];
  await cdk(['deploy', '--all', ...flags], options);

  const config = localClientConfig(moto.endpoint, REGION);
  const names = deploymentNames('fairlead');
  const { Stacks } = await new CloudFormationClient(config).send(new DescribeStacksCommand({}));
  expect(Stacks.map(({ StackName, StackStatus }) => `${StackName} ${StackStatus}`).sort()).toEqual([
    'CDKToolkit CREATE_COMPLETE',
    'fairlead CREATE_COMPLETE',
    'fairlead-cluster-prod CREATE_COMPLETE',
  ]);

  const sqs = new SQSClient({ ...config, useQueueUrlAsEndpoint: false });
  const { QueueUrls } = await sqs.send(new ListQueuesCommand({}));
  const wired = Object.values({
    ...centralQueues('fairlead'),
    ...clusterQueues('fairlead', 'prod'),
  });
  expect(QueueUrls).toHaveLength(wired.length);
  for (const { name, visibilitySeconds, deadLetters } of wired) {
    const QueueUrl = QueueUrls.find((url) => url.endsWith(`/${name}`));
    const read = new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['All'] });
    const { VisibilityTimeout, RedrivePolicy = '{}' } = (await sqs.send(read)).Attributes;
    expect(Number(VisibilityTimeout)).toBe(visibilitySeconds);
    expect(JSON.parse(RedrivePolicy).deadLetterTargetArn).toBe(
      deadLetters && `arn:aws:sqs:${REGION}:${ACCOUNT}:${deadLetters.queue}`,
    );
  }

  const describeTable = new DescribeTableCommand({ TableName: names.table });
  const { Table } = await new DynamoDBClient(config).send(describeTable);
  expect(Table.GlobalSecondaryIndexes).toMatchObject([{ IndexName: 'wake' }]);

  const stateMachineArn = `arn:aws:states:${REGION}:${ACCOUNT}:stateMachine:${names.stateMachine}`;
  const machine = await new SFNClient(config).send(
    new DescribeStateMachineCommand({ stateMachineArn }),
  );
  expect(JSON.parse(machine.definition).States.Attempt.Retry[0].ErrorEquals).toEqual([
    'DependencyViolation',
  ]);

  const listed = await fetch(`${moto.endpoint}/2015-03-31/functions/`, {
    // moto finds the service and the region in the signature, which it does not check.
    headers: {
      Authorization: `AWS4-HMAC-SHA256 Credential=test/20260101/${REGION}/lambda/aws4_request`,
    },
  });
  const { Functions } = await listed.json();
  expect(
    Functions.map(({ FunctionName, Runtime, CodeSize }) => [
      FunctionName,
      Runtime,
      CodeSize > 0,
    ]).sort(),
  ).toEqual(
    FUNCTION_NAMES.map((name) => [
      infrastructureNames('fairlead').function(name),
      'nodejs24.x',
      true,
    ]).sort(),
  );

  const settings = ssmSettings(new SSMClient(config), names.settingsPath, 0);
  expect(await settings.get('prod')).toMatchObject({
    nlbSecurityGroupMode: 'Managed',
    roleArn: `arn:aws:iam::${ACCOUNT}:role/fairlead_cluster_prod`,
  });

  const fleet = '--config=test/real/rig/fairlead.yaml';
  const installed = await fairlead(['install', 'prod', fleet, '--image=forwarder:1'], { env });
  expect(installed).toMatchObject({ code: 0, stderr: '' });
  expect(installed.stdout).toMatch(/queues\.events=\S+\/fairlead_events_prod /);
  expect(installed.stdout).toMatch(/queues\.replies=\S+\/fairlead_replies_prod /);
  expect(installed.stdout).toContain(
    `aws.roleArn=arn:aws:iam::${ACCOUNT}:role/fairlead_forwarder_prod`,
  );
  const [, chart] = /--install fairlead-forwarder '?(.+?)'? \\/.exec(installed.stdout);
  expect(readFileSync(join(chart, 'Chart.yaml'), 'utf8')).toContain('name: fairlead-forwarder');

  const cwd = folderWith({ 'fairlead.yaml': ONE_CLUSTER.replace('prod', 'new') });
  expect(await fairlead(['install', 'new'], { cwd, env })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/stack fairlead-cluster-new .* does not exist. Run: cdk deploy/),
  });
});
