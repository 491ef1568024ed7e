/** Lists the parts of JSON that has already been checked, for work off the fast path. */

import {
  type ColumnType,
  DateTimeText,
  isCanonicalNumber,
  isExactDouble,
  printsBackAsDouble,
  type RowFault,
} from '@weir/columns';
import { needMemory, OBJECT_BYTES } from '@weir/runtime';
import { MAX_RECORD_BYTES, tooLarge, toRowFault } from '../record-decoder.ts';
import { CLOSE_BRACE, CLOSE_BRACKET, isDigit, MINUS, OPEN_BRACE, OPEN_BRACKET, QUOTE } from './characters.ts';
import { FAILED, JsonSource } from './source.ts';

export interface JsonMember {
  readonly name: string;
  readonly keyStart: number;
  readonly valueStart: number;
  readonly valueEnd: number;
}

export function membersAt(source: JsonSource, start: number): JsonMember[] {
  const members: JsonMember[] = [];
  for (let at = source.skipSpace(start + 1); source.bytes[at] !== CLOSE_BRACE; ) {
    const valueStart = source.skipColon(source.skipString(at));
    const valueEnd = source.skipValue(valueStart, 0);
    if (valueEnd < 0) throw new Error('Walked JSON that is not valid');
    needMemory(2 * OBJECT_BYTES + valueStart - at);
    members.push({ name: source.stringAt(at), keyStart: at, valueStart, valueEnd });
    at = source.skipSeparator(valueEnd, CLOSE_BRACE);
  }
  return members;
}

/** Where each element starts. */
export function elementsAt(source: JsonSource, start: number): number[] {
  const starts: number[] = [];
  for (let at = source.skipSpace(start + 1); source.bytes[at] !== CLOSE_BRACKET; ) {
    if (at < 0) throw new Error('Walked JSON that is not valid');
    needMemory(OBJECT_BYTES);
    starts.push(at);
    at = source.skipSeparator(source.skipValue(at, 0), CLOSE_BRACKET);
  }
  return starts;
}

/** Whether the value says no more than its absence would, where it has no column: null, `[]`, or an object of such. */
export function isVacant(source: JsonSource, start: number): boolean {
  const { bytes } = source;
  if (bytes[start] === OPEN_BRACKET) return bytes[source.skipSpace(start + 1)] === CLOSE_BRACKET;
  if (bytes[start] !== OPEN_BRACE) return source.isNull(start);
  for (let at = source.skipSpace(start + 1); bytes[at] !== CLOSE_BRACE; ) {
    const valueStart = source.skipColon(source.skipString(at));
    if (!isVacant(source, valueStart)) return false;
    at = source.skipSeparator(source.skipValue(valueStart, 0), CLOSE_BRACE);
  }
  return true;
}

// Checks and edits a whole JSON message, for work off the fast path.

export type JsonSpan = Pick<JsonMember, 'valueStart' | 'valueEnd'>;

/** Returns where the one valid value starts. */
export function loadDocument(source: JsonSource, message: Uint8Array): number | RowFault {
  if (message.length > MAX_RECORD_BYTES) return toRowFault(tooLarge(message.length));
  source.load(message);
  const hasByteOrderMark = message[0] === 0xef && message[1] === 0xbb && message[2] === 0xbf;
  const start = source.skipSpace(hasByteOrderMark ? 3 : 0);
  const end = source.skipValue(start, 0);
  if (end !== FAILED && source.skipSpace(end) === source.end) return start;
  if (end !== FAILED) source.failSyntax(source.skipSpace(end), 'nothing more after the value');
  return toRowFault(source.fault);
}

const checked = new JsonSource();

export function faultOfJson(message: Uint8Array): RowFault | undefined {
  const start = loadDocument(checked, message);
  return typeof start === 'number' ? undefined : start;
}

/** A copy of a value, with other JSON in place of some of its parts, which must be given in order. */
export function withValues(
  source: JsonSource,
  whole: JsonSpan,
  values: ReadonlyMap<JsonSpan, string>,
): Uint8Array {
  const parts: Uint8Array[] = [];
  let at = whole.valueStart;
  for (const [{ valueStart, valueEnd }, json] of values) {
    parts.push(source.bytes.subarray(at, valueStart), Buffer.from(json));
    at = valueEnd;
  }
  return Buffer.concat([...parts, source.bytes.subarray(at, whole.valueEnd)]);
}

// Which JSON values an inferred column takes: those that can be had back from it.

const dateTime = new DateTimeText();
const DATE_BYTES = 'YYYY-MM-DD'.length;

export function isNumberAt({ bytes }: JsonSource, at: number): boolean {
  return isDigit(bytes[at]!) || bytes[at] === MINUS;
}

/** The number that a valid value is, or of which it is the canonical text. */
export function numberAt(source: JsonSource, at: number): string | undefined {
  if (isNumberAt(source, at)) return source.textAt(at);
  const text = source.bytes[at] === QUOTE ? source.stringAt(at) : '';
  return isCanonicalNumber(text) ? text : undefined;
}

/** Whether the string is a time of this kind. Only one with an offset is the same instant in every time zone. */
export function isTimeAt(source: JsonSource, at: number, kind: ColumnType['kind']): boolean {
  if (source.bytes[at] !== QUOTE || source.readString(at) === FAILED) return false;
  const { text, textStart, textEnd } = source;
  if (!dateTime.scan(text, textStart, textEnd) || dateTime.isLeapSecond) return false;
  if (kind === 'date') return textEnd - textStart === DATE_BYTES;
  return dateTime.hasTime && dateTime.hasOffset === (kind === 'timestamp');
}

/**
 * Whether a double holds the number. A typed one with an exponent was a double to its writer, which need not
 * have found the shortest digits.
 */
export function fitsDouble(text: string, isTyped: boolean): boolean {
  return isTyped ? /[a-z]/i.test(text) || printsBackAsDouble(text) : isExactDouble(text);
}
