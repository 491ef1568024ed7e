import type { DataFile } from './data-file.ts';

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
