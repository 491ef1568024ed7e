import {
  assertNotAhead,
  CORRECTION_SLOT,
  type CorrectionId,
  emptyLedgerChange,
  type Ledger,
  LOST_CORRECTION,
  type OutboxEntry,
  outboxKey,
  pendingCorrection,
  pendingOutbox,
  swapEntry,
} from '@weir/ledger';
import type { EncodedFile } from '@weir/parquet';
import { DEAD_LETTER_FIELDS, deadLetterFields } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import {
  type Change,
  contentDigest,
  type DataFile,
  generationOf,
  isOutdatedRead,
  type NamingContext,
  nameTag,
  type Snapshot,
  type Table,
  uploadDataFiles,
} from '@weir/table';
import { changesFor, sweepCorrections } from './dead-letters/correction.ts';
import { LacksItemColumns, stagedFile } from './dead-letters/files.ts';
import type { Environment } from './environment.ts';
import { markCreation } from './pipeline-table.ts';

export interface OutboxParts {
  readonly main: Table;
  readonly deadLetters: Table;
  readonly env: Environment;
}

export type SlotEntry = Pick<OutboxEntry, 'slot' | 'sequence'>;

/** A staged file that a commit of the main table names, and that is not there. */
export type LostFile = OutboxEntry;

/** A commit of the dead-letter table, before its ledger entries are added. */
interface Draft {
  readonly entries: readonly SlotEntry[];
  readonly missing: readonly LostFile[];
  readonly change: Change;
}

const NO_TXNS: Ledger = new Map();

/** All that `main` has committed beyond `taken`, corrections included. */
export function pendingEntries(main: Ledger, taken: Ledger | undefined): SlotEntry[] {
  const correction = pendingCorrection(main, taken);
  const corrections = correction ? [{ slot: CORRECTION_SLOT, sequence: correction.sequence }] : [];
  return [...corrections, ...pendingOutbox(main, taken)];
}

/** The batch id in the name of the file that the dead-letter table gets for this entry. */
export function publishedBatchId({ slot, sequence }: SlotEntry): string {
  return Buffer.from(contentDigest(Buffer.from(`${slot}:${sequence}`))).toString('hex', 0, 12);
}

export class Outbox {
  private published: Ledger = NO_TXNS;

  constructor(private readonly parts: OutboxParts) {}

  /** Returns the file's id, for the commit to name. Until then the file counts for nothing. */
  async stage(bytes: Uint8Array, naming: NamingContext): Promise<bigint> {
    const fileId = BigInt(`0x${nameTag(contentDigest(bytes), naming)}`) >> 1n;
    await this.parts.main.retry(() => this.parts.main.store.put(outboxKey(fileId), bytes));
    return fileId;
  }

  /** Costs nothing if all that `main` names, or all in that one slot, is known to be published. */
  async publishPending(main: Snapshot, slot?: string): Promise<void> {
    const pending = pendingEntries(main.txns, this.published);
    if (pending.some((entry) => slot === undefined || entry.slot === slot)) await this.publish();
  }

  /**
   * Any process may do this at any time: of two that race, the dead-letter table accepts one. A staged file
   * that is lost stops it, unless `abandon` is there to hear of it and give it up.
   */
  async publish(abandon?: (lost: LostFile) => Promise<void>): Promise<void> {
    const { main, deadLetters } = this.parts;
    const abandoned = new Set<string>();
    for (let missing: readonly LostFile[] = []; ; ) {
      // Dead letters first: they follow the main table, so read in this order they are never ahead of it.
      const target = await deadLetters.load();
      const mainTxns = (await main.load())?.txns ?? NO_TXNS;
      this.published = target?.txns ?? NO_TXNS;
      assertNotAhead(mainTxns, this.published, main.store.location);
      // A file may go once it is published, so one is lost only if it is still pending afterwards.
      for (const lost of missing.filter(
        ({ slot, sequence }) => sequence > (this.published.get(slot) ?? 0n),
      )) {
        if (abandon === undefined) throw lostFile(main.store.location, lost);
        await abandon(lost);
        abandoned.add(lost.key);
      }
      // A correction goes first and alone, as a restore's must not undo the dead letters that followed it.
      const correction = pendingCorrection(mainTxns, this.published);
      const pending = pendingOutbox(mainTxns, this.published);
      if (correction === undefined && pending.length === 0) return;
      const draft = await (correction
        ? this.correct(target, correction)
        : this.append(target, pending)
      ).catch((error: unknown) => {
        if (!(error instanceof LacksItemColumns)) throw error;
        return this.addItemColumns(target);
      });
      missing = draft?.missing.filter(({ key }) => !abandoned.has(key)) ?? [];
      if (draft === undefined || missing.length > 0 || !(await this.commit(target, draft))) continue;
      if (correction === undefined) return;
      await this.sweep(correction);
    }
  }

