/** One try at a load: reads the files for one definition of the table, and commits all their rows or none. */

import { concealKeys } from '@weir/config';
import {
  emptyLedgerChange,
  forcedLoadEntry,
  hashAsEntryValue,
  isLoaded,
  type LedgerChange,
  type LedgerKey,
  loadOutboxSlot,
  type RescuedValues,
  swapEntry,
} from '@weir/ledger';
import { Deletion, RowCondition } from '@weir/maintenance';
import type { MergeCounts } from '@weir/merge';
import { type RecordCounts, type RowPlan, withRequirement } from '@weir/rows';
import { isTransient, WeirError } from '@weir/runtime';
import {
  commitRecords,
  type PipelineTable,
  type RecordsClaim,
  type TableState,
  type UploadedRecords,
} from '@weir/sink';
import type { Snapshot } from '@weir/table';
import type { LoadFile } from './new-content.ts';
import { type BadRow, OUTSIDE_CONDITION, PieceWriter } from './piece-writer.ts';
import { readerFor } from './readers/open-rows.ts';
import type { LoadRequest, SaveMode } from './request.ts';
import type { NeedsTypes, Retyping } from './retyping.ts';
import { unreadable } from './sources/file-system.ts';

export interface LoadProgress {
  readonly phase: 'hashing' | 'loading' | 'committing';
  readonly doneBytes: number;
  readonly totalBytes: number;
  readonly rows: number;
}

export type OnProgress = (progress: LoadProgress) => void;

export interface Loaded {
  readonly version: number;
  /** Those that were written. */
  readonly rows: number;
  readonly deadLetters: number;
  readonly filtered: number;
  readonly rowsWithIgnoredFields: number;
  readonly firstBadRow: BadRow | undefined;
  readonly rescued: readonly RescuedValues[];
  readonly merged: MergeCounts | undefined;
  /** For an overwrite. */
  readonly rowsReplaced: number | undefined;
  /** How often another writer's commit came first. */
  readonly retries: number;
  /** How often that changed what a merge had to do. */
  readonly recomputes: number;
}

/** As Spark names them in a table's history. */
const HISTORY_MODES: Partial<Record<SaveMode, string>> = {
  append: 'Append',
  overwrite: 'Overwrite',
  'error-if-exists': 'ErrorIfExists',
  ignore: 'Ignore',
};
const MAX_FILES_NOTED = 20;
const USE_DELETE = 'To remove rows and put none in their place, use weir table delete.';

/** A failed export must not empty the table. */
function nothingToOverwriteWith(bad: BadRow | undefined): WeirError {
  const cause = bad ? `, only bad ones. The first is ${bad.place}: ${bad.fault.message}` : '';
  return new WeirError('failed', 'no_rows', `The files have no row to overwrite with${cause}`, {
    hint: `Nothing was loaded. ${USE_DELETE}`,
  });
}

/** A store that stops answering may have taken the commit first. */
function withOutcomeInDoubt(error: unknown): unknown {
  if (!isTransient(error) || error.code === 'commit_contention') return error;
  const next = 'Without --force it is safe to run again; weir table history shows whether it landed.';
  return new WeirError(error.kind, error.code, error.message, {
    hint: [error.hint, 'The load may have been committed.', next].filter(Boolean).join(' '),
    cause: error,
  });
}

export class LoadAttempt {
  /** What this attempt writes to its files' entries. */
  private readonly attemptId: bigint;
  private readonly entries: readonly LedgerKey[];
  private rowsReplaced: number | undefined;

  constructor(
    private readonly table: PipelineTable,
    private readonly request: LoadRequest,
    private readonly files: readonly LoadFile[],
    /** Whether files that the table has already are loaded all the same. */
    private readonly repeats: boolean,
    private readonly retyping: Retyping,
  ) {
    this.attemptId = hashAsEntryValue(table.env.random.uuid());
    const own = request.force ? [forcedLoadEntry(table.config.name, this.attemptId)] : [];
    this.entries = [...files.map(({ entry }) => entry), ...own];
  }

  /** Undefined if the table has moved so that the load must start again. */
  async run(
    { snapshot, plan }: TableState,
    onProgress: OnProgress | undefined,
  ): Promise<Loaded | NeedsTypes | undefined> {
    const { table, retyping } = this;
    const writer = new PieceWriter(table, snapshot, this.confined(retyping.planFrom(plan)), retyping);
    const pieces = await this.write(writer, onProgress);
    const { firstBadRow, needsTypes } = writer;
    if (needsTypes) return needsTypes;
    const total = (count: Exclude<keyof RecordCounts, 'deadLettersByCode'>): number =>
      pieces.reduce((sum, { records }) => sum + records.counts[count], 0);
    if (this.request.mode === 'overwrite' && total('rows') + total('filtered') === 0)
      throw nothingToOverwriteWith(firstBadRow);
    const outcome = await commitRecords(table, pieces, this.claim(snapshot)).catch((error: unknown) => {
      throw withOutcomeInDoubt(error);
    });
    const { rowsReplaced } = this;
    const counts = {
      deadLetters: total('deadLetters'),
      filtered: total('filtered'),
      rowsWithIgnoredFields: total('rowsWithIgnoredFields'),
      firstBadRow,
      rescued: writer.rescued,
      rowsReplaced,
    };
    if (outcome.kind === 'committed') {
      const { version, merged, lostRaces, recomputes } = outcome;
      return { version, rows: outcome.counts.rows, ...counts, merged, retries: lostRaces, recomputes };
    }
    // Log clean-up can hide a commit's outcome. The attempt's id in the ledger then tells, though not at which version it landed.
    const newest = table.snapshot;
    if (outcome.kind !== 'unknown' || newest === undefined || !this.hasLanded(newest)) return undefined;
    return {
      version: newest.version,
      rows: total('rows'),
      ...counts,
      merged: undefined,
      retries: 0,
      recomputes: 0,
    };
  }

