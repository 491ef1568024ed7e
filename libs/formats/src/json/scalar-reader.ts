import {
  type ColumnBuilder,
  createTextAppender,
  decodeUtf8,
  formatValue,
  type TextAppender,
  type TimeZone,
} from '@weir/columns';
import { type Fault, textFault, wouldChange } from '../faults.ts';
import { describeValue, isSpace, LOWER_F, LOWER_N, LOWER_T, QUOTE } from './characters.ts';
import { fitsDouble, isTimeAt, numberAt } from './exact-values.ts';
import { FAILED } from './source.ts';
import { ColumnReader, type Place } from './value-reader.ts';

/** Numbers, booleans, dates and times, bare or inside a string. */
export class ScalarReader extends ColumnReader<ColumnBuilder> {
  private readonly append: TextAppender;
  /** A bare number does not say its unit, so times must be strings. */
  private readonly isTime: boolean;

  constructor(builder: ColumnBuilder, place: Place, timeZone: TimeZone) {
    super(builder, place);
    this.append = createTextAppender(builder, { timeZone });
    this.isTime = ['date', 'timestamp', 'timestamp_ntz'].includes(builder.type.kind);
  }

  read(at: number): number {
    const { source } = this;
    const first = source.bytes[at]!;
    if (first === LOWER_N || (this.isTime && first !== QUOTE)) return this.readOther(at);
    const end = source.skipValue(at, this.depth);
    if (end === FAILED) return FAILED;
    const fault = this.wouldChange(at)
      ? wouldChange(this.builder.type, describeValue(first))
      : this.convert(at, end);
    return fault ? this.refuse(at, fault) : end;
  }

  /** Whether converting the value would lose something that an inferred column must keep. */
  private wouldChange(at: number): boolean {
    const { source, builder, isStrict } = this;
    const { kind } = builder.type;
    if (!isStrict) {
      if (!this.reading.isExact || kind !== 'double') return false;
      return !fitsDouble(source.bytes[at] === QUOTE ? source.stringAt(at).trim() : source.textAt(at), true);
    }
    if (this.isTime) return !isTimeAt(source, at, kind);
    if (kind === 'boolean') return source.bytes[at] !== LOWER_T && source.bytes[at] !== LOWER_F;
    const text = numberAt(source, at);
    if (text === undefined) return true;
    if (kind !== 'float') return kind === 'double' && !fitsDouble(text, false);
    return (
      !fitsDouble(text, false) ||
      Number(formatValue(builder.type, Math.fround(Number(text)))) !== Number(text)
    );
  }

  private convert(at: number, end: number): Fault | undefined {
    const { source } = this;
    const { type } = this.builder;
    const first = source.bytes[at]!;
    if (first !== QUOTE) {
      const fault = this.append(source.bytes, at, end);
      return fault && textFault(type, fault, describeValue(first));
    }
    if (source.readString(at) === FAILED) return source.fault;
    let { text, textStart, textEnd } = source;
    while (textStart < textEnd && isSpace(text[textStart]!)) textStart++;
    while (textStart < textEnd && isSpace(text[textEnd - 1]!)) textEnd--;
    const fault = this.append(text, textStart, textEnd);
    if (fault === undefined) return undefined;
    const isNumeric = this.isTime && /^\d{9,19}(\.\d+)?$/.test(decodeUtf8(text, textStart, textEnd));
    return textFault(type, fault, isNumeric ? 'a number' : 'a string');
  }
}
