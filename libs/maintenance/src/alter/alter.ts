/**
 * Changes a table's columns or partitioning. One commit holds the new definition and every rewritten file, and it
 * conflicts with any commit that added or removed a file since. So no version mixes old files with a new schema.
 */
import { isDeepStrictEqual } from 'node:util';
import { type FieldPath, formatColumnType, formatFieldPath } from '@weir/columns';
import { joinLedgerChanges, type LedgerChange } from '@weir/ledger';
import { readMergeState, swapMergeState, withAlteredMoves } from '@weir/merge';
import type { Compression } from '@weir/parquet';
import { WeirError } from '@weir/runtime';
import {
  type Definition,
  isLockedError,
  isOutdatedRead,
  loadWritable,
  MAX_ATTEMPTS,
  type MaintenanceOptions,
  outrun,
  type Snapshot,
  type Table,
  totalBytes,
} from '@weir/table';
import { type Alteration, isSamePath } from './alteration.ts';
import { assertRewritable, assertUniqueKey, keyColumns } from './checks.ts';
import { AlterLock, withoutAlterLock } from './lock.ts';
import { isOvertaken, type Plan, planAlteration } from './plan.ts';
import { Rewrites } from './rewrites.ts';

/** Each round catches up on what came during the one before, so these are short by the time that writers wait. */
const ROUNDS_BEFORE_LOCK = 4;
const MIN_LOCK_MS = 15_000;
const MAX_LOCK_MS = 600_000;
/** Ids that are left to columns which others add meanwhile, so that ours stay the same from round to round. */
const SPARE_COLUMN_IDS = 100;

/** Of a column that got a type, under its new name: the rows whose value is still in `_rescued`. */
export interface StillRescued {
  readonly path: FieldPath;
  readonly count: number;
}

export interface AlterProgress {
  readonly bytesDone: number;
  readonly bytesTotal: number;
}

export interface AlterOptions extends MaintenanceOptions {
  /** In the table's history. */
  readonly operation?: string | undefined;
  /** The most data to rewrite, counting only the files that need it. */
  readonly maxBytes?: number | undefined;
  readonly compression?: Compression | undefined;
  readonly onProgress?: ((progress: AlterProgress) => void) | undefined;
  /** Ledger entries for the same commit. It is asked for each attempt. */
  ledgerFor?(snapshot: Snapshot, stillRescued: readonly StillRescued[]): LedgerChange;
}

/** In a dry run, what would be done; nothing is counted as added. */
export interface AlterCounts {
  readonly filesRemoved: number;
  readonly filesAdded: number;
  readonly bytesRemoved: number;
  readonly bytesAdded: number;
  /** Taken from `_rescued` into a column, counted once for each row and column. */
  readonly valuesMoved: number;
  readonly stillRescued: readonly StillRescued[];
}

/** `snapshot` is the newest version seen. */
export type AlterOutcome = { readonly snapshot: Snapshot } & (
  | ({ readonly kind: 'altered' } & AlterCounts)
  /** The table is as wanted already, or, if `isOvertaken`, a column is no longer of its `from` type. */
  | { readonly kind: 'unchanged'; readonly isOvertaken: boolean }
  /** At least `bytes` would have to be rewritten. Nothing was. */
  | { readonly kind: 'too-large'; readonly bytes: number }
);

export async function alterTable(
  table: Table,
  alteration: Alteration,
  options: AlterOptions,
): Promise<AlterOutcome> {
  const lock = new AlterLock(table, options);
  const alterer = new Alterer(table, alteration, options, lock.owner);
  try {
    for (let round = 1; round <= MAX_ATTEMPTS; round++) {
      const snapshot = await lock.load();
      const startedMs = options.clock.nowMs();
      const outcome = await alterer.round(snapshot).catch(async (error: unknown) => {
        if (isLockedError(error) || (await isOutdatedRead(error, snapshot, () => loadWritable(table))))
          return;
        throw error;
      });
      if (outcome) return outcome;
      const forMs = Math.max(MIN_LOCK_MS, 4 * (options.clock.nowMs() - startedMs));
      if (round >= ROUNDS_BEFORE_LOCK && round < MAX_ATTEMPTS && !options.dryRun)
        await lock.take(Math.min(forMs, MAX_LOCK_MS));
    }
    throw outrun('ALTER TABLE', table);
  } catch (error) {
    if (!options.signal?.aborted || error !== options.signal.reason) throw error;
    throw new WeirError('failed', 'interrupted', 'Stopped before the commit. The table is as it was.');
  } finally {
    await lock.release();
  }
}

class Alterer {
  private rewrites: Rewrites | undefined;
  private aboveColumnId: number | undefined;
  private bytesDone = 0;

  constructor(
    private readonly table: Table,
    private readonly alteration: Alteration,
    private readonly options: AlterOptions,
    private readonly lockOwner: string,
  ) {}

