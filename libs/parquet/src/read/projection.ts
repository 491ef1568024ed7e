/**
 * parquet-wasm reads synchronously only from a whole file in memory. So row groups are handed to it as a
 * small file of their own, holding just the wanted columns. The new footer also drops the writer's Arrow schema,
 * so that Parquet's types alone decide the result, and calls INT96 twelve plain bytes, because parquet-wasm
 * would turn it into nanoseconds, which wrap outside the years 1677 to 2262. Types that Delta lacks, such
 * as TIME, lose their annotation, and so are read as the integers or bytes that they are stored as.
 */
import { type Field, isSameName, MAX_DECIMAL_PRECISION, unfilledBytes } from '@weir/columns';
import {
  CHUNK_METADATA,
  ELEMENT,
  type Extent,
  extentOf,
  FILE,
  MAGIC,
  metadataOf,
  movedChunk,
  PHYSICAL,
  ROW_GROUP,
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
  textIn,
  WIRE,
} from '../thrift.ts';
import type { OpenFile } from './source.ts';

const INT96 = 3;

export const INT96_BYTES = 12;

const NEEDED_TO_DECODE: readonly number[] = [
  CHUNK_METADATA.type,
  CHUNK_METADATA.encodings,
  CHUNK_METADATA.path,
  CHUNK_METADATA.codec,
  CHUNK_METADATA.numValues,
  CHUNK_METADATA.uncompressedSize,
  CHUNK_METADATA.compressedSize,
  CHUNK_METADATA.dataPageOffset,
  CHUNK_METADATA.dictionaryPageOffset,
];

/** The part of a file's schema that holds the wanted fields. */
export interface Projection {
  readonly schema: readonly ThriftStruct[];
  /** Positions among a row group's column chunks. */
  readonly leaves: readonly number[];
}

interface StoredColumn extends StoredField {
  readonly elements: ThriftStruct[];
  readonly leaves: number[];
}

export function project(footer: ThriftStruct, fields: readonly Field[], lookup: FieldLookup): Projection {
  const [root, ...elements] = structsIn(footer, FILE.schema);
  if (!root) throw new Error('it has no schema');
  const stored = topLevelColumns(elements);
  const wanted = new Set(fields.map((field) => indexOfStored(stored, field, lookup)));
  const kept = stored.filter((_, index) => wanted.has(index));
  const newRoot = new Map(root);
  setNumber(newRoot, ELEMENT.numChildren, WIRE.i32, kept.length);
  return {
    schema: [
      newRoot,
      ...kept.flatMap((column) => column.elements.map(withInt96AsBytes).map(withoutForeignType)),
    ],
    leaves: kept.flatMap((column) => column.leaves),
  };
}

function storedFieldOf(element: ThriftStruct): StoredField {
  return { name: textIn(element, ELEMENT.name), id: numberIn(element, ELEMENT.fieldId) };
}

/** The schema is a tree written depth first. */
function topLevelColumns(elements: readonly ThriftStruct[]): StoredColumn[] {
  const columns: StoredColumn[] = [];
  let awaited = 0;
  let leafCount = 0;
  for (const element of elements) {
    if (awaited === 0) {
      columns.push({ ...storedFieldOf(element), elements: [], leaves: [] });
      awaited = 1;
    }
    const children = numberIn(element, ELEMENT.numChildren) ?? 0;
    const column = columns.at(-1)!;
    column.elements.push(element);
    if (children === 0 && element.has(ELEMENT.type)) column.leaves.push(leafCount++);
    awaited += children - 1;
  }
  return columns;
}

function withInt96AsBytes(element: ThriftStruct): ThriftStruct {
  if (numberIn(element, ELEMENT.type) !== INT96) return element;
  const changed = new Map(element);
  setNumber(changed, ELEMENT.type, WIRE.i32, PHYSICAL.fixedBytes);
  setNumber(changed, ELEMENT.typeLength, WIRE.i32, INT96_BYTES);
  return changed;
}

/** The converted types TIME_MILLIS, TIME_MICROS and INTERVAL. */
const FOREIGN_CONVERTED_TYPES = [7, 8, 21];
/** The logical types TIME, FLOAT16, GEOMETRY and GEOGRAPHY. */
const FOREIGN_LOGICAL_TYPES = [7, 15, 17, 18];

function withoutForeignType(element: ThriftStruct): ThriftStruct {
  const logical = structIn(element, ELEMENT.logicalType);
  const isForeign =
    FOREIGN_CONVERTED_TYPES.includes(numberIn(element, ELEMENT.convertedType) ?? -1) ||
    FOREIGN_LOGICAL_TYPES.some((id) => logical?.has(id)) ||
    (numberIn(element, ELEMENT.precision) ?? 0) > MAX_DECIMAL_PRECISION;
  const { type, typeLength, repetition, name, fieldId } = ELEMENT;
  return isForeign ? pick(element, [type, typeLength, repetition, name, fieldId]) : element;
}

