/** The null count and bounds of a column chunk, by which readers skip row groups. */

import { valueAt } from '@weir/columns';
import { ByteSink } from '../byte-sink.ts';
import type { ExtremeRows } from '../files/extremes.ts';
import { stringBound } from '../files/string-bound.ts';
import type { ThriftField } from '../read/thrift.ts';
import type { Leaf } from './shred.ts';
import { binary, bool, i64, struct } from './thrift-fields.ts';
import { type Values, writePlain } from './values.ts';

/** Field ids of `Statistics` in parquet.thrift. */
const STATISTICS = { nullCount: 3, max: 5, min: 6, isMaxExact: 7, isMinExact: 8 } as const;
const MAX_EXACT_BYTES = 64;

interface Bound {
  readonly bytes: Uint8Array;
  readonly isExact: boolean;
}

const sink = new ByteSink();

export function chunkStatistics(leaf: Leaf, values: Values, extremes: ExtremeRows | undefined): ThriftField {
  const nullCount = { [STATISTICS.nullCount]: i64(leaf.entries.count - leaf.entries.rows.length) };
  const min = extremes && boundOf(leaf, values, extremes.minRow, 'min');
  const max = extremes && boundOf(leaf, values, extremes.maxRow, 'max');
  if (!min || !max) return struct(nullCount);
  return struct({
    ...nullCount,
    [STATISTICS.max]: binary(max.bytes),
    [STATISTICS.min]: binary(min.bytes),
    [STATISTICS.isMaxExact]: bool(max.isExact),
    [STATISTICS.isMinExact]: bool(min.isExact),
  });
}

function boundOf(
  { type, column }: Leaf,
  values: Values,
  row: number,
  side: 'min' | 'max',
): Bound | undefined {
  if (values.kind === 'strings') {
    const bytes = values.bytes.subarray(values.offsets[row], values.offsets[row + 1]);
    if (bytes.length <= MAX_EXACT_BYTES) return { bytes: new Uint8Array(bytes), isExact: true };
    const shortened = type.kind === 'string' ? stringBound(bytes, side) : undefined;
    return shortened === undefined ? undefined : { bytes: Buffer.from(shortened), isExact: false };
  }
  sink.length = 0;
  writePlain(sink, values, Int32Array.of(row));
  const bytes = sink.bytes.slice(0, sink.length);
  if (type.kind === 'float' || type.kind === 'double') {
    const value = valueAt(column, row);
    // Readers rank NaN in different ways, and may put -0 before 0.
    if (Number.isNaN(value)) return undefined;
    if (value === 0) bytes[bytes.length - 1] = side === 'min' ? 0x80 : 0;
  }
  return { bytes, isExact: true };
}
