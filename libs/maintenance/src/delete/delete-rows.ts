/** DELETE is one commit: all the matching rows go, or none. */
import { concealKeys } from '@weir/config';
import { DELETED_ROWS } from '@weir/ledger';
import type { Compression } from '@weir/parquet';
import { WeirError } from '@weir/runtime';
import {
  assertRowsCanBeRemoved,
  type Change,
  ChangeDataSink,
  type ChangeType,
  countFileRows,
  type DataFile,
  type Definition,
  type EditContext,
  generationOf,
  identityOf,
  liveRowsOf,
  type MaintenanceOptions,
  RowEdit,
  RowRemover,
  replan,
  type Snapshot,
  type Table,
} from '@weir/table';
import { type Found, RowCondition, RowFinder, type RowTest, type Where } from './row-condition.ts';

export interface DeleteOptions extends MaintenanceOptions, Where {
  readonly compression?: Compression | undefined;
}

export interface DeleteReport extends DeletionCounts {
  /** The version of the commit, or the one that was read if there was no commit or the log no longer shows it. */
  readonly version: number;
}

export function deleteRows(table: Table, options: DeleteOptions): Promise<DeleteReport> {
  return planAndCommit(table, options).catch((error: unknown) => {
    if (!options.signal?.aborted || error !== options.signal.reason) throw error;
    throw new WeirError('failed', 'interrupted', 'Stopped before the delete was finished', {
      hint: 'A delete is all or nothing. Run it again.',
    });
  });
}

function planAndCommit(table: Table, options: DeleteOptions): Promise<DeleteReport> {
  const { clock, random, signal, compression = 'snappy' } = options;
  const context = { store: table.store, clock, random, signal, compression, retry: table.retry };
  const deletion = new Deletion(context, options);
  let unconfirmed: DeletionCounts | undefined;
  return replan(table, 'DELETE', async (snapshot) => {
    if (options.dryRun) return { version: snapshot.version, ...(await deletion.count(snapshot)) };
    table.assertSameLogStore(snapshot);
    const { change, counts } = await deletion.plan(snapshot);
    if (change.removes.length === 0) return { version: snapshot.version, ...(unconfirmed ?? counts) };
    const outcome = await table.commit(snapshot, {
      ...change,
      operation: 'DELETE',
      parameters: { predicate: JSON.stringify([concealKeys(options.where).text]) },
      // The rows that stay met the table's rules when they were written.
      enforcesRowRules: true,
    });
    if (outcome.kind === 'committed') return { version: outcome.version, ...counts };
    // A new plan finds what is left. If that is nothing, it must not pass for a table that had no such rows.
    const isCounted =
      (outcome.snapshot.txns.get(DELETED_ROWS) ?? 0n) >= (change.txns?.get(DELETED_ROWS) ?? 0n);
    if (outcome.kind === 'unknown' && isCounted) unconfirmed = counts;
    return undefined;
  });
}

// Works out the change that takes the matching rows out of a table, and commits nothing. After a lost race it is
// asked again, and then reads only files that it has not seen and writes again only what the winning commits outdated.

/** Positions are held until there are this many, and then turned into files. */
const MAX_HELD_POSITIONS = 2 << 20;

export interface DeletionContext extends EditContext {
  /** Makes the work throw its reason, between two files. */
  readonly signal?: AbortSignal | undefined;
}

export interface DeletionCounts {
  rowsDeleted: number;
  /** Files that lose all their rows. */
  filesRemoved: number;
  /** Files that lose some, and so get a deletion vector or are copied. */
  filesChanged: number;
  /** Files ruled out by their partition or statistics. */
  filesSkipped: number;
  /** Files that had to be searched, over all attempts. */
  filesRead: number;
}

export interface DeletionPlan {
  readonly change: Required<
    Pick<
      Change,
      | 'adds'
      | 'removes'
      | 'changeFiles'
      | 'read'
      | 'replacesWholeFiles'
      | 'copiesRowIds'
      | 'txns'
      | 'expects'
      | 'metrics'
    >
  >;
  readonly counts: DeletionCounts;
}

