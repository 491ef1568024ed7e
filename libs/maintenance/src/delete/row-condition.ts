import {
  type PartitionValues,
  parsePartitionValue,
  type Rows,
  takeRows,
  type Value,
  valueAt,
} from '@weir/columns';
import { compilePredicate, type Predicate, SkippingPredicate } from '@weir/expressions';
import { WeirError } from '@weir/runtime';
import {
  columnStatsOf,
  type DataFile,
  type Definition,
  logicalPartitionValues,
  NumberList,
  parseStats,
  partitionFieldsOf,
  type RowEdit,
  risingLookup,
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

  /** Statistics only rule files out, so wrong ones can never delete a row that does not match. */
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

// Finds the live rows of a file that meet a condition, by reading only the columns that it names.

/** Four bytes each. */
const MAX_REMEMBERED_POSITIONS = 8 << 20;

export interface Found {
  /** Rows in the file, deleted ones included. */
  readonly rowCount: number;
  /** Ascending. */
  readonly positions: Uint32Array;
}

export class RowFinder {
  filesRead = 0;
  /** By path, deleted rows included: that stays true whatever other writers do to the file's deletion vector. */
  private readonly remembered: Map<string, Found> = new Map();
  private rememberedPositions = 0;

  constructor(private readonly condition: RowTest) {}

  async matchesIn(edit: RowEdit, file: DataFile): Promise<Found> {
    const { rowCount, positions } = this.remembered.get(file.path) ?? (await this.scan(edit, file));
    if (positions.length === 0 || !file.deletionVector) return { rowCount, positions };
    const isDeleted = risingLookup(await edit.deletedRows(file));
    return { rowCount, positions: positions.filter((position) => !isDeleted(position)) };
  }

  private async scan(edit: RowEdit, file: DataFile): Promise<Found> {
    const matches = new NumberList();
    let rowCount = 0;
    let isComplete = true;
    for await (const rows of edit.allRows(file, this.condition.columns)) {
      const start = rowCount;
      const every = new Uint32Array(rows.length).map((_, row) => start + row);
      try {
        this.collect(rows, every, matches);
      } catch (error) {
        // The row on which the condition fails may be one that was deleted for that very reason.
        if (!file.deletionVector) throw error;
        const isDeleted = risingLookup(await edit.deletedRows(file));
        const live = every.filter((position) => !isDeleted(position));
        const places = Int32Array.from(live, (position) => position - start);
        const columns = rows.columns.map((column) => takeRows(column, places));
        this.collect({ ...rows, columns, length: live.length }, live, matches);
        isComplete = false;
      }
      rowCount += rows.length;
      await edit.pace(rows.length);
    }
    assertHoldsWhatLogSays(file, rowCount);
    this.filesRead++;
    const found = { rowCount, positions: matches.finish() };
    if (isComplete && this.rememberedPositions + found.positions.length <= MAX_REMEMBERED_POSITIONS) {
      this.rememberedPositions += found.positions.length;
      this.remembered.set(file.path, found);
    }
    return found;
  }

  private collect(rows: Rows, positions: Uint32Array, matches: NumberList): void {
    const mask = this.condition.test(rows);
    for (let row = 0; row < positions.length; row++) if (mask[row] === 1) matches.push(positions[row]!);
  }
}

function assertHoldsWhatLogSays(file: DataFile, rowCount: number): void {
  const stated = parseStats(file)?.numRecords ?? rowCount;
  if (stated === rowCount) return;
  const message = `${file.path} holds ${rowCount} rows where the log says ${stated}`;
  throw new WeirError('failed', 'unreadable_file', message);
}
