import { readFileSync } from 'node:fs';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import type { RequestOptions } from 'node:https';
import type { SchemaRegistryConfig } from '@weir/config';
import { messageOf, WeirError } from '@weir/runtime';

const MAX_REPLY_BYTES = 16 << 20;

export interface Reply {
  readonly status: number;
  /** Undefined if it is not JSON. */
  readonly body: unknown;
}

interface JsonRequest {
  readonly headers: Readonly<Record<string, string>>;
  /** `user:password` */
  readonly auth?: string | undefined;
  /** Makes it a POST. */
  readonly body?: string;
  readonly ssl?: SchemaRegistryConfig['ssl'];
  readonly timeoutMs: number;
}

/** A client error that asking again will not cure. */
export function isRefusal(status: number): boolean {
  return status >= 400 && status < 500 && status !== 408 && status !== 429;
}

/** Read for each request, so that a renewed certificate needs no restart. */
function tlsOptions(ssl: SchemaRegistryConfig['ssl']): RequestOptions {
  const read = (path: string | undefined): Buffer | undefined =>
    path === undefined ? undefined : readFileSync(path);
  try {
    return { ca: read(ssl?.caFile), cert: read(ssl?.certFile), key: read(ssl?.keyFile) };
  } catch (error) {
    throw new WeirError(
      'usage',
      'bad_tls_file',
      `Cannot read a file of schemaRegistry.ssl: ${messageOf(error)}`,
    );
  }
}

/** Rejects with a plain error if no whole reply comes in time. Follows no redirect, which could leak the password. */
export async function requestJson(
  address: string,
  { headers, auth, body, ssl, timeoutMs }: JsonRequest,
): Promise<Reply> {
  const url = new URL(address);
  const isTls = url.protocol === 'https:';
  const options: RequestOptions = {
    ...(isTls && tlsOptions(ssl)),
    ...(auth !== undefined && { auth }),
    method: body === undefined ? 'GET' : 'POST',
    headers,
    signal: AbortSignal.timeout(timeoutMs),
  };
  // TLS is costly to load, and every command would pay for it.
  const request = isTls ? (await import('node:https')).request : httpRequest;
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, options, resolve).on('error', reject).end(body);
  });
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    length += chunk.length;
    if (length > MAX_REPLY_BYTES) throw new Error(`the reply has more than ${MAX_REPLY_BYTES} bytes`);
    chunks.push(chunk);
  }
  const status = response.statusCode ?? 0;
  try {
    return { status, body: JSON.parse(Buffer.concat(chunks).toString()) };
  } catch {
    return { status, body: undefined };
  }
}
