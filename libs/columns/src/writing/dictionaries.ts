/** Decides from the data which columns are worth a Parquet dictionary. */
import { bytesOf, bytesPerRow, isNullAt } from '../buffers.ts';
import { hashBytes } from '../byte-key-map.ts';
import type { BytesColumn, Column, FixedColumn, Rows } from '../column.ts';

const SAMPLE_ROWS = 256;
/** With fewer repeats than this in the sample, building a dictionary costs more than it saves. */
const MIN_REPEATED_SHARE = 0.1;
const MAX_HASHED_BYTES = 256;

type Leaf = FixedColumn | BytesColumn;

export interface Dictionaries {
  /** For all nested fields alike, since parquet-wasm can name only top-level columns. */
  readonly byDefault: boolean;
  /** The top-level columns that differ from the default. */
  readonly exceptions: readonly string[];
}

export function chooseDictionaries({ fields, columns }: Rows): Dictionaries {
  const nested = columns.filter((column) => !isLeaf(column)).flatMap(leavesOf);
  const byDefault = 2 * nested.filter(repeatsOften).length >= nested.length;
  const differs = (column: Column): boolean => isLeaf(column) && repeatsOften(column) !== byDefault;
  return { byDefault, exceptions: fields.filter((_, i) => differs(columns[i]!)).map(({ name }) => name) };
}

function isLeaf(column: Column): column is Leaf {
  return column.layout === 'fixed' || column.layout === 'bytes';
}

function leavesOf(column: Column): Leaf[] {
  switch (column.layout) {
    case 'bits':
      return [];
    case 'struct':
      return column.children.flatMap(leavesOf);
    case 'list':
      return leavesOf(column.elements);
    case 'map':
      return [column.keys, column.values].flatMap(leavesOf);
    default:
      return [column];
  }
}

function repeatsOften(column: Leaf): boolean {
  const bytes = column.layout === 'bytes' ? column.bytes : bytesOf(column.values);
  const startOf = (row: number): number =>
    column.layout === 'bytes' ? column.offsets[row]! : row * bytesPerRow(column);
  const step = Math.ceil(column.length / SAMPLE_ROWS);
  const hashes = new Set<number>();
  let sampled = 0;
  for (let row = 0; row < column.length; row += step) {
    if (isNullAt(column, row)) continue;
    const start = startOf(row);
    hashes.add(hashBytes(bytes, start, Math.min(startOf(row + 1), start + MAX_HASHED_BYTES)));
    sampled++;
  }
  return sampled - hashes.size >= sampled * MIN_REPEATED_SHARE;
}
