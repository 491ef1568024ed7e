/** Turns the Arrow data that a file holds into columns of the types that the table has now. */
import { isUtf8 } from 'node:buffer';
import { type BytesColumn, type Column, type ColumnType, type Field, nullColumn } from '@weir/columns';
import { type Data, DataType } from 'apache-arrow';
import { type FieldMatching, indexOfStored } from './matching.ts';
import { widenValues } from './widening.ts';

interface Place {
  readonly length: number;
  readonly matching: FieldMatching;
  /** Dotted, for error messages. */
  readonly path: string;
  /** The enclosing struct's validity. Arrow leaves a required child valid where its struct is null. */
  readonly enclosing?: Uint8Array | undefined;
}

export function conformFields(struct: Data, fields: readonly Field[], place: Place): Column[] {
  const stored = (struct.type as DataType).children.map(({ name, metadata }) => {
    const id = metadata.get('PARQUET:field_id');
    return { name, id: id === undefined ? undefined : Number(id) };
  });
  return fields.map((field) => {
    const path = place.path ? `${place.path}.${field.name}` : field.name;
    const data = struct.children[indexOfStored(stored, field, place.matching)];
    return conform(data, field.type, { ...place, path });
  });
}

function conform(data: Data | undefined, type: ColumnType, place: Place): Column {
  const { length } = place;
  if (!data || DataType.isNull(data.type)) return nullColumn(type, length);
  const base = { type, length, ...validityOf(data, place) };
  const child = (stored: Data | undefined, childType: ColumnType): Column =>
    conform(stored, childType, { ...place, length: stored?.length ?? 0, enclosing: undefined });

  switch (type.kind) {
    case 'struct': {
      if (!DataType.isStruct(data.type)) break;
      const children = conformFields(data, type.fields, { ...place, enclosing: base.validity });
      return { ...base, layout: 'struct', children };
    }
    case 'array': {
      if (!DataType.isList(data.type)) break;
      const elements = child(data.children[0], type.element);
      return { ...base, layout: 'list', offsets: data.valueOffsets, elements };
    }
    case 'map': {
      if (!DataType.isMap(data.type)) break;
      const [storedKeys, storedValues] = data.children[0]!.children;
      const [keys, values] = [child(storedKeys, type.key), child(storedValues, type.value)];
      return { ...base, layout: 'map', offsets: data.valueOffsets, keys, values };
    }
    case 'boolean':
      if (!DataType.isBool(data.type)) break;
      return { ...base, layout: 'bits', bits: data.values };
    case 'string':
    case 'binary': {
      const buffers = bytesOf(data, type.kind === 'string');
      if (!buffers) break;
      return { ...base, layout: 'bytes', ...buffers };
    }
    default: {
      const values = widenValues(data, type);
      if (values) return { ...base, layout: 'fixed', values };
    }
  }
  const wanted = type.kind === 'decimal' ? `decimal(${type.precision},${type.scale})` : type.kind;
  throw new Error(`its column ${place.path} holds ${data.type}, which does not fit the type ${wanted}`);
}

function validityOf(data: Data, { length, enclosing }: Place): Pick<Column, 'validity' | 'nullCount'> {
  const own: Uint8Array | undefined = data.nullCount > 0 ? data.nullBitmap : undefined;
  if (!enclosing) return { validity: own, nullCount: data.nullCount };
  const validity = own ? own.map((byte, index) => byte & enclosing[index]!) : enclosing;
  let nullCount = length;
  for (let row = 0; row < length; row++) nullCount -= (validity[row >> 3]! >> (row & 7)) & 1;
  return { validity, nullCount };
}

function bytesOf(data: Data, asText: boolean): Pick<BytesColumn, 'offsets' | 'bytes'> | undefined {
  const bytes: Uint8Array = data.values;
  if (DataType.isUtf8(data.type)) return { offsets: data.valueOffsets, bytes };
  let offsets: Int32Array;
  if (DataType.isBinary(data.type)) {
    offsets = data.valueOffsets;
  } else if (DataType.isFixedSizeBinary(data.type)) {
    const { byteWidth } = data.type;
    offsets = Int32Array.from({ length: data.length + 1 }, (_, row) => row * byteWidth);
  } else {
    return undefined;
  }
  // Old writers store text without saying that it is text.
  for (let row = 0; asText && row < data.length; row++) {
    if (!isUtf8(bytes.subarray(offsets[row], offsets[row + 1]))) return undefined;
  }
  return { offsets, bytes };
}
