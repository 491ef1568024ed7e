import { messageOf, WeirError } from '@weir/runtime';
import { isTlsFailure, statusOf } from './sdk-errors.ts';

interface SdkError {
  readonly name?: string;
  readonly code?: string;
}

const BAD_CREDENTIALS = new Set(['InvalidAccessKeyId', 'SignatureDoesNotMatch', 'InvalidToken']);
const EXPIRED_CREDENTIALS = ['ExpiredToken', 'TokenRefreshRequired'];
const DYNAMODB_BAD_CREDENTIALS = [
  'UnrecognizedClientException',
  'InvalidSignatureException',
  'ExpiredTokenException',
];
const WRONG_REGION = new Set(['PermanentRedirect', 'AuthorizationHeaderMalformed']);
const PASSING_STATUSES = new Set([408, 409, 429, 499]);
/** Sent with a 4xx, yet the next attempt can succeed: tokens are renewed, and the SDK corrects its clock. */
const PASSING_NAMES = new Set([
  ...EXPIRED_CREDENTIALS,
  'BadDigest',
  'IncompleteBody',
  'RequestTimeout',
  'RequestTimeTooSkewed',
  'SlowDown',
  'XAmzContentSHA256Mismatch',
]);

export function nameOf(error: unknown): string {
  const { code, name } = error as SdkError;
  return code ?? name ?? '';
}

export function refusesCredentials(error: unknown): boolean {
  return [...BAD_CREDENTIALS, ...EXPIRED_CREDENTIALS, ...DYNAMODB_BAD_CREDENTIALS].includes(nameOf(error));
}

/** `doing` reads like "read s3://lake/clicks/a.parquet". `hasAnswered`: these options have worked before. */
export function explainS3Error(cause: unknown, doing: string, hasAnswered: boolean): WeirError {
  if (cause instanceof WeirError) return cause;
  const status = statusOf(cause);
  const name = nameOf(cause);
  const detail = (messageOf(cause).split('\n')[0] ?? '').slice(0, 600) || name;
  const failed = (code: string, reason: string, hint: string): WeirError =>
    new WeirError('failed', code, `Cannot ${doing}: ${reason}`, { cause, hint });
  const credentialsHint = 'Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.';

  // A provider that has worked before is only failing to renew them.
  if (name === 'CredentialsProviderError' && !hasAnswered) {
    return failed('store_credentials', 'no AWS credentials were found', credentialsHint);
  }
  if (BAD_CREDENTIALS.has(name)) {
    return failed('store_credentials', `the store rejects the credentials (${name})`, credentialsHint);
  }
  if (name === 'NoSuchBucket') {
    return failed(
      'no_such_bucket',
      'the bucket does not exist',
      'Create the bucket, or correct the location.',
    );
  }
  if (isTlsFailure(name)) {
    const hint =
      "Check the endpoint's scheme, and give a private certificate authority as storage.s3.ssl.ca.";
    return failed('store_tls', `TLS failed (${detail})`, hint);
  }
  if (WRONG_REGION.has(name) || status === 301) {
    return failed('store_region', 'the bucket is in another region', 'Set storage.s3.region.');
  }
  const isRefusal = status !== undefined && status >= 300 && (status < 500 || status === 501);
  if (!isRefusal || PASSING_STATUSES.has(status) || PASSING_NAMES.has(name)) {
    const reason = status !== undefined && status >= 300 ? `HTTP ${status} (${name})` : detail;
    return new WeirError('transient', 'store_unavailable', `Cannot ${doing}: ${reason}`, { cause });
  }
  if (status === 401 || status === 403) {
    const hint =
      'The credentials need s3:ListBucket, s3:GetObject, s3:PutObject and s3:DeleteObject there. A bucket policy may also demand storage.s3.serverSideEncryption.';
    return failed('store_denied', `access is denied (${name}: ${detail})`, hint);
  }
  const hint = 'Check that storage.s3.endpoint is the address of an S3 API.';
  return failed('store_refused', `HTTP ${status} (${name}: ${detail})`, hint);
}
