/** The files that delete rows by position: Parquet in format version 2, and deletion vectors in Puffin from 3 on. */
import { columnFromValues, type Field, repeatedColumn, valueAt } from '@weir/columns';
import { type EncodedFile, FIELD_ID, FileEncoder, readParquet } from '@weir/parquet';
import { messageOf, WeirError } from '@weir/runtime';
import {
  type DataFile,
  type DeletionVector,
  decodeBitmap,
  encodeBitmap,
  type FileReader,
  FRAME_BYTES,
  frameBitmap,
  readTableFile,
  sourceOf,
  unframeBitmap,
} from '@weir/table';
import type { ContentFile } from './manifests.ts';
import { type Metrics, metricsOf } from './metrics.ts';

export const DELETED_PATH_ID = 2147483546;
const ROW_POSITION_ID = 2147483645;
const ROWS_AT_ONCE = 8192;
const PUFFIN_MAGIC = Buffer.from('PFA1');

/** A vector's `storageType`: a bitmap in base64, a position delete file of one data file, or a blob of a Puffin file. */
export const STORAGE = { inline: 'i', positions: 'p', puffin: 'v' } as const;

const PATH: Field = {
  name: 'file_path',
  type: { kind: 'string' },
  nullable: false,
  metadata: { [FIELD_ID]: DELETED_PATH_ID },
};
const POSITION: Field = {
  name: 'pos',
  type: { kind: 'long' },
  nullable: false,
  metadata: { [FIELD_ID]: 2147483545 },
};
const FIELDS: readonly Field[] = [PATH, POSITION];

/** The Parquet file that deletes these rows, ascending, of one data file. `pause` lets other work run. */
export async function encodePositionDeletes(
  dataFileUri: string,
  positions: Uint32Array,
  pause: () => Promise<void>,
): Promise<EncodedFile> {
  const encoder = new FileEncoder(
    { fields: FIELDS, partitionColumns: [], statsColumns: [], hasExactStats: true },
    { compression: 'zstd', maxBufferedBytes: Number.POSITIVE_INFINITY },
  );
  for (let start = 0; start < positions.length; start += ROWS_AT_ONCE) {
    if (start > 0) await pause();
    const run = Array.from(positions.subarray(start, start + ROWS_AT_ONCE), BigInt);
    const columns = [
      repeatedColumn(PATH.type, dataFileUri, run.length),
      columnFromValues(POSITION.type, run),
    ];
    encoder.add({ fields: FIELDS, columns, length: run.length });
  }
  return encoder.finish()[0]!;
}

export function positionDeleteMetrics(
  dataFileUri: string,
  { stats }: EncodedFile,
): Metrics & Pick<ContentFile, 'referenced_data_file'> {
  // Readers that predate `referenced_data_file` find the data file by these.
  const bounds = [{ key: DELETED_PATH_ID, value: Buffer.from(dataFileUri) }];
  return {
    ...metricsOf(stats, [], () => false),
    lower_bounds: bounds,
    upper_bounds: bounds,
    referenced_data_file: dataFileUri,
  };
}

/** The positions in any writer's file, by the data file's URI. */
export async function readPositionDeletes(
  reader: FileReader,
  file: Pick<DataFile, 'path' | 'size'>,
): Promise<Map<string, number[]>> {
  const positions = new Map<string, number[]>();
  for await (const { columns, length } of readParquet(sourceOf(reader, file), FIELDS)) {
    for (let row = 0; row < length; row++) {
      const [uri, position] = [valueAt(columns[0]!, row) as string, Number(valueAt(columns[1]!, row))];
      if (!positions.get(uri)?.push(position)) positions.set(uri, [position]);
    }
  }
  return positions;
}

export interface Puffin {
  readonly bytes: Uint8Array;
  /** Where each vector lies. */
  readonly blobs: readonly { readonly offset: number; readonly length: number }[];
}

export function encodePuffin(
  vectors: readonly { readonly dataFileUri: string; readonly positions: Uint32Array }[],
): Puffin {
  const frames = vectors.map(({ positions }) => frameBitmap(encodeBitmap(positions)));
  let end = PUFFIN_MAGIC.length;
  const blobs = vectors.map(({ dataFileUri, positions }, index) => {
    const { length } = frames[index]!;
    end += length;
    const properties = { 'referenced-data-file': dataFileUri, cardinality: String(positions.length) };
    return {
      type: 'deletion-vector-v1',
      fields: [ROW_POSITION_ID],
      'snapshot-id': -1,
      'sequence-number': -1,
      offset: end - length,
      length,
      properties,
    };
  });
  const footer = Buffer.from(JSON.stringify({ blobs, properties: { 'created-by': 'Weir' } }));
  const lengthAndFlags = Buffer.alloc(8);
  lengthAndFlags.writeInt32LE(footer.length);
  return {
    bytes: Buffer.concat([PUFFIN_MAGIC, ...frames, PUFFIN_MAGIC, footer, lengthAndFlags, PUFFIN_MAGIC]),
    blobs,
  };
}

export function inlineVector(rows: Uint32Array): DeletionVector {
  const payload = encodeBitmap(rows);
  return {
    storageType: STORAGE.inline,
    pathOrInlineDv: payload.toString('base64'),
    sizeInBytes: payload.length,
    cardinality: rows.length,
  };
}

/** The positions that it hides, ascending. */
export async function readVector(reader: FileReader, vector: DeletionVector): Promise<Uint32Array> {
  const { storageType, pathOrInlineDv: path, offset: start = 0, sizeInBytes: size, cardinality } = vector;
  if (storageType === STORAGE.inline) return decodeBitmap(Buffer.from(path, 'base64'));
  try {
    const rows =
      storageType === STORAGE.positions
        ? Uint32Array.from([...(await readPositionDeletes(reader, { path, size })).values()].flat())
        : decodeBitmap(
            unframeBitmap(
              Buffer.from(await readTableFile(reader, path, { start, end: start + size })),
              size - FRAME_BYTES,
            ),
          );
    if (rows.length === cardinality) return rows;
    throw new Error(`it holds ${rows.length} rows where its manifest says ${cardinality}`);
  } catch (cause) {
    if (cause instanceof WeirError) throw cause;
    throw new WeirError(
      'failed',
      'unreadable_file',
      `Cannot read the deletes in ${reader.location}/${path}: ${messageOf(cause)}`,
      { cause },
    );
  }
}
