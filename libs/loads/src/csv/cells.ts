/** Rows of CSV text as ranges of bytes. A string is made only of a cell that needs a closer look. */
import {
  CELL_WORDS,
  NEEDS_ESCAPES,
  NO_PATTERN,
  PATTERN_COUNT,
  QUOTED,
  ROW_WORDS,
} from './kernel/contract.ts';

export interface CsvRecord {
  /** Where it starts, from 1. */
  readonly line: number;
  readonly cells: readonly string[];
}

/** A row's cells are numbered from `firstOf(row)`, and there are `widthOf(row)` of them. */
export class Cells {
  rowCount = 0;
  bytes: Buffer = Buffer.alloc(0);
  /** The same memory as `bytes`, for reading several at once. */
  view: DataView = new DataView(this.bytes.buffer);
  private rows: Int32Array = new Int32Array(0);
  private cells: Int32Array = new Int32Array(0);
  private firstLine = 0;

  show(bytes: Buffer, rows: Int32Array, cells: Int32Array, firstLine: number): void {
    this.rowCount = rows.length / ROW_WORDS - 1;
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer);
    this.rows = rows;
    this.cells = cells;
    this.firstLine = firstLine;
  }

  firstOf(row: number): number {
    return this.rows[ROW_WORDS * row]!;
  }

  widthOf(row: number): number {
    return this.firstOf(row + 1) - this.firstOf(row);
  }

  lineOf(row: number): number {
    return this.firstLine + this.rows[ROW_WORDS * row + 1]!;
  }

  recordOf(row: number): CsvRecord {
    const cells: string[] = [];
    for (let cell = this.firstOf(row); cell < this.firstOf(row + 1); cell++) cells.push(this.textOf(cell));
    return { line: this.lineOf(row), cells };
  }

  startOf(cell: number): number {
    return this.cells[CELL_WORDS * cell]!;
  }

  sizeOf(cell: number): number {
    return this.cells[CELL_WORDS * cell + 1]! - this.startOf(cell);
  }

  textOf(cell: number): string {
    return this.bytes.toString(undefined, this.startOf(cell), this.cells[CELL_WORDS * cell + 1]);
  }

  patternOf(cell: number): number {
    return this.cells[CELL_WORDS * cell + 2]! & (PATTERN_COUNT - 1);
  }

  isQuoted(cell: number): boolean {
    return (this.cells[CELL_WORDS * cell + 2]! & QUOTED) !== 0;
  }

  /** False only if its bytes can stand in a JSON string as they are. */
  needsEscapes(cell: number): boolean {
    return (this.cells[CELL_WORDS * cell + 2]! & NEEDS_ESCAPES) !== 0;
  }

  isOneOf(cell: number, words: readonly Uint8Array[]): boolean {
    const start = this.startOf(cell);
    for (const word of words) {
      if (word.length !== this.sizeOf(cell)) continue;
      let same = 0;
      while (same < word.length && word[same] === this.bytes[start + same]) same++;
      if (same === word.length) return true;
    }
    return false;
  }
}

/** The patterns that a column has judged. */
export class PatternSet {
  private readonly bits = new Uint8Array(PATTERN_COUNT / 8);

  has(pattern: number): boolean {
    return (this.bits[pattern >>> 3]! & (1 << (pattern & 7))) !== 0;
  }

  add(pattern: number): void {
    if (pattern !== NO_PATTERN) this.bits[pattern >>> 3]! |= 1 << (pattern & 7);
  }
}
