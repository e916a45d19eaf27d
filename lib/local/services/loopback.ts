import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { AwsError, ensure } from '../aws/errors.js';

export const LOOPBACK = '127.0.0.1';
export const LOCAL_CREDENTIALS = { accessKeyId: 'local', secretAccessKey: 'local' };

export interface LocalServer {
  url: string;
  close(): Promise<void>;
}

/** Explicit in every respect, so that the SDK consults no profile and no metadata service. */
export function localClientConfig(endpoint: string, region: string) {
  return {
    endpoint,
    region,
    credentials: { ...LOCAL_CREDENTIALS },
    defaultsMode: 'standard',
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
  } as const;
}

export async function listenOnLoopback(server: Server): Promise<LocalServer> {
  // The default of five seconds races with the SDK's reuse of idle connections.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, LOOPBACK), 'listening');
  return {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    close: () =>
      new Promise((resolve, reject) => {
        server.close((error) => (error ? reject(error) : resolve()));
        server.closeAllConnections();
      }),
  };
}

/** Serves AWS's JSON protocol, in which a header names the operation. */
export function serveJsonApi<Input>(
  operations: Record<string, (input: Input) => object>,
): Promise<LocalServer> {
  const server = createServer(async (request, response) => {
    const name = String(request.headers['x-amz-target']).replace(/^.*\./, '');
    const operation = Object.hasOwn(operations, name) ? operations[name] : undefined;
    response.setHeader('content-type', 'application/x-amz-json-1.1');
    try {
      ensure(operation, 'UnknownOperationException', `${name} is not served here`);
      response.end(JSON.stringify(operation((await json(request)) as Input)));
    } catch (error) {
      const { code, detail } =
        error instanceof AwsError
          ? error
          : new AwsError('SerializationException', (error as Error).message);
      response.writeHead(400).end(JSON.stringify({ __type: code, message: detail }));
    }
  });
  return listenOnLoopback(server);
}
