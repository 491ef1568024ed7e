/** Makes Thrift values, for headers and footers. */
import { type ThriftField, type ThriftStruct, type ThriftValue, WIRE } from '../read/thrift.ts';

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
