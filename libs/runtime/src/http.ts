/** The HTTP client for schema registries, catalogs and token endpoints. Unlike `fetch`, it takes TLS options. */
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { SecureContextOptions } from 'node:tls';
import { messageOf } from './weir-error.ts';

const MAX_REPLY_BYTES = 16 << 20;

export interface HttpRequest {
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  /** Makes it a POST. */
  readonly body?: string | undefined;
  /** `user:password` */
  readonly auth?: string | undefined;
  readonly tls?: SecureContextOptions | undefined;
}

export interface ReplyOptions {
  readonly timeoutMs: number;
  readonly maxBytes?: number;
  readonly parse?: (text: string) => unknown;
}

export interface HttpReply {
  readonly status: number;
  /** Undefined if it is not JSON. */
  readonly body: unknown;
}

/** A client error that asking again will not cure. */
export function isRefusal(status: number): boolean {
  return status >= 400 && status < 500 && status !== 408 && status !== 429;
}

/** Rejects with a plain error if no whole reply comes in time. Follows no redirect, which could leak a credential. */
export async function requestJson(
  { url, headers, body, auth, tls }: HttpRequest,
  { timeoutMs, maxBytes = MAX_REPLY_BYTES, parse = JSON.parse }: ReplyOptions,
): Promise<HttpReply> {
  const signal = AbortSignal.timeout(timeoutMs);
  const options = {
    ...tls,
    ...(auth !== undefined && { auth }),
    method: body === undefined ? 'GET' : 'POST',
    // Some gateways refuse a request that names no client.
    headers: { 'user-agent': 'weir', ...headers },
    signal,
  };
  const request = url.protocol === 'https:' ? httpsRequest : httpRequest;
  let bytes: Buffer;
  let response: IncomingMessage;
  try {
    response = await new Promise((resolve, reject) => {
      request(url, options, resolve).on('error', reject).end(body);
    });
    bytes = await readReply(response, maxBytes);
  } catch (cause) {
    // When every address of a host refuses the connection, the error has a code and no message.
    const reason = messageOf(cause) || (cause as NodeJS.ErrnoException).code;
    throw new Error(signal.aborted ? `no reply in ${timeoutMs} ms` : reason, { cause });
  }
  const status = response.statusCode ?? 0;
  try {
    return { status, body: parse(bytes.toString()) };
  } catch {
    return { status, body: undefined };
  }
}

/** The whole body of a reply, unless it is longer than `maxBytes`. */
export async function readReply(body: AsyncIterable<Buffer>, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of body) {
    length += chunk.length;
    if (length > maxBytes) throw new Error(`the reply has more than ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
