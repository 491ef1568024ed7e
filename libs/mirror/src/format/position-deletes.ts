import { columnFromValues, type Field } from '@weir/columns';
import { FileEncoder } from '@weir/parquet';

export const DELETED_PATH_ID = 2147483546;
const DELETED_POSITION_ID = 2147483545;
const ROWS_AT_ONCE = 8192;

const FIELDS: readonly Field[] = [
  fieldOf('file_path', 'string', DELETED_PATH_ID),
  fieldOf('pos', 'long', DELETED_POSITION_ID),
];

function fieldOf(name: string, kind: 'string' | 'long', id: number): Field {
  return { name, type: { kind }, nullable: false, metadata: { 'delta.columnMapping.id': id } };
}

/** The Parquet file that deletes these rows, ascending, of one data file. `pause` lets other work run. */
export async function encodePositionDeletes(
  dataFileUri: string,
  positions: Uint32Array,
  pause: () => Promise<void>,
): Promise<Uint8Array> {
  const encoder = new FileEncoder(
    { fields: FIELDS, partitionColumns: [], statsColumns: [] },
    { compression: 'zstd', maxBufferedBytes: Number.POSITIVE_INFINITY },
  );
  for (let start = 0; start < positions.length; start += ROWS_AT_ONCE) {
    if (start > 0) await pause();
    const run = Array.from(positions.subarray(start, start + ROWS_AT_ONCE), BigInt);
    const paths = columnFromValues(FIELDS[0]!.type, Array(run.length).fill(dataFileUri));
    encoder.add({
      fields: FIELDS,
      columns: [paths, columnFromValues(FIELDS[1]!.type, run)],
      length: run.length,
    });
  }
  return encoder.finish()[0]!.bytes;
}
