/**
 * parquet-wasm reads synchronously only from a whole file in memory. So each row group is handed to it as a
 * small file of its own, holding just the wanted columns. The new footer also drops the writer's Arrow schema,
 * so that Parquet's types alone decide the result, and calls INT96 twelve plain bytes, because parquet-wasm
 * would turn it into nanoseconds, which wrap outside the years 1677 to 2262.
 */
import type { Field } from '../column-type.ts';
import {
  CHUNK_METADATA,
  ELEMENT,
  extentOf,
  FILE,
  MAGIC,
  metadataOf,
  movedChunk,
  ROW_GROUP,
  serializeFooter,
} from './footer.ts';
import { type FieldMatching, indexOfStored, type StoredField } from './matching.ts';
import type { OpenFile } from './source.ts';
import {
  numberIn,
  pick,
  setNumber,
  setStructs,
  structsIn,
  type ThriftStruct,
  textIn,
  WIRE,
} from './thrift.ts';

const INT96 = 3;
const FIXED_LEN_BYTE_ARRAY = 7;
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

export function project(footer: ThriftStruct, fields: readonly Field[], matching: FieldMatching): Projection {
  const [root, ...elements] = structsIn(footer, FILE.schema);
  if (!root) throw new Error('it has no schema');
  const stored = topLevelColumns(elements);
  const wanted = new Set(fields.map((field) => indexOfStored(stored, field, matching)));
  const kept = stored.filter((_, index) => wanted.has(index));
  const newRoot = new Map(root);
  setNumber(newRoot, ELEMENT.numChildren, WIRE.i32, kept.length);
  return {
    schema: [newRoot, ...kept.flatMap((column) => column.elements.map(withInt96AsBytes))],
    leaves: kept.flatMap((column) => column.leaves),
  };
}

/** The schema is a tree written depth first. */
function topLevelColumns(elements: readonly ThriftStruct[]): StoredColumn[] {
  const columns: StoredColumn[] = [];
  let awaited = 0;
  let leafCount = 0;
  for (const element of elements) {
    if (awaited === 0) {
      const id = numberIn(element, ELEMENT.fieldId);
      columns.push({ name: textIn(element, ELEMENT.name), id, elements: [], leaves: [] });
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
  setNumber(changed, ELEMENT.type, WIRE.i32, FIXED_LEN_BYTE_ARRAY);
  setNumber(changed, ELEMENT.typeLength, WIRE.i32, INT96_BYTES);
  return changed;
}

/** Fetches one row group's projected columns, as a Parquet file. */
export async function fetchRowGroup(
  file: OpenFile,
  rowGroup: ThriftStruct,
  projection: Projection,
): Promise<Uint8Array> {
  const storedChunks = structsIn(rowGroup, ROW_GROUP.columns);
  const stored = projection.leaves.map((leaf) => pick(metadataOf(storedChunks[leaf]), NEEDED_TO_DECODE));
  const extents = stored.map(extentOf);
  let position = MAGIC.length;
  const chunks = stored.map((metadata, index) => {
    const extent = extents[index]!;
    file.checkExtent(extent);
    if (numberIn(metadata, CHUNK_METADATA.type) === INT96) {
      setNumber(metadata, CHUNK_METADATA.type, WIRE.i32, FIXED_LEN_BYTE_ARRAY);
    }
    const chunk = movedChunk(metadata, position - extent.start);
    position += extent.end - extent.start;
    return chunk;
  });

  const group = pick(rowGroup, [ROW_GROUP.columns, ROW_GROUP.totalByteSize, ROW_GROUP.numRows]);
  setStructs(group, ROW_GROUP.columns, chunks);
  const footer = pick(file.footer, [FILE.version]);
  setStructs(footer, FILE.schema, projection.schema);
  setNumber(footer, FILE.numRows, WIRE.i64, numberIn(rowGroup, ROW_GROUP.numRows) ?? 0);
  setStructs(footer, FILE.rowGroups, [group]);
  const ending = serializeFooter(footer);

  const bytes = new Uint8Array(position + ending.length);
  bytes.set(MAGIC);
  await file.copy(extents, bytes.subarray(MAGIC.length));
  bytes.set(ending, position);
  return bytes;
}
