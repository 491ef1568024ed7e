import type { PartitionValues } from '@weir/columns';
import { concealKeys } from '@weir/config';
import type { Compression } from '@weir/parquet';
import { counted, WeirError } from '@weir/runtime';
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

/** Compacted files are written once and kept long, so they are worth the CPU. */
export const COMPACTED_WITH: Compression = 'zstd';
/** These bound a commit's size, and the work that a crash or a VACUUM wastes. */
const MAX_ROUND_FILES = 2000;
const MAX_ROUND_MS = 10_000;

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
  /** Told after each commit. */
  readonly onProgress?: ((text: string) => void) | undefined;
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

/** A partition that has more to rewrite. Files that arrive meanwhile are left out, or a busy one would never be finished. */
interface Task {
  readonly key: string;
  readonly report: PartitionReport;
  plan: Plan;
  lostAttempts: number;
}

/** The rewrite of a task's next group. */
interface Piece extends OrderedRewrite {
  readonly task: Task;
  readonly rows: number;
}

/** Works in rounds. Each rewrites one group of several partitions, from one snapshot, and commits them together. */
class Optimizer {
  private readonly reports: PartitionReport[] = [];
  /** Begun in an earlier round. */
  private readonly resumed: Task[] = [];
  private readonly unbegun: string[];
  private readonly total: number;
  private done = 0;
  private commits = 0;

  constructor(
    private readonly table: Table,
    private readonly options: OptimizeOptions,
    private readonly settings: PlanSettings,
    private live: LiveFiles,
  ) {
    this.unbegun = [...live.partitions.keys()]
      .filter((key) => this.plan(key).groups.length > 0)
      .sort()
      .reverse();
    this.total = this.unbegun.length;
  }

  async run(): Promise<OptimizeReport> {
    const { signal, dryRun, onProgress } = this.options;
    for (let task = dryRun && this.nextTask(); task; task = this.nextTask()) {
      const planned = task.plan.groups.flat();
      Object.assign(task.report, { filesRemoved: planned.length, bytesRemoved: totalBytes(planned) });
    }
    while (this.resumed.length + this.unbegun.length > 0 && !signal?.aborted) {
      await this.round();
      onProgress?.(`Compacted ${this.done.toLocaleString('en')} of ${counted(this.total, 'partition')}`);
    }
    const partitions = this.reports.filter(({ filesRemoved, error }) => filesRemoved > 0 || error);
    const totals = noCounts();
    for (const report of partitions) addCounts(totals, report);
    return {
      version: this.live.snapshot.version,
      ...totals,
      commits: this.commits,
      partitions,
      interrupted: signal?.aborted ?? false,
    };
  }