/** The projected columns of one row group. */
export interface RowGroup {
  readonly file: OpenFile;
  readonly rowCount: number;
  readonly sizeBytes: number;
  readonly chunks: readonly { readonly metadata: ThriftStruct; readonly extent: Extent }[];
}

/** Those that have rows. The counts are checked, since positions rest on them even where a group is never read. */
export function storedGroupsOf(footer: ThriftStruct): { stored: ThriftStruct; rowCount: number }[] {
  const groups = structsIn(footer, FILE.rowGroups).map((stored) => ({
    stored,
    rowCount: numberIn(stored, ROW_GROUP.numRows) ?? 0,
  }));
  if (groups.some(({ rowCount }) => rowCount < 0) || rowCountOf(groups) !== numberIn(footer, FILE.numRows)) {
    throw new Error('the row counts in its footer disagree');
  }
  return groups.filter(({ rowCount }) => rowCount > 0);
}

export function rowGroupsOf(file: OpenFile, footer: ThriftStruct, projection: Projection): RowGroup[] {
  return storedGroupsOf(footer).map(({ stored, rowCount }) => {
    const columns = structsIn(stored, ROW_GROUP.columns);
    const chunks = projection.leaves.map((leaf) => {
      const metadata = pick(metadataOf(columns[leaf]), NEEDED_TO_DECODE);
      if (numberIn(metadata, CHUNK_METADATA.type) === INT96) {
        setNumber(metadata, CHUNK_METADATA.type, WIRE.i32, PHYSICAL.fixedBytes);
      }
      const extent = extentOf(metadata);
      file.checkExtent(extent);
      return { metadata, extent };
    });
    const sizeBytes = chunks.reduce((sum, { extent }) => sum + extent.end - extent.start, 0);
    return { file, rowCount, sizeBytes, chunks };
  });
}

export function rowCountOf(groups: readonly Pick<RowGroup, 'rowCount'>[]): number {
  return groups.reduce((sum, { rowCount }) => sum + rowCount, 0);
}

/** Fetches row groups that share a projection, as one Parquet file. Their metadata then describes that file. */
export async function fetchAsFile(groups: readonly RowGroup[], projection: Projection): Promise<Uint8Array> {
  let position = MAGIC.length;
  const described = groups.map(({ chunks, sizeBytes, rowCount }) => {
    const moved = chunks.map(({ metadata, extent }) => {
      const chunk = movedChunk(metadata, position - extent.start);
      position += extent.end - extent.start;
      return chunk;
    });
    const group: ThriftStruct = new Map();
    setStructs(group, ROW_GROUP.columns, moved);
    setNumber(group, ROW_GROUP.totalByteSize, WIRE.i64, sizeBytes);
    setNumber(group, ROW_GROUP.numRows, WIRE.i64, rowCount);
    return group;
  });
  const footer: ThriftStruct = new Map();
  setNumber(footer, FILE.version, WIRE.i32, 1);
  setStructs(footer, FILE.schema, projection.schema);
  setNumber(footer, FILE.numRows, WIRE.i64, rowCountOf(groups));
  setStructs(footer, FILE.rowGroups, described);
  const ending = serializeFooter(footer);

  const bytes = unfilledBytes(position + ending.length);
  bytes.set(MAGIC);
  bytes.set(ending, position);
  position = MAGIC.length;
  for (const { file, chunks, sizeBytes } of groups) {
    await file.copy(
      chunks.map(({ extent }) => extent),
      bytes.subarray(position),
    );
    position += sizeBytes;
  }
  return bytes;
}

/** What a field goes by in a file: its id where the file has ids, and otherwise one of its names. */
export type FieldLookup = (field: Field) => {
  readonly id?: number | undefined;
  /** Undefined if the file must have ids. */
  readonly names: readonly string[] | undefined;
};

export const BY_NAME: FieldLookup = ({ name }) => ({ names: [name] });

export interface StoredField {
  readonly name: string;
  readonly id: number | undefined;
}

/** The position of the stored field that holds `field`, or -1. An exact name beats one in another case. */
export function indexOfStored(stored: readonly StoredField[], field: Field, lookup: FieldLookup): number {
  const { id, names } = lookup(field);
  if (id !== undefined && stored.some((each) => each.id !== undefined))
    return stored.findIndex((each) => each.id === id);
  if (!names) throw new Error('it has no field ids, which a table that finds its columns by id needs');
  const exact = stored.findIndex(({ name }) => names.includes(name));
  return exact >= 0 ? exact : stored.findIndex(({ name }) => names.some((each) => isSameName(each, name)));
}
