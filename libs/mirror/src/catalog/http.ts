import { messageOf, WeirError } from '@weir/runtime';
import * as z from 'zod';
import { parseJson } from '../format/metadata.ts';

const TIMEOUT_MS = 30_000;
const MAX_REPLY_BYTES = 64 << 20;
const MAX_QUOTED_CHARACTERS = 300;

export interface HttpRequest {
  readonly method: 'GET' | 'POST';
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | undefined;
}

export interface HttpReply {
  readonly status: number;
  /** Undefined if it is not JSON. */
  readonly body: unknown;
}

const errorReply = z.object({ error: z.union([z.string(), z.object({ message: z.string() })]) });

/** Follows no redirect, which could take a credential elsewhere. */
export async function send({ url, ...request }: HttpRequest): Promise<HttpReply> {
  // fetch would refuse these too, in a message that quotes them.
  if (url.username || url.password || Object.values(request.headers).some((text) => /[^ -~]/.test(text))) {
    const message = `The credentials for ${url.origin} are in its URL, or hold a character that no header can`;
    throw new WeirError('usage', 'catalog_refused', message, { hint: 'Check iceberg.catalog.' });
  }
  const chunks: Uint8Array[] = [];
  let status: number;
  try {
    const response = await fetch(url, {
      ...request,
      redirect: 'manual',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    status = response.status;
    let length = 0;
    for await (const chunk of response.body ?? []) {
      length += chunk.length;
      if (length > MAX_REPLY_BYTES) throw new Error(`its reply has more than ${MAX_REPLY_BYTES} bytes`);
      chunks.push(chunk);
    }
  } catch (error) {
    const reason = messageOf((error as Error).cause ?? error) || messageOf(error);
    throw new WeirError('transient', 'catalog_unavailable', `No answer from ${url.origin}: ${reason}`, {
      hint: 'If this lasts, check iceberg.catalog.',
    });
  }
  try {
    return { status, body: parseJson(Buffer.concat(chunks).toString()) };
  } catch {
    return { status, body: undefined };
  }
}

/** The error for a reply other than those expected. A proxy before a restarting server may even say 200. */
export function unexpected({ status, body }: HttpReply, origin: string, wish: string): WeirError {
  const error = errorReply.safeParse(body).data?.error;
  const said = (typeof error === 'object' ? error.message : error)?.slice(0, MAX_QUOTED_CHARACTERS);
  const message = `${origin} answered ${status} when asked to ${wish}${said ? `: ${said}` : ''}`;
  if (status < 300 || status >= 500 || status === 408 || status === 429)
    return new WeirError('transient', 'catalog_unavailable', message);
  return new WeirError('failed', 'catalog_refused', message, {
    hint: 'Check iceberg.catalog, and that the account may create and update this table at its own location.',
  });
}
