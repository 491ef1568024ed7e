/** Groups the live files by partition, and decides which of them OPTIMIZE rewrites. */

import { formatColumnType, type PartitionValues } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import {
  type DataFile,
  dataTimeOf,
  fieldNamed,
  identityOf,
  liveRowsOf,
  logicalPartitionValues,
  partitionFieldsOf,
  type Replacement,
  type Snapshot,
  totalBytes,
  Z_ORDER_TAG,
} from '@weir/table';

export interface Partition {
  /** Under logical names. */
  readonly values: PartitionValues;
  /** Without `stats`, which would be most of the memory, unless the file is full and clustered. */
  readonly files: DataFile[];
}

/**
 * Live files by partition, with the snapshot in which they are live. The two must move together: a commit is
 * checked only against versions after its snapshot, so a list older than that could hide a removed file.
 */
export class LiveFiles {
  readonly partitions: Map<string, Partition> = new Map();
  /** Live rows by path, where statistics tell. */
  readonly rowCounts: Map<string, number> = new Map();

  private constructor(
    private current: Snapshot,
    private readonly settings: PlanSettings | undefined,
  ) {}

  static async take(snapshot: Snapshot, settings?: PlanSettings): Promise<LiveFiles> {
    const live = new LiveFiles(snapshot, settings);
    for await (const file of snapshot.liveFiles()) live.add(file);
    return live;
  }

  get snapshot(): Snapshot {
    return this.current;
  }

  /** Those of the files that are still live, with the same rows deleted. */
  stillLive(key: string, files: readonly DataFile[]): DataFile[] {
    const wanted = new Set(files.map(identityOf));
    return this.partitions.get(key)?.files.filter((file) => wanted.has(identityOf(file))) ?? [];
  }

  /** Those of the files that are still live, with whatever has been deleted from them since. */
  currentVersionsOf(key: string, files: readonly DataFile[]): DataFile[] {
    const wanted = new Set(files.map(({ path }) => path));
    return this.partitions.get(key)?.files.filter(({ path }) => wanted.has(path)) ?? [];
  }

  /** Not by its version: moving an Iceberg branch changes the files and keeps the number. */
  async at(snapshot: Snapshot): Promise<LiveFiles> {
    return snapshot === this.current ? this : LiveFiles.take(snapshot, this.settings);
  }

  /** The live files after our own commit. The log is read again only if another writer has committed too. */
  async after(snapshot: Snapshot, replacements: ReadonlyMap<string, Replacement>): Promise<LiveFiles> {
    // The commit may have given the added files row ids, which only the log has.
    if (snapshot.version !== this.current.version + 1 || snapshot.assignsRowIds)
      return LiveFiles.take(snapshot, this.settings);
    this.current = snapshot;
    for (const [key, { sources, adds }] of replacements) {
      const partition = this.partitions.get(key)!;
      const gone = new Set(sources.map(({ path }) => path));
      this.partitions.set(key, {
        ...partition,
        files: partition.files.filter(({ path }) => !gone.has(path)),
      });
      for (const file of adds) this.add(file);
    }
    return this;
  }

  private add(file: DataFile): void {
    const values = logicalPartitionValues(this.current, file.partitionValues);
    const key = JSON.stringify(values);
    if (!this.partitions.has(key)) this.partitions.set(key, { values, files: [] });
    const mayOverlap = this.settings?.zOrderBy.length && !wantsMerging(file, this.settings);
    this.partitions.get(key)!.files.push(mayOverlap ? file : { ...file, stats: undefined });
    const rows = liveRowsOf(file);
    if (rows !== undefined) this.rowCounts.set(file.path, rows);
  }
}

// Decides which files of one partition are rewritten together.

/** These bound one commit's size and the work that a crash or a lost race wastes. */
const MAX_INPUT_FILES = 10_000;
const MAX_OUTPUT_FILES = 16;
/** Higher, since clustering is only as good as the number of files that it spreads rows over. */
const MAX_CLUSTERED_FILES = 64;

