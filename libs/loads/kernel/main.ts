/**
 * Splits UTF-8 text into rows and cells, in AssemblyScript. Beyond RFC 4180, it drops spaces around a cell and
 * takes a quote inside a bare cell as text. Text after a closing quote is a fault, so no quote swallows rows unseen.
 */
import {
  AT_END,
  CELL_WORDS,
  LONG_ROW,
  MAX_DELIMITER_BYTES,
  MAX_SPACES,
  NEEDS_ESCAPES,
  OPEN_QUOTE,
  QUOTED,
  ROW_WORDS,
  SPACE_BYTES,
  STRAY_QUOTE,
} from '../src/csv/kernel/contract';
import { byteAt, CR, EACH_BYTE, LF, lineEndAt, nextSpecial, QUOTE, SPACE } from './characters';
import { patternOf } from './patterns';

export const DELIMITER = memory.data(MAX_DELIMITER_BYTES);
/** The characters that are dropped around a cell, as the caller lists them. */
export const SPACES = memory.data(SPACE_BYTES * (MAX_SPACES + 1));
/** The caller lays out all memory from here on. */
export const TEXT: usize = (__heap_base + 63) & ~63;

/** After `split`: how many rows it has stored. One more entry follows them, for the row at which it stopped. */
export let rowCount = 0;
/** Where that row starts, and in which of its cells the splitting stopped. */
export let restStart: usize = 0;
export let stopCell = 0;

let delimiterSize: usize = 0;
let lineCount = 0;
/** Of the cell that was read last. */
let contentEnd: usize = 0;
let flags = 0;

/** The text must end with a line end. Blank rows are left out. Returns why it stopped. */
export function split(
  end: usize,
  sizeOfDelimiter: usize,
  maxRowBytes: usize,
  rows: usize,
  cells: usize,
): i32 {
  delimiterSize = sizeOfDelimiter;
  lineCount = rowCount = 0;
  const delimiters = EACH_BYTE * byteAt(DELIMITER);
  let cellCount = 0;
  let at = TEXT;
  startRow(at, rows, cellCount);
  while (at < end) {
    let isBlank = true;
    for (stopCell = 0; ; stopCell++) {
      let start = skipSpaces(at);
      const isQuoted = byteAt(start) === QUOTE;
      at = isQuoted ? readQuoted(++start, end) : readBare(start, delimiters);
      if (at - restStart > maxRowBytes) return LONG_ROW;
      if (at === end) return OPEN_QUOTE;
      const cell = cells + 4 * CELL_WORDS * (cellCount + stopCell);
      store<usize>(cell, start);
      store<usize>(cell, contentEnd, 4);
      store<i32>(cell, flags & NEEDS_ESCAPES ? flags : flags | patternOf(start, contentEnd), 8);
      isBlank = isBlank && !isQuoted && start === contentEnd;
      if (!isDelimiterAt(at)) break;
      at += delimiterSize;
    }
    const lineEnd = lineEndAt(at);
    if (lineEnd === 0) return STRAY_QUOTE;
    at += lineEnd;
    lineCount++;
    if (!isBlank) {
      cellCount += stopCell + 1;
      rowCount++;
    }
    startRow(at, rows, cellCount);
  }
  return AT_END;
}

function startRow(at: usize, rows: usize, firstCell: i32): void {
  store<i32>(rows + 4 * ROW_WORDS * rowCount, firstCell);
  store<i32>(rows + 4 * ROW_WORDS * rowCount, lineCount, 4);
  restStart = at;
}

function isDelimiterAt(at: usize): bool {
  if (byteAt(at) !== byteAt(DELIMITER)) return false;
  for (let index: usize = 1; index < delimiterSize; index++)
    if (byteAt(at + index) !== byteAt(DELIMITER + index)) return false;
  return true;
}

/** Printable ASCII, which spares nearly every cell a closer look at its ends. */
function isInk(byte: u32): bool {
  return byte - (SPACE + 1) < 0x80 - (SPACE + 1);
}

/** The size of the space that starts here, or else ends here. 0 if there is none. */
function spaceSize(at: usize, isBefore: bool): usize {
  for (let entry = SPACES; load<u32>(entry) !== 0; entry += SPACE_BYTES) {
    const size = byteAt(entry + SPACE_BYTES - 1);
    if ((load<u32>(isBefore ? at - size : at) ^ load<u32>(entry)) << (32 - 8 * size) === 0) return size;
  }
  return 0;
}

function skipSpaces(start: usize): usize {
  let at = start;
  while (!isInk(byteAt(at)) && !isDelimiterAt(at) && spaceSize(at, false) > 0) at += spaceSize(at, false);
  return at;
}

function withoutLastSpaces(start: usize, end: usize): usize {
  let at = end;
  while (at > start && !isInk(byteAt(at - 1)) && spaceSize(at, true) > 0) at -= spaceSize(at, true);
  return at;
}

/** Returns the delimiter or line end that follows. */
function readBare(start: usize, delimiters: u64): usize {
  flags = 0;
  let at = nextSpecial(start, delimiters);
  while (!isDelimiterAt(at) && byteAt(at) !== LF && byteAt(at) !== CR) {
    // The start of a longer delimiter gets here too. The flag does no harm.
    flags = NEEDS_ESCAPES;
    at = nextSpecial(at + 1, delimiters);
  }
  contentEnd = withoutLastSpaces(start, at);
  return at;
}

/** Makes doubled quotes single, in place. Returns what follows the closing quote and any spaces, or else `end`. */
function readQuoted(start: usize, end: usize): usize {
  flags = QUOTED;
  let dropped: usize = 0;
  for (let from = start; from < end; ) {
    const at = nextSpecial(from, 0);
    const isQuote = byteAt(at) === QUOTE;
    const lineEnd = lineEndAt(at);
    const next = at + max(lineEnd, 1);
    const isClosing = isQuote && byteAt(next) !== QUOTE;
    if (dropped > 0) memory.copy(from - dropped, from, next - from);
    if (isClosing) {
      contentEnd = at - dropped;
      return skipSpaces(next);
    }
    flags = QUOTED | NEEDS_ESCAPES;
    lineCount += i32(lineEnd > 0);
    dropped += usize(isQuote);
    from = next + usize(isQuote);
  }
  return end;
}
