/**
 * Reads and writes objects without the SDK's middleware, which costs more CPU than a small file's bytes do. It goes
 * only where the SDK has just succeeded, with the SDK's credentials, and leaves every refusal to the SDK.
 */
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import aws4 from 'aws4';
import type * as Sdk from './s3-sdk.ts';

/** Other schemes, such as those of directory buckets and multi-region access points, stay with the SDK. */
const PLAIN_SIGNATURE = /^AWS4-HMAC-SHA256 Credential=[^/]+\/\d{8}\/([^/]+)\/s3\/aws4_request/;

export interface ObjectAddress {
  readonly Bucket: string;
  readonly Key: string;
}

export interface ObjectRequest {
  readonly method: 'GET' | 'PUT';
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: Uint8Array;
  readonly signal: AbortSignal;
}

export interface Agents {
  readonly httpAgent: http.Agent;
  readonly httpsAgent: https.Agent;
}

/** A request as the SDK has signed it. */
export interface SignedRequest {
  readonly protocol: string;
  readonly hostname: string;
  readonly port?: number;
  readonly path: string;
  readonly headers: Readonly<Record<string, string | undefined>>;
}

interface Route extends SignedRequest {
  readonly region: string;
}

export class S3Shortcut {
  /** By bucket. The path is what comes before a key. */
  private readonly routes: Map<string, Route> = new Map();

  constructor(
    private readonly client: Sdk.S3Client,
    private readonly agents: Agents,
  ) {}

  /** Call when the store has accepted a request of the SDK's. */
  learn({ Bucket, Key }: Partial<ObjectAddress>, request: SignedRequest): void {
    const region = PLAIN_SIGNATURE.exec(request.headers.authorization ?? '')?.[1];
    if (!Bucket || !Key || !region || !request.path.endsWith(`/${escapeKey(Key)}`)) return;
    const { protocol, hostname, port, headers } = request;
    const path = request.path.slice(0, -escapeKey(Key).length);
    this.routes.set(Bucket, { protocol, hostname, port, headers, path, region });
  }

  /** The reply if it is a success, and undefined if the request is for the SDK to make. */
  async send({ Bucket, Key }: ObjectAddress, request: ObjectRequest): Promise<IncomingMessage | undefined> {
    const route = this.routes.get(Bucket);
    if (route === undefined) return undefined;
    const reply = await this.exchange(route, route.path + escapeKey(Key), request);
    if (reply.statusCode === 200 || reply.statusCode === 206) return reply;
    reply.destroy();
    // The SDK follows redirects, renews tokens and corrects its clock. Until it succeeds, nothing is sent twice.
    this.routes.delete(Bucket);
    return undefined;
  }

  private async exchange(route: Route, path: string, request: ObjectRequest): Promise<IncomingMessage> {
    const { protocol, hostname, port, region } = route;
    const { method, body, signal } = request;
    const unsigned = {
      ...request.headers,
      Host: route.headers.host,
      'User-Agent': route.headers['user-agent'],
      ...(body && { 'Content-Length': String(body.length), 'Content-Type': 'application/octet-stream' }),
    };
    const credentials = await this.client.config.credentials();
    const { headers } = aws4.sign({ service: 's3', region, method, path, headers: unsigned }, credentials);
    const [transport, agent] =
      protocol === 'https:' ? [https, this.agents.httpsAgent] : [http, this.agents.httpAgent];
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

/** As the SDK does: all but letters, digits, `-._~` and the slashes. */
function escapeKey(key: string): string {
  const escapeCharacter = (character: string): string =>
    `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
  return encodeURIComponent(key)
    .replace(/[!'()*]/g, escapeCharacter)
    .replaceAll('%2F', '/');
}
