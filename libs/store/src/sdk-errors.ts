/** What can be told from an error of any cloud's SDK. */

interface SdkError {
  /** AWS */
  readonly $metadata?: { readonly httpStatusCode?: number };
  /** Azure */
  readonly statusCode?: number;
  /** Google */
  readonly status?: number;
}

export function statusOf(error: unknown): number | undefined {
  const { $metadata, statusCode, status } = error as SdkError;
  return $metadata?.httpStatusCode ?? statusCode ?? status;
}

/** `code` is that of a Node.js error. */
export function isTlsFailure(code: string): boolean {
  return /CERT|^UNABLE_TO_VERIFY|^EPROTO$|^ERR_SSL_WRONG/.test(code);
}
