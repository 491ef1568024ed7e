import { allocateLike, decodeUtf8 } from '@weir/columns';
import { type Fault, type FaultCode, halfPair, MAX_NESTING_DEPTH } from '../record-decoder.ts';
import {
  BACKSLASH,
  CLOSE_BRACE,
  CLOSE_BRACKET,
  COLON,
  COMMA,
  DOT,
  isDigit,
  isSpace,
  LOWER_E,
  MINUS,
  OPEN_BRACE,
  OPEN_BRACKET,
  PLUS,
  QUOTE,
  SPACE,
  ZERO,
} from './characters.ts';
import {
  BAD_ESCAPE,
  escapedCodePoint,
  escapeLength,
  plainByteCount,
  specialBytes,
  unescapeInto,
  utf8Length,
} from './strings.ts';

/** Returned in place of a position. The source's `fault` says why. */
export const FAILED = -1;

/** Room for the zero that ends a message, and for comparing a whole key with what lies there. */
export const MAX_LOOKAHEAD_BYTES = 128;

const UNICODE_ESCAPE_BYTES = 6;

const asWord = (text: string): number => Buffer.from(text).readInt32LE();
const NULL_WORD = asWord('null');
export const TRUE_WORD: number = asWord('true');
export const FALS_WORD: number = asWord('fals');

/**
 * One message, and strict scanning of its JSON. Methods take a position and return the next, or `FAILED`.
 * The message is followed by a zero byte, which JSON allows nowhere, so no loop checks for the end.
 */
export class JsonSource {
  bytes: Uint8Array = new Uint8Array(4096);
  view: DataView = new DataView(this.bytes.buffer);
  /** Where the message lies in `bytes`. */
  start = 0;
  end = 0;
  fault: Fault = { code: 'invalid_json', problem: '', path: [] };
  /** After `readString`: the content is `text` from `textStart` up to `textEnd`. */
  text: Uint8Array = this.bytes;
  textStart = 0;
  textEnd = 0;
  /** Whether a schema has given the message's values their types. */
  isTyped = false;
  private copy: Uint8Array = this.bytes;
  private buffer: Uint8Array = this.bytes;
  private byteAfter = 0;
  private hasEscapes = false;
  /** Valid JSON, but no UTF-8 can hold it. */
  private hasHalfPair = false;
  private unescaped: Uint8Array = new Uint8Array(256);

  get length(): number {
    return this.end - this.start;
  }

  /** Reads a copy of the message, which starts at 0. */
  load(message: Uint8Array): void {
    const needed = message.length + MAX_LOOKAHEAD_BYTES;
    if (needed > this.copy.length)
      this.copy = allocateLike(this.copy, Math.max(needed, 2 * this.copy.length));
    this.copy.set(message);
    this.lookAt(this.copy, 0, message.length);
  }

  /**
   * Reads the message where it lies, unless too little follows it. The byte after it is overwritten until
   * `giveBack`, which must be called before anything else reads those bytes.
   */
  borrow(bytes: Uint8Array, start: number, end: number): void {
    if (end + MAX_LOOKAHEAD_BYTES <= bytes.length) this.lookAt(bytes, start, end);
    else this.load(bytes.subarray(start, end));
  }

  giveBack(): void {
    this.bytes[this.end] = this.byteAfter;
  }

  /** Lets go of the last borrowed buffer. */
  clear(): void {
    this.lookAt(this.copy, 0, 0);
    this.text = this.bytes;
  }

  private lookAt(buffer: Uint8Array, start: number, end: number): void {
    if (buffer !== this.buffer) {
      this.buffer = buffer;
      // Never a `Buffer`, so that the readers see one kind of array.
      this.bytes = new Uint8Array(buffer.buffer, buffer.byteOffset, buffer.length);
      this.view = new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
    }
    this.start = start;
    this.end = end;
    this.byteAfter = this.bytes[end]!;
    this.bytes[end] = 0;
  }

  fail(code: FaultCode, problem: string): number {
    return this.failWith({ code, problem, path: [] });
  }

  failWith(fault: Fault): number {
    this.fault = fault;
    return FAILED;
  }

  /** Says that the present fault lies inside this field or element. */
  failInside(step: string | number): number {
    this.fault.path.unshift(step);
    return FAILED;
  }

  failSyntax(at: number, expected: string): number {
    const where = at >= this.end ? 'but the message ends' : `at byte ${at - this.start}`;
    return this.fail('invalid_json', `is not valid JSON: expected ${expected} ${where}`);
  }

  skipSpace(start: number): number {
    let at = start;
    while (isSpace(this.bytes[at]!)) at++;
    return at;
  }

  isNull(at: number): boolean {
    return this.view.getInt32(at, true) === NULL_WORD;
  }

  /** Checks any value. `depth` counts the objects and arrays around it. */
  skipValue(at: number, depth: number): number {
    const byte = this.bytes[at]!;
    if (byte === QUOTE) return this.skipString(at);
    if (isDigit(byte) || byte === MINUS) return this.skipNumber(at);
    if (byte === OPEN_BRACE || byte === OPEN_BRACKET) return this.skipContainer(at, depth + 1);
    const word = this.view.getInt32(at, true);
    if (word === NULL_WORD || word === TRUE_WORD) return at + 4;
    return word === FALS_WORD && this.bytes[at + 4] === LOWER_E ? at + 5 : this.failSyntax(at, 'a value');
  }