  idle(): Promise<void> {
    return this.parts.deadLetters.idle();
  }

  private async append(target: Snapshot | undefined, pending: readonly OutboxEntry[]): Promise<Draft> {
    const { main } = this.parts;
    const adds: DataFile[] = [];
    const missing: LostFile[] = [];
    for (const entry of pending) {
      const bytes = await main.reader.get(entry.key);
      if (bytes === undefined) missing.push(entry);
      else
        adds.push(
          await this.upload(
            target,
            await stagedFile(target ?? this.draft(), entry.key, bytes),
            publishedBatchId(entry),
          ),
        );
    }
    const change = { operation: 'WRITE', parameters: { mode: 'Append' }, metrics: { numFiles: adds.length } };
    return { entries: pending, missing, change: { ...change, adds } };
  }

  /** Undefined if the dead-letter table moved on, and its old files went, while they were being read. */
  private async correct(target: Snapshot | undefined, id: CorrectionId): Promise<Draft | undefined> {
    const { main, deadLetters } = this.parts;
    const entry = { slot: CORRECTION_SLOT, sequence: id.sequence };
    let uploads = 0;
    try {
      const { added, removed, missingKeys } = await changesFor(id, {
        staging: main.reader,
        deadLetters: deadLetters.reader,
        target,
        definition: target ?? this.draft(),
        upload: (file) => this.upload(target, file, `${publishedBatchId(entry)}-${uploads++}`),
      });
      const change: Change = {
        operation: 'DELETE',
        metrics: { numAddedFiles: added.length, numRemovedFiles: removed.length },
        adds: added,
        removes: removed,
        read: { files: removed, wholeTable: true },
        // `target` may be older than dead letters that the correction removes, so even a plain append conflicts.
        isolationLevel: 'Serializable',
      };
      return { entries: [entry], missing: missingKeys.map((key) => ({ ...entry, key })), change };
    } catch (error) {
      if (await isOutdatedRead(error, target, () => deadLetters.load())) return undefined;
      throw error;
    }
  }

  /** In a commit of its own, so that the files are then written for the table as it is. */
  private async addItemColumns(target: Snapshot | undefined): Promise<undefined> {
    const definition = (target ?? this.draft()).withFields(deadLetterFields(true));
    await this.commit(target, { entries: [], missing: [], change: { operation: 'ADD COLUMNS', definition } });
  }

  private async commit(target: Snapshot | undefined, { entries, missing, change }: Draft): Promise<boolean> {
    const txns = target?.txns ?? NO_TXNS;
    const ledger = emptyLedgerChange();
    if (missing.some(({ slot }) => slot === CORRECTION_SLOT)) ledger.txns.set(LOST_CORRECTION, 1n);
    for (const { slot, sequence } of entries) swapEntry(ledger, txns, slot, sequence);
    const base = target ?? this.draft();
    const notes = missing.length > 0 && { notes: { abandoned: missing.map(({ key }) => key).join(', ') } };
    const outcome = await this.parts.deadLetters.commit(
      base,
      markCreation(base, { ...change, ...notes, ...ledger }),
    );
    this.published = outcome.snapshot.txns;
    return outcome.kind === 'committed';
  }

  private async upload(target: Snapshot | undefined, file: EncodedFile, batchId: string): Promise<DataFile> {
    const { deadLetters, env } = this.parts;
    const naming = { batchId, generation: target ? generationOf(target) : 0n, nowMs: env.clock.nowMs() };
    const upload = { ...naming, partitionColumns: [], retry: deadLetters.retry };
    const [add] = await uploadDataFiles(deadLetters.store, [file], upload);
    return add!;
  }

  /** The correction has landed, so a fault here fails nothing. The next one sweeps again. */
  private async sweep({ sequence }: CorrectionId): Promise<void> {
    try {
      await sweepCorrections(this.parts.main.store, sequence);
    } catch (error) {
      if (!(error instanceof WeirError)) throw error;
      this.parts.env.logger.warn(`Staged files were left behind. ${error.message}`);
    }
  }

  private draft(): Snapshot {
    const { clock, random } = this.parts.env;
    return this.parts.deadLetters.format.draft({
      fields: DEAD_LETTER_FIELDS,
      partitionColumns: [],
      properties: {},
      id: random.uuid(),
      nowMs: clock.nowMs(),
    });
  }
}

function lostFile(location: string, entry: LostFile): WeirError {
  const message = `${location} committed dead letters that are neither in its dead-letter table nor at ${entry.key}`;
  return new WeirError('stop', 'dead_letters_missing', message, {
    hint: 'Put back whichever was deleted, or give them up with weir dead-letters abandon.',
  });
}
