import * as arrow from 'apache-arrow';
import { bytesOf, bytesPerRow } from './buffers.ts';
import type { Column, Rows } from './column.ts';
import type { ColumnType, Field } from './column-type.ts';

export function toArrowSchema(fields: readonly Field[]): arrow.Schema {
  return new arrow.Schema(fields.map(toArrowField));
}

/** Shares the columns' buffers. Names, nullability and field ids come from `rows.fields`, at every depth. */
export function toArrowTable(rows: Rows): arrow.Table {
  return new arrow.Table([toArrowBatch(toArrowSchema(rows.fields), rows)]);
}

export function toArrowBatch(schema: arrow.Schema, rows: Rows): arrow.RecordBatch {
  const children = schema.fields.map((field, i) => toArrowData(field.type, rows.columns[i]!));
  const type = new arrow.Struct(schema.fields);
  const data = new arrow.Data(type, 0, rows.length, 0, {}, children);
  return new arrow.RecordBatch(schema, data);
}

/** A copy of the rows as an Arrow IPC stream, the form in which parquet-wasm takes them. */
export function toArrowIpc(rows: Rows): Uint8Array {
  return arrow.tableToIPC(toArrowTable(rows), 'stream');
}

function toArrowField(field: Field): arrow.Field {
  const id = field.metadata?.['delta.columnMapping.id'];
  const metadata = new Map<string, string>(id === undefined ? [] : [['PARQUET:field_id', String(id)]]);
  return new arrow.Field(field.name, toArrowType(field.type), field.nullable, metadata);
}

function toArrowType(type: ColumnType): arrow.DataType {
  switch (type.kind) {
    case 'boolean':
      return new arrow.Bool();
    case 'byte':
      return new arrow.Int8();
    case 'short':
      return new arrow.Int16();
    case 'integer':
      return new arrow.Int32();
    case 'long':
      return new arrow.Int64();
    case 'float':
      return new arrow.Float32();
    case 'double':
      return new arrow.Float64();
    case 'string':
      return new arrow.Utf8();
    case 'binary':
      return new arrow.Binary();
    case 'date':
      return new arrow.DateDay();
    case 'timestamp':
      return new arrow.TimestampMicrosecond('UTC');
    case 'timestamp_ntz':
      return new arrow.TimestampMicrosecond();
    case 'decimal':
      return new arrow.Decimal(type.scale, type.precision, 128);
    case 'struct':
      return new arrow.Struct(type.fields.map(toArrowField));
    // The inner names are those of Parquet's specification, which some readers insist on.
    case 'array':
      return new arrow.List(new arrow.Field('element', toArrowType(type.element), type.containsNull));
    case 'map': {
      const entry = new arrow.Struct<{ key: arrow.DataType; value: arrow.DataType }>([
        new arrow.Field('key', toArrowType(type.key), false),
        new arrow.Field('value', toArrowType(type.value), type.valueContainsNull),
      ]);
      return new arrow.Map_(new arrow.Field('key_value', entry, false));
    }
  }
}

function toArrowData(type: arrow.DataType, column: Column): arrow.Data {
  const { length, nullCount, validity } = column;
  const make = (offsets?: Int32Array, values?: ArrayBufferView, children?: arrow.Data[]): arrow.Data =>
    new arrow.Data(
      type,
      0,
      length,
      nullCount,
      [offsets?.subarray(0, length + 1), values, validity],
      children,
    );
  const childType = (parent: arrow.DataType, index: number): arrow.DataType => parent.children[index]!.type;

  switch (column.layout) {
    case 'fixed': {
      const { buffer, byteOffset } = bytesOf(column.values);
      const count = (length * bytesPerRow(column)) / type.ArrayType.BYTES_PER_ELEMENT;
      return make(undefined, new type.ArrayType(buffer, byteOffset, count));
    }
    case 'bits':
      return make(undefined, column.bits);
    case 'bytes':
      return make(column.offsets, column.bytes);
    case 'struct': {
      const children = column.children.map((child, i) => toArrowData(childType(type, i), child));
      return make(undefined, undefined, children);
    }
    case 'list':
      return make(column.offsets, undefined, [toArrowData(childType(type, 0), column.elements)]);
    case 'map': {
      const entry = childType(type, 0);
      const pair = [column.keys, column.values].map((child, i) => toArrowData(childType(entry, i), child));
      return make(column.offsets, undefined, [new arrow.Data(entry, 0, column.keys.length, 0, {}, pair)]);
    }
  }
}
