import {
  type BitBuilder,
  type BytesBuilder,
  type ColumnBuilder,
  type ColumnType,
  formatDate,
  formatDateTime,
  formatDecimal,
  formatValue,
  MAX_DECIMAL_PRECISION,
  MAX_EPOCH_DAY,
  MIN_EPOCH_DAY,
  type NumberBuilder,
  type WideBuilder,
} from '@weir/columns';
import { type BinarySource, Malformed, type Output } from './bytes.ts';
import type { Leaf, Read } from './wire.ts';

/** Thrown by a direct reader at a value that it leaves to the JSON rules, which convert it or explain it. */
export const NOT_DIRECT: Error = new Error('The value cannot be read straight into its column');

const MAX_DECIMAL_BYTES = 512;

const MICROS_PER_DAY = 86_400_000_000n;

function leaf<Builder extends ColumnBuilder>(
  type: ColumnType,
  skip: Read,
  writeJson: Leaf['writeJson'],
  into: (builder: Builder) => Read | undefined,
): Leaf {
  return {
    kind: 'leaf',
    type,
    skip,
    writeJson,
    into: (builder) => (builder.type.kind === type.kind ? into(builder as Builder) : undefined),
  };
}

function readBoolean(source: BinarySource): boolean {
  const byte = source.bytes[source.take(1)]!;
  if (byte > 1) throw new Malformed('has a boolean that is neither 0 nor 1');
  return byte === 1;
}

export const BOOLEAN: Leaf = leaf<BitBuilder>(
  { kind: 'boolean' },
  readBoolean,
  (source, output) => output.ascii(String(readBoolean(source))),
  (builder) => (source) => builder.append(readBoolean(source)),
);

export const INT: Leaf = {
  kind: 'leaf',
  type: { kind: 'integer' },
  skip: (source) => source.int(),
  writeJson: (source, output) => output.ascii(String(source.int())),
  into(builder) {
    if (builder.type.kind === 'long') return (source) => (builder as WideBuilder).appendSafe(source.int());
    return builder.type.kind === 'integer'
      ? (source) => (builder as NumberBuilder).append(source.int())
      : undefined;
  },
};

export const LONG: Leaf = leaf<WideBuilder>(
  { kind: 'long' },
  (source) => source.long(),
  (source, output) => {
    const value = source.long();
    output.ascii(String(Number.isNaN(value) ? source.bigLong() : value));
  },
  (builder) => (source) => {
    const value = source.long();
    if (Number.isNaN(value)) builder.append(source.bigLong());
    else builder.appendSafe(value);
  },
);

function writeFloating(type: ColumnType, value: number, output: Output): void {
  if (!Number.isFinite(value)) output.quoted(String(value));
  else output.ascii(Object.is(value, -0) ? '-0.0' : formatValue(type, value));
}

export const FLOAT: Leaf = leaf<NumberBuilder>(
  { kind: 'float' },
  (source) => source.take(4),
  (source, output) => writeFloating(FLOAT.type, source.view.getFloat32(source.take(4), true), output),
  (builder) => (source) => builder.append(source.view.getFloat32(source.take(4), true)),
);

export const DOUBLE: Leaf = leaf<NumberBuilder>(
  { kind: 'double' },
  (source) => source.take(8),
  (source, output) => writeFloating(DOUBLE.type, source.view.getFloat64(source.take(8), true), output),
  (builder) => (source) => builder.append(source.view.getFloat64(source.take(8), true)),
);

/** The very double that a float is, as its stored values became when their column was widened. */
export const FLOAT_AS_DOUBLE: Leaf = {
  ...FLOAT,
  writeJson: (source, output) =>
    writeFloating(DOUBLE.type, source.view.getFloat32(source.take(4), true), output),
  into: (builder) =>
    builder.type.kind === 'double'
      ? (source) => (builder as NumberBuilder).append(source.view.getFloat32(source.take(4), true))
      : undefined,
};

export const STRING: Leaf = leaf<BytesBuilder>(
  { kind: 'string' },
  (source) => source.text(),
  (source, output) => output.jsonString(source.bytes, source.text(), source.at),
  (builder) => (source) => {
    const start = source.text();
    const { bytes, view, at: end } = source;
    builder.reserve(end - start);
    const shift = builder.contentLength - start;
    let at = start;
    for (; at + 4 <= end; at += 4) builder.view.setInt32(at + shift, view.getInt32(at, true), true);
    for (; at < end; at++) builder.bytes[at + shift] = bytes[at]!;
    builder.endRow(end + shift);
  },
);

