import { once } from 'node:events';
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  request,
  type ServerResponse,
} from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { LOOPBACK, portOf } from '../../tools/stack/ports.ts';
import { cleanUpLater } from './clean-up.ts';
import { s3Endpoint } from './needs.ts';

export interface S3Request {
  readonly method: string;
  /** `/bucket/key`, decoded. */
  readonly path: string;
  readonly query: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
}

export type Match = { readonly method?: string; readonly path?: RegExp } | ((request: S3Request) => boolean);

/** The PUT that claims a table version. */
export const COMMIT_PUT: Match = { method: 'PUT', path: /\/_delta_log\/\d{20}\.json$/ };

/**
 * MinIO carries the request out, and then:
 * - `drop-reply`: the connection is reset.
 * - `500-after-saving`: the client gets InternalError.
 * - `stall-body`: the client gets the headers and half of the body (nothing, if it is empty), then silence.
 *
 * MinIO never sees the request:
 * - `drop-request`: the connection is reset.
 * - `409`, `503`: ConditionalRequestConflict, SlowDown.
 *
 * `{ delayMs }` forwards it late, even if the client has gone by then.
 */
export type Fault =
  | 'drop-reply'
  | '500-after-saving'
  | 'stall-body'
  | 'drop-request'
  | '409'
  | '503'
  | { readonly delayMs: number };

export interface Injection {
  /** How many requests it has hit: assert on this, or the test may prove nothing. */
  readonly hits: number;
  cancel(): void;
}

export interface Hold {
  /** Resolves when a request is being held. */
  readonly reached: Promise<S3Request>;
  /** Lets it go on, even if the client has gone. Resolves once MinIO has answered. */
  release(): Promise<void>;
}

interface Reply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

interface Exchange {
  readonly request: S3Request;
  readonly response: ServerResponse;
  forward(): Promise<Reply>;
}

interface Rule {
  readonly match: Match;
  readonly handle: (exchange: Exchange) => Promise<void>;
  remaining: number;
  hits: number;
}

/** Stands in front of MinIO. A request takes the first rule that matches it and has uses left. */
export class S3Proxy {
  /** Every request so far. */
  readonly requests: S3Request[] = [];
  private readonly rules: Rule[] = [];

  constructor(
    readonly endpoint: string,
    private readonly targetPort: number,
  ) {}

  /** Applies the fault to the next `times` requests that match; `Infinity` for all of them. */
  inject(match: Match, fault: Fault, times = 1): Injection {
    const rule: Rule = {
      match,
      handle: (exchange) => applyFault(fault, exchange),
      remaining: times,
      hits: 0,
    };
    this.rules.push(rule);
    return {
      get hits() {
        return rule.hits;
      },
      cancel: () => {
        rule.remaining = 0;
      },
    };
  }

  /** Holds the next request that matches, either before MinIO sees it or after. */
  hold(match: Match, what: 'request' | 'reply' = 'request'): Hold {
    const reached = deferred<S3Request>();
    const released = deferred<void>();
    let answered: Promise<Reply> | undefined;
    const handle = async (exchange: Exchange): Promise<void> => {
      answered = what === 'request' ? released.promise.then(exchange.forward) : exchange.forward();
      if (what === 'reply') await answered;
      reached.resolve(exchange.request);
      const [reply] = await Promise.all([answered, released.promise]);
      send(exchange.response, reply);
    };
    this.rules.push({ match, handle, remaining: 1, hits: 0 });
    const release = async (): Promise<void> => {
      released.resolve();
      await answered;
    };
    return { reached: reached.promise, release };
  }

  /** Forgets every rule that has uses left. */
  heal(): void {
    this.rules.length = 0;
  }

  async serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = new URL(incoming.url!, this.endpoint);
    const body = await buffer(incoming);
    const { method = 'GET', headers } = incoming;
    const seen: S3Request = {
      method,
      path: decodeURIComponent(url.pathname),
      query: url.searchParams,
      headers,
    };
    this.requests.push(seen);
    const forward = (): Promise<Reply> => forwardTo(this.targetPort, incoming, body);
    const rule = this.rules.find(({ match, remaining }) => remaining > 0 && matches(match, seen));
    if (!rule) return send(response, await forward());
    rule.remaining--;
    rule.hits++;
    await rule.handle({ request: seen, response, forward });
  }
}

export async function startS3Proxy(target: string = s3Endpoint()): Promise<S3Proxy> {
  const server = createServer({ keepAliveTimeout: 600_000 });
  await once(server.listen(0, LOOPBACK), 'listening');
  const proxy = new S3Proxy(`http://${LOOPBACK}:${(server.address() as AddressInfo).port}`, portOf(target));
  server.on('request', (incoming, response) =>
    proxy.serve(incoming, response).catch(() => response.destroy()),
  );
  cleanUpLater(() => server.close().closeAllConnections());
  return proxy;
}

function matches(match: Match, seen: S3Request): boolean {
  if (typeof match === 'function') return match(seen);
  return (match.method ?? seen.method) === seen.method && (match.path?.test(seen.path) ?? true);
}

async function applyFault(fault: Fault, { response, forward }: Exchange): Promise<void> {
  if (typeof fault === 'object') {
    await sleep(fault.delayMs);
    return send(response, await forward());
  }
  switch (fault) {
    case '409':
      return send(response, errorReply(409, 'ConditionalRequestConflict'));
    case '503':
      return send(response, errorReply(503, 'SlowDown'));
    case 'drop-request':
      return void response.destroy();
    case 'drop-reply':
      await forward();
      return void response.destroy();
    case '500-after-saving':
      await forward();
      return send(response, errorReply(500, 'InternalError'));
    case 'stall-body': {
      const { status, headers, body } = await forward();
      if (body.length > 0) response.writeHead(status, headers).write(body.subarray(0, body.length >> 1));
    }
  }
}

/** The Host header goes on unchanged, because the signature covers it. */
async function forwardTo(port: number, incoming: IncomingMessage, body: Buffer): Promise<Reply> {
  const { expect: _expect, connection: _connection, ...headers } = incoming.headers;
  const outgoing = request({
    host: LOOPBACK,
    port,
    method: incoming.method,
    path: incoming.url,
    headers,
    agent: false,
  });
  // MinIO may answer and hang up before it has read the whole body.
  outgoing.on('error', () => undefined).end(body);
  const [answer] = (await once(outgoing, 'response')) as [IncomingMessage];
  const { connection: _close, ...replyHeaders } = answer.headers;
  return { status: answer.statusCode!, headers: replyHeaders, body: await buffer(answer) };
}

function errorReply(status: number, code: string): Reply {
  const body = Buffer.from(`<Error><Code>${code}</Code><Message>Injected fault</Message></Error>`);
  return { status, headers: { 'content-type': 'application/xml' }, body };
}

function send(response: ServerResponse, { status, headers, body }: Reply): void {
  response.writeHead(status, headers).end(body);
}

function deferred<T>(): { promise: Promise<T>; resolve: (value: T) => void } {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}