export interface PlanSettings {
  readonly targetFileSizeBytes: number;
  readonly zOrderBy: readonly string[];
  /** Keeps apart files whose data arrived in different windows of this length, so that they expire whole. */
  readonly mergeWindowMs?: number | undefined;
}

/**
 * Each group of files is one rewrite. A rewrite cuts its output by actual size and leaves at most
 * one small file, so planning again after each one comes to an end with nothing left to plan.
 */
export function planRewrites(files: readonly DataFile[], settings: PlanSettings): DataFile[][] {
  const windows = new Map<number, DataFile[]>();
  for (const file of files.filter((each) => isCandidate(each, settings)).sort(byAge)) {
    const window = Math.floor(dataTimeOf(file) / (settings.mergeWindowMs ?? Number.POSITIVE_INFINITY));
    if (!windows.has(window)) windows.set(window, []);
    windows.get(window)!.push(file);
  }
  return [...windows.values()]
    .flatMap((candidates) => pack(candidates, settings))
    .filter((group) => isWorthRewriting(group, settings));
}

function isCandidate(file: DataFile, settings: PlanSettings): boolean {
  // Another engine's clustering would be undone.
  if (file.clusteringProvider) return false;
  return wantsMerging(file, settings) || hasDeletions(file);
}

/** No two files above half the target fit into one. */
export function isSmall({ size }: DataFile, { targetFileSizeBytes }: PlanSettings): boolean {
  return size <= targetFileSizeBytes / 2;
}

export function wantsMerging(file: DataFile, settings: PlanSettings): boolean {
  return isSmall(file, settings) || needsClustering(file, settings);
}

/** Cuts files into runs that each suit one rewrite. */
export function pack(candidates: readonly DataFile[], settings: PlanSettings): DataFile[][] {
  const maxOutputs = settings.zOrderBy.length > 0 ? MAX_CLUSTERED_FILES : MAX_OUTPUT_FILES;
  const groups: DataFile[][] = [];
  let roomBytes = 0;
  for (const file of candidates) {
    if (groups.length === 0 || file.size > roomBytes || groups.at(-1)!.length === MAX_INPUT_FILES) {
      groups.push([]);
      roomBytes = maxOutputs * settings.targetFileSizeBytes;
    }
    groups.at(-1)!.push(file);
    roomBytes -= file.size;
  }
  return groups;
}

function isWorthRewriting(group: readonly DataFile[], settings: PlanSettings): boolean {
  if (group.some(hasDeletions)) return true;
  if (settings.zOrderBy.length === 0) return group.length > 1;
  const wouldChange = group.length > 1 || totalBytes(group) > settings.targetFileSizeBytes;
  return wouldChange && group.some((file) => needsClustering(file, settings));
}

function hasDeletions(file: DataFile): boolean {
  return file.deletionVector !== undefined;
}

function needsClustering(file: DataFile, { zOrderBy }: PlanSettings): boolean {
  return zOrderBy.length > 0 && file.tags?.[Z_ORDER_TAG] !== JSON.stringify(zOrderBy);
}

/** Rows that arrived together stay together, which keeps time and offset statistics narrow. */
export function byAge(a: DataFile, b: DataFile): number {
  return dataTimeOf(a) - dataTimeOf(b) || (a.path < b.path ? -1 : 1);
}

/** Statistics hold no bounds for these, so clustering by them would let no query skip a file. */
const UNBOUNDED_KINDS = new Set(['struct', 'array', 'map', 'binary', 'boolean']);

/** The columns as the table spells them. */
export function resolveZOrder(snapshot: Snapshot, names: readonly string[]): string[] {
  const fields = new Set(names.map((name) => fieldNamed(snapshot.fields, name)));
  return [...fields].map((field) => {
    const refuse = (reason: string): WeirError =>
      new WeirError('usage', 'bad_z_order', `Cannot Z-order by ${field.name}: ${reason}`, {
        hint: 'Choose number, string, date or timestamp columns that queries filter on.',
      });
    if (partitionFieldsOf(snapshot).includes(field)) throw refuse('it is a partition column');
    if (UNBOUNDED_KINDS.has(field.type.kind)) throw refuse(`its type is ${formatColumnType(field.type)}`);
    return field.name;
  });
}
