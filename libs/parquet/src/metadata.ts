/** The numbers of parquet.thrift, and edits of a footer, which both the writer and the reader need. */
import { numberIn, serializeThrift, setNumber, structIn, type ThriftStruct, WIRE } from './thrift.ts';

export const PHYSICAL = {
  boolean: 0,
  int32: 1,
  int64: 2,
  float: 4,
  double: 5,
  bytes: 6,
  fixedBytes: 7,
} as const;
export const REPETITION = { required: 0, optional: 1, repeated: 2 } as const;
/** What logical types were called at first. Some readers still go by these. */
export const CONVERTED = {
  utf8: 0,
  map: 1,
  list: 3,
  decimal: 5,
  date: 6,
  micros: 10,
  int8: 15,
  int16: 16,
} as const;
export const CODEC = { none: 0, snappy: 1, zstd: 6 } as const;
export const ENCODING = { plain: 0, runs: 3, dictionary: 8 } as const;

export const PAGE_HEADER = { type: 1, uncompressedSize: 2, compressedSize: 3, checksum: 4 } as const;
export const DATA_PAGE = { type: 0, headerId: 5 } as const;
export const DICTIONARY_PAGE = { type: 2, headerId: 7 } as const;
/** A dictionary page's header has the first two. */
export const PAGE_CONTENT = { count: 1, encoding: 2, definitionEncoding: 3, repetitionEncoding: 4 } as const;

/** Field ids of the structs in parquet.thrift. */
export const FILE = {
  version: 1,
  schema: 2,
  numRows: 3,
  rowGroups: 4,
  createdBy: 6,
  columnOrders: 7,
} as const;
export const ELEMENT = {
  type: 1,
  typeLength: 2,
  repetition: 3,
  name: 4,
  numChildren: 5,
  convertedType: 6,
  scale: 7,
  precision: 8,
  fieldId: 9,
  logicalType: 10,
} as const;
export const ROW_GROUP = { columns: 1, totalByteSize: 2, numRows: 3 } as const;
export const CHUNK = { fileOffset: 2, metadata: 3 } as const;
export const CHUNK_METADATA = {
  type: 1,
  encodings: 2,
  path: 3,
  codec: 4,
  numValues: 5,
  uncompressedSize: 6,
  compressedSize: 7,
  dataPageOffset: 9,
  dictionaryPageOffset: 11,
  statistics: 12,
  encodingStats: 13,
} as const;
/** The older `min` and `max`, ids 1 and 2, are not used: writers ordered them in different ways. */
export const STATISTICS = { nullCount: 3, max: 5, min: 6, isMaxExact: 7, isMinExact: 8 } as const;

/** Opens and closes a Parquet file. */
export const MAGIC: Uint8Array = Buffer.from('PAR1');
/** The footer's length and the magic. */
export const TRAILER_BYTES = 8;

export interface Extent {
  readonly start: number;
  /** Exclusive. */
  readonly end: number;
}

/** The length of the footer that precedes the trailer at the end of `tail`. */
export function footerLengthOf(tail: Uint8Array): number {
  const trailer = Buffer.from(tail.subarray(-TRAILER_BYTES));
  if (trailer.length < TRAILER_BYTES || !trailer.subarray(4).equals(MAGIC)) {
    throw new Error('it does not end as a Parquet file does, so it is cut short or in another format');
  }
  return trailer.readUInt32LE(0);
}

/** The bytes that end a file: footer and trailer. */
export function serializeFooter(footer: ThriftStruct): Uint8Array {
  const body = serializeThrift(footer);
  const length = Buffer.alloc(4);
  length.writeUInt32LE(body.length);
  return Buffer.concat([body, length, MAGIC]);
}

export function metadataOf(chunk: ThriftStruct | undefined): ThriftStruct {
  const metadata = chunk && structIn(chunk, CHUNK.metadata);
  if (!metadata) throw new Error('a column is encrypted or has no metadata');
  return metadata;
}

/** Where a column chunk's pages lie. Some writers say 0 for a page that is not there. */
export function extentOf(metadata: ThriftStruct): Extent {
  const start = Math.min(
    numberIn(metadata, CHUNK_METADATA.dictionaryPageOffset) || Number.POSITIVE_INFINITY,
    numberIn(metadata, CHUNK_METADATA.dataPageOffset) || Number.POSITIVE_INFINITY,
  );
  return { start, end: start + (numberIn(metadata, CHUNK_METADATA.compressedSize) ?? 0) };
}

/** Describes the chunk's pages as lying `shiftBytes` further on. `metadata` is changed and becomes part of it. */
export function movedChunk(metadata: ThriftStruct, shiftBytes: number): ThriftStruct {
  for (const id of [CHUNK_METADATA.dataPageOffset, CHUNK_METADATA.dictionaryPageOffset]) {
    const offset = numberIn(metadata, id);
    if (offset) setNumber(metadata, id, WIRE.i64, offset + shiftBytes);
    else if (id === CHUNK_METADATA.dictionaryPageOffset) metadata.delete(id);
  }
  const chunk: ThriftStruct = new Map();
  setNumber(chunk, CHUNK.fileOffset, WIRE.i64, 0);
  return chunk.set(CHUNK.metadata, { wire: WIRE.struct, value: metadata });
}
