/** A file's row groups with their bounds, for a reader that wants only some of them. */
import { isUtf8 } from 'node:buffer';
import type { ColumnType, Field, Value } from '@weir/columns';
import {
  CHUNK_METADATA,
  CONVERTED,
  ELEMENT,
  FILE,
  metadataOf,
  PHYSICAL,
  ROW_GROUP,
  STATISTICS,
  serializeFooter,
} from '../metadata.ts';
import {
  numberIn,
  pick,
  setNumber,
  setStructs,
  structIn,
  structsIn,
  type ThriftStruct,
  WIRE,
} from '../thrift.ts';
import { type FieldLookup, project, storedGroupsOf } from './projection.ts';
import { explained, OpenFile, type ParquetSource } from './source.ts';

/** No value lies outside them. Null where the file does not say so for certain. */
export interface Bounds {
  readonly min: Value;
  readonly max: Value;
}

export interface BoundedGroup {
  readonly rowCount: number;
  /** One for each field. */
  readonly bounds: readonly Bounds[];
  /** As a file of its own, for `readParquet`. */
  alone(): ParquetSource;
}

/** Field ids in parquet.thrift. */
const TYPE_ORDER = 1;
const LOGICAL_INTEGER = { id: 10, isSigned: 2 } as const;
/** The converted types INT_8 to INT_64. */
const SIGNED_INTEGERS: readonly number[] = [15, 16, 17, 18];
const UNKNOWN: Bounds = { min: null, max: null };

/** In order, and none is empty. It reads only the end of the file. */
export async function readBoundedGroups(
  source: ParquetSource,
  fields: readonly Field[],
  lookup: FieldLookup,
): Promise<BoundedGroup[]> {
  try {
    const { file, footer } = await OpenFile.open(source);
    const groups = storedGroupsOf(footer);
    const readers = fields.map((field) => boundsReader(footer, field, lookup));
    return groups.map(({ stored, rowCount }) => ({
      rowCount,
      bounds: readers.map((boundsIn) => boundsIn(stored)),
      alone: () => withOnly(file, footer, stored),
    }));
  } catch (error) {
    throw explained(error, [source]);
  }
}

/** The file, followed by a footer that names just this group. */
function withOnly(file: OpenFile, footer: ThriftStruct, group: ThriftStruct): ParquetSource {
  const { source } = file;
  const narrowed = pick(footer, [FILE.version, FILE.schema]);
  setNumber(narrowed, FILE.numRows, WIRE.i64, numberIn(group, ROW_GROUP.numRows)!);
  setStructs(narrowed, FILE.rowGroups, [group]);
  const ending = serializeFooter(narrowed);
  const read = async (start: number, end: number): Promise<Uint8Array> => {
    if (end <= source.sizeBytes) return source.read(start, end);
    const ownBytes = Math.max(0, source.sizeBytes - start);
    const bytes = new Uint8Array(end - start);
    await file.copy([{ start, end: start + ownBytes }], bytes);
    bytes.set(ending.subarray(start + ownBytes - source.sizeBytes, end - source.sizeBytes), ownBytes);
    return bytes;
  };
  return { name: source.name, sizeBytes: source.sizeBytes + ending.length, read };
}

function boundsReader(
  footer: ThriftStruct,
  field: Field,
  lookup: FieldLookup,
): (group: ThriftStruct) => Bounds {
  const { schema, leaves } = project(footer, [field], lookup);
  const leaf = leaves[0]!;
  const isOrdered = schema.length === 2 && structsIn(footer, FILE.columnOrders)[leaf]?.has(TYPE_ORDER);
  if (!isOrdered || !isStoredAs(schema[1]!, field.type)) return () => UNKNOWN;
  const physical = numberIn(schema[1], ELEMENT.type);
  return (group) => {
    const metadata = metadataOf(structsIn(group, ROW_GROUP.columns)[leaf]);
    const boundAt = (id: number): Value => {
      const bytes = structIn(metadata, CHUNK_METADATA.statistics)?.get(id)?.value;
      return bytes instanceof Uint8Array ? boundOf(Buffer.from(bytes), physical, field.type) : null;
    };
    return { min: boundAt(STATISTICS.min), max: boundAt(STATISTICS.max) };
  };
}

/** Whether stored values are the type's own, in its order. Unsigned numbers and other units of time are not. */
function isStoredAs(element: ThriftStruct, { kind }: ColumnType): boolean {
  const converted = numberIn(element, ELEMENT.convertedType);
  const logical = structIn(element, ELEMENT.logicalType);
  switch (kind) {
    case 'byte':
    case 'short':
    case 'integer':
    case 'long':
      if (logical)
        return structIn(logical, LOGICAL_INTEGER.id)?.get(LOGICAL_INTEGER.isSigned)?.wire === WIRE.true;
      return converted === undefined || SIGNED_INTEGERS.includes(converted);
    case 'string':
      return converted === CONVERTED.utf8;
    case 'date':
      return converted === CONVERTED.date;
    case 'timestamp':
    case 'timestamp_ntz':
      return converted === CONVERTED.micros;
    default:
      return false;
  }
}

function boundOf(bytes: Buffer, physical: number | undefined, { kind }: ColumnType): Value {
  // A shortened bound may end within a character.
  if (kind === 'string') return physical === PHYSICAL.bytes && isUtf8(bytes) ? bytes.toString() : null;
  const isWide = kind === 'long' || kind === 'timestamp' || kind === 'timestamp_ntz';
  if (physical === PHYSICAL.int32 && bytes.length === 4)
    return isWide ? BigInt(bytes.readInt32LE()) : bytes.readInt32LE();
  return physical === PHYSICAL.int64 && bytes.length === 8 && isWide ? bytes.readBigInt64LE() : null;
}
