import { describe, it } from 'vitest';
import { MissingPrerequisite, withMissingNote } from '../../tools/stack/index.ts';

/** `describe` for a suite that needs installs, whose results its body gets. Without them `npm test` lists it as skipped. */
export async function describeWithInstalled<T>(
  installs: readonly Promise<T>[],
  name: string,
  body: (...installed: T[]) => void,
): Promise<void> {
  try {
    const installed = await Promise.all(installs);
    describe(name, () => body(...installed));
  } catch (error) {
    if (!(error instanceof MissingPrerequisite)) throw error;
    describe(withMissingNote(name, `${error.message}\n${error.hint}`), () => {
      it.runIf(false)('the whole suite', () => undefined);
    });
  }
}
