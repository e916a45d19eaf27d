import { createServer, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import type { AssumeRoleResponse } from '@aws-sdk/client-sts';
import { listenOnLoopback } from '../../services/loopback.js';
import { AwsError, ensure } from '../errors.js';
import type { AwsModel } from '../model.js';
import { accountOfRole, type Caller } from '../sts.js';
import {
  decodeInput,
  type Envelope,
  encodeError,
  encodeOutput,
  identify,
  type Reply,
} from './protocols.js';

export interface AwsModelServer {
  endpoint: string;
  close(): Promise<void>;
}

/** Finds each request's model. Signatures are read but not verified. */
class Router {
  readonly #models: readonly AwsModel[];
  readonly #callers = new Map<string | undefined, Caller>();

  constructor(models: readonly AwsModel[]) {
    this.#models = models;
  }

  answer(envelope: Envelope, authorization = ''): object {
    const [, keyId = '', region] = /Credential=([^/]+)\/\d+\/([^/]+)\//.exec(authorization) ?? [];
    const caller = this.#callers.get(keyId);
    const { service, action } = envelope;
    const input = decodeInput(envelope);
    const model = this.#modelFor(caller?.Account, service === 'sts' ? undefined : region);
    if (action !== 'AssumeRole') return model.request(service, action, input, caller);

    const output: AssumeRoleResponse = model.request(service, action, input, caller);
    const Account = accountOfRole(String(input.RoleArn));
    const { Arn, AssumedRoleId: UserId } = output.AssumedRoleUser ?? {};
    this.#modelFor(Account);
    this.#callers.set(output.Credentials?.AccessKeyId, { Account, Arn, UserId } as Caller);
    return output;
  }

  #modelFor(account = this.#models[0]?.account, region?: string): AwsModel {
    const model = this.#models.find(
      (item) =>
        this.#models.length === 1 ||
        (item.account === account && (!region || item.region === region)),
    );
    const served = this.#models.map((item) => `${item.account} in ${item.region}`).join(', ');
    ensure(
      model,
      'AccessDenied',
      `Account ${account}${region ? ` in ${region}` : ''} is not modelled here. These are: ${served}`,
    );
    return model;
  }
}

async function reply(router: Router, request: IncomingMessage, id: string): Promise<Reply> {
  const body = (await text(request)) || (request.url?.split('?')[1] ?? '');
  const envelope = identify(request.headers['x-amz-target']?.toString(), body);
  if (!envelope) {
    const message = 'The local model serves only ELBv2, EC2, ACM, STS and the tagging API';
    const dialect = request.headers['x-amz-target'] ? 'acm' : 'elb';
    return encodeError(dialect, new AwsError('InvalidAction', message), id);
  }
  try {
    return encodeOutput(envelope, router.answer(envelope, request.headers.authorization), id);
  } catch (error) {
    return encodeError(envelope.service, error, id);
  }
}

/**
 * Serves models on loopback. A single model answers everything. With several, a request goes by
 * its signed region and the account of its assumed role, or else the first model's account.
 */
export async function serveAwsModel(
  models: AwsModel | readonly AwsModel[],
): Promise<AwsModelServer> {
  const router = new Router('account' in models ? [models] : models);
  let requests = 0;
  const server = createServer((request, response) => {
    const id = `00000000-0000-4000-8000-${String(++requests).padStart(12, '0')}`;
    reply(router, request, id).then(
      ({ status, contentType, body }) =>
        response
          .writeHead(status, { 'content-type': contentType, 'x-amzn-requestid': id })
          .end(body),
      () => response.destroy(),
    );
  });
  const { url, close } = await listenOnLoopback(server);
  return { endpoint: url, close };
}
