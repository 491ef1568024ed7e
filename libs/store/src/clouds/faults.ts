import { messageOf, WeirError } from '@weir/runtime';
import { isTlsFailure, statusOf } from '../sdk-errors.ts';
import type { Bucket, Refusal } from './bucket.ts';

const REASONS: Readonly<Record<Refusal, string>> = {
  store_credentials: 'the store rejects the credentials',
  store_denied: 'access is denied',
  no_such_bucket: 'the bucket or container does not exist',
  store_refused: 'the store refuses',
};

/** The credential chain gave no token, so the store was never asked. */
export class NoToken extends Error {
  static from(cause: unknown): never {
    throw new NoToken(messageOf(cause), { cause });
  }
}

/** `doing` reads like "read gs://lake/clicks/a.parquet". `hasAnswered`: this bucket has worked before. */
export function explainFault(cause: unknown, bucket: Bucket, doing: string, hasAnswered: boolean): WeirError {
  if (cause instanceof WeirError) return cause;
  const { code = '' } = cause as { code?: unknown };
  // The query of a URL may hold a signature.
  const text = messageOf(cause).replace(/(https?:\/\/[^\s?]*)\?\S*/g, '$1');
  const lines = text.split(cause instanceof NoToken ? '\0' : '\n');
  const detail = lines[0]!.replace(/\s+/g, ' ').trim().slice(0, 600) || String(code);
  const failed = (kind: string, reason: string, hint: string): WeirError =>
    new WeirError('failed', kind, `Cannot ${doing}: ${reason} (${detail})`, { cause, hint });

  // A chain that has worked before is only failing to renew its token.
  if (cause instanceof NoToken && !hasAnswered)
    return failed('store_credentials', 'no credentials could be had', bucket.hints.store_credentials);
  if (isTlsFailure(String(code))) {
    const hint =
      "Check the endpoint's scheme, and name a private certificate authority in NODE_EXTRA_CA_CERTS.";
    return failed('store_tls', 'TLS failed', hint);
  }
  const refusal = bucket.refusalOf(cause);
  if (refusal) return failed(refusal, REASONS[refusal], bucket.hints[refusal]);
  const status = statusOf(cause);
  const reason = status === undefined ? detail : `HTTP ${status} (${detail.slice(0, 200)})`;
  return new WeirError('transient', 'store_unavailable', `Cannot ${doing}: ${reason}`, { cause });
}
