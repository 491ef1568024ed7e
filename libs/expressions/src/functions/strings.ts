import { createHash } from 'node:crypto';
import { crc32 } from '@node-rs/crc32';
import type { Value } from '@weir/columns';
import { type Call, type Definition, type Definitions, define, MANY, simple } from '../call.ts';
import { Incalculable, strict, type Term } from '../term.ts';
import { arrayOf, BINARY, BOOLEAN, INTEGER, LONG, STRING } from '../types.ts';

/** Lengths can come from the data, so the functions that make text longer have a ceiling. */
const MAX_GROWN_LENGTH = 16 * 1024 * 1024;
const SURROGATE = /[\ud800-\udfff]/;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

/** SQL counts code points, where JavaScript counts UTF-16 units. */
function characters(text: string): string | string[] {
  return SURROGATE.test(text) ? Array.from(text) : text;
}

function slice(from: string | string[], start: number, end: number): string {
  const part = from.slice(Math.max(0, start), Math.max(0, end));
  return typeof part === 'string' ? part : part.join('');
}

function substring(text: string, position: number, length: number = Number.POSITIVE_INFINITY): string {
  const all = characters(text);
  const start = position < 0 ? all.length + position : Math.max(0, position - 1);
  return slice(all, start, start + length);
}

export function checkGrowth(length: number): void {
  if (length > MAX_GROWN_LENGTH)
    throw new Incalculable('out_of_range', 'the text would be longer than 16 MiB');
}

/** Only spaces, not tabs or line ends, as in Spark. */
function trimmer(sides: { start: boolean; end: boolean }): Definition {
  return simple([STRING], STRING, (text: string) => {
    let [start, end] = [0, text.length];
    while (sides.start && text[start] === ' ') start++;
    while (sides.end && end > start && text[end - 1] === ' ') end--;
    return text.slice(start, end);
  });
}

function padder(join: (text: string, padding: string) => string): Definition {
  const pad = (text: string, length: number, filler = ' '): string => {
    checkGrowth(length);
    const missing = length - characters(text).length;
    if (missing <= 0 || filler === '') return substring(text, 1, length);
    return join(text, substring(filler.repeat(Math.ceil(missing / characters(filler).length)), 1, missing));
  };
  return simple([STRING, INTEGER, STRING], STRING, pad, 1);
}

function replace(text: string, search: string, replacement = ''): string {
  if (search === '') return text;
  const parts = text.split(search);
  if (replacement.length > search.length) checkGrowth(text.length + (parts.length - 1) * replacement.length);
  return parts.join(replacement);
}

function splitPart(text: string, delimiter: string, position: number): string {
  if (position === 0) throw new Incalculable('invalid_argument', 'split_part counts from 1, not from 0');
  const parts = delimiter === '' ? [text] : text.split(delimiter);
  return parts.at(position > 0 ? position - 1 : position) ?? '';
}

function substringIndex(text: string, delimiter: string, count: number): string {
  if (delimiter === '') return '';
  const parts = text.split(delimiter);
  return (count < 0 ? parts.slice(count) : parts.slice(0, count)).join(delimiter);
}

function concat(call: Call): Term {
  const operands = call.args.map((arg) => call.as(arg, STRING));
  return strict(STRING, operands, (...parts: string[]) => parts.join(''));
}

/** Nulls are left out, and arrays are spread. */
function concatWithSeparator(call: Call): Term {
  const separator = call.as(call.args[0]!, STRING);
  const operands = call.args.slice(1).map((arg) => {
    const term = call.binder.bind(arg);
    return call.coerce(term, term.type.kind === 'array' ? arrayOf(STRING) : STRING, arg);
  });
  return {
    type: STRING,
    at(row) {
      const between = separator.at(row) as string | null;
      if (between === null) return null;
      const parts = operands.flatMap((operand): Value => operand.at(row)).filter((part) => part !== null);
      checkGrowth(parts.length * between.length);
      return parts.join(between);
    },
  };
}

/** A field of the message is text here: asked for as binary, it would be taken for base64. */
function operandOfBytes(call: Call, index = 0): Term {
  const root = call.args[index]!;
  return call.term(index, root.kind === 'name' && root.isVariable ? BINARY : STRING);
}

