import { messageOf, WeirError } from '@weir/errors';
import { RecordBatchReader } from 'apache-arrow';
import type { Rows } from '../column.ts';
import type { Field } from '../column-type.ts';
import { conformFields } from './conform.ts';
import { decodeToArrow } from './decoder.ts';
import { FILE, ROW_GROUP } from './footer.ts';
import type { FieldMatching } from './matching.ts';
import { fetchRowGroup, project } from './projection.ts';
import { OpenFile, type ParquetSource } from './source.ts';
import { numberIn, structsIn } from './thrift.ts';

export interface ReadOptions {
  /** By `name` unless stated. */
  readonly matching?: FieldMatching | undefined;
}

/** A footer does not tell how large the decoded rows are, so the first chunk measures them. */
const FIRST_CHUNK_ROWS = 4096;
const CHUNK_BYTES = 8 << 20;
const MAX_CHUNK_ROWS = 1 << 18;

/**
 * Reads a file's rows in order, as the given fields. A field that the file lacks is null, and a narrower type
 * is widened. Memory holds one compressed row group of those fields, and a chunk of about 8 MiB.
 */
export async function* readParquet(
  source: ParquetSource,
  fields: readonly Field[],
  { matching = 'name' }: ReadOptions = {},
): AsyncGenerator<Rows> {
  try {
    yield* readChunks(await OpenFile.open(source), fields, matching);
  } catch (error) {
    if (error instanceof WeirError) throw error;
    throw new WeirError('failed', 'unreadable_file', `Cannot read ${source.name}: ${messageOf(error)}`, {
      cause: error,
    });
  }
}

async function* readChunks(
  file: OpenFile,
  fields: readonly Field[],
  matching: FieldMatching,
): AsyncGenerator<Rows> {
  const projection = project(file.footer, fields, matching);
  const rowGroups = structsIn(file.footer, FILE.rowGroups);
  const rowCounts = rowGroups.map((rowGroup) => numberIn(rowGroup, ROW_GROUP.numRows) ?? 0);
  const totalRows = rowCounts.reduce((sum, count) => sum + count, 0);
  if (rowCounts.some((count) => count < 0) || totalRows !== numberIn(file.footer, FILE.numRows)) {
    throw new Error('the row counts in its footer disagree');
  }

  let chunkRows = FIRST_CHUNK_ROWS;
  for (const [index, rowGroup] of rowGroups.entries()) {
    const rowCount = rowCounts[index]!;
    if (rowCount === 0) continue;
    const bytes = projection.leaves.length > 0 ? await fetchRowGroup(file, rowGroup, projection) : undefined;
    for (let offset = 0; offset < rowCount; ) {
      const length = Math.min(chunkRows, rowCount - offset);
      const stream = bytes && decodeToArrow(bytes, offset, length);
      const stored = stream && RecordBatchReader.from(stream).readAll()[0]?.data;
      if (stream && stored?.length !== length) throw new Error('it holds fewer rows than its footer says');
      offset += length;
      // Eight bytes a field stand for the nulls of missing fields.
      const bytesPerRow = (stream?.length ?? 0) / length + 8 * fields.length;
      chunkRows = Math.min(MAX_CHUNK_ROWS, Math.ceil(CHUNK_BYTES / bytesPerRow));
      yield { fields, columns: conformFields(stored, fields, { length, matching, path: '' }), length };
    }
  }
}