interface Hit {
  readonly file: DataFile;
  readonly rows: number;
  /** Absent if the file loses all its rows. */
  readonly part?: Found;
}

/** What was written for some files. It holds for as long as each of them is live with the same rows. */
interface Written {
  readonly sources: readonly DataFile[];
  readonly adds: readonly DataFile[];
  readonly changeFiles: readonly DataFile[];
}

/** All that holds for one definition of the table. */
interface Search {
  readonly definitionId: string;
  readonly condition: RowTest;
  readonly finder: RowFinder;
}

export class Deletion {
  private search: Search | undefined;
  private written: Written[] = [];
  private writtenUnder: bigint | undefined;

  constructor(
    private readonly context: DeletionContext,
    private readonly where: Where | ((table: Definition) => RowTest),
  ) {}

  /** What `plan` would take out. It writes nothing. */
  async count(snapshot: Snapshot): Promise<DeletionCounts> {
    const counts = noCounts();
    for await (const _ of this.hitsIn(snapshot, snapshot, counts));
    return counts;
  }

  /**
   * `replacements` are uploaded files that take the place of the rows, and must all match too. `table` has any
   * columns that the commit adds.
   */
  async plan(
    snapshot: Snapshot,
    replacements: readonly DataFile[] = [],
    table: Definition = snapshot,
  ): Promise<DeletionPlan> {
    const generation = generationOf(snapshot);
    const { condition } = this.searchIn(table);
    if (generation !== this.writtenUnder) this.written = [];
    this.writtenUnder = generation;
    const newEdit = (): RowEdit => new RowEdit(this.context, table, generation);
    for (const file of replacements) await this.assertAllMatch(newEdit(), file);

    const counts = noCounts();
    const { whole, written } = await this.takeOut(snapshot, this.hitsIn(snapshot, table, counts), newEdit);
    const changeFiles = written.flatMap((each) => each.changeFiles);
    // Readers of the feed take whole files as they are, unless the commit has change files.
    if (changeFiles.length > 0) {
      changeFiles.push(...(await this.changeDataOf(newEdit(), whole, 'delete')));
      changeFiles.push(...(await this.changeDataOf(newEdit(), replacements, 'insert')));
    }

    const removed = [...whole, ...written.flatMap(({ sources }) => sources)];
    const adds = [...written.flatMap((each) => each.adds), ...replacements];
    const deletedBefore = snapshot.txns.get(DELETED_ROWS);
    const change: DeletionPlan['change'] = {
      adds,
      removes: removed,
      changeFiles,
      read: { files: removed, partitions: (values) => condition.coverageOfPartition(values) !== 'none' },
      replacesWholeFiles: written.length === 0,
      copiesRowIds: true,
      txns: new Map(
        counts.rowsDeleted > 0 ? [[DELETED_ROWS, (deletedBefore ?? 0n) + BigInt(counts.rowsDeleted)]] : [],
      ),
      expects: new Map([[DELETED_ROWS, deletedBefore]]),
      metrics: {
        numDeletedRows: counts.rowsDeleted,
        numRemovedFiles: removed.length,
        numAddedFiles: adds.length,
        numAddedChangeFiles: changeFiles.length,
      },
    };
    return { change, counts };
  }

  private searchIn(table: Definition): Search {
    assertRowsCanBeRemoved(table, 'A delete or an overwrite');
    const definitionId = JSON.stringify(table);
    if (this.search?.definitionId !== definitionId) {
      const condition =
        typeof this.where === 'function' ? this.where(table) : new RowCondition(this.where, table);
      this.search = { definitionId, condition, finder: new RowFinder(condition) };
      this.written = [];
    }
    return this.search;
  }

