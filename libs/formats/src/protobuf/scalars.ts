/** Each of Protobuf's scalar types, and how it is copied into the layout that the column readers take. */

import { BinarySource, Malformed, type Output } from '../binary/bytes.ts';
import {
  BOOLEAN,
  bytesOf,
  DOUBLE,
  decimalOf,
  FLOAT,
  INT,
  LONG,
  STRING,
  timestampOf,
} from '../binary/leaves.ts';
import { NULL, type Wire } from '../binary/wire.ts';
import type { CopyMessage, MessageLayout } from './reorder.ts';

export const VARINT = 0;
export const FIXED_64 = 1;
export const DELIMITED = 2;
export const GROUP_START = 3;
export const GROUP_END = 4;
export const FIXED_32 = 5;

export interface Scalar {
  readonly wire: Wire;
  readonly wireType: number;
  copy(source: BinarySource, output: Output): void;
}

/** Moves past a length and its bytes, and returns where they start. */
export function takeDelimited(source: BinarySource): number {
  source.varint();
  return source.take(source.high === 0 ? source.low : -1);
}

/** Leaves a value of any numeric wire type in `low` and `high`. */
function readBits(source: BinarySource, wireType: number): void {
  if (wireType === VARINT) {
    source.varint();
    return;
  }
  const start = source.take(wireType === FIXED_32 ? 4 : 8);
  source.low = source.view.getInt32(start, true);
  source.high = wireType === FIXED_32 ? 0 : source.view.getInt32(start + 4, true);
}

function integer(
  wire: Wire,
  wireType: number,
  write: (low: number, high: number, output: Output) => void,
): Scalar {
  return {
    wire,
    wireType,
    copy(source, output) {
      readBits(source, wireType);
      write(source.low, source.high, output);
    },
  };
}

const int32 = (wireType: number): Scalar => integer(INT, wireType, (low, _, output) => output.long(low));
const uint32 = (wireType: number): Scalar => integer(LONG, wireType, (low, _, output) => output.long(low, 0));
const int64 = (wireType: number): Scalar =>
  integer(LONG, wireType, (low, high, output) => output.long(low, high));

/** Half of its range is beyond a long, so it becomes a decimal of nine bytes. */
function uint64(wireType: number): Scalar {
  return integer(decimalOf(20, 0, 9), wireType, (low, high, output) => {
    output.byte(0);
    for (let shift = 24; shift >= 0; shift -= 8) output.byte(high >>> shift);
    for (let shift = 24; shift >= 0; shift -= 8) output.byte(low >>> shift);
  });
}

function floating(wire: Wire, wireType: number, size: number): Scalar {
  return {
    wire,
    wireType,
    copy: (source, output) => output.copy(source.bytes, source.take(size), source.at),
  };
}

function delimited(wire: Wire): Scalar {
  return {
    wire,
    wireType: DELIMITED,
    copy(source, output) {
      const start = takeDelimited(source);
      output.long(source.at - start);
      output.copy(source.bytes, start, source.at);
    },
  };
}

export const SCALARS: ReadonlyMap<string, Scalar> = new Map([
  ['bool', integer(BOOLEAN, VARINT, (low, high, output) => output.byte((low | high) === 0 ? 0 : 1))],
  ['int32', int32(VARINT)],
  ['sfixed32', int32(FIXED_32)],
  ['sint32', integer(INT, VARINT, (low, _, output) => output.long((low >>> 1) ^ -(low & 1)))],
  ['uint32', uint32(VARINT)],
  ['fixed32', uint32(FIXED_32)],
  ['int64', int64(VARINT)],
  ['sfixed64', int64(FIXED_64)],
  [
    'sint64',
    integer(LONG, VARINT, (low, high, output) => {
      const sign = -(low & 1);
      output.long(((low >>> 1) | (high << 31)) ^ sign, (high >>> 1) ^ sign);
    }),
  ],
  ['uint64', uint64(VARINT)],
  ['fixed64', uint64(FIXED_64)],
  ['float', floating(FLOAT, FIXED_32, 4)],
  ['double', floating(DOUBLE, FIXED_64, 8)],
  ['string', delimited(STRING)],
  ['bytes', delimited(bytesOf())],
]);

