/** A table's files as Weir sees them. A format that stores them otherwise translates. */

import type { PartitionValues } from '@weir/columns';
import { comparablePath, keyOfPath } from './paths.ts';
import type { Table } from './table.ts';

/** The rows of a file that are deleted. Only the table's format can read it. */
export interface DeletionVector {
  /** These three tell one vector from another. */
  readonly storageType: string;
  readonly pathOrInlineDv: string;
  readonly offset?: number | undefined;
  readonly sizeInBytes: number;
  readonly cardinality: number;
}

export interface StoredFile {
  /** URI-encoded; relative to the table, or absolute. */
  readonly path: string;
  readonly deletionVector?: DeletionVector | undefined;
}

/** A format may add fields of its own, so a changed file is a copy of the whole. */
export interface DataFile extends StoredFile {
  /** Under stored names. */
  readonly partitionValues: PartitionValues;
  readonly size: number;
  readonly modificationTime: number;
  /** JSON, for `parseStats`. */
  readonly stats?: string | undefined;
  readonly tags?: Readonly<Record<string, string | null>> | undefined;
  /** Set if another engine has clustered the file. */
  readonly clusteringProvider?: string | undefined;
  /** Set on a file that this process has written: the VACUUM generation that it was named under. */
  readonly generation?: bigint | undefined;
}

/** Other engines may leave out all but the path. */
export interface RemovedFile extends StoredFile {
  readonly partitionValues?: PartitionValues | undefined;
  readonly size?: number | undefined;
  readonly deletionTimestamp?: number | undefined;
}

export function vectorIdOf({ deletionVector: vector }: StoredFile): string {
  return vector ? `${vector.storageType}${vector.pathOrInlineDv}@${vector.offset ?? ''}` : '';
}

/** Equal for the same file with the same rows deleted. */
export function identityOf(file: StoredFile): string {
  return file.deletionVector
    ? `${comparablePath(file.path)}\0${vectorIdOf(file)}`
    : comparablePath(file.path);
}

/** The keys of the file and of its vector. Throws for a path that it cannot place. */
export function keysOf(
  { format, store }: Pick<Table, 'format' | 'store'>,
  { path, deletionVector }: StoredFile,
): string[] {
  const vectorPath = deletionVector && format.pathOf(deletionVector);
  return (vectorPath ? [path, vectorPath] : [path]).map((each) => keyOfPath(store, each));
}

/** Writers put the count first, which saves parsing the bounds. */
const LEADING_COUNT = /^\{\s*"numRecords"\s*:\s*(\d+)\s*[,}]/;

/** Rows that are not deleted. Undefined if the file has no statistics. */
export function liveRowsOf(file: DataFile): number | undefined {
  const count = LEADING_COUNT.exec(file.stats ?? '')?.[1] ?? parseStats(file)?.numRecords;
  return count === undefined ? undefined : Number(count) - (file.deletionVector?.cardinality ?? 0);
}

/** On a compacted file: when the newest of its sources was written, in epoch milliseconds. */
export const DATA_TIME_TAG = 'weir.dataTime';

/** When the file's newest rows entered the table. Compaction does not make data younger. */
export function dataTimeOf(file: DataFile): number {
  const tag = file.tags?.[DATA_TIME_TAG];
  return tag && /^\d+$/.test(tag) ? Number(tag) : file.modificationTime;
}

/** On a compacted file: through how many merges its rows have gone, at most. */
export const TIER_TAG = 'weir.tier';

export function tierOf(file: DataFile): number {
  return Number(file.tags?.[TIER_TAG]) || 0;
}

/** On a clustered file: its Z-order columns, as a JSON list. */
export const Z_ORDER_TAG = 'weir.zOrderBy';

export function totalBytes(files: readonly DataFile[]): number {
  return files.reduce((sum, file) => sum + file.size, 0);
}

/** Bounds are the log's own text, so that no digit is lost: read them by the column's type. */
export interface ColumnStats {
  readonly min: string | undefined;
  /** Other engines cut timestamps to milliseconds: widen this by one before ruling a file out. */
  readonly max: string | undefined;
  readonly nullCount: number | undefined;
}

export interface FileStats {
  /** Rows in the file, those that a deletion vector hides included. */
  readonly numRecords: number | undefined;
  /** False when the bounds and null counts may describe deleted rows. */
  readonly tightBounds: boolean;
  /** By the path of stored names. */
  column(path: readonly string[]): ColumnStats;
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Undefined when the file has no statistics, or ones that cannot be read. */
export function parseStats(add: Pick<DataFile, 'stats'>): FileStats | undefined {
  if (!add.stats) return undefined;
  let stats: unknown;
  try {
    stats = JSON.parse(
      add.stats.replace(STRING_OR_NUMBER, (token) => (token[0] === '"' ? token : `"${token}"`)),
    );
  } catch {
    return undefined;
  }
  return {
    numRecords: countOf(textAt(stats, ['numRecords'])),
    tightBounds: textAt(stats, ['tightBounds']) !== 'false',
    column: (path: readonly string[]): ColumnStats => ({
      min: textAt(stats, ['minValues', ...path]),
      max: textAt(stats, ['maxValues', ...path]),
      nullCount: countOf(textAt(stats, ['nullCount', ...path])),
    }),
  };
}

function textAt(root: unknown, path: readonly string[]): string | undefined {
  let value = root;
  for (const name of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, name)) return undefined;
    value = (value as Record<string, unknown>)[name];
  }
  return typeof value === 'object' ? undefined : String(value);
}

function countOf(text: string | undefined): number | undefined {
  return text !== undefined && /^\d+$/.test(text) ? Number(text) : undefined;
}
