/**
 * Thrift's compact protocol as a tree that keeps each field's wire type, so that a Parquet footer can be
 * edited and written back with its unknown fields intact. The Parquet libraries only read footers.
 */
import { ByteSink } from './byte-sink.ts';

export const WIRE = {
  true: 1,
  false: 2,
  byte: 3,
  i16: 4,
  i32: 5,
  i64: 6,
  double: 7,
  binary: 8,
  list: 9,
  set: 10,
  struct: 12,
} as const;

export interface ThriftList {
  readonly wire: number;
  readonly items: readonly ThriftValue[];
}

export interface ThriftField<Value extends ThriftValue = ThriftValue> {
  readonly wire: number;
  readonly value: Value;
}

/** By field id. */
export type ThriftStruct = Map<number, ThriftField>;

/** Integers are numbers: those of a footer are sizes, offsets and counts. */
export type ThriftValue = number | Uint8Array | ThriftList | ThriftStruct;

const MAX_DEPTH = 32;

const NO_BYTES: Uint8Array = new Uint8Array();

class Parser {
  private bytes = NO_BYTES;
  private position = 0;

  parse(bytes: Uint8Array): ThriftStruct {
    // Never a `Buffer`, whose parts are slow to make.
    this.bytes = new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
    this.position = 0;
    try {
      return this.struct(0);
    } finally {
      this.bytes = NO_BYTES;
    }
  }

  private value(wire: number, depth: number): ThriftValue {
    if (depth > MAX_DEPTH) throw new Error('the footer is nested too deeply');
    if (wire <= WIRE.byte) return this.byte();
    if (wire <= WIRE.i64) return this.zigzag();
    if (wire === WIRE.double) return this.take(8);
    if (wire === WIRE.binary) return this.take(this.varint());
    if (wire === WIRE.list || wire === WIRE.set) return this.list(depth);
    if (wire === WIRE.struct) return this.struct(depth);
    throw new Error(`the footer holds the unknown Thrift type ${wire}`);
  }

  private struct(depth: number): ThriftStruct {
    const fields: ThriftStruct = new Map();
    for (let id = 0, header = this.byte(); header !== 0; header = this.byte()) {
      const wire = header & 15;
      id = header >> 4 === 0 ? this.zigzag() : id + (header >> 4);
      // A boolean field's value is its wire type.
      fields.set(id, { wire, value: wire <= WIRE.false ? wire : this.value(wire, depth + 1) });
    }
    return fields;
  }

  private list(depth: number): ThriftList {
    const header = this.byte();
    const length = header >> 4 === 15 ? this.varint() : header >> 4;
    const items: ThriftValue[] = [];
    while (items.length < length) items.push(this.value(header & 15, depth + 1));
    return { wire: header & 15, items };
  }

  private zigzag(): number {
    const value = this.varint();
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  }

  private varint(): number {
    let value = 0;
    for (let weight = 1; weight < 2 ** 64; weight *= 128) {
      const next = this.byte();
      value += (next & 127) * weight;
      if (next < 128) return value;
    }
    throw new Error('the footer holds a malformed number');
  }

  private byte(): number {
    if (this.position >= this.bytes.length) throw new Error('the footer ends early');
    return this.bytes[this.position++]!;
  }

  private take(length: number): Uint8Array {
    if (this.position + length > this.bytes.length) throw new Error('the footer ends early');
    this.position += length;
    return this.bytes.subarray(this.position - length, this.position);
  }
}

// These last for ever. V8 throws away the code that it has optimised for an object, once no such object is left.
const parser = new Parser();
const serialized = new ByteSink();

export function parseThrift(bytes: Uint8Array): ThriftStruct {
  return parser.parse(bytes);
}

export function serializeThrift(root: ThriftStruct): Uint8Array {
  serialized.length = 0;
  writeThrift(serialized, root);
  return serialized.content.slice();
}

