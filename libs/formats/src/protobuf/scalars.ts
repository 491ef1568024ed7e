/** Each of Protobuf's scalar types, and how it is copied into the layout that the column readers take. */
import { BOOLEAN, bytesOf, DOUBLE, decimalOf, FLOAT, INT, LONG, STRING } from '../binary/leaves.ts';
import type { Output } from '../binary/output.ts';
import type { BinarySource } from '../binary/source.ts';
import type { Wire } from '../binary/wire.ts';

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
