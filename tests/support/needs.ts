import { describe, inject, it } from 'vitest';
import { withMissingNote } from '../../tools/stack/missing-note.ts';
import type { Part, Stack } from '../../tools/stack/stack.ts';

declare module 'vitest' {
  export interface ProvidedContext {
    stack: Stack;
  }
}

/** `describe` for a suite that needs parts of the stack. Without them it is skipped, and `npm test` lists it. */
export function describeWith(needs: readonly Part[], name: string, body: () => void | Promise<void>): void {
  const reasons = needs.flatMap((part) => inject('stack').missing[part] ?? []);
  if (reasons.length === 0) {
    describe(name, body);
    return;
  }
  // The body is left unread, since it may ask for an address at once.
  describe(withMissingNote(name, reasons.join('\n')), () => {
    it.runIf(false)('the whole suite', () => undefined);
  });
}

function addressOf(part: Part): string {
  const address = inject('stack')?.[part];
  if (address) return address;
  throw new Error(`There is no ${part} here. Put the suite under tests/, in describeWith(['${part}'], ...).`);
}

/** The shared broker's `host:port`. */
export const kafkaBrokers = (): string => addressOf('kafka');
/** MinIO's URL. */
export const s3Endpoint = (): string => addressOf('minio');
export const chromiumPath = (): string => addressOf('chromium');
export const pythonPath = (): string => addressOf('python');
