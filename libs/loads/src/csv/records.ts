/** CSV text as rows of cells, a chunk at a time. */
import { MAX_RECORD_BYTES } from '@weir/formats';
import { WeirError } from '@weir/runtime';
import { LINE_END } from '../readers/text.ts';
import type { Cells } from './cells.ts';
import { AT_END, LONG_ROW, OPEN_QUOTE, STRAY_QUOTE } from './kernel/contract.ts';
import { split } from './kernel/split.ts';

export interface Dialect {
  readonly delimiter: string;
  /** The lines above it need not be CSV. */
  readonly firstLine: number;
  /** Rows that start above it are left out. */
  readonly fromLine?: number;
}

/** No chunk may end inside a line end. */
type Chunks = AsyncIterable<string> | readonly string[];

const PROBLEMS: Readonly<Record<number, string>> = {
  [OPEN_QUOTE]: 'a quote is never closed',
  [STRAY_QUOTE]: 'a quote is not closed, or text follows its closing quote',
  [LONG_ROW]: 'the row is longer than the limit of 16 MiB, or a quote is never closed',
};

/** What follows the first `count` lines of a text. */
async function* withoutLines(chunks: Chunks, count: number): AsyncGenerator<string> {
  let left = count;
  for await (const chunk of chunks) {
    let start = 0;
    for (const { 0: lineEnd, index } of left > 0 ? chunk.matchAll(LINE_END) : []) {
      start = index + lineEnd.length;
      if (--left === 0) break;
    }
    if (left === 0) yield chunk.slice(start);
  }
}

function endOfLastLine(text: string): number {
  let end = text.length;
  while (end > 0 && text[end - 1] !== '\n' && text[end - 1] !== '\r') end--;
  return end;
}

/**
 * Yields what `take` makes of each run of rows, blank ones aside, and then throws any fault behind them. `take` must
 * not keep the cells: every reader in the thread shares their memory.
 */
export async function* readRows<T>(
  fileName: string,
  chunks: Chunks,
  { delimiter, firstLine, fromLine = 0 }: Dialect,
  take: (cells: Cells) => T,
): AsyncGenerator<T> {
  let line = firstLine;
  let waiting = '';
  let untakenLength = 0;

  function* splitWaiting(isLast: boolean): Generator<T> {
    // A row that is too long already is ended too, so that the kernel says in which cell it is.
    const isEnded = isLast || untakenLength > MAX_RECORD_BYTES;
    const text = isEnded ? `${waiting}\n` : waiting;
    const end = endOfLastLine(text);
    const done = split(text.slice(0, end), delimiter, line, fromLine);
    line = done.line;
    waiting = done.rest + text.slice(end);
    untakenLength = waiting.length;
    yield take(done.cells);
    if (done.stop === AT_END || (done.stop === OPEN_QUOTE && !isEnded)) return;
    const place = `${fileName}, line ${line}, column ${done.cell + 1}`;
    throw new WeirError('failed', 'invalid_csv', `${place}: ${PROBLEMS[done.stop]}`, {
      hint: 'Nothing was loaded. Inside a quoted cell, a quote is written twice.',
    });
  }

  for await (const chunk of withoutLines(chunks, firstLine - 1)) {
    waiting += chunk;
    // A long row is scanned again only when there is twice as much of it, or too much.
    if (waiting.length >= 2 * untakenLength || waiting.length > MAX_RECORD_BYTES) yield* splitWaiting(false);
  }
  yield* splitWaiting(true);
}

/** As `readRows`, where nothing is made of the rows. */
export async function visitRows(
  fileName: string,
  chunks: Chunks,
  dialect: Dialect,
  visit: (cells: Cells) => void,
): Promise<void> {
  for await (const _ of readRows(fileName, chunks, dialect, visit));
}
