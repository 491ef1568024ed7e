import { waitFor } from '../../tools/stack/wait.ts';

/**
 * Polls until the condition neither throws nor returns `false`, and gives its value. So it may be a
 * predicate or hold `expect` calls. At the time limit, the last error is thrown.
 */
export async function eventually<T>(
  condition: () => T | false | Promise<T | false>,
  { timeoutMs = 60_000 }: { readonly timeoutMs?: number } = {},
): Promise<T> {
  let lastError: unknown;
  const probe = async (): Promise<{ value: T } | false> => {
    try {
      const value = await condition();
      lastError = undefined;
      return value !== false && { value };
    } catch (error) {
      lastError = error;
      return false;
    }
  };
  try {
    return (await waitFor(String(condition), probe, timeoutMs)).value;
  } catch (timeout) {
    throw lastError ?? timeout;
  }
}
