/** Requests to a REST catalog, and the errors that they end in. */
import {
  type HttpReply,
  type HttpRequest,
  isRefusal,
  messageOf,
  requestJson,
  WeirError,
} from '@weir/runtime';
import * as z from 'zod';
import { parseJson } from '../format/metadata.ts';

export const CATALOG_TIMEOUT_MS = 30_000;
const MAX_REPLY_BYTES = 64 << 20;
const MAX_QUOTED_CHARACTERS = 300;

const errorReply = z.object({ error: z.union([z.string(), z.object({ message: z.string() })]) });

export async function send(request: HttpRequest): Promise<HttpReply> {
  const { url, headers } = request;
  if (url.username || url.password || Object.values(headers).some((text) => /[^ -~]/.test(text))) {
    const message = `The credentials for ${url.origin} are in its URL, or hold a character that no header can`;
    throw new WeirError('usage', 'catalog_refused', message, { hint: 'Check iceberg.catalog.' });
  }
  const options = { timeoutMs: CATALOG_TIMEOUT_MS, maxBytes: MAX_REPLY_BYTES, parse: parseJson };
  return requestJson(request, options).catch((error: unknown) => {
    throw catalogError(`No answer from ${url.origin}: ${messageOf(error)}`, 0);
  });
}

/** The error for a reply other than those expected. */
export function unexpected({ status, body }: HttpReply, origin: string, wish: string): WeirError {
  const error = errorReply.safeParse(body).data?.error;
  const said = (typeof error === 'object' ? error.message : error)?.slice(0, MAX_QUOTED_CHARACTERS);
  return catalogError(`${origin} answered ${status} when asked to ${wish}${said ? `: ${said}` : ''}`, status);
}

/** The status is 0 if no reply came. A proxy before a restarting server may even say 200. */
export function catalogError(message: string, status: number): WeirError {
  const isRedirect = status >= 300 && status < 400;
  if (!isRedirect && !isRefusal(status)) {
    const hint = status === 0 ? 'If this lasts, check iceberg.catalog.' : undefined;
    return new WeirError('transient', 'catalog_unavailable', message, { hint });
  }
  return new WeirError('failed', 'catalog_refused', message, {
    hint: 'Check iceberg.catalog, and that the account may create and update this table at its own location.',
  });
}
