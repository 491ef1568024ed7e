import { type CorrectionId, hashAsEntryValue } from '@weir/ledger';
import type { Random } from '@weir/runtime';

/** For the correction that follows so many others. Rivals for that place stage under different names. */
export function correctionAfter(count: bigint, random: Random): CorrectionId {
  return { sequence: count + 1n, fileId: hashAsEntryValue(random.uuid()) };
}
