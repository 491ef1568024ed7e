import { onTestFinished, TestRunner } from 'vitest';

const fileCleanUps: (() => unknown)[] = [];

/**
 * Runs when the current test ends, last registered first. Outside a test (in `beforeAll`), and among
 * concurrent tests, where the current one is not known, it runs when the file ends.
 */
export function cleanUpLater(cleanUp: () => unknown): void {
  const test = TestRunner.getCurrentTest();
  if (test && !test.concurrent) onTestFinished(async () => void (await cleanUp()));
  else fileCleanUps.push(cleanUp);
}

export async function cleanUpFile(): Promise<void> {
  const failures: unknown[] = [];
  for (const cleanUp of fileCleanUps.splice(0).reverse()) {
    await Promise.resolve()
      .then(cleanUp)
      .catch((error: unknown) => failures.push(error));
  }
  if (failures.length > 0) throw new AggregateError(failures, 'Clean-up failed');
}
