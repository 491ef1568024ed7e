/** Finds the rows of data files that have a batch's keys. A file is searched once, whatever is deleted from it. */
import {
  type Column,
  type ColumnType,
  type Field,
  formatColumnType,
  type PartitionValues,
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
  NumberList,
  partitionFieldsOf,
  type RowEdit,
} from '@weir/table';
import type { Fold, KeyedChanges } from '../fold.ts';
import { type ColumnPath, columnAt, rankColumns } from '../merge-rules.ts';
import type { KeyCache } from './key-cache.ts';

/** The lists run side by side, by ascending position. */
export interface Matches {
  /** Of the whole file. */
  readonly rowCount: number;
  readonly positions: Uint32Array;
  readonly keys: Uint32Array;
  /** The indexes, in those lists, of the rows that stay whatever the batch says of their key. */
  readonly outranking: Uint32Array;
  /** By the name of a column: the positions whose value is newer than the one that their key's put borrowed. */
  readonly newerValues: ReadonlyMap<string, ReadonlySet<number>>;
}

export class KeyFinder {
  private readonly found: Map<string, Matches> = new Map();
  private readonly columnNames: readonly string[];
  private readonly shape: string;

  constructor(
    private readonly fold: Fold,
    private readonly cache: KeyCache,
    table: Definition,
  ) {
    const { rules } = fold.changes;
    const tops = new Map(
      [...rules.key, ...rankColumns(rules)].map(({ fields }) => [fields[0]!.name, fields[0]!]),
    );
    this.columnNames = [...tops.keys()];
    this.shape = JSON.stringify(
      Array.from(tops.values(), (field) => [
        field.name,
        formatColumnType(field.type),
        table.storedName(field),
      ]),
    );
    cache.startMerge();
  }

  async matchesIn(edit: RowEdit, file: DataFile): Promise<Matches> {
    const matches = this.found.get(file.path) ?? (await this.search(edit, file));
    this.found.set(file.path, matches);
    return matches;
  }

  private async search(edit: RowEdit, file: DataFile): Promise<Matches> {
    const { fold, columnNames, shape } = this;
    const { rules, borrows = new Map() } = fold.changes;
    const newerValues = new Map(Array.from(borrows.keys(), (name) => [name, new Set<number>()]));
    const [positions, keys, outranking] = [new NumberList(), new NumberList(), new NumberList()];
    let matchCount = 0;
    let rowCount = 0;
    // Another engine may use a name again for other rows, once VACUUM has freed it.
    const cached = {
      tableId: edit.table.id,
      path: file.path,
      shape: `${file.size} ${file.modificationTime} ${shape}`,
    };
    for await (const { columns, length } of this.cache.chunksOf(cached, () =>
      edit.allRows(file, columnNames),
    )) {
      const pick = (path: ColumnPath): Column =>
        columnAt(columns[columnNames.indexOf(path.fields[0]!.name)]!, path);
      const ranks = rankColumns(rules).map(pick);
      fold.table.probe(rules.key.map(pick), length, (row, key) => {
        positions.push(rowCount + row);
        keys.push(key);
        if (fold.isOutranked(key, ranks, row)) outranking.push(matchCount);
        matchCount++;
        for (const [name, sources] of borrows) {
          const source = sources.get(fold.winner[key]!);
          if (source !== undefined && fold.outlasts(source, ranks, row))
            newerValues.get(name)!.add(rowCount + row);
        }
      });
      rowCount += length;
      await edit.pace(length);
    }
    return {
      rowCount,
      positions: positions.finish(),
      keys: keys.finish(),
      outranking: outranking.finish(),
      newerValues,
    };
  }
}

// File skipping: partition values and statistics rule files out. When in doubt, a file is searched.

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