  /** Lets a row outside an overwrite's condition be named by its line. The commit checks the rows once more. */
  private confined(plan: RowPlan): RowPlan {
    const sql = this.request.replaceWhere;
    if (sql === undefined) return plan;
    try {
      new RowCondition({ where: sql, timeZone: plan.timeZone }, plan.table);
    } catch (error) {
      // The condition may name a column that the files are yet to add.
      if (plan.unknownFields === 'add' && error instanceof WeirError) return plan;
      throw error;
    }
    return withRequirement(plan, {
      sql,
      code: OUTSIDE_CONDITION,
      message: `The row is outside --replace-where ${concealKeys(sql).text}`,
    });
  }

  private async write(writer: PieceWriter, onProgress: OnProgress | undefined): Promise<UploadedRecords[]> {
    const { config, logger } = this.table;
    const totalBytes = this.files.reduce((sum, { content }) => sum + content.file.sizeBytes, 0);
    let earlierBytes = 0;
    const report = (phase: LoadProgress['phase'], position: number): void =>
      onProgress?.({ phase, doneBytes: earlierBytes + position, totalBytes, rows: writer.rowCount });
    for (const { content, loadedBytes } of this.files) {
      const { file } = content;
      if (content.sizeBytes > 0) {
        const onRead = (position: number): void => report('loading', position);
        const reader = await readerFor(content, config.files);
        if (reader.namesColumns) await writer.settle();
        const rows = await reader.open({
          settings: config.files,
          wanted: writer.wanted,
          logger,
          onRead,
          loadedBytes,
        });
        await writer.add(file.name, rows).finally(rows.close);
      } else if (this.request.mode === 'overwrite') {
        throw unreadable(file.name, 'it is empty', USE_DELETE);
      } else {
        logger.warn(`${file.name} is empty`);
      }
      await file.assertUnchanged();
      earlierBytes += file.sizeBytes;
    }
    report('committing', 0);
    return writer.finish();
  }

  private claim(start: Snapshot): RecordsClaim {
    const { table, files } = this;
    const { name, table: tableConfig, write } = table.config;
    const { mode, replaceWhere: predicate } = this.request;
    const historyMode = HISTORY_MODES[mode];
    const names = files.slice(0, MAX_FILES_NOTED).map(({ content }) => content.file.name);
    const claim: RecordsClaim = {
      operation: historyMode ? 'WRITE' : 'MERGE',
      parameters: {
        mode: historyMode ?? write.mode,
        ...(predicate !== undefined && { predicate: concealKeys(predicate).text }),
      },
      notes: { pipeline: name, files: names.join(', '), fileCount: String(files.length) },
      outboxSlot: loadOutboxSlot(name),
      ledgerFor: (snapshot) => this.ledgerFor(snapshot, start),
    };
    if (predicate === undefined) return claim;
    const deletion = new Deletion(table.mergeContext, { where: predicate, timeZone: tableConfig.timeZone });
    claim.replaces = async (snapshot, adds, definition) => {
      const { change, counts } = await deletion.plan(snapshot, adds, definition);
      this.rowsReplaced = counts.rowsDeleted;
      return change;
    };
    return claim;
  }

  private ledgerFor(snapshot: Snapshot, start: Snapshot): LedgerChange | undefined {
    const { txns } = snapshot;
    const hasMoved = (entry: LedgerKey | undefined): boolean =>
      entry !== undefined && txns.get(entry) !== start.txns.get(entry);
    const isOvertaken =
      !this.repeats &&
      this.files.some(({ entry, nameEntry }) => isLoaded(txns, entry) || hasMoved(nameEntry));
    const mustCreate = this.request.mode === 'error-if-exists' || this.request.mode === 'ignore';
    if (isOvertaken || this.hasLanded(snapshot) || (mustCreate && snapshot.version >= 0)) return undefined;
    const ledger = emptyLedgerChange();
    for (const entry of this.entries) swapEntry(ledger, txns, entry, this.attemptId);
    for (const { nameEntry, content } of this.files)
      if (nameEntry) swapEntry(ledger, txns, nameEntry, BigInt(content.sizeBytes));
    return ledger;
  }

  private hasLanded({ txns }: Snapshot): boolean {
    return this.entries.some((entry) => txns.get(entry) === this.attemptId);
  }
}
