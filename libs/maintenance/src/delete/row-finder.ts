/** Finds the live rows of a file that meet a condition, by reading only the columns that it names. */
import { type Rows, takeRows } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { type DataFile, parseStats, type RowEdit, risingLookup } from '@weir/table';
import type { RowTest } from './row-condition.ts';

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
    const pieces: Uint32Array[] = [];
    let rowCount = 0;
    let isComplete = true;
    for await (const rows of edit.allRows(file, this.condition.columns)) {
      const start = rowCount;
      const every = new Uint32Array(rows.length).map((_, row) => start + row);
      try {
        pieces.push(this.matching(rows, every));
      } catch (error) {
        // The row on which the condition fails may be one that was deleted for that very reason.
        if (!file.deletionVector) throw error;
        const isDeleted = risingLookup(await edit.deletedRows(file));
        const live = every.filter((position) => !isDeleted(position));
        const places = Int32Array.from(live, (position) => position - start);
        const columns = rows.columns.map((column) => takeRows(column, places));
        pieces.push(this.matching({ ...rows, columns, length: live.length }, live));
        isComplete = false;
      }
      rowCount += rows.length;
      await edit.pace(rows.length);
    }
    assertHoldsWhatLogSays(file, rowCount);
    this.filesRead++;
    const found = { rowCount, positions: joined(pieces) };
    if (isComplete && this.rememberedPositions + found.positions.length <= MAX_REMEMBERED_POSITIONS) {
      this.rememberedPositions += found.positions.length;
      this.remembered.set(file.path, found);
    }
    return found;
  }

  private matching(rows: Rows, positions: Uint32Array): Uint32Array {
    const mask = this.condition.test(rows);
    return positions.filter((_, row) => mask[row] === 1);
  }
}

function assertHoldsWhatLogSays(file: DataFile, rowCount: number): void {
  const stated = parseStats(file)?.numRecords ?? rowCount;
  if (stated === rowCount) return;
  throw new WeirError(
    'failed',
    'unreadable_file',
    `${file.path} holds ${rowCount} rows where the log says ${stated}`,
  );
}

function joined(pieces: readonly Uint32Array[]): Uint32Array {
  const all = new Uint32Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  let end = 0;
  for (const piece of pieces) {
    all.set(piece, end);
    end += piece.length;
  }
  return all;
}