/** Bytes as they are, and anything else as the UTF-8 of its text. */
export function bytesOperand(call: Call, index: number): Term {
  const term = operandOfBytes(call, index);
  return call.coerce(term.type.kind === 'binary' ? term : call.coerce(term, STRING), BINARY);
}

function ofBytes(call: Call, type: Term['type'], compute: (bytes: Buffer) => Value): Term {
  return strict(type, [bytesOperand(call, 0)], (value: Uint8Array) =>
    compute(Buffer.from(value.buffer, value.byteOffset, value.length)),
  );
}

function digest(call: Call, algorithm: string): Term {
  return ofBytes(call, STRING, (bytes) => createHash(algorithm).update(bytes).digest('hex'));
}

function sha2(call: Call): Term {
  const length = call.as(call.args[1]!, INTEGER);
  const bits = length.isConstant ? length.at(0) || 256 : undefined;
  if (![224, 256, 384, 512].includes(bits as number))
    throw call.error('sha2 needs 224, 256, 384 or 512 bits');
  return digest(call, `sha${bits}`);
}

/** Spark writes a number in base 16, which is not the hex of its text. */
function hex(call: Call): Term {
  const { kind } = operandOfBytes(call).type;
  if (kind !== 'string' && kind !== 'binary') throw call.error('hex needs text or bytes');
  return ofBytes(call, STRING, (bytes) => bytes.toString('hex').toUpperCase());
}

function unbase64(text: string): Uint8Array {
  if (!BASE64.test(text)) throw new Incalculable('invalid_argument', 'the text is not base64');
  return Buffer.from(text, 'base64');
}

function length(call: Call): Term {
  const term = call.term(0);
  if (term.type.kind === 'binary') return strict(INTEGER, [term], (bytes: Uint8Array) => bytes.length);
  return strict(INTEGER, [call.coerce(term, STRING)], (text: string) => characters(text).length);
}

const lower = simple([STRING], STRING, (text: string) => text.toLowerCase());
const upper = simple([STRING], STRING, (text: string) => text.toUpperCase());

export const STRINGS: Definitions = {
  lower,
  lcase: lower,
  upper,
  ucase: upper,
  trim: trimmer({ start: true, end: true }),
  ltrim: trimmer({ start: true, end: false }),
  rtrim: trimmer({ start: false, end: true }),
  length: define(1, 1, length),
  char_length: define(1, 1, length),
  character_length: define(1, 1, length),
  substring: simple([STRING, INTEGER, INTEGER], STRING, substring, 1),
  substr: simple([STRING, INTEGER, INTEGER], STRING, substring, 1),
  left: simple([STRING, INTEGER], STRING, (text: string, count: number) => substring(text, 1, count)),
  right: simple([STRING, INTEGER], STRING, (text: string, count: number) =>
    count > 0 ? substring(text, -count) : '',
  ),
  lpad: padder((text, padding) => padding + text),
  rpad: padder((text, padding) => text + padding),
  '||': define(2, 2, concat),
  concat: define(1, MANY, concat),
  concat_ws: define(1, MANY, concatWithSeparator),
  replace: simple([STRING, STRING, STRING], STRING, replace, 1),
  split_part: simple([STRING, STRING, INTEGER], STRING, splitPart),
  substring_index: simple([STRING, STRING, INTEGER], STRING, substringIndex),
  instr: simple([STRING, STRING], INTEGER, (text: string, search: string) => {
    const index = text.indexOf(search);
    return index < 0 ? 0 : characters(text.slice(0, index)).length + 1;
  }),
  contains: simple([STRING, STRING], BOOLEAN, (text: string, part: string) => text.includes(part)),
  startswith: simple([STRING, STRING], BOOLEAN, (text: string, part: string) => text.startsWith(part)),
  endswith: simple([STRING, STRING], BOOLEAN, (text: string, part: string) => text.endsWith(part)),
  md5: define(1, 1, (call) => digest(call, 'md5')),
  sha1: define(1, 1, (call) => digest(call, 'sha1')),
  sha2: define(2, 2, sha2),
  crc32: define(1, 1, (call) => ofBytes(call, LONG, (bytes) => BigInt(crc32(bytes)))),
  base64: define(1, 1, (call) => ofBytes(call, STRING, (bytes) => bytes.toString('base64'))),
  hex: define(1, 1, hex),
  unbase64: simple([STRING], BINARY, unbase64),
};
