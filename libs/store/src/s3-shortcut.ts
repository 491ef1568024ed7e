/**
 * Makes the everyday requests without the SDK, which costs more CPU to load than a small job does, and more for each
 * request than a small file's bytes. It writes only where a request has succeeded, and leaves every refusal to the SDK.
 */
import { createHash } from 'node:crypto';
import http, { type IncomingMessage } from 'node:http';
import aws4 from 'aws4';
import type { Agents } from './s3-agents.ts';
import { escapeKey, escapeText, type Route } from './s3-routes.ts';

const NO_SUCH_KEY = '<Code>NoSuchKey</Code>';
/** Of a refusal, or a page of a listing. */
const MAX_TEXT_BYTES = 8 << 20;

export interface ObjectAddress {
  readonly Bucket: string;
  readonly Key: string;
}

export interface ShortRequest {
  readonly method: 'GET' | 'HEAD' | 'PUT' | 'DELETE';
  readonly query?: Readonly<Record<string, string | undefined>>;
  readonly headers?: Readonly<Record<string, string | undefined>>;
  readonly body?: Uint8Array;
  /** Of the body, if it is known already. */
  readonly sha256?: Uint8Array | undefined;
  readonly signal: AbortSignal;
}

/** Undefined means that the request is for the SDK to make. */
export type ShortReply = IncomingMessage | 'absent' | 'exists' | undefined;

export class S3Shortcut {
  /** By bucket. Undefined while the SDK has yet to find a way. */
  private readonly routes: Map<string, Route | undefined> = new Map();

  constructor(
    private readonly agents: Agents,
    private readonly firstRoute: (bucket: string) => Route | undefined,
  ) {}

  learn(bucket: string, route: Route): void {
    this.routes.set(bucket, route);
  }

  /** The caller reads a successful reply to a GET. Other replies have been read. */
  async send({ Bucket, Key }: ObjectAddress, request: ShortRequest): Promise<ShortReply> {
    if (!this.routes.has(Bucket)) this.routes.set(Bucket, this.firstRoute(Bucket));
    const route = this.routes.get(Bucket);
    if (!route || (!route.isProven && request.method !== 'GET')) return undefined;
    const reply = await answerOf(request, await this.exchange(route, Key, request));
    // The SDK follows redirects, renews tokens and corrects its clock. Until it succeeds, nothing is sent twice.
    if (reply === undefined) this.routes.set(Bucket, undefined);
    else route.isProven = true;
    return reply;
  }

  private async exchange(route: Route, key: string, request: ShortRequest): Promise<IncomingMessage> {
    const { protocol, hostname, port, region } = route;
    const { method, body, signal } = request;
    const query = definedIn(request.query).map(([name, value]) => `${name}=${escapeText(value)}`);
    const path = route.path + escapeKey(key) + (query.length > 0 ? `?${query.join('&')}` : '');
    const sha256 =
      request.sha256 ??
      createHash('sha256')
        .update(body ?? '')
        .digest();
    const unsigned = definedIn({
      ...request.headers,
      Host: route.host,
      'User-Agent': route.userAgent,
      'X-Amz-Content-Sha256': Buffer.from(sha256).toString('hex'),
      ...(body && { 'Content-Length': String(body.length), 'Content-Type': 'application/octet-stream' }),
    });
    const { headers } = aws4.sign(
      { service: 's3', region, method, path, headers: Object.fromEntries(unsigned) },
      await route.credentials(),
    );
    const [transport, agent] =
      protocol === 'https:'
        ? [await import('node:https'), await this.agents.httpsAgent()]
        : [http, this.agents.httpAgent];
    // An IPv6 address comes in brackets.
    const host = hostname.replace(/^\[|\]$/g, '');
    return new Promise((resolve, reject) => {
      transport
        .request({ host, port, method, path, headers, agent, signal }, resolve)
        .on('error', reject)
        .end(body);
    });
  }
}

async function answerOf({ method, query }: ShortRequest, reply: IncomingMessage): Promise<ShortReply> {
  const { statusCode: status = 0 } = reply;
  if (method === 'GET' && (status === 200 || status === 206)) return reply;
  // S3 may send an error in the body of a 200.
  if (method !== 'GET' && status >= 200 && status < 300)
    return (await textOf(reply)) === '' ? reply : undefined;
  if (status === 404 && !query && (method === 'GET' || method === 'HEAD')) {
    // The bucket may be what is missing, which only a GET tells.
    const text = await textOf(reply);
    return method === 'HEAD' || text?.includes(NO_SUCH_KEY) ? 'absent' : undefined;
  }
  // This also closes the socket, on which MinIO would reset the next request after a 412.
  reply.destroy();
  return status === 412 && method === 'PUT' ? 'exists' : undefined;
}

/** Undefined if it is too long. */
export async function textOf(reply: IncomingMessage): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  for await (const chunk of reply as AsyncIterable<Buffer>) {
    sizeBytes += chunk.length;
    if (sizeBytes > MAX_TEXT_BYTES) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

function definedIn(values: ShortRequest['headers'] = {}): [string, string][] {
  return Object.entries(values).filter((entry): entry is [string, string] => entry[1] !== undefined);
}
