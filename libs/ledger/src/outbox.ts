/**
 * Two tables cannot commit together, so dead letters are staged in a file that the main commit names, and
 * the dead-letter table follows. A slot holds one staged file; its sequence number counts those it has held.
 * The dead-letter table keeps the same entry for the last one that it took.
 */
import { WeirError } from '@weir/runtime';
import { type LedgerChange, swapEntry } from './entries.ts';
import { FAMILIES, type Ledger, type LedgerKey } from './families.ts';

export const DEAD_LETTER_FOLDER = '_dead_letters';

export interface OutboxEntry {
  /** The key of the slot's sequence number. */
  readonly slot: LedgerKey;
  readonly sequence: bigint;
  readonly key: string;
}

export function loadOutboxSlot(pipeline: string): LedgerKey {
  return FAMILIES.loadOutbox.key({ pipeline });
}

/** Holds the id of the slot's staged file. */
export function fileEntryOf(slot: LedgerKey): LedgerKey {
  return `${slot}-file` as LedgerKey;
}

function isSlot(key: LedgerKey): boolean {
  return (FAMILIES.outbox.parse(key) ?? FAMILIES.loadOutbox.parse(key)) !== undefined;
}

export function outboxKey(fileId: bigint): string {
  return `_weir/outbox/${fileId.toString(16).padStart(16, '0')}.parquet`;
}

/** Staged files that the main table names and the dead-letter table has not taken. */
export function pendingOutbox(main: Ledger, deadLetters: Ledger | undefined): OutboxEntry[] {
  const pending: OutboxEntry[] = [];
  for (const [slot, sequence] of main) {
    if (!isSlot(slot) || sequence <= (deadLetters?.get(slot) ?? 0n)) continue;
    pending.push({ slot, sequence, key: outboxKey(main.get(fileEntryOf(slot)) ?? 0n) });
  }
  return pending;
}

export function pendingOutboxKeys(main: Ledger, deadLetters: Ledger | undefined): Set<string> {
  return new Set(pendingOutbox(main, deadLetters).map((entry) => entry.key));
}

/** `deadLetters` must have been read before `main`, or an ordinary race would look like a replaced table. */
export function assertNotAhead(main: Ledger, deadLetters: Ledger, location: string): void {
  for (const [slot, sequence] of deadLetters) {
    if (!isSlot(slot) || sequence <= (main.get(slot) ?? 0n)) continue;
    const message = `The dead letters of ${location} are ahead of the table, so the table was replaced or rolled back`;
    throw new WeirError('stop', 'table_replaced', message, {
      hint: `Move ${location}/${DEAD_LETTER_FOLDER} away: it belongs to the earlier table.`,
    });
  }
}

/** The slot's previous file must be published first: this overwrites the only record of it. */
export function takeSlot(change: LedgerChange, main: Ledger, slot: LedgerKey, fileId: bigint): void {
  swapEntry(change, main, slot, (main.get(slot) ?? 0n) + 1n);
  change.txns.set(fileEntryOf(slot), fileId);
}

/**
 * A replay or a restore changes which records are dead letters. Like new dead letters, that correction is
 * staged, named by the main commit, and then applied to the dead-letter table. A table has this one slot for it.
 */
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