  /** Brings the rewritten files up to a version and commits on top of it. Undefined if another writer came first. */
  async round(snapshot: Snapshot): Promise<AlterOutcome | undefined> {
    const { table, alteration, options } = this;
    const { clock, random, signal, dryRun, compression = 'snappy' } = options;
    if (isOvertaken(snapshot, alteration)) return { kind: 'unchanged', isOvertaken: true, snapshot };
    this.aboveColumnId ??= snapshot.highestColumnId + SPARE_COLUMN_IDS;
    const plan = planAlteration(withoutAlterLock(snapshot), alteration, this.aboveColumnId);
    if (alteration.key) {
      const reader = table.reader;
      await assertUniqueKey(reader, snapshot, keyColumns(snapshot, alteration.key));
    }
    if (!this.rewrites?.follow(snapshot, plan)) {
      const context = { store: table.store, clock, random, retry: table.retry, compression, signal };
      this.rewrites = new Rewrites(context, snapshot, plan);
    }
    const { rewrites } = this;

    const maxBytes = this.bytesDone === 0 ? (options.maxBytes ?? Infinity) : Infinity;
    const pending = await rewrites.pending(snapshot, maxBytes);
    if (pending.length + rewrites.replacement.sources.length > 0) assertRewritable(snapshot, alteration);
    const bytesTotal = this.bytesDone + totalBytes(pending);
    if (bytesTotal > maxBytes) return { kind: 'too-large', bytes: bytesTotal, snapshot };
    for (const group of rewrites.grouped(pending)) {
      options.onProgress?.({ bytesDone: this.bytesDone, bytesTotal });
      await (dryRun ? rewrites.dryRun(group) : rewrites.rewrite(group));
      this.bytesDone += totalBytes(group);
    }
    signal?.throwIfAborted();
    return this.land(snapshot, plan, rewrites);
  }

  /** The merge state holds the values of moved rows by column name, so it must follow renames and drops. */
  private async followMoves(snapshot: Snapshot): Promise<LedgerChange | undefined> {
    const { renames = [], drops = [], clears } = this.alteration;
    if (renames.length + drops.length === 0 && !clears?.paths.length) return undefined;
    const context = { store: this.table.store, random: this.options.random, retry: this.table.retry };
    const newNames = snapshot.fields.flatMap(({ name }) => {
      const rename = renames.find(({ path }) => isSamePath(path, [name]));
      return rename ? [[name, rename.name] as const] : [];
    });
    const isLost = (column: string, move: string): boolean =>
      drops.some((path) => isSamePath(path, [column])) ||
      (clears?.paths.some((path) => isSamePath(path, [column]) && clears.isCleared(move)) ?? false);
    const state = await readMergeState(context, snapshot);
    return swapMergeState(context, snapshot, state, withAlteredMoves(state, new Map(newNames), isLost));
  }

  private async land(snapshot: Snapshot, plan: Plan, rewrites: Rewrites): Promise<AlterOutcome | undefined> {
    const { table, alteration, options } = this;
    const { before, after } = plan;
    const { sources, adds } = rewrites.replacement;
    const { moved, left } = rewrites.tally;
    const counts = {
      filesRemoved: sources.length,
      filesAdded: adds.length,
      bytesRemoved: totalBytes(sources),
      bytesAdded: totalBytes(adds),
      valuesMoved: moved,
      stillRescued: plan.filled.map((path, index) => ({ path, count: left[index]! })),
    };
    const ledger = options.ledgerFor?.(snapshot, counts.stillRescued);
    const comparable = (each: Definition): unknown => [each.fields, each.partitionBy, { ...each.properties }];
    const keepsLedger = [...(ledger?.txns ?? [])].every(([key, value]) => snapshot.txns.get(key) === value);
    if (sources.length === 0 && keepsLedger && isDeepStrictEqual(comparable(before), comparable(after)))
      return { kind: 'unchanged', isOvertaken: false, snapshot };
    if (options.dryRun) return { kind: 'altered', ...counts, snapshot };

    // `dataChange` stays false unless a row's values change, so streaming readers do not read the rows again.
    const dataChange = moved + (alteration.drops?.length ?? 0) + (alteration.clears?.paths.length ?? 0) > 0;
    const moves = await this.followMoves(snapshot);
    const outcome = await table.commit(snapshot, {
      operation: options.operation ?? 'ALTER TABLE',
      parameters: parametersOf(alteration),
      metrics: {
        numRemovedFiles: counts.filesRemoved,
        numAddedFiles: counts.filesAdded,
        numRemovedBytes: counts.bytesRemoved,
        numAddedBytes: counts.bytesAdded,
        numMovedValues: moved,
      },
      definition: after,
      adds,
      removes: sources,
      onlyMovesRows: !dataChange,
      ...joinLedgerChanges(ledger, moves),
      read: { files: [], wholeTable: true },
      isolationLevel: 'Serializable',
      // `assertAlterable` has refused to change a column that a rule names.
      enforcesRowRules: true,
      // A row that took in a value keeps its commit version too, which then no longer tells of its last change.
      copiesRowIds: moved === 0,
      lockOwner: this.lockOwner,
    });
    if (outcome.kind === 'committed') return { kind: 'altered', ...counts, snapshot: outcome.snapshot };
    // Another round would find nothing to do if it has landed, but it would swap two names back.
    if (outcome.kind === 'unknown' && alteration.renames?.length) {
      const message = `The log of ${table.store.location} no longer shows whether the alteration was committed`;
      throw new WeirError('transient', 'commit_unsettled', message, { hint: 'See weir table show.' });
    }
    return undefined;
  }
}

function parametersOf({
  types = [],
  renames = [],
  drops = [],
  partitionBy,
  key = [],
}: Alteration): Record<string, string> {
  const lists = {
    types: types.map(({ path, type }) => `${formatFieldPath(path)}=${formatColumnType(type)}`),
    renames: renames.map(({ path, name }) => `${formatFieldPath(path)}=${formatFieldPath([name])}`),
    drops: drops.map(formatFieldPath),
    key: [...key],
  };
  const stated = Object.entries(lists).filter(([, list]) => list.length > 0);
  if (partitionBy) stated.push(['partitionBy', [...partitionBy]]);
  return Object.fromEntries(stated.map(([name, list]) => [name, JSON.stringify(list)]));
}
