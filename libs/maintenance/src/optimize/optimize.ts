import type { PartitionValues } from '@weir/columns';
import { concealKeys } from '@weir/config';
import type { Compression } from '@weir/parquet';
import { WeirError } from '@weir/runtime';
import {
  assertRowIdsCanBeKept,
  type Change,
  carryDeletes,
  type DataFile,
  generationOf,
  loadWritable,
  MAX_ATTEMPTS,
  type MaintenanceOptions,
  type OrderedRewrite,
  outrun,
  type Replacement,
  type Rewritten,
  RowEdit,
  rewriteFiles,
  type Snapshot,
  type Table,
  totalBytes,
} from '@weir/table';
import { LiveFiles, type Partition, type PlanSettings, planRewrites, resolveZOrder } from './plan.ts';

export const DEFAULT_TARGET_FILE_SIZE_BYTES: number = 256 << 20;

/** Faults of one file, which need not keep other partitions from being compacted. */
const FILE_FAULTS = new Set(['unreadable_file', 'missing_file', 'foreign_path', 'bad_path']);

export interface OptimizeOptions extends MaintenanceOptions {
  /** Chooses partitions, by default all. Values are under logical names, and the files lack `stats`. */
  readonly partitions?: ((values: PartitionValues, files: readonly DataFile[]) => boolean) | undefined;
  /** A chosen partition for which this returns groups of files has just those rewritten, each once. */
  readonly groups?: ((partition: Partition, live: LiveFiles) => DataFile[][] | undefined) | undefined;
  /** Describes `partitions` in the table's history. */
  readonly predicate?: string | undefined;
  readonly targetFileSizeBytes?: number | undefined;
  readonly zOrderBy?: readonly string[] | undefined;
  readonly compression?: Compression | undefined;
  /** Merges only files whose data arrived in the same window of this length, so that they can expire whole. */
  readonly mergeWindowMs?: number | undefined;
  readonly onPartition?: ((report: PartitionReport) => void) | undefined;
}

/** In a dry run, what would be removed; nothing is counted as added. */
export interface OptimizeCounts {
  filesRemoved: number;
  filesAdded: number;
  bytesRemoved: number;
  bytesAdded: number;
  rows: number;
  commits: number;
}

export interface PartitionReport extends OptimizeCounts {
  readonly values: PartitionValues;
  /** Why the partition was left unfinished. It names the file at fault, if there is one. */
  error: WeirError | undefined;
}

export interface OptimizeReport extends OptimizeCounts {
  /** The newest version seen. */
  readonly version: number;
  /** Those that had something to rewrite. */
  readonly partitions: readonly PartitionReport[];
  /** The signal ended the run. What was committed stands. */
  readonly interrupted: boolean;
}

export async function optimizeTable(table: Table, options: OptimizeOptions): Promise<OptimizeReport> {
  const snapshot = await loadWritable(table);
  assertRowIdsCanBeKept(snapshot);
  const settings = {
    targetFileSizeBytes: options.targetFileSizeBytes ?? DEFAULT_TARGET_FILE_SIZE_BYTES,
    zOrderBy: resolveZOrder(snapshot, options.zOrderBy ?? []),
    mergeWindowMs: options.mergeWindowMs,
  };
  return new Optimizer(table, options, settings, await LiveFiles.take(snapshot, settings)).run();
}

interface Plan {
  readonly groups: readonly DataFile[][];
  /** If given, what is left of these is planned again after each rewrite, together with its output. */
  readonly files?: readonly DataFile[];
}

class Optimizer {
  constructor(
    private readonly table: Table,
    private readonly options: OptimizeOptions,
    private readonly settings: PlanSettings,
    private live: LiveFiles,
  ) {}

  async run(): Promise<OptimizeReport> {
    const { signal, dryRun, onPartition } = this.options;
    const partitions: PartitionReport[] = [];
    for (const key of [...this.live.partitions.keys()].sort()) {
      if (signal?.aborted) break;
      const planned = this.plan(key).groups.flat();
      if (planned.length === 0) continue;
      const report = { values: this.live.partitions.get(key)!.values, ...noCounts(), error: undefined };
      if (dryRun) Object.assign(report, { filesRemoved: planned.length, bytesRemoved: totalBytes(planned) });
      else await this.compact(key, report);
      if (report.filesRemoved === 0 && !report.error) continue;
      partitions.push(report);
      onPartition?.(report);
    }
    const totals = noCounts();
    for (const report of partitions) addCounts(totals, report);
    return {
      version: this.live.snapshot.version,
      ...totals,
      partitions,
      interrupted: signal?.aborted ?? false,
    };
  }

  private plan(key: string): Plan {
    const partition = this.live.partitions.get(key);
    const isChosen = partition && (this.options.partitions?.(partition.values, partition.files) ?? true);
    const groups = isChosen ? this.options.groups?.(partition, this.live) : [];
    return groups ? { groups } : this.planAll(partition!.files);
  }

  private planAll(files: readonly DataFile[]): Plan {
    return { groups: planRewrites(files, this.settings), files };
  }

