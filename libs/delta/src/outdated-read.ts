import { hasCode } from '@weir/runtime';
import type { Snapshot } from './snapshot.ts';

/**
 * A snapshot reads its files late, and VACUUM or log clean-up may have taken one by then. That is worth another
 * try only if loading the table again gives a different snapshot.
 */
export async function isOutdatedRead(
  error: unknown,
  read: Snapshot | undefined,
  loadAgain: () => Promise<Snapshot | undefined>,
): Promise<boolean> {
  return (hasCode(error, 'missing_file') || hasCode(error, 'log_changed')) && (await loadAgain()) !== read;
}