  private async *hitsIn(snapshot: Snapshot, table: Definition, counts: DeletionCounts): AsyncGenerator<Hit> {
    const { condition, finder } = this.searchIn(table);
    for await (const file of snapshot.liveFiles()) {
      this.context.signal?.throwIfAborted();
      const coverage = condition.coverageOf(file);
      if (coverage === 'none') {
        counts.filesSkipped++;
        continue;
      }
      // An edit keeps the deletion vectors that it has read, so each file gets its own.
      const edit = new RowEdit(this.context, table, generationOf(snapshot));
      const found = coverage === 'some' ? await finder.matchesIn(edit, file) : undefined;
      if (found?.positions.length === 0) continue;
      const rows =
        found?.positions.length ?? liveRowsOf(file) ?? (await countFileRows(edit.reader, table, file));
      const isWhole = !found || rows === liveRowsIn(file, found);
      counts.rowsDeleted += rows;
      counts[isWhole ? 'filesRemoved' : 'filesChanged']++;
      yield isWhole ? { file: { ...file, stats: undefined }, rows } : { file, rows, part: found };
    }
    counts.filesRead = finder.filesRead;
  }

  private async takeOut(
    snapshot: Snapshot,
    hits: AsyncIterable<Hit>,
    newEdit: () => RowEdit,
  ): Promise<{ whole: DataFile[]; written: Written[] }> {
    await this.dropOutdatedWrites(snapshot);
    const done = new Set(this.written.flatMap(({ sources }) => sources.map(({ path }) => path)));
    const whole: DataFile[] = [];
    let held: (Found & { file: DataFile })[] = [];
    let heldPositions = 0;
    const write = async (): Promise<void> => {
      const edit = newEdit();
      const { adds } = await new RowRemover(edit).remove(held);
      const sink = edit.table.hasChangeFeed ? new ChangeDataSink(edit) : undefined;
      for (const { file, positions } of held) await sink?.add(file, positions, () => 'delete');
      this.written.push({
        sources: held.map(({ file }) => file),
        adds,
        changeFiles: (await sink?.finish()) ?? [],
      });
      [held, heldPositions] = [[], 0];
    };
    for await (const { file, rows, part } of hits) {
      if (!part) whole.push(file);
      if (!part || done.has(file.path)) continue;
      held.push({ file, ...part });
      heldPositions += rows + (file.deletionVector?.cardinality ?? 0);
      // Each copy is a group of its own, so that a change to another file does not force copying it again.
      if (heldPositions >= MAX_HELD_POSITIONS || !newEdit().table.usesDeletionVectors) await write();
    }
    if (held.length > 0) await write();
    return { whole, written: this.written };
  }

  private async dropOutdatedWrites(snapshot: Snapshot): Promise<void> {
    if (this.written.length === 0) return;
    const gone = new Set(this.written.flatMap(({ sources }) => sources.map(identityOf)));
    for await (const file of snapshot.liveFiles()) gone.delete(identityOf(file));
    this.written = this.written.filter(({ sources }) => !sources.some((file) => gone.has(identityOf(file))));
  }

  private async changeDataOf(
    edit: RowEdit,
    files: readonly DataFile[],
    type: ChangeType,
  ): Promise<DataFile[]> {
    const sink = new ChangeDataSink(edit);
    for (const file of files) {
      const { positions } = await this.searchIn(edit.table).finder.matchesIn(edit, file);
      await sink.add(file, positions, () => type);
    }
    return sink.finish();
  }

  private async assertAllMatch(edit: RowEdit, file: DataFile): Promise<void> {
    const { condition, finder } = this.searchIn(edit.table);
    if (condition.coverageOfPartition(file.partitionValues) === 'all') return;
    const found = await finder.matchesIn(edit, file);
    if (found.positions.length === liveRowsIn(file, found)) return;
    const message = `Some of the new rows do not meet the condition ${'where' in this.where ? concealKeys(this.where.where).text : ''}`;
    throw new WeirError('usage', 'rows_outside_condition', message, {
      hint: 'The table is unchanged. Widen the condition, or leave those rows out.',
    });
  }
}

function liveRowsIn(file: DataFile, { rowCount }: Found): number {
  return rowCount - (file.deletionVector?.cardinality ?? 0);
}

export function noCounts(): DeletionCounts {
  return { rowsDeleted: 0, filesRemoved: 0, filesChanged: 0, filesSkipped: 0, filesRead: 0 };
}
