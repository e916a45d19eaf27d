import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { ApiError, hasStatus } from '../ports.js';
import type { Access } from './access.js';

const DEFAULT_TIMEOUT_MS = 10_000;

export interface ApiRequest {
  method?: string;
  path: string;
  query?: Record<string, string>;
  body?: object;
  contentType?: string;
  /** For the whole exchange: a connection that dies silently ends no other way. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** JSON over HTTP to the API server. */
export class ApiClient {
  readonly #transport: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(private readonly access: Access) {
    this.#transport = access.server.startsWith('http:') ? http : https;
    // An idle connection is closed before a load balancer on the way drops it unannounced.
    this.#agent = new this.#transport.Agent({ keepAlive: true, timeout: 30_000 });
  }

  json<Result>(request: ApiRequest): Promise<Result> {
    return this.#exchange(request, async (response) => JSON.parse(await text(response)));
  }

  /** Undefined if there is no such object. */
  async jsonIfPresent<Result>(request: ApiRequest): Promise<Result | undefined> {
    try {
      return await this.json<Result>(request);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  /** Calls back with each line of a streamed answer, and resolves when the server ends it. */
  stream(request: ApiRequest, onOpen: () => void, onLine: (line: string) => void): Promise<void> {
    return this.#exchange(request, async (response) => {
      onOpen();
      let rest = '';
      for await (const chunk of response) {
        const lines = (rest + chunk).split('\n');
        rest = lines.pop() ?? '';
        for (const line of lines) if (line) onLine(line);
      }
    });
  }

  close(): void {
    this.#agent.destroy();
  }

  async #exchange<Result>(
    { method = 'GET', path, query, body, contentType, timeoutMs, signal }: ApiRequest,
    read: (response: IncomingMessage) => Promise<Result>,
  ): Promise<Result> {
    const options = await this.access.requestOptions();
    signal?.throwIfAborted();
    const url = new URL(this.access.server + path);
    url.search = new URLSearchParams(query).toString();
    const request = this.#transport.request(url, {
      agent: this.#agent,
      ...options,
      method,
      headers: {
        ...options.headers,
        Accept: 'application/json',
        'Content-Type': contentType ?? 'application/json',
        'User-Agent': 'fairlead-forwarder',
      },
    });

    let timedOut = false;
    const abort = (): void => void request.destroy(new Error('the request was cancelled'));
    const timer = setTimeout(() => {
      timedOut = true;
      abort();
    }, timeoutMs ?? DEFAULT_TIMEOUT_MS);
    signal?.addEventListener('abort', abort);
    try {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        request.on('response', resolve).on('error', reject);
        request.end(body && JSON.stringify(body));
      });
      response.setEncoding('utf8');
      const status = response.statusCode ?? 0;
      if (status >= 300) throw new ApiError(status, messageOf(status, await text(response)));
      return await read(response);
    } catch (cause) {
      if (!timedOut) throw cause;
      // The idle connections have most likely died the same way.
      for (const socket of Object.values(this.#agent.freeSockets).flat()) socket?.destroy();
      throw new Error(`the API server did not answer ${method} ${path} in time`, { cause });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
    }
  }
}

function messageOf(status: number, body: string): string {
  try {
    return `${status}: ${JSON.parse(body).message}`;
  } catch {
    return `${status}: ${body.slice(0, 200)}`;
  }
}
