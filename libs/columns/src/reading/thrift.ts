/**
 * Thrift's compact protocol as a tree that keeps each field's wire type, so that a Parquet footer can be
 * edited and written back with its unknown fields intact. The Parquet libraries only read footers.
 */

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

export function parseThrift(bytes: Uint8Array): ThriftStruct {
  let position = 0;

  const take = (length: number): Uint8Array => {
    if (position + length > bytes.length) throw new Error('the footer ends early');
    position += length;
    return bytes.subarray(position - length, position);
  };
  const byte = (): number => {
    if (position >= bytes.length) throw new Error('the footer ends early');
    return bytes[position++]!;
  };
  const varint = (): number => {
    let value = 0;
    for (let weight = 1; weight < 2 ** 64; weight *= 128) {
      const next = byte();
      value += (next & 127) * weight;
      if (next < 128) return value;
    }
    throw new Error('the footer holds a malformed number');
  };
  const zigzag = (): number => {
    const value = varint();
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  };
  const list = (depth: number): ThriftList => {
    const header = byte();
    const length = header >> 4 === 15 ? varint() : header >> 4;
    const items: ThriftValue[] = [];
    while (items.length < length) items.push(value(header & 15, depth + 1));
    return { wire: header & 15, items };
  };
  const struct = (depth: number): ThriftStruct => {
    const fields: ThriftStruct = new Map();
    for (let id = 0, header = byte(); header !== 0; header = byte()) {
      const wire = header & 15;
      id = header >> 4 === 0 ? zigzag() : id + (header >> 4);
      // A boolean field's value is its wire type.
      fields.set(id, { wire, value: wire <= WIRE.false ? wire : value(wire, depth + 1) });
    }
    return fields;
  };
  const value = (wire: number, depth: number): ThriftValue => {
    if (depth > MAX_DEPTH) throw new Error('the footer is nested too deeply');
    if (wire <= WIRE.byte) return byte();
    if (wire <= WIRE.i64) return zigzag();
    if (wire === WIRE.double) return take(8);
    if (wire === WIRE.binary) return take(varint());
    if (wire === WIRE.list || wire === WIRE.set) return list(depth);
    if (wire === WIRE.struct) return struct(depth);
    throw new Error(`the footer holds the unknown Thrift type ${wire}`);
  };

  return struct(0);
}

export function serializeThrift(root: ThriftStruct): Uint8Array {
  const output: number[] = [];

  const varint = (value: number): void => {
    let rest = value;
    for (; rest >= 128; rest = Math.floor(rest / 128)) output.push((rest % 128) + 128);
    output.push(rest);
  };
  const zigzag = (value: number): void => varint(value < 0 ? -2 * value - 1 : 2 * value);
  const write = (wire: number, value: ThriftValue): void => {
    if (typeof value === 'number') {
      if (wire <= WIRE.byte) output.push(value);
      else zigzag(value);
    } else if (value instanceof Uint8Array) {
      if (wire === WIRE.binary) varint(value.length);
      for (let index = 0; index < value.length; index++) output.push(value[index]!);
    } else if (value instanceof Map) {
      let previousId = 0;
      for (const [id, field] of value) {
        const step = id - previousId;
        output.push(step > 0 && step < 16 ? (step << 4) | field.wire : field.wire);
        if (step <= 0 || step >= 16) zigzag(id);
        if (field.wire > WIRE.false) write(field.wire, field.value);
        previousId = id;
      }
      output.push(0);
    } else {
      output.push((Math.min(value.items.length, 15) << 4) | value.wire);
      if (value.items.length >= 15) varint(value.items.length);
      for (const item of value.items) write(value.wire, item);
    }
  };

  write(WIRE.struct, root);
  return new Uint8Array(output);
}

export function numberIn(struct: ThriftStruct | undefined, id: number): number | undefined {
  const value = struct?.get(id)?.value;
  return typeof value === 'number' ? value : undefined;
}

export function textIn(struct: ThriftStruct, id: number): string {
  const value = struct.get(id)?.value;
  return value instanceof Uint8Array ? Buffer.from(value).toString() : '';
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
