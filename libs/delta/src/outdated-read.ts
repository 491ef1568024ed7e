import { hasCode } from './log/log-errors.ts';

/**
 * A snapshot reads its files late, and VACUUM or log clean-up may have taken one by then. That is worth another
 * try only if loading the table again gives a different snapshot.
 */
export function mayBeOutdatedRead(error: unknown): boolean {
  return hasCode(error, 'missing_file') || hasCode(error, 'log_changed');
}
