import { type Field, nullColumn, type Rows, releaseIfLarge } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { CHUNK_METADATA, FILE, metadataOf, ROW_GROUP } from '../metadata.ts';
import { numberIn, pick, serializeThrift, structsIn, textsIn } from '../thrift.ts';
import {
  BY_NAME,
  type FieldLookup,
  fetchAsFile,
  type Projection,
  project,
  type RowGroup,
  rowCountOf,
  rowGroupsOf,
} from './projection.ts';
import { explained, OpenFile, type ParquetSource } from './source.ts';

export interface ReadOptions {
  /** By name unless stated. */
  readonly lookup?: FieldLookup | undefined;
}

/** A footer does not tell how large the decoded rows are, so the first chunk measures them. */
const FIRST_CHUNK_ROWS = 4096;
const CHUNK_BYTES = 8 << 20;
const MAX_CHUNK_ROWS = 1 << 18;
/** A call into wasm costs as much as some hundred rows, so small row groups are decoded together. */
const BATCH_BYTES = 1 << 20;
const MAX_BATCH_ROW_GROUPS = 64;
const FOOTER_GUESS_BYTES = 32 << 10;

/**
 * Reads a file's rows in order, as the given fields. A field that the file lacks is null, and a narrower type
 * is widened. Memory holds one compressed row group of those fields, and a chunk of about 8 MiB.
 */
export function readParquet(
  source: ParquetSource,
  fields: readonly Field[],
  options?: ReadOptions,
): AsyncGenerator<Rows> {
  return readParquetFiles([source], fields, options);
}

/** As `readParquet` on each file in turn, but quicker for small files: a chunk may span several. */
export async function* readParquetFiles(
  sources: Iterable<ParquetSource>,
  fields: readonly Field[],
  { lookup = BY_NAME }: ReadOptions = {},
): AsyncGenerator<Rows> {
  let chunkRows = FIRST_CHUNK_ROWS;
  for await (const { groups, projection } of batchesOf(sources, fields, lookup)) {
    try {
      const rowCount = rowCountOf(groups);
      const bytes = projection.leaves.length > 0 ? await fetchAsFile(groups, projection) : undefined;
      for (let offset = 0; offset < rowCount; ) {
        const length = Math.min(chunkRows, rowCount - offset);
        const { columns, sizeBytes } = bytes
          ? (await import('./decoder.ts')).decodeColumns(bytes, { offset, length }, fields, lookup)
          : { columns: fields.map(({ type }) => nullColumn(type, length)), sizeBytes: 0 };
        offset += length;
        // Eight bytes a field stand for the nulls of missing fields.
        const bytesPerRow = sizeBytes / length + 8 * fields.length;
        chunkRows = Math.min(MAX_CHUNK_ROWS, Math.ceil(CHUNK_BYTES / bytesPerRow));
        yield { fields, columns, length };
      }
      if (bytes) releaseIfLarge(bytes);
    } catch (error) {
      const suspects = [...new Set(groups.map(({ file }) => file.source))];
      if (suspects.length > 1 && !(error instanceof WeirError)) {
        // Reading each file alone finds the one at fault.
        for (const source of suspects) for await (const _ of readParquet(source, fields, { lookup }));
      }
      throw explained(error, suspects);
    }
  }
}

/** The stored bytes of each leaf, by the JSON of its path. It reads only the footer. */
export async function readColumnSizes(source: ParquetSource): Promise<Map<string, number>> {
  const sizes = new Map<string, number>();
  try {
    const { footer } = await OpenFile.open(source, FOOTER_GUESS_BYTES);
    const chunks = structsIn(footer, FILE.rowGroups).flatMap((group) => structsIn(group, ROW_GROUP.columns));
    for (const metadata of chunks.map(metadataOf)) {
      const path = JSON.stringify(textsIn(metadata, CHUNK_METADATA.path));
      sizes.set(path, (sizes.get(path) ?? 0) + (numberIn(metadata, CHUNK_METADATA.compressedSize) ?? 0));
    }
  } catch (error) {
    throw explained(error, [source]);
  }
  return sizes;
}

/** Consecutive row groups of one schema. */
interface Batch {
  readonly groups: readonly RowGroup[];
  readonly projection: Projection;
}

async function* batchesOf(
  sources: Iterable<ParquetSource>,
  fields: readonly Field[],
  lookup: FieldLookup,
): AsyncGenerator<Batch> {
  let current: { readonly schema: Uint8Array; readonly projection: Projection } | undefined;
  let groups: RowGroup[] = [];
  let heldBytes = 0;
  const takeBatch = (): Batch => {
    const batch = { groups, projection: current!.projection };
    [groups, heldBytes] = [[], 0];
    return batch;
  };

  for (const source of sources) {
    try {
      const { file, footer } = await OpenFile.open(source);
      const schema = serializeThrift(pick(footer, [FILE.schema]));
      if (!current || Buffer.compare(schema, current.schema) !== 0) {
        if (groups.length > 0) yield takeBatch();
        current = { schema, projection: project(footer, fields, lookup) };
      }
      for (const [index, group] of rowGroupsOf(file, footer, current.projection).entries()) {
        // An open file holds its tail, however few of its columns are wanted.
        const sizeBytes = Math.max(
          group.sizeBytes,
          index === 0 ? Math.min(source.sizeBytes, BATCH_BYTES) : 0,
        );
        const isFull = heldBytes + sizeBytes > BATCH_BYTES || groups.length === MAX_BATCH_ROW_GROUPS;
        if (isFull && groups.length > 0) yield takeBatch();
        groups.push(group);
        heldBytes += sizeBytes;
      }
    } catch (error) {
      throw explained(error, [source]);
    }
  }
  if (groups.length > 0) yield takeBatch();
}
