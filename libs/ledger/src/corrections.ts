/**
 * A replay or a restore changes which records are dead letters. Like new dead letters, that correction is
 * staged, named by the main commit, and then applied to the dead-letter table. A table has one slot for it.
 */
import type { LedgerChange } from './entries.ts';
import { FAMILIES, type Ledger, type LedgerKey } from './families.ts';
import { fileEntryOf, takeSlot } from './outbox.ts';

/** Counts corrections. The dead-letter table keeps the same entry for the last one that it took. */
export const CORRECTION_SLOT: LedgerKey = FAMILIES.corrections.key({});

/** In the dead-letter table, once a correction has been given up: some of its records may be rows already. */
export const LOST_CORRECTION: LedgerKey = FAMILIES.lostCorrection.key({});

/** Out of VACUUM's reach. Whoever applies a correction deletes what was staged up to its sequence number. */
export const CORRECTIONS_FOLDER = '_weir/corrections/';

export interface CorrectionId {
  readonly sequence: bigint;
  readonly fileId: bigint;
}

export function correctionCount(txns: Ledger | undefined): bigint {
  return txns?.get(CORRECTION_SLOT) ?? 0n;
}

export function correctionKey({ sequence, fileId }: CorrectionId, name: string): string {
  return `${CORRECTIONS_FOLDER}${sequence}/${fileId.toString(16)}-${name}`;
}

/** While there is one, the dead-letter table still shows what was true before it. */
export function pendingCorrection(main: Ledger, deadLetters: Ledger | undefined): CorrectionId | undefined {
  const sequence = correctionCount(main);
  if (sequence <= correctionCount(deadLetters)) return undefined;
  return { sequence, fileId: main.get(fileEntryOf(CORRECTION_SLOT)) ?? 0n };
}

/** False if another correction has taken that sequence number, so that this one is out of date. */
export function claimCorrection(change: LedgerChange, main: Ledger, id: CorrectionId): boolean {
  if (correctionCount(main) + 1n !== id.sequence) return false;
  takeSlot(change, main, CORRECTION_SLOT, id.fileId);
  return true;
}
