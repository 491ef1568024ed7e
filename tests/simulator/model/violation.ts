/** A broken promise. */
export class Violation extends Error {
  constructor(
    readonly rule: string,
    message: string,
    cause?: unknown,
  ) {
    super(message, { cause });
  }
}
