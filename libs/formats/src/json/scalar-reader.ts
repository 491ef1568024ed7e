import {
  type BitBuilder,
  type ColumnBuilder,
  type ColumnType,
  createTextAppender,
  decodeUtf8,
  type NumberBuilder,
  type TextAppender,
  type TimeZone,
  type WideBuilder,
} from '@weir/columns';
import { textFault } from '../faults.ts';
import { describeValue, isSpace, LOWER_E, LOWER_N, QUOTE } from './characters.ts';
import { FAILED, FALS_WORD, TRUE_WORD } from './source.ts';
import { NOT_USUAL, UsualNumber, UsualTimestamp } from './usual-scalars.ts';
import { ColumnReader, type Place } from './value-reader.ts';

const NO_SHORTCUT = 0;
const INTEGER = 1;
const LONG = 2;
const FLOATING = 3;
const BOOLEAN = 4;
const TIMESTAMP = 5;

const SHORTCUTS: Partial<Record<ColumnType['kind'], number>> = {
  integer: INTEGER,
  long: LONG,
  float: FLOATING,
  double: FLOATING,
  boolean: BOOLEAN,
  timestamp: TIMESTAMP,
  timestamp_ntz: TIMESTAMP,
};

const number = new UsualNumber();

/**
 * Numbers, booleans, dates and times, bare or inside a string. The usual spelling of a type takes a shortcut;
 * all else, and every fault, goes by the general rules. One class serves all types, so calls to it stay direct.
 */
export class ScalarReader extends ColumnReader<ColumnBuilder> {
  private readonly append: TextAppender;
  private readonly shortcut: number = NO_SHORTCUT;
  /** A bare number does not say its unit, so times must be strings. */
  private readonly isTime: boolean;
  private readonly timestamp = new UsualTimestamp();

  constructor(builder: ColumnBuilder, place: Place, timeZone: TimeZone) {
    super(builder, place);
    this.append = createTextAppender(builder, { timeZone });
    this.shortcut = SHORTCUTS[builder.type.kind] ?? NO_SHORTCUT;
    this.isTime = ['date', 'timestamp', 'timestamp_ntz'].includes(builder.type.kind);
  }

  read(at: number): number {
    const { builder, shortcut } = this;
    const { bytes, view } = this.source;
    if (shortcut === BOOLEAN) {
      const word = view.getInt32(at, true);
      const isTrue = word === TRUE_WORD;
      if (!isTrue && (word !== FALS_WORD || bytes[at + 4] !== LOWER_E)) return this.readAny(at);
      (builder as BitBuilder).append(isTrue);
      return at + (isTrue ? 4 : 5);
    }
    if (shortcut === TIMESTAMP) {
      const end = this.timestamp.scan(bytes, view, at);
      if (end === NOT_USUAL) return this.readAny(at);
      (builder as WideBuilder).appendSafe(this.timestamp.epochMicros);
      return end;
    }
    const end = shortcut === NO_SHORTCUT ? NOT_USUAL : number.scan(bytes, at, shortcut === FLOATING);
    if (end === NOT_USUAL) return this.readAny(at);
    const { value } = number;
    if (shortcut === LONG) (builder as WideBuilder).appendSafe(value);
    else if (shortcut === FLOATING || Math.abs(value) < 2 ** 31) (builder as NumberBuilder).append(value);
    else return this.readAny(at);
    return end;
  }

  private readAny(at: number): number {
    const { source } = this;
    const first = source.bytes[at]!;
    if (first === QUOTE) return this.readQuoted(at);
    if (first === LOWER_N || this.isTime) return this.readOther(at);
    const end = source.skipValue(at, this.depth);
    if (end === FAILED) return FAILED;
    const fault = this.append(source.bytes, at, end);
    return fault === undefined
      ? end
      : source.failWith(textFault(this.builder.type, fault, describeValue(first)));
  }

  private readQuoted(at: number): number {
    const { source } = this;
    const end = source.readString(at);
    if (end === FAILED) return FAILED;
    let { text, textStart, textEnd } = source;
    while (textStart < textEnd && isSpace(text[textStart]!)) textStart++;
    while (textStart < textEnd && isSpace(text[textEnd - 1]!)) textEnd--;
    const fault = this.append(text, textStart, textEnd);
    if (fault === undefined) return end;
    const isNumeric = this.isTime && /^\d{9,19}(\.\d+)?$/.test(decodeUtf8(text, textStart, textEnd));
    return source.failWith(textFault(this.builder.type, fault, isNumeric ? 'a number' : 'a string'));
  }
}
