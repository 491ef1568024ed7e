/** What a file's statistics say for certain about a column, whichever engine wrote them. Pure. */
import { type ColumnType, parseValue, type Value } from '@weir/columns';
import type { ColumnStats, StatsOf } from '@weir/expressions';
import { type DataFile, type FileStats, parseStats } from '../data-file.ts';
import type { Definition } from '../definition.ts';

/** Not decimals, whose bounds some engines round, nor floats, whose bounds may leave out NaN. */
const TRUSTED_BOUNDS: ReadonlySet<ColumnType['kind']> = new Set([
  'byte',
  'short',
  'integer',
  'long',
  'string',
  'date',
  'timestamp',
  'timestamp_ntz',
]);
const MICROS_PER_MS = 1000n;
const LONGEST_WHOLE_STRING_BYTES = 16;

export const UNKNOWN_EXTENT: ColumnStats = { min: null, max: null, mayBeNull: true, mayHaveValue: true };

export function hasTrustedBounds({ kind }: ColumnType): boolean {
  return TRUSTED_BOUNDS.has(kind);
}

export function columnStatsOf(table: Definition, file: DataFile): StatsOf {
  let stats: FileStats | undefined;
  return (path) => {
    stats ??= parseStats(file);
    if (!stats) return UNKNOWN_EXTENT;
    const { type } = path.at(-1)!;
    const { min, max, nullCount } = stats.column(path.map((field) => table.storedName(field)));
    const [least, greatest = null] = [min, max].map((text) =>
      text && hasTrustedBounds(type) ? parseValue(type, text) : null,
    );
    return {
      min: least ?? null,
      max: widened(type, greatest),
      mayBeNull: nullCount !== 0,
      mayHaveValue: nullCount === undefined || nullCount !== stats.numRecords,
    };
  };
}

/** Other engines cut a maximum: a time to the millisecond, a string to a prefix with or without a last mark. */
export function widened({ kind }: ColumnType, max: Value): Value {
  if (max === null) return null;
  if (kind === 'timestamp' || kind === 'timestamp_ntz') return (max as bigint) + MICROS_PER_MS;
  if (typeof max !== 'string' || Buffer.byteLength(max) <= LONGEST_WHOLE_STRING_BYTES) return max;
  const codePoints = Array.from(max, (character) => character.codePointAt(0)!).slice(0, -1);
  const raisable = codePoints.findLastIndex((codePoint) => codePoint < 0xd7ff);
  if (raisable < 0) return null;
  return [...max].slice(0, raisable).join('') + String.fromCodePoint(codePoints[raisable]! + 1);
}