  private async compact(key: string, report: PartitionReport): Promise<void> {
    // Files that arrive meanwhile are left out, or a busy partition would never be finished.
    let plan = this.plan(key);
    for (let lostAttempts = 0; lostAttempts < MAX_ATTEMPTS; ) {
      const [group, ...later] = plan.groups;
      if (!group || this.options.signal?.aborted) return;
      const now = new Map(this.live.currentVersionsOf(key, group).map((file) => [file.path, file]));
      const sources = group.flatMap(({ path }) => now.get(path) ?? []);
      const result = sources.length > 0 ? await this.replace(key, sources, report) : [];
      if (result instanceof WeirError) {
        report.error = result;
        return;
      }
      if (result === 'plan-again') {
        lostAttempts++;
        plan = this.plan(key);
      } else {
        // Rows that were deleted during a rewrite wait for the next run, for the same reason.
        const clean = result.filter((file) => !file.deletionVector);
        const { files } = plan;
        plan = files
          ? this.planAll(this.live.currentVersionsOf(key, [...files, ...clean]))
          : { groups: later };
      }
    }
    report.error = outrun('OPTIMIZE', this.table);
  }

  /** Returns the files that replaced the sources, or the fault of a source that is still live. */
  private async replace(
    key: string,
    sources: readonly DataFile[],
    counts: OptimizeCounts,
  ): Promise<readonly DataFile[] | 'plan-again' | WeirError> {
    const written = await this.rewrite(sources);
    if (written === 'interrupted') return 'plan-again';
    if (written instanceof WeirError) {
      // Another compactor may have replaced the file, and a VACUUM deleted it.
      this.live = await this.live.at(await loadWritable(this.table));
      return this.live.stillLive(key, sources).length === sources.length ? written : 'plan-again';
    }

    const landed = await this.land(key, { ...written, sources, rowCounts: this.live.rowCounts });
    if (landed === undefined) return 'plan-again';
    addCounts(counts, {
      filesRemoved: landed.sources.length,
      filesAdded: landed.adds.length,
      bytesRemoved: totalBytes(landed.sources),
      bytesAdded: totalBytes(landed.adds),
      rows: written.rows,
      commits: 1,
    });
    return landed.adds;
  }

  /** Returns what was committed, if anything. */
  private async land(key: string, rewrite: OrderedRewrite): Promise<Replacement | undefined> {
    const read = this.live.snapshot;
    let replacement: Replacement | undefined = rewrite;
    for (let attempt = 0; replacement && attempt < MAX_ATTEMPTS; attempt++) {
      const { sources, adds } = replacement;
      const outcome = await this.table.commit(this.live.snapshot, this.changeOf(replacement));
      this.live = await (outcome.kind === 'committed'
        ? this.live.after(outcome.snapshot, key, sources, adds)
        : this.live.at(outcome.snapshot));
      // Nobody else has our files' names. If an unknown outcome leaves no trace, a new plan is right either way.
      if (outcome.kind === 'committed' || this.live.currentVersionsOf(key, adds).length > 0)
        return replacement;
      replacement = outcome.kind === 'conflict' ? await this.caughtUp(key, rewrite, read) : undefined;
    }
    return undefined;
  }

  private async caughtUp(
    key: string,
    rewrite: OrderedRewrite,
    read: Snapshot,
  ): Promise<Replacement | undefined> {
    const { clock, random, compression = 'snappy' } = this.options;
    const { snapshot } = this.live;
    const context = { store: this.table.store, clock, random, retry: this.table.retry, compression };
    const edit = new RowEdit(context, snapshot, generationOf(read));
    if (!edit.table.usesDeletionVectors || !snapshot.equals(read)) return undefined;
    try {
      return await carryDeletes(edit, rewrite, this.live.currentVersionsOf(key, rewrite.sources));
    } catch (error) {
      // The next rewrite reads the same vectors, and reports the fault if it lasts.
      if (error instanceof WeirError && FILE_FAULTS.has(error.code)) return undefined;
      throw error;
    }
  }

  private async rewrite(files: readonly DataFile[]): Promise<Rewritten | WeirError | 'interrupted'> {
    const { clock, random, signal, compression = 'snappy' } = this.options;
    const { snapshot, rowCounts } = this.live;
    assertRowIdsCanBeKept(snapshot);
    try {
      const input = {
        store: this.table.store,
        snapshot,
        generation: generationOf(snapshot),
        files,
        rowCounts,
        retry: this.table.retry,
        signal,
      };
      return await rewriteFiles({ ...input, ...this.settings, compression, clock, random });
    } catch (error) {
      if (signal?.aborted) return 'interrupted';
      if (error instanceof WeirError && FILE_FAULTS.has(error.code)) return error;
      throw error;
    }
  }

  private changeOf({ sources, adds }: Replacement): Change {
    const { predicate } = this.options;
    return {
      operation: 'OPTIMIZE',
      parameters: {
        predicate: JSON.stringify(predicate === undefined ? [] : [concealKeys(predicate).text]),
        zOrderBy: JSON.stringify(this.settings.zOrderBy),
      },
      metrics: {
        numRemovedFiles: sources.length,
        numAddedFiles: adds.length,
        numRemovedBytes: totalBytes(sources),
        numAddedBytes: totalBytes(adds),
      },
      adds,
      removes: sources,
      onlyMovesRows: true,
      read: { files: sources },
    };
  }
}

function noCounts(): OptimizeCounts {
  return { filesRemoved: 0, filesAdded: 0, bytesRemoved: 0, bytesAdded: 0, rows: 0, commits: 0 };
}

function addCounts(totals: OptimizeCounts, more: OptimizeCounts): void {
  for (const name of Object.keys(noCounts()) as (keyof OptimizeCounts)[]) totals[name] += more[name];
}