  /** From the opening quote to just past the closing one. */
  skipString(start: number): number {
    const { bytes, view } = this;
    if (bytes[start] !== QUOTE) return this.failSyntax(start, 'a name in double quotes');
    this.hasEscapes = this.hasHalfPair = false;
    for (let at = start + 1; at !== FAILED; ) {
      const marks = specialBytes(view.getInt32(at, true));
      if (marks === 0) {
        at += 4;
        continue;
      }
      at += plainByteCount(marks);
      if (bytes[at] === QUOTE) return at + 1;
      at = this.skipSpecialCharacter(at);
    }
    return FAILED;
  }

  /** As `skipString`, and leaves the content in `text`. */
  readString(start: number): number {
    const end = this.skipString(start);
    if (end === FAILED) return FAILED;
    if (this.hasEscapes) {
      if (this.hasHalfPair) return this.failWith(halfPair());
      if (end - start > this.unescaped.length)
        this.unescaped = allocateLike(this.unescaped, 2 * (end - start));
      this.text = this.unescaped;
      this.textStart = 0;
      this.textEnd = unescapeInto(this.unescaped, this.bytes, start + 1, end - 1);
    } else {
      this.text = this.bytes;
      this.textStart = start + 1;
      this.textEnd = end - 1;
    }
    return end;
  }

  /** The content of a string that is known to be valid. */
  stringAt(start: number): string {
    if (this.readString(start) === FAILED) return JSON.parse(this.textAt(start));
    return decodeUtf8(this.text, this.textStart, this.textEnd);
  }

  /** The JSON of a value that is known to be valid. */
  textAt(start: number): string {
    return decodeUtf8(this.bytes, start, this.skipValue(start, 0));
  }

  /** From the end of a key to the start of its value. */
  skipColon(keyEnd: number): number {
    const { bytes } = this;
    return bytes[keyEnd] === COLON && bytes[keyEnd + 1]! > SPACE ? keyEnd + 1 : this.skipSpacedColon(keyEnd);
  }

  private skipSpacedColon(keyEnd: number): number {
    const at = this.skipSpace(keyEnd);
    return this.bytes[at] === COLON ? this.skipSpace(at + 1) : this.failSyntax(at, '":"');
  }

  /** From the end of a member or element to the start of the next, or to the closing byte. */
  skipSeparator(valueEnd: number, closer: number): number {
    const { bytes } = this;
    if (bytes[valueEnd] === COMMA && bytes[valueEnd + 1] === QUOTE) return valueEnd + 1;
    return this.skipAnySeparator(valueEnd, closer);
  }

  private skipAnySeparator(valueEnd: number, closer: number): number {
    const at = this.skipSpace(valueEnd);
    const byte = this.bytes[at];
    if (byte !== COMMA) return byte === closer ? at : this.failSeparator(at, closer);
    const next = this.skipSpace(at + 1);
    return this.bytes[next] === closer ? this.failSyntax(next, 'another item after ","') : next;
  }

  private failSeparator(at: number, closer: number): number {
    return this.failSyntax(at, `"," or "${String.fromCharCode(closer)}"`);
  }

  private skipSpecialCharacter(at: number): number {
    const { bytes } = this;
    if (bytes[at]! >= 0x80) {
      const length = utf8Length(bytes, at);
      return length > 0
        ? at + length
        : this.fail('invalid_utf8', `is not valid UTF-8 at byte ${at - this.start}`);
    }
    if (bytes[at] !== BACKSLASH) return this.failSyntax(at, 'a closing quote or an escape');
    this.hasEscapes = true;
    const codePoint = escapedCodePoint(bytes, at);
    if (codePoint >= 0) return at + escapeLength(bytes, at, codePoint);
    if (codePoint === BAD_ESCAPE) return this.failSyntax(at + 1, 'a valid escape');
    this.hasHalfPair = true;
    return at + UNICODE_ESCAPE_BYTES;
  }

  private skipNumber(start: number): number {
    const { bytes } = this;
    let at = bytes[start] === MINUS ? start + 1 : start;
    at = bytes[at] === ZERO ? at + 1 : this.skipDigits(at);
    if (at !== FAILED && bytes[at] === DOT) at = this.skipDigits(at + 1);
    if (at === FAILED || (bytes[at]! | 0x20) !== LOWER_E) return at;
    return this.skipDigits(bytes[at + 1] === MINUS || bytes[at + 1] === PLUS ? at + 2 : at + 1);
  }

  private skipDigits(start: number): number {
    const { bytes } = this;
    let at = start;
    while (isDigit(bytes[at]!)) at++;
    return at > start ? at : this.failSyntax(at, 'a digit');
  }

  private skipContainer(start: number, depth: number): number {
    if (depth > MAX_NESTING_DEPTH) {
      return this.fail('nesting_too_deep', `is nested more than ${MAX_NESTING_DEPTH} levels deep`);
    }
    const closer = this.bytes[start] === OPEN_BRACE ? CLOSE_BRACE : CLOSE_BRACKET;
    let at = this.skipSpace(start + 1);
    while (this.bytes[at] !== closer) {
      if (closer === CLOSE_BRACE) {
        at = this.skipString(at);
        if (at !== FAILED) at = this.skipColon(at);
      }
      if (at !== FAILED) at = this.skipValue(at, depth);
      if (at !== FAILED) at = this.skipSeparator(at, closer);
      if (at === FAILED) return FAILED;
    }
    return at + 1;
  }
}
