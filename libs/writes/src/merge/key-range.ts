/** Rules files out by what the log says of them. When in doubt, a file may hold a key. Pure. */
import {
  type Column,
  type ColumnType,
  findExtremes,
  parsePartitionValue,
  parseValue,
  partitionValueText,
  type Value,
  valueAt,
} from '@weir/columns';
import {
  type AddFile,
  type ColumnStats,
  logicalPartitionValues,
  type PartitionValues,
  parseStats,
  partitionFieldsOf,
  physicalName,
} from '@weir/delta';
import { orderingOf } from '@weir/expressions';
import type { Definition } from '../rows/row-edit.ts';
import type { KeyedChanges } from './fold.ts';

/** Not decimals, whose bounds some engines round. */
const TRUSTED_BOUNDS: readonly ColumnType['kind'][] = [
  'byte',
  'short',
  'integer',
  'long',
  'string',
  'date',
  'timestamp',
];
const MICROS_PER_MS = 1000n;
const LONGEST_WHOLE_STRING = 16;

interface Span {
  readonly path: readonly string[];
  readonly type: ColumnType;
  readonly min: Value;
  readonly max: Value;
}

export class KeyRange {
  private readonly partitions: { name: string; type: ColumnType; texts: Set<string | null> }[] = [];
  private readonly spans: Span[] = [];

  constructor(
    private readonly table: Definition,
    { rules, keys }: KeyedChanges,
  ) {
    const partitionNames = partitionFieldsOf(table).map(({ name }) => name);
    for (const [index, { name, fields, type }] of rules.key.entries()) {
      const column = keys[index]!;
      if (partitionNames.includes(name)) this.partitions.push({ name, type, texts: distinctTexts(column) });
      else if (
        TRUSTED_BOUNDS.includes(type.kind) &&
        (column.layout === 'fixed' || column.layout === 'bytes')
      ) {
        const { minRow, maxRow } = findExtremes(column);
        const path = fields.map((field) => physicalName(table.metadata, field));
        this.spans.push({ path, type, min: valueAt(column, minRow), max: valueAt(column, maxRow) });
      }
    }
  }

  readonly mayBeInPartition = (stored: PartitionValues): boolean => {
    if (this.partitions.length === 0) return true;
    const values = logicalPartitionValues(this.table, stored);
    return this.partitions.every(({ name, type, texts }) =>
      texts.has(partitionValueText(type, parsePartitionValue(type, values[name]))),
    );
  };

  mayBeIn(file: AddFile): boolean {
    if (!this.mayBeInPartition(file.partitionValues)) return false;
    const stats = parseStats(file);
    return !stats || this.spans.every((span) => overlaps(span, stats.column(span.path)));
  }
}

function distinctTexts(column: Column): Set<string | null> {
  const values = new Set<Value>();
  for (let row = 0; row < column.length; row++) values.add(valueAt(column, row));
  return new Set(Array.from(values, (value) => partitionValueText(column.type, value)));
}

function overlaps({ type, min, max }: Span, stats: ColumnStats): boolean {
  const compare = orderingOf(type)!;
  const [fileMin, fileMax] = [stats.min, stats.max].map((text) =>
    text ? parseValue(type, text) : undefined,
  );
  if (fileMin != null && compare(max, fileMin) < 0) return false;
  if (fileMax == null) return true;
  // Other engines cut a maximum: a time to the millisecond, a string to a prefix with or without a last mark.
  if (type.kind === 'timestamp') return (min as bigint) <= (fileMax as bigint) + MICROS_PER_MS;
  if (type.kind === 'string' && stats.max!.length > LONGEST_WHOLE_STRING) {
    if ((min as string).startsWith(stats.max!.slice(0, -2))) return true;
  }
  return compare(min, fileMax) <= 0;
}
