/** Finds the rows of data files that have a batch's keys. A file is searched once, whatever is deleted from it. */
import { type Column, formatColumnType, type Rows } from '@weir/columns';
import {
  type DataFile,
  type Definition,
  fingerprint,
  NumberList,
  type RowEdit,
  type RowGroup,
} from '@weir/table';
import type { Fold } from '../fold.ts';
import { type ColumnPath, columnAt, findColumn, rankColumns } from '../merge-rules.ts';
import type { CachedFile, KeyCache } from './key-cache.ts';
import { type Fingerprints, fingerprintsOf, KeyFilter } from './key-filter.ts';
import type { KeyRange } from './key-range.ts';

/** A smaller group's keys are as cheap to keep and to search as its filter. */
const MIN_FILTERED_ROWS = 4096;
/** What the bounds of one column of one row group cost in the cache. */
const BOUNDS_BYTES = 512;

interface KnownGroup extends Omit<RowGroup, 'rows'> {
  /** Its bounds have let in a batch of which it had no key. The next search makes its filter. */
  wasSearchedInVain: boolean;
}

/** What is known of one file, and how to read more. */
interface SearchedFile {
  readonly groups: readonly KnownGroup[];
  cached(what: string): CachedFile;
  rowsOf(group: number): AsyncIterable<Rows>;
}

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

/** Another engine may use a name again once VACUUM has freed it, or add a file again to another partition. */
function contentsOf({ size, modificationTime, partitionValues }: DataFile): string {
  return JSON.stringify([size, modificationTime, partitionValues]);
}

export class KeyFinder {
  private readonly found: Map<string, Matches> = new Map();
  private readonly columnNames: readonly string[];
  private readonly shape: string;
  private fingerprints: Fingerprints | undefined;

  constructor(
    private readonly fold: Fold,
    private readonly range: KeyRange,
    private readonly cache: KeyCache,
    table: Definition,
  ) {
    const { rules } = fold.changes;
    const paths = [...rules.key, ...rankColumns(rules)];
    this.columnNames = [...new Set(paths.map(({ fields }) => fields[0]!.name))];
    // A column that is dropped and added again has its old name, but none of its old values.
    const sources = paths.map(({ name, fields }) => [
      name,
      formatColumnType(fields[0]!.type),
      findColumn(table.fields, name)?.fields.map(table.lookup),
    ]);
    // A filter is of the key alone, and the same columns can make another key.
    this.shape = fingerprint(JSON.stringify([sources, rules.key.length]));
    cache.startMerge();
  }

  async matchesIn(edit: RowEdit, file: DataFile): Promise<Matches> {
    const id = `${file.path}\0${contentsOf(file)}`;
    const matches = this.found.get(id) ?? (await this.search(edit, file));
    this.found.set(id, matches);
    return matches;
  }

  private async search(edit: RowEdit, file: DataFile): Promise<Matches> {
    const { fold, cache, columnNames } = this;
    const { rules, kinds, borrows = new Map() } = fold.changes;
    const newerValues = new Map(Array.from(borrows.keys(), (name) => [name, new Set<number>()]));
    const [positions, keys, outranking] = [new NumberList(), new NumberList(), new NumberList()];
    let matchCount = 0;
    const { groups, cached, rowsOf } = await this.open(edit, file);
    for (const [index, group] of groups.entries()) {
      if (!this.range.mayBeInGroup(group.bounds)) continue;
      const { rowCount } = group;
      const filterPlace = cached(`filter ${index}`);
      // A filter is asked once for each change, so it saves nothing on a group that is smaller than the batch.
      const usesFilter = group.wasSearchedInVain && rowCount >= Math.max(MIN_FILTERED_ROWS, kinds.length);
      const filter = usesFilter
        ? (cache.get<KeyFilter>(filterPlace) ??
          cache.keep(filterPlace, KeyFilter.sizeBytes(rowCount), () => new KeyFilter(rowCount)))
        : undefined;
      if (filter && this.isRuledOutBy(filter)) continue;

      const matchesBefore = matchCount;
      let { start } = group;
      const chunks = cache.chunksOf(cached(`keys ${index}`), rowCount, () => rowsOf(index));
      for await (const { columns, length } of chunks) {
        const pick = (path: ColumnPath): Column =>
          columnAt(columns[columnNames.indexOf(path.fields[0]!.name)]!, path);
        const [stored, ranks] = [rules.key.map(pick), rankColumns(rules).map(pick)];
        fold.table.probe(stored, length, (row, key) => {
          positions.push(start + row);
          keys.push(key);
          if (fold.isOutranked(key, ranks, row)) outranking.push(matchCount);
          matchCount++;
          for (const [name, sources] of borrows) {
            const source = sources.get(fold.winner[key]!);
            if (source !== undefined && fold.outlasts(source, ranks, row))
              newerValues.get(name)!.add(start + row);
          }
        });
        if (filter && !filter.isComplete) filter.add(fingerprintsOf(stored, length), start - group.start);
        start += length;
        await edit.pace(length);
      }
      if (matchCount === matchesBefore) group.wasSearchedInVain = true;
    }
    return {
      rowCount: groups.reduce((sum, group) => sum + group.rowCount, 0),
      positions: positions.finish(),
      keys: keys.finish(),
      outranking: outranking.finish(),
      newerValues,
    };
  }

  private isRuledOutBy(filter: KeyFilter): boolean {
    const { keys, kinds } = this.fold.changes;
    this.fingerprints ??= fingerprintsOf(keys, kinds.length);
    return !filter.mayHaveAny(this.fingerprints);
  }

  /** It makes no request for what the cache has. */
  private async open(edit: RowEdit, file: DataFile): Promise<SearchedFile> {
    const { cache, columnNames, shape } = this;
    const contents = contentsOf(file);
    const cached = (what: string): CachedFile => ({
      tableId: edit.table.id,
      path: file.path,
      shape: `${contents} ${shape} ${what}`,
    });
    let opened: RowGroup[] | undefined;
    async function* rowsOf(group: number): AsyncIterable<Rows> {
      opened ??= await edit.rowGroups(file, columnNames);
      yield* opened[group]!.rows();
    }
    let groups = cache.get<KnownGroup[]>(cached('groups'));
    if (!groups) {
      opened = await edit.rowGroups(file, columnNames);
      groups = opened.map(({ rows: _, ...group }) => ({ ...group, wasSearchedInVain: false }));
      cache.keep(cached('groups'), groups.length * columnNames.length * BOUNDS_BYTES, () => groups);
    }
    return { groups, cached, rowsOf };
  }
}