export function enumOf(symbols: readonly string[]): Leaf {
  const encoded = symbols.map((symbol) => Buffer.from(symbol));
  return leaf<BytesBuilder>(
    STRING.type,
    (source) => source.choice(encoded),
    (source, output) => {
      const symbol = source.choice(encoded);
      output.jsonString(symbol, 0, symbol.length);
    },
    (builder) => (source) => {
      const symbol = source.choice(encoded);
      builder.append(symbol, 0, symbol.length);
    },
  );
}

/** With no `size`, each value states its own. */
export function bytesOf(size?: number): Leaf {
  const take = (source: BinarySource): number => source.take(size ?? source.long());
  return leaf<BytesBuilder>(
    { kind: 'binary' },
    take,
    (source, output) =>
      output.quoted(Buffer.from(source.bytes.subarray(take(source), source.at)).toString('base64')),
    (builder) => (source) => builder.append(source.bytes, take(source), source.at),
  );
}

/** Big-endian two's complement. */
export function unscaledOf(bytes: Uint8Array, start: number, end: number): bigint {
  if (end - start > MAX_DECIMAL_BYTES)
    throw new Malformed(`has a decimal of more than ${MAX_DECIMAL_BYTES} bytes`);
  let value = 0n;
  for (let at = start; at < end; at++) value = (value << 8n) | BigInt(bytes[at]!);
  return BigInt.asIntN(8 * (end - start), value);
}

export function decimalType(precision: number, scale: number): ColumnType {
  return precision <= MAX_DECIMAL_PRECISION ? { kind: 'decimal', precision, scale } : STRING.type;
}

export function decimalOf(precision: number, scale: number, size?: number): Leaf {
  const take = (source: BinarySource): number => source.take(size ?? source.long());
  const read = (source: BinarySource): bigint => unscaledOf(source.bytes, take(source), source.at);
  const into = (builder: WideBuilder): Read | undefined => {
    if (builder.type.kind !== 'decimal' || builder.type.scale !== scale) return undefined;
    const limit = 10n ** BigInt(builder.type.precision);
    const safeLimit = Number(limit);
    return (source) => {
      const start = take(source);
      const { bytes, at: end } = source;
      if (end > start && end - start <= 6) {
        let value = (bytes[start]! << 24) >> 24;
        for (let at = start + 1; at < end; at++) value = value * 256 + bytes[at]!;
        if (Math.abs(value) >= safeLimit) throw NOT_DIRECT;
        builder.appendSafe(value);
      } else {
        const value = unscaledOf(bytes, start, end);
        if (value >= limit || value <= -limit) throw NOT_DIRECT;
        builder.append(value);
      }
    };
  };
  return leaf(
    decimalType(precision, scale),
    read,
    (source, output) => output.ascii(formatDecimal(read(source), scale)),
    into,
  );
}

export const DATE: Leaf = leaf<NumberBuilder>(
  { kind: 'date' },
  INT.skip,
  (source, output) => output.quoted(formatDate(source.int())),
  (builder) => (source) => {
    const day = source.int();
    if (day < MIN_EPOCH_DAY || day > MAX_EPOCH_DAY) throw NOT_DIRECT;
    builder.append(day);
  },
);

export type TimeUnit = 'millis' | 'micros' | 'nanos';

export function microsOf(value: bigint, unit: TimeUnit): bigint {
  if (unit === 'nanos') return (value < 0n ? value - 999n : value) / 1000n;
  return unit === 'millis' ? value * 1000n : value;
}

export function timestampOf(unit: TimeUnit, kind: 'timestamp' | 'timestamp_ntz' = 'timestamp'): Leaf {
  const factor = { millis: 1000, micros: 1, nanos: Number.NaN }[unit];
  const zone = kind === 'timestamp' ? 'Z' : '';
  return leaf<WideBuilder>(
    { kind },
    LONG.skip,
    (source, output) => output.quoted(formatDateTime(microsOf(source.exactLong(), unit)) + zone),
    (builder) => (source) => {
      const value = source.long();
      if (Math.abs(value * factor) <= Number.MAX_SAFE_INTEGER) return builder.appendSafe(value * factor);
      const micros = microsOf(Number.isNaN(value) ? source.bigLong() : BigInt(value), unit);
      if (
        micros < BigInt(MIN_EPOCH_DAY) * MICROS_PER_DAY ||
        micros >= BigInt(MAX_EPOCH_DAY + 1) * MICROS_PER_DAY
      ) {
        throw NOT_DIRECT;
      }
      return builder.append(micros);
    },
  );
}
