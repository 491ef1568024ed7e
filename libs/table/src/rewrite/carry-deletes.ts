/**
 * Saves a rewrite from whose sources other writers have taken rows meanwhile, by hiding the same rows in its
 * output. Without this, it would never finish on a table that is upserted more often than it can be rewritten.
 */
import { type DataFile, liveRowsOf } from '../data-file.ts';
import { RowRemover } from '../edit/remove-rows.ts';
import type { RowEdit } from '../edit/row-edit.ts';
import type { Rewritten } from './rewrite.ts';

/** Beyond either, a new rewrite is the better one. */
const MAX_CARRIED_SHARE = 0.5;
const MAX_CARRIED_ROWS = 4_000_000;

export interface Replacement {
  readonly sources: readonly DataFile[];
  readonly adds: readonly DataFile[];
}

/** A rewrite whose `adds` hold the live rows of its `sources`. */
export interface OrderedRewrite extends Replacement, Pick<Rewritten, 'cellOfRow'> {
  /** Live rows by path, when the sources were read. */
  readonly rowCounts: ReadonlyMap<string, number>;
}

/** `live` are those of the sources that are left, as they are now. Undefined if the rewrite is past saving. */
export async function carryDeletes(
  edit: RowEdit,
  rewrite: OrderedRewrite,
  live: readonly DataFile[],
): Promise<Replacement | undefined> {
  const { cellOfRow } = rewrite;
  if (cellOfRow?.length === 0) return undefined;
  const asRead = await rowsGone(edit, rewrite, new Map(live.map((file) => [file.path, file])));
  if (asRead === undefined) return undefined;
  const gone = cellOfRow ? placesInCells(asRead, cellOfRow) : asRead;
  let end = 0;
  const outputs = rewrite.adds.map((file) => {
    const [start, rowCount] = [end, liveRowsOf(file)!];
    end += rowCount;
    const positions = gone.filter((row) => start <= row && row < end).map((row) => row - start);
    return { file, rowCount, positions };
  });
  const { adds } = await new RowRemover(edit).remove(outputs.filter(({ positions }) => positions.length > 0));
  const untouched = outputs.filter(({ positions }) => positions.length === 0).map(({ file }) => file);
  return { sources: live, adds: [...untouched, ...adds] };
}

/** Where rows, given by their ascending places in the input, lie in a clustered output. Ascending. */
function placesInCells(rows: readonly number[], cellOfRow: Uint8Array): number[] {
  const counts = new Uint32Array(256);
  const byCell = Array.from(counts, (): number[] => []);
  for (let row = 0, next = 0; row < cellOfRow.length; row++) {
    const cell = cellOfRow[row]!;
    if (row === rows[next]) {
      byCell[cell]!.push(counts[cell]!);
      next++;
    }
    counts[cell]!++;
  }
  let end = 0;
  return byCell.flatMap((places, cell) => {
    const start = end;
    end += counts[cell]!;
    return places.map((place) => start + place);
  });
}

/** By their place in the input. Every row of a source that has left the table is deleted, or lives elsewhere now. */
async function rowsGone(
  edit: RowEdit,
  { sources, rowCounts }: OrderedRewrite,
  live: ReadonlyMap<string, DataFile>,
): Promise<number[] | undefined> {
  const total = sources.reduce((sum, { path }) => sum + (rowCounts.get(path) ?? Number.NaN), 0);
  if (Number.isNaN(total) || live.size === 0) return undefined;
  const limit = Math.min(total * MAX_CARRIED_SHARE, MAX_CARRIED_ROWS);
  const gone: number[] = [];
  let start = 0;
  for (const source of sources) {
    const count = rowCounts.get(source.path)!;
    const now = live.get(source.path);
    if (now) {
      const rows = newlyDeleted(await edit.deletedRows(source), await edit.deletedRows(now));
      if (rows === undefined || gone.length + rows.length > limit) return undefined;
      for (const row of rows) gone.push(start + row);
    } else {
      if (gone.length + count > limit) return undefined;
      for (let row = 0; row < count; row++) gone.push(start + row);
    }
    start += count;
  }
  return gone;
}

/** By their place among the rows that were live before. Undefined if a restore has brought any row back. */
function newlyDeleted(before: Uint32Array, after: Uint32Array): number[] | undefined {
  const rows: number[] = [];
  let passed = 0;
  for (const position of after) {
    if (before[passed] === position) passed++;
    else rows.push(position - passed);
  }
  return passed === before.length ? rows : undefined;
}
