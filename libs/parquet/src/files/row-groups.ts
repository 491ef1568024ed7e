/** Joins and splits Parquet files by their row groups, without decoding them. */

import { concatenate, releaseBuffer } from '@weir/columns';
import {
  CHUNK_METADATA,
  extentOf,
  FILE,
  footerLengthOf,
  MAGIC,
  metadataOf,
  movedChunk,
  ROW_GROUP,
  serializeFooter,
  TRAILER_BYTES,
} from '../metadata.ts';
import { OpenFile, type ParquetSource, sourceOfBytes } from '../read/source.ts';
import {
  numberIn,
  parseThrift,
  pick,
  serializeThrift,
  setNumber,
  setStructs,
  structsIn,
  type ThriftStruct,
  WIRE,
} from '../thrift.ts';

const KEPT_CHUNK_METADATA: readonly number[] = Object.values(CHUNK_METADATA);

/** Joins Parquet files of one schema into one file, without decoding them. */
export class RowGroupJoiner {
  private firstFooter: ThriftStruct | undefined;
  private readonly rowGroups: ThriftStruct[] = [];
  private position = 0;

  /** Returns the next bytes of the joined file. Page indexes and Bloom filters are left behind. */
  append(file: Uint8Array): Uint8Array {
    // A copy, since the parsed footer points into these bytes and would keep the whole file alive.
    const footerBytes = new Uint8Array(
      file.subarray(-(footerLengthOf(file) + TRAILER_BYTES), -TRAILER_BYTES),
    );
    const footer = parseThrift(footerBytes);
    const start = this.firstFooter ? MAGIC.length : 0;
    this.firstFooter ??= footer;

    let end = MAGIC.length;
    for (const stored of structsIn(footer, FILE.rowGroups)) {
      const chunks = structsIn(stored, ROW_GROUP.columns).map((chunk) => {
        const metadata = pick(metadataOf(chunk), KEPT_CHUNK_METADATA);
        end = Math.max(end, extentOf(metadata).end);
        return movedChunk(metadata, this.position - start);
      });
      const rowGroup = pick(stored, [ROW_GROUP.columns, ROW_GROUP.totalByteSize, ROW_GROUP.numRows]);
      setStructs(rowGroup, ROW_GROUP.columns, chunks);
      this.rowGroups.push(rowGroup);
    }
    this.position += end - start;
    return file.subarray(start, end);
  }

  /** The rows that the joined footer will claim. */
  get rowCount(): number {
    return this.rowGroups.reduce((sum, group) => sum + (numberIn(group, ROW_GROUP.numRows) ?? 0), 0);
  }

  /** Returns the last bytes of the joined file. */
  finish(): Uint8Array {
    if (!this.firstFooter) throw new Error('No file was appended');
    setNumber(this.firstFooter, FILE.numRows, WIRE.i64, this.rowCount);
    setStructs(this.firstFooter, FILE.rowGroups, this.rowGroups);
    return serializeFooter(this.firstFooter);
  }
}

/**
 * Makes one Parquet file, in memory, from several with the same schema. The parts are used up: each must be the
 * whole of its own buffer.
 */
export function joinParquetFiles(files: readonly Uint8Array[]): Uint8Array {
  if (files.length === 1) return files[0]!;
  const joiner = new RowGroupJoiner();
  const joined = concatenate([...files.map((file) => joiner.append(file)), joiner.finish()]);
  for (const file of files) releaseBuffer(file.buffer);
  return joined;
}

/** A row group that can be taken out of its file without being decoded. */
export interface FilePart {
  readonly rowCount: number;
  readonly uncompressedBytes: number;
  /** As a file of its own, fit for `joinParquetFiles`. Call it once. */
  fetch(): Promise<Uint8Array>;
}

/** The file's row groups in order, or none unless it has exactly the schema of the file `like`. */
export async function splitParquetFile(source: ParquetSource, like: Uint8Array): Promise<FilePart[]> {
  const { file, footer } = await OpenFile.open(source);
  const model = (await OpenFile.open(sourceOfBytes(source.name, like))).footer;
  const schemaOf = (each: ThriftStruct): Uint8Array => serializeThrift(pick(each, [FILE.schema]));
  if (Buffer.compare(schemaOf(footer), schemaOf(model)) !== 0) return [];
  return structsIn(footer, FILE.rowGroups).map((group) => ({
    rowCount: numberIn(group, ROW_GROUP.numRows) ?? 0,
    uncompressedBytes: numberIn(group, ROW_GROUP.totalByteSize) ?? 0,
    fetch: () => fetchAlone(file, group, model),
  }));
}

async function fetchAlone(file: OpenFile, group: ThriftStruct, model: ThriftStruct): Promise<Uint8Array> {
  const columns = structsIn(group, ROW_GROUP.columns).map(metadataOf);
  const extents = columns.map(extentOf);
  let position = MAGIC.length;
  const chunks = extents.map((extent, index) => {
    file.checkExtent(extent);
    const chunk = movedChunk(columns[index]!, position - extent.start);
    position += extent.end - extent.start;
    return chunk;
  });
  const moved = pick(group, [ROW_GROUP.columns, ROW_GROUP.totalByteSize, ROW_GROUP.numRows]);
  setStructs(moved, ROW_GROUP.columns, chunks);
  const footer = new Map(model);
  setNumber(footer, FILE.numRows, WIRE.i64, numberIn(group, ROW_GROUP.numRows) ?? 0);
  setStructs(footer, FILE.rowGroups, [moved]);
  const ending = serializeFooter(footer);

  const bytes = new Uint8Array(position + ending.length);
  bytes.set(MAGIC);
  await file.copy(extents, bytes.subarray(MAGIC.length));
  bytes.set(ending, position);
  return bytes;
}
