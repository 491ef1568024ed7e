/** A thread's one instance of the CSV kernel, whose source is in `libs/loads/kernel`. */
import { MAX_RECORD_BYTES } from '@weir/formats';
import { Cells } from '../cells.ts';
import { KERNEL_BASE64 } from './compiled.ts';
import { AT_END, CELL_WORDS, ROW_WORDS, SPACE_BYTES, WORD_BYTES } from './contract.ts';

type Exports = Record<
  'DELIMITER' | 'SPACES' | 'TEXT' | 'rowCount' | 'restStart' | 'stopCell',
  { readonly value: number }
> & {
  readonly memory: { readonly buffer: ArrayBuffer; grow(pages: number): void };
  split(end: number, delimiterSize: number, maxRowBytes: number, rows: number, cells: number): number;
};

declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object) => { readonly exports: Exports };
};

const PAGE_BYTES = 64 << 10;
/** What `trim` removes, but for line ends. */
const SPACES =
  ' \t\v\f\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000\ufeff';

function instantiate(): Exports {
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(KERNEL_BASE64, 'base64')));
  for (const [index, space] of [...SPACES].entries()) {
    const entry = Buffer.from(exports.memory.buffer, exports.SPACES.value + SPACE_BYTES * index, SPACE_BYTES);
    entry[SPACE_BYTES - 1] = entry.write(space);
  }
  return exports;
}

let kernel: Exports | undefined;
/** There is only one: V8 throws away the code that it compiled for a class whenever no instance of it is left. */
const cells = new Cells();

/** Pages that are never written take no memory. */
function memoryUpTo({ memory }: Exports, end: number): Buffer {
  const missingBytes = end - memory.buffer.byteLength;
  if (missingBytes > 0) memory.grow(Math.ceil(missingBytes / PAGE_BYTES));
  return Buffer.from(memory.buffer);
}

export interface Split {
  /** They lie in the kernel's memory, so they last only until the next text is split. */
  readonly cells: Cells;
  /** Why it stopped, such as `AT_END`. */
  readonly stop: number;
  /** Where: the text from the start of a row on, that row's line, and one of its cells. */
  readonly rest: string;
  readonly line: number;
  readonly cell: number;
}

/** The text starts on `line` and ends with a line end. Rows that start above `fromLine` are left out. */
export function split(text: string, delimiter: string, line: number, fromLine: number): Split {
  kernel ??= instantiate();
  const start = kernel.TEXT.value;
  const size = memoryUpTo(kernel, start + 3 * text.length).write(text, start);
  const end = start + size;
  // There is room for a row and a cell for every byte.
  const rowsAt = (end + 4 * WORD_BYTES) & ~3;
  const cellsAt = rowsAt + 4 * ROW_WORDS * (size + 1);
  const bytes = memoryUpTo(kernel, cellsAt + 4 * CELL_WORDS * size);
  bytes.fill(0, end, rowsAt);
  const delimiterSize = bytes.write(delimiter, kernel.DELIMITER.value);
  const stop = kernel.split(end, delimiterSize, MAX_RECORD_BYTES, rowsAt, cellsAt);

  const rowCount = kernel.rowCount.value;
  const rows = new Int32Array(bytes.buffer, rowsAt, ROW_WORDS * (rowCount + 1));
  const lineOf = (row: number): number => line + rows[ROW_WORDS * row + 1]!;
  let first = 0;
  while (first < rowCount && lineOf(first) < fromLine) first++;
  cells.show(bytes, rows.subarray(ROW_WORDS * first), new Int32Array(bytes.buffer, cellsAt), line);
  return {
    cells,
    stop,
    // The kernel's copy may have lost quotes.
    rest: stop === AT_END ? '' : Buffer.from(text).toString('utf8', kernel.restStart.value - start),
    line: lineOf(rowCount),
    cell: kernel.stopCell.value,
  };
}
