/** File skipping: partition values and statistics rule files and row groups out. When in doubt, they are searched. */

import {
  type BytesColumn,
  type Column,
  type ColumnType,
  type Field,
  type FixedColumn,
  type PartitionValues,
  parsePartitionValue,
  partitionValueText,
  type Value,
  valueAt,
} from '@weir/columns';
import { orderingOf } from '@weir/expressions';
import { type Bounds, findExtremes } from '@weir/parquet';
import {
  columnStatsOf,
  type DataFile,
  type Definition,
  hasTrustedBounds,
  logicalPartitionValues,
  partitionFieldsOf,
} from '@weir/table';
import type { KeyedChanges } from '../fold.ts';

/** In a large batch one of these few nearly always settles it, which saves the sorting. */
const PROBED_ROWS = 64;

/** The bounds of a file's key columns. Snapshots that share a file's object have its statistics parsed once. */
const PARSED = new WeakMap<DataFile, { readonly shape: string; readonly bounds: readonly Bounds[] }>();

export class KeyRange {
  private readonly partitions: { name: string; type: ColumnType; texts: Set<string | null> }[] = [];
  private readonly columns: { fields: readonly Field[]; values: KeyValues }[] = [];
  private readonly shape: string;

  constructor(
    private readonly table: Definition,
    { rules, keys }: KeyedChanges,
  ) {
    const partitionNames = partitionFieldsOf(table).map(({ name }) => name);
    for (const [index, { name, fields, type }] of rules.key.entries()) {
      const column = keys[index]!;
      if (partitionNames.includes(name)) this.partitions.push({ name, type, texts: distinctTexts(column) });
      else if (hasTrustedBounds(type)) this.columns.push({ fields, values: new KeyValues(column) });
    }
    this.shape = JSON.stringify(
      this.columns.map(({ fields }) => fields.map((field) => [table.storedName(field), field.type.kind])),
    );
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
    let parsed = PARSED.get(file);
    if (parsed?.shape !== this.shape) {
      const extentOf = columnStatsOf(this.table, file);
      parsed = { shape: this.shape, bounds: this.columns.map(({ fields }) => extentOf(fields)) };
      PARSED.set(file, parsed);
    }
    const { bounds } = parsed;
    return this.columns.every(({ values }, index) => values.hasAnyWithin(bounds[index]!));
  }

  /** `bounds` are by the name of a top-level column. */
  mayBeInGroup(bounds: ReadonlyMap<string, Bounds>): boolean {
    return this.columns.every(({ fields, values }) => {
      const known = fields.length === 1 ? bounds.get(fields[0]!.name) : undefined;
      return !known || values.hasAnyWithin(known);
    });
  }
}

function distinctTexts(column: Column): Set<string | null> {
  const values = new Set<Value>();
  for (let row = 0; row < column.length; row++) values.add(valueAt(column, row));
  return new Set(Array.from(values, (value) => partitionValueText(column.type, value)));
}

/** A batch's values of one key column. One old key among new ones must not bring in every file between them. */
class KeyValues {
  private readonly compare: (a: Value, b: Value) => number;
  private readonly least: Value;
  private readonly greatest: Value;
  private sorted: Value[] | undefined;

  constructor(private readonly column: Column) {
    const { minRow, maxRow } = findExtremes(column as FixedColumn | BytesColumn);
    this.compare = orderingOf(column.type)!;
    this.least = valueAt(column, minRow);
    this.greatest = valueAt(column, maxRow);
  }

  hasAnyWithin({ min, max }: Bounds): boolean {
    const { column, compare } = this;
    const isBelow = (value: Value): boolean => min !== null && compare(value, min) < 0;
    const isAbove = (value: Value): boolean => max !== null && compare(value, max) > 0;
    if (isBelow(this.greatest) || isAbove(this.least)) return false;
    for (let row = 0; row < column.length; row += Math.ceil(column.length / PROBED_ROWS)) {
      const value = valueAt(column, row);
      if (value !== null && !isBelow(value) && !isAbove(value)) return true;
    }
    this.sorted ??= Array.from({ length: column.length }, (_, row) => valueAt(column, row))
      .filter((value) => value !== null)
      .sort(compare);
    let [low, high] = [0, this.sorted.length - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (isBelow(this.sorted[middle]!)) low = middle + 1;
      else high = middle;
    }
    return !isAbove(this.sorted[low]!);
  }
}
