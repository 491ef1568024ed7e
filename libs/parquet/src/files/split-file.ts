import { extentOf, FILE, MAGIC, metadataOf, movedChunk, ROW_GROUP, serializeFooter } from '../read/footer.ts';
import { OpenFile, type ParquetSource, sourceOfBytes } from '../read/source.ts';
import {
  numberIn,
  pick,
  serializeThrift,
  setNumber,
  setStructs,
  structsIn,
  type ThriftStruct,
  WIRE,
} from '../read/thrift.ts';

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
