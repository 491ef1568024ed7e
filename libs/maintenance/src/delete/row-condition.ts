import { parsePartitionValue, type Rows, type Value, valueAt } from '@weir/columns';
import { compilePredicate, type Predicate, SkippingPredicate } from '@weir/expressions';
import {
  columnStatsOf,
  type DataFile,
  type Definition,
  logicalPartitionValues,
  type PartitionValues,
  partitionFieldsOf,
  UNKNOWN_EXTENT,
} from '@weir/table';

export interface Where {
  /** A row matches if this is true of it, and not if it is false or null. */
  readonly where: string;
  readonly timeZone?: string | undefined;
}

export type Coverage = 'none' | 'some' | 'all';

/** What a deletion asks of a condition. */
export type RowTest = Pick<RowCondition, 'columns' | 'test' | 'coverageOfPartition' | 'coverageOf'>;

/** A condition that SQL cannot state. It gets a row's values of these columns, null for any that the table lacks. */
export function rowTest(
  { fields }: Definition,
  names: readonly string[],
  matches: (values: Value[]) => boolean,
): RowTest {
  const own = names.map((name) => fields.find((field) => field.name.toLowerCase() === name)?.name);
  const columns = own.filter((name) => name !== undefined);
  const coverage = columns.length > 0 ? 'some' : matches(names.map(() => null)) ? 'all' : 'none';
  return {
    columns,
    test: (rows) => {
      const read = own.map((name) => rows.columns[rows.fields.findIndex((field) => field.name === name)]);
      return new Uint8Array(rows.length).map((_, row) =>
        Number(matches(read.map((column) => (column ? valueAt(column, row) : null)))),
      );
    },
    coverageOfPartition: () => coverage,
    coverageOf: () => coverage,
  };
}

/** A condition on a table's rows, and what the log alone says of it. Pure. */
export class RowCondition {
  private readonly predicate: Predicate;
  private readonly skipping: SkippingPredicate;

  /** Throws if the condition has a mistake. */
  constructor(
    { where, timeZone = 'UTC' }: Where,
    private readonly table: Definition,
  ) {
    this.predicate = compilePredicate(where, table.fields, { timeZone });
    this.skipping = new SkippingPredicate(where, table.fields, partitionFieldsOf(table), timeZone);
  }

  /** Those that `test` reads. */
  get columns(): readonly string[] {
    return this.predicate.columns;
  }

  /** One byte a row: 1 where it matches. */
  test(rows: Rows): Uint8Array {
    return this.predicate.test(rows);
  }

  coverageOfPartition(stored: PartitionValues): Coverage {
    return this.skipping.matches(this.valuesOf(stored), () => UNKNOWN_EXTENT);
  }

  /** Statistics can only rule a file out: wrong ones must never cost a row that does not match. */
  coverageOf(file: DataFile): Coverage {
    const coverage = this.coverageOfPartition(file.partitionValues);
    if (coverage !== 'some') return coverage;
    const extents = columnStatsOf(this.table, file);
    return this.skipping.matches(this.valuesOf(file.partitionValues), extents) === 'none' ? 'none' : 'some';
  }

  private valuesOf(stored: PartitionValues): Value[] {
    const texts = logicalPartitionValues(this.table, stored);
    return partitionFieldsOf(this.table).map(({ name, type }) => parsePartitionValue(type, texts[name]));
  }
}
