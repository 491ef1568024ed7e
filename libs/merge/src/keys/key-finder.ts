/** Finds the rows of data files that have a batch's keys. A file is searched once, whatever is deleted from it. */
import { type Column, formatColumnType } from '@weir/columns';
import { type DataFile, type Definition, NumberList, type RowEdit } from '@weir/table';
import type { Fold } from '../fold.ts';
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
