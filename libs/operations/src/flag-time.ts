import { parseValue, timeZoneNamed } from '@weir/columns';
import { badFlag } from './system.ts';

/** An ISO date or time, or `now`, rounded up to a millisecond. */
export function timeOfFlag(flag: string, text: string, timeZone: string, nowMs: number): number {
  if (text === 'now') return nowMs;
  const micros = parseValue({ kind: 'timestamp' }, String(text), { timeZone: timeZoneNamed(timeZone) });
  if (typeof micros === 'bigint') return Number((micros + 999n) / 1000n);
  throw badFlag('bad_time', flag, text, 'an ISO time such as 2026-03-01T12:00:00Z, or now');
}
