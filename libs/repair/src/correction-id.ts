import type { Random } from '@weir/clock';
import { type CorrectionId, correctionCount, hashAsEntryValue, type Txns } from '@weir/ledger';

/** For the correction that follows those in `txns`. Rivals for that place stage under different names. */
export function nextCorrectionId(txns: Txns, random: Random): CorrectionId {
  return { sequence: correctionCount(txns) + 1n, fileId: hashAsEntryValue(random.uuid()) };
}
