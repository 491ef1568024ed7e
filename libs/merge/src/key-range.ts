/** Rules files out by what the log says of them. When in doubt, a file may hold a key. Pure. */
import {
  type Column,
  type ColumnType,
  type Field,
  parsePartitionValue,
  partitionValueText,
  type Value,
  valueAt,
} from '@weir/columns';
import { type ColumnStats, orderingOf } from '@weir/expressions';
import { findExtremes } from '@weir/parquet';
import {
  columnStatsOf,
  type DataFile,
  type Definition,
  logicalPartitionValues,
  type PartitionValues,
  partitionFieldsOf,
} from '@weir/table';
import type { KeyedChanges } from './fold.ts';

interface Span {
  readonly fields: readonly Field[];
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
      else if (type.kind !== 'decimal' && (column.layout === 'fixed' || column.layout === 'bytes')) {
        const { minRow, maxRow } = findExtremes(column);
        this.spans.push({ fields, type, min: valueAt(column, minRow), max: valueAt(column, maxRow) });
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

  mayBeIn(file: DataFile): boolean {
    if (!this.mayBeInPartition(file.partitionValues)) return false;
    const extentOf = columnStatsOf(this.table, file);
    return this.spans.every((span) => overlaps(span, extentOf(span.fields)));
  }
}

function distinctTexts(column: Column): Set<string | null> {
  const values = new Set<Value>();
  for (let row = 0; row < column.length; row++) values.add(valueAt(column, row));
  return new Set(Array.from(values, (value) => partitionValueText(column.type, value)));
}

function overlaps(span: Span, { min, max }: ColumnStats): boolean {
  const compare = orderingOf(span.type)!;
  return (min === null || compare(span.max, min) >= 0) && (max === null || compare(span.min, max) <= 0);
}