function writeThrift(sink: ByteSink, struct: ThriftStruct): void {
  let previousId = 0;
  for (const id of struct.keys()) {
    const { wire, value } = struct.get(id)!;
    const step = id - previousId;
    sink.writeByte(step > 0 && step < 16 ? (step << 4) | wire : wire);
    if (step <= 0 || step >= 16) writeZigzag(sink, id);
    if (wire > WIRE.false) writeValue(sink, wire, value);
    previousId = id;
  }
  sink.writeByte(0);
}

function writeValue(sink: ByteSink, wire: number, value: ThriftValue): void {
  if (typeof value === 'number') {
    if (wire <= WIRE.byte) sink.writeByte(value);
    else writeZigzag(sink, value);
  } else if (value instanceof Uint8Array) {
    if (wire === WIRE.binary) sink.writeVarint(value.length);
    sink.write(value);
  } else if (value instanceof Map) {
    writeThrift(sink, value);
  } else {
    sink.writeByte((Math.min(value.items.length, 15) << 4) | value.wire);
    if (value.items.length >= 15) sink.writeVarint(value.items.length);
    for (const item of value.items) writeValue(sink, value.wire, item);
  }
}

function writeZigzag(sink: ByteSink, value: number): void {
  sink.writeVarint(value < 0 ? -2 * value - 1 : 2 * value);
}

export function numberIn(struct: ThriftStruct | undefined, id: number): number | undefined {
  const value = struct?.get(id)?.value;
  return typeof value === 'number' ? value : undefined;
}

export function textIn(struct: ThriftStruct, id: number): string {
  const value = struct.get(id)?.value;
  return value instanceof Uint8Array ? Buffer.from(value).toString() : '';
}

export function textsIn(struct: ThriftStruct, id: number): string[] {
  const { items = [] } = (struct.get(id)?.value ?? {}) as Partial<ThriftList>;
  return items.map((item) => Buffer.from(item as Uint8Array).toString());
}

export function structIn(struct: ThriftStruct, id: number): ThriftStruct | undefined {
  const value = struct.get(id)?.value;
  return value instanceof Map ? value : undefined;
}

export function structsIn(struct: ThriftStruct, id: number): ThriftStruct[] {
  const value = struct.get(id)?.value;
  if (typeof value !== 'object' || !('items' in value)) return [];
  return value.items.filter((item): item is ThriftStruct => item instanceof Map);
}

export function setNumber(struct: ThriftStruct, id: number, wire: number, value: number): void {
  struct.set(id, { wire, value });
}

export function setStructs(struct: ThriftStruct, id: number, items: readonly ThriftStruct[]): void {
  struct.set(id, { wire: WIRE.list, value: { wire: WIRE.struct, items } });
}

/** A copy with only the given fields. */
export function pick(struct: ThriftStruct, ids: readonly number[]): ThriftStruct {
  const picked: ThriftStruct = new Map();
  for (const id of ids) {
    const field = struct.get(id);
    if (field) picked.set(id, field);
  }
  return picked;
}

// Makes Thrift values, for footers.

export const byte = (value: number): ThriftField => ({ wire: WIRE.byte, value });
export const i32 = (value: number): ThriftField => ({ wire: WIRE.i32, value });
export const i64 = (value: number): ThriftField => ({ wire: WIRE.i64, value });
export const binary = (value: Uint8Array): ThriftField => ({ wire: WIRE.binary, value });
export const text = (value: string): ThriftField => binary(Buffer.from(value));

export function bool(value: boolean): ThriftField {
  const wire = value ? WIRE.true : WIRE.false;
  return { wire, value: wire };
}

export function list(wire: number, items: readonly ThriftValue[]): ThriftField {
  return { wire: WIRE.list, value: { wire, items } };
}

/** By field id. An undefined field is left out. */
export function struct(fields: Readonly<Record<number, ThriftField | undefined>>): ThriftField<ThriftStruct> {
  const value: ThriftStruct = new Map();
  for (const id in fields) if (fields[id]) value.set(Number(id), fields[id]);
  return { wire: WIRE.struct, value };
}
