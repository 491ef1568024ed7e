/**
 * What the caller should do about an error.
 *
 * - `transient`: a passing fault of the broker, store or network. Try again; a write may have landed.
 * - `failed`: damaged data, or a refusal that trying again will not change.
 * - `usage`: a mistake in the config or on the command line.
 * - `stop`: going on could lose or repeat rows, so an operator must decide.
 */
export type ErrorKind = 'transient' | 'failed' | 'usage' | 'stop';

export interface ErrorDetails {
  /** The next move: a command to run or a setting to change. */
  readonly hint?: string | undefined;
  readonly cause?: unknown;
}

/** An error that Weir expects and explains. Any other error is a bug, and only those print a stack. */
export class WeirError extends Error {
  override readonly name: string = 'WeirError';
  readonly hint: string | undefined;

  constructor(
    readonly kind: ErrorKind,
    /** Stable and in snake case, for logs, metrics and tests. */
    readonly code: string,
    message: string,
    details: ErrorDetails = {},
  ) {
    super(message, { cause: details.cause });
    this.hint = details.hint;
  }
}

const EXIT_CODES: Record<ErrorKind, number> = { transient: 1, failed: 1, usage: 2, stop: 3 };

export function exitCodeOf(error: unknown): number {
  return error instanceof WeirError ? EXIT_CODES[error.kind] : 1;
}

export function isTransient(error: unknown): error is WeirError {
  return error instanceof WeirError && error.kind === 'transient';
}

export function hasCode(error: unknown, code: string): error is WeirError {
  return error instanceof WeirError && error.code === code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A failure that comes with the whole report, such as an audit that found faults. */
export class ReportError<T = unknown> extends WeirError {
  constructor(
    { kind, code, message, hint }: Pick<WeirError, 'kind' | 'code' | 'message'> & ErrorDetails,
    readonly report: T,
  ) {
    super(kind, code, message, { hint });
  }
}