  private nextTask(): Task | undefined {
    if (this.resumed.length > 0 || this.unbegun.length === 0) return this.resumed.shift();
    const key = this.unbegun.pop()!;
    const report = { values: this.live.partitions.get(key)?.values ?? {}, ...noCounts(), error: undefined };
    this.reports.push(report);
    return { key, report, plan: this.plan(key), lostAttempts: 0 };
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

  private async round(): Promise<void> {
    const { clock, signal } = this.options;
    const untilMs = clock.nowMs() + MAX_ROUND_MS;
    const pieces: Piece[] = [];
    let [files, bytes] = [0, 0];
    let failed: { task: Task; sources: DataFile[]; error: WeirError } | undefined;
    for (let task = this.nextTask(); task; task = this.nextTask()) {
      const sources = this.nextSources(task);
      if (sources.length === 0) {
        this.done++;
        continue;
      }
      const written = await this.rewrite(sources);
      if (written instanceof WeirError) failed = { task, sources, error: written };
      if (written instanceof WeirError || written === 'interrupted') break;
      pieces.push({ ...written, task, sources, rowCounts: this.live.rowCounts });
      files += sources.length;
      bytes += totalBytes(sources);
      const isFull = files >= MAX_ROUND_FILES || bytes >= this.settings.targetFileSizeBytes;
      if (isFull || clock.nowMs() >= untilMs || signal?.aborted) break;
    }

    // Before any other look at the table: the commit must be checked against all that followed the pieces' snapshot.
    const landed = await this.land(pieces);
    for (const piece of pieces) {
      const replacement = landed.get(piece);
      if (replacement) this.advance(piece, replacement);
      else this.planAgain(piece.task);
    }
    if (!failed) return;
    // Another compactor may have replaced the file, and a VACUUM deleted it.
    const { task, sources, error } = failed;
    this.live = await this.live.at(await loadWritable(this.table));
    if (this.live.stillLive(task.key, sources).length < sources.length) this.planAgain(task);
    else this.giveUp(task, error);
  }

  /** What is left of the task's next group, as it is now. Empty if the task is finished. */
  private nextSources(task: Task): DataFile[] {
    while (task.plan.groups.length > 0) {
      const group = task.plan.groups[0]!;
      const now = new Map(this.live.currentVersionsOf(task.key, group).map((file) => [file.path, file]));
      const sources = group.flatMap(({ path }) => now.get(path) ?? []);
      if (sources.length > 0) return sources;
      task.plan = this.planAfter(task, []);
    }
    return [];
  }

  private planAfter({ key, plan: { groups, files } }: Task, adds: readonly DataFile[]): Plan {
    // Rows that were deleted during a rewrite wait for the next run, as new files do.
    const clean = adds.filter((file) => !file.deletionVector);
    return files
      ? this.planAll(this.live.currentVersionsOf(key, [...files, ...clean]))
      : { groups: groups.slice(1) };
  }

  private advance({ task, rows }: Piece, { sources, adds }: Replacement): void {
    addCounts(task.report, {
      filesRemoved: sources.length,
      filesAdded: adds.length,
      bytesRemoved: totalBytes(sources),
      bytesAdded: totalBytes(adds),
      rows,
      commits: 1,
    });
    task.plan = this.planAfter(task, adds);
    if (task.plan.groups.length > 0) this.resumed.push(task);
    else this.done++;
  }

  private planAgain(task: Task): void {
    task.plan = this.plan(task.key);
    if (++task.lostAttempts < MAX_ATTEMPTS) this.resumed.push(task);
    else this.giveUp(task, outrun('OPTIMIZE', this.table));
  }

  private giveUp({ report }: Task, error: WeirError): void {
    report.error = error;
    this.done++;
  }

  /** Returns what was committed of each. A piece that a conflict has spoiled is left out, and holds up no other. */
  private async land(pieces: readonly Piece[]): Promise<ReadonlyMap<Piece, Replacement>> {
    const read = this.live.snapshot;
    let offered = new Map<Piece, Replacement>(pieces.map((piece) => [piece, piece]));
    for (let attempt = 0; offered.size > 0 && attempt < MAX_ATTEMPTS; attempt++) {
      const byKey = new Map(Array.from(offered, ([{ task }, replacement]) => [task.key, replacement]));
      const outcome = await this.table.commit(this.live.snapshot, this.changeOf([...offered.values()]));
      this.live = await (outcome.kind === 'committed'
        ? this.live.after(outcome.snapshot, byKey)
        : this.live.at(outcome.snapshot));
      // Nobody else has our files' names. If an unknown outcome leaves no trace, a new plan is right either way.
      if (
        outcome.kind === 'committed' ||
        [...byKey].some(([key, { adds }]) => this.live.currentVersionsOf(key, adds).length > 0)
      ) {
        this.commits++;
        return offered;
      }
      offered = new Map();
      for (const piece of outcome.kind === 'conflict' && this.live.snapshot.equals(read) ? pieces : []) {
        const replacement = await this.caughtUp(piece, read);
        if (replacement) offered.set(piece, replacement);
      }
    }
    return new Map();
  }

  private async caughtUp(rewrite: Piece, read: Snapshot): Promise<Replacement | undefined> {
    const { key } = rewrite.task;
    if (this.live.stillLive(key, rewrite.sources).length === rewrite.sources.length) return rewrite;
    const { clock, random, compression = COMPACTED_WITH } = this.options;
    const { snapshot } = this.live;
    const context = { store: this.table.store, clock, random, retry: this.table.retry, compression };
    const edit = new RowEdit(context, snapshot, generationOf(read));
    if (!edit.table.usesDeletionVectors) return undefined;
    try {
      return await carryDeletes(edit, rewrite, this.live.currentVersionsOf(key, rewrite.sources));
    } catch (error) {
      // The next rewrite reads the same vectors, and reports the fault if it lasts.
      if (error instanceof WeirError && FILE_FAULTS.has(error.code)) return undefined;
      throw error;
    }
  }

  private async rewrite(files: readonly DataFile[]): Promise<Rewritten | WeirError | 'interrupted'> {
    const { clock, random, signal, compression = COMPACTED_WITH } = this.options;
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

  private changeOf(replacements: readonly Replacement[]): Change {
    const sources = replacements.flatMap((each) => each.sources);
    const adds = replacements.flatMap((each) => each.adds);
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
