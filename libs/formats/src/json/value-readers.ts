import {
  type BytesBuilder,
  type ColumnBuilder,
  type ColumnType,
  canonicalNumber,
  createTextAppender,
  type Decoding,
  decodeUtf8,
  formatValue,
  type TextAppender,
  type TimeZone,
} from '@weir/columns';
import type { Claims } from '../field-matching.ts';
import { type Fault, mismatch, textFault, wouldChange } from '../record-decoder.ts';
import { describeValue, isSpace, LOWER_F, LOWER_N, LOWER_T, QUOTE } from './characters.ts';
import { FAILED, type JsonSource } from './source.ts';
import { plainByteCount, specialBytes } from './strings.ts';
import type { UnknownFields } from './unknown-fields.ts';
import { fitsDouble, isNumberAt, isTimeAt, numberAt } from './walk.ts';

/** Reads the JSON value at one place in a message into builders. After a failure the caller truncates. */
export interface ValueReader {
  /** Appends the value that starts at `at`, and returns its end or `FAILED`. */
  read(at: number): number;
  /** Appends a null for a value that is absent or null. False, with a fault, where that is not allowed. */
  readMissing(): boolean;
  truncate(length: number): void;
}

/** Where a reader stands. */
export interface Place {
  readonly source: JsonSource;
  readonly nullable: boolean;
  /** How many objects and arrays enclose the value. */
  readonly depth: number;
  readonly claims: Claims;
  /** Of the field, also for the elements of its arrays and maps. */
  readonly decoding: Decoding | undefined;
  readonly unknown: UnknownFields;
}

/** A reader that fills one builder. */
export abstract class ColumnReader<Builder extends ColumnBuilder> implements ValueReader {
  protected readonly source: JsonSource;
  protected readonly depth: number;
  protected readonly unknown: UnknownFields;
  protected readonly decoding: Decoding;
  private readonly nullable: boolean;

  constructor(
    protected readonly builder: Builder,
    place: Place,
  ) {
    this.source = place.source;
    this.depth = place.depth;
    this.unknown = place.unknown;
    this.decoding = place.decoding ?? {};
    this.nullable = place.nullable;
  }

  abstract read(at: number): number;

  readMissing(): boolean {
    if (this.nullable) this.builder.appendNull();
    else this.source.fail('missing_value', 'is missing or null, but is declared not null');
    return this.nullable;
  }

  truncate(length: number): void {
    this.builder.truncate(length);
  }

  /** For a value that is not of the reader's own kind: null is taken if allowed, the rest refused. */
  protected readOther(at: number): number {
    if (this.source.isNull(at)) return this.readMissing() ? at + 4 : FAILED;
    return this.refuse(at, mismatch(this.builder.type, describeValue(this.source.bytes[at]!)));
  }

  /** Whether this message's value must be stored as it is, or not at all. */
  protected get isStrict(): boolean {
    const { isExact = false, isTyped } = this.decoding;
    return isExact && !isTyped && !this.source.isTyped;
  }

  /** For a value that does not fit, and of which nothing is in the builder. */
  protected refuse(at: number, fault: Fault): number {
    const { source } = this;
    const { rescues, isExact, column } = this.decoding;
    const end = source.skipValue(at, this.depth);
    if (end === FAILED) return FAILED;
    if (rescues && this.nullable) {
      this.builder.appendNull();
      this.unknown.noteMisfit(at);
      return end;
    }
    const number = isExact && column && numberAt(source, at);
    return source.failWith(number ? { ...fault, misfit: { column, number } } : fault);
  }
}

export function refuseValue(source: JsonSource, at: number, depth: number, expected: ColumnType): number {
  if (source.skipValue(at, depth) === FAILED) return FAILED;
  return source.failWith(mismatch(expected, describeValue(source.bytes[at]!)));
}

/** Several inputs that take the same value. */
export class SharedReader implements ValueReader {
  constructor(private readonly readers: readonly ValueReader[]) {}

  read(at: number): number {
    let end = FAILED;
    for (const reader of this.readers) {
      end = reader.read(at);
      if (end === FAILED) break;
    }
    return end;
  }

  readMissing(): boolean {
    return this.readers.every((reader) => reader.readMissing());
  }

  truncate(length: number): void {
    for (const reader of this.readers) reader.truncate(length);
  }
}

/** Plain ASCII strings up to this long are checked and copied in one pass. */
const SHORT_STRING_BYTES = 512;

/** Keeps any value's JSON text as it was written. */
export class JsonTextReader extends ColumnReader<BytesBuilder> {
  read(at: number): number {
    const end = this.source.skipValue(at, this.depth);
    if (end !== FAILED) this.builder.append(this.source.bytes, at, end);
    return end;
  }
}

/** A string's content, or the JSON text of any other value. */
export class StringReader extends JsonTextReader {
  override read(start: number): number {
    const { source, builder } = this;
    const { bytes, view } = source;
    if (bytes[start] !== QUOTE) return this.readNonString(start);

    builder.reserve(SHORT_STRING_BYTES + 4);
    const target = builder.view;
    const shift = builder.contentLength - start - 1;
    for (let at = start + 1; at <= start + SHORT_STRING_BYTES; at += 4) {
      const word = view.getInt32(at, true);
      target.setInt32(at + shift, word, true);
      const marks = specialBytes(word);
      if (marks === 0) continue;
      const end = at + plainByteCount(marks);
      if (bytes[end] !== QUOTE) break;
      builder.endRow(end + shift);
      return end + 1;
    }
    return this.readAnyString(start);
  }

  private readAnyString(start: number): number {
    const { source, builder } = this;
    const end = source.readString(start);
    if (end === FAILED) return this.refuse(start, source.fault);
    builder.append(source.text, source.textStart, source.textEnd);
    return end;
  }

  /** In an inferred column, `true` could not be told from `"true"`. A number and its canonical text are one. */
  private readNonString(start: number): number {
    const { source } = this;
    if (source.bytes[start] === LOWER_N) return this.readOther(start);
    if (!this.isStrict || this.decoding.takesAnyText) return super.read(start);
    const end = source.skipValue(start, this.depth);
    if (end === FAILED) return FAILED;
    const text = isNumberAt(source, start) ? canonicalNumber(source.textAt(start)) : undefined;
    if (text === undefined) return this.readOther(start);
    this.builder.appendValue(text);
    return end;
  }
}

const BASE64 = /^[\w+/-]*={0,2}$/;

export class BinaryReader extends ColumnReader<BytesBuilder> {
  read(at: number): number {
    const { source } = this;
    if (source.bytes[at] !== QUOTE) return this.readOther(at);
    const end = source.readString(at);
    if (end === FAILED) return this.refuse(at, source.fault);
    const text = decodeUtf8(source.text, source.textStart, source.textEnd).replace(/\r?\n/g, '');
    // Node's decoder passes over whatever it does not understand, so the text is checked first.
    const isComplete = text.endsWith('=') ? text.length % 4 === 0 : text.length % 4 !== 1;
    if (!isComplete || !BASE64.test(text)) return this.refuse(at, mismatch(this.builder.type, 'a string'));
    const bytes = Buffer.from(text, 'base64');
    if (this.isStrict && bytes.toString('base64') !== source.stringAt(at))
      return this.refuse(at, wouldChange(this.builder.type, 'a string'));
    this.builder.appendValue(bytes);
    return end;
  }
}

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
      if (!this.decoding.isExact || kind !== 'double') return false;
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
