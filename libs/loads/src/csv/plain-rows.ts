/**
 * Splits rows that follow RFC 4180 strictly, ten times as fast as csv-parse does. At the first row that does
 * not, it gives up for good, and that parser takes the rest of the file.
 */
import { countLineEnds } from '../readers/text.ts';
import type { CsvRecord, Dialect } from './records.ts';

const QUOTE = '"';
const NEWLINE = '\n';
export const USUAL_DELIMITERS: readonly string[] = [',', ';', '\t', '|'];
/** A longer row is for csv-parse to judge. */
const MAX_ROW_CHARACTERS = 1 << 20;
/** Returned in place of a row's end. */
const UNFINISHED = -1;
const ODD = -2;

export class PlainRows {
  hasGivenUp: boolean;
  /** The first that it has not split. */
  line: number;
  private rest = '';

  constructor(private readonly dialect: Dialect) {
    this.line = dialect.firstLine;
    this.hasGivenUp = !USUAL_DELIMITERS.includes(dialect.delimiter);
  }

  /** The rows that this text completes, blank ones aside. */
  feed(more: string): CsvRecord[] {
    const text = this.rest + more;
    const records: CsvRecord[] = [];
    let at = 0;
    while (!this.hasGivenUp) {
      const cells: string[] = [];
      const emptyTexts: number[] = [];
      const end = this.split(text, at, cells, emptyTexts);
      this.hasGivenUp = end === ODD || (end === UNFINISHED ? text.length : end) - at > MAX_ROW_CHARACTERS;
      if (end === UNFINISHED || this.hasGivenUp) break;
      if (emptyTexts.length > 0 || cells.some((cell) => cell !== ''))
        records.push({ line: this.line, cells, emptyTexts });
      this.line += countLineEnds(text.slice(at, end));
      at = end;
    }
    this.rest = text.slice(at);
    return records;
  }

  /** The text that has not become rows. */
  takeRest(): string {
    const { rest } = this;
    this.rest = '';
    return rest;
  }

  /** Returns where the next row starts. */
  private split(text: string, start: number, cells: string[], emptyTexts: number[]): number {
    const { delimiter } = this.dialect;
    for (let at = start; ; at++) {
      const isQuoted = text[at] === QUOTE;
      const end = isQuoted ? endOfQuoted(text, at) : endOfBare(text, at, delimiter);
      if (end >= text.length) return UNFINISHED;
      const cell = isQuoted ? text.slice(at + 1, end - 1) : text.slice(at, end);
      if (!isQuoted && cell.trim() !== cell) return ODD;
      if (isQuoted && cell === '') emptyTexts.push(cells.length);
      cells.push(isQuoted && cell.includes(QUOTE) ? cell.replaceAll('""', QUOTE) : cell);
      at = text.startsWith('\r\n', end) ? end + 1 : end;
      if (text[at] !== delimiter) return text[at] === NEWLINE ? at + 1 : ODD;
    }
  }
}

/** At a delimiter, a line end, a stray quote or the end of the text. */
function endOfBare(text: string, start: number, delimiter: string): number {
  const delimiterCode = delimiter.charCodeAt(0);
  let at = start;
  for (; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === delimiterCode || code === 0x0a || code === 0x0d || code === 0x22) break;
  }
  return at;
}

/** Just past the closing quote, or at the end of the text. */
function endOfQuoted(text: string, start: number): number {
  let at = text.indexOf(QUOTE, start + 1);
  while (at >= 0 && text[at + 1] === QUOTE) at = text.indexOf(QUOTE, at + 2);
  return at < 0 ? text.length : at + 1;
}