/** A value's name, or its number as text if the schema has no name for it. */
export function enumScalar(names: Readonly<Record<number, string>>): Scalar {
  return integer(STRING, VARINT, (low, _, output) => {
    const name = names[low] ?? String(low);
    output.long(name.length);
    output.ascii(name);
  });
}

// Google's well-known types, as the values that they stand for.

export interface MessageCodec {
  readonly wire: Wire;
  readonly copy: CopyMessage;
}

const VALUE_BRANCHES: Wire[] = [NULL, DOUBLE, STRING, BOOLEAN];
const VALUE: Wire = { kind: 'union', branches: VALUE_BRANCHES, isFreeForm: true };
const STRUCT: Wire = { kind: 'map', key: STRING, values: VALUE, isFreeForm: true };
const LIST: Wire = { kind: 'array', items: VALUE, isFreeForm: true };
VALUE_BRANCHES.push(STRUCT, LIST);

const WRAPPER = /^(Double|Float|U?Int(?:32|64)|Bool|String|Bytes)Value$/;
/** Ten thousand years, the range that both types allow. */
const MAX_SECONDS = 315_576_000_000;
const DURATION_BYTES = 9;
const written = new BinarySource();

/** Copies a message of seconds and nanoseconds, and replaces the two with one value. */
function fromSeconds(
  layout: MessageLayout,
  write: (seconds: number, nanos: number, output: Output) => void,
): CopyMessage {
  return (source, output, depth) => {
    const start = output.length;
    layout.copyFixed(source, output, depth);
    written.load(output.bytes, start, output.length);
    const seconds = written.long();
    const nanos = written.long();
    if (!(Math.abs(seconds) <= MAX_SECONDS && Math.abs(nanos) < 1e9)) {
      throw new Malformed('has a Timestamp or Duration outside its range');
    }
    output.length = start;
    write(seconds, nanos, output);
  };
}

function writeMicros(seconds: number, nanos: number, output: Output): void {
  const micros = seconds * 1e6 + Math.floor(nanos / 1000);
  if (Math.abs(seconds) < 9e9) output.long(micros | 0, Math.floor(micros / 2 ** 32));
  else {
    const exact = BigInt(seconds) * 1_000_000n + BigInt(Math.floor(nanos / 1000));
    output.long(Number(BigInt.asIntN(32, exact)), Number(exact >> 32n));
  }
}

function writeDuration(seconds: number, nanos: number, output: Output): void {
  const unscaled = BigInt(seconds) * 1_000_000_000n + BigInt(nanos);
  for (let byte = DURATION_BYTES - 1; byte >= 0; byte--)
    output.byte(Number((unscaled >> BigInt(8 * byte)) & 0xffn));
}

export function wellKnownCodec(fullName: string, layout: MessageLayout): MessageCodec | undefined {
  const name = /^\.google\.protobuf\.(\w+)$/.exec(fullName)?.[1] ?? '';
  const wrapped = WRAPPER.exec(name)?.[1];
  if (wrapped) return { wire: SCALARS.get(wrapped.toLowerCase())!.wire, copy: layout.copyFixed };
  if (name === 'Timestamp') return { wire: timestampOf('micros'), copy: fromSeconds(layout, writeMicros) };
  if (name === 'Duration')
    return { wire: decimalOf(21, 9, DURATION_BYTES), copy: fromSeconds(layout, writeDuration) };
  if (name === 'Value') return { wire: VALUE, copy: layout.copyChoice };
  if (name === 'Struct') return { wire: STRUCT, copy: layout.copyFixed };
  return name === 'ListValue' ? { wire: LIST, copy: layout.copyFixed } : undefined;
}
