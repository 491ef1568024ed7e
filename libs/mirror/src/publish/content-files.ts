/** Describes Delta's files to Iceberg, and writes a position delete file for each deletion vector. */
import { columnFromValues, type Field, parsePartitionValue, repeatedColumn } from '@weir/columns';
import { type AddFile, type LogSnapshot, readDeletedRows } from '@weir/delta';
import { FileEncoder } from '@weir/parquet';
import type { Clock } from '@weir/runtime';
import { countFileRows, keyOfPath, liveRowsOf, logicalPartitionValues } from '@weir/table';
import type { IcebergFolder } from '../folder.ts';
import type { Layout } from '../format/layout.ts';
import { CONTENT, type ContentFile, type SnapshotIdentity } from '../format/manifests.ts';
import { metricsOf, toAvroValue } from '../format/values.ts';

/** All that the files of one new snapshot are written with. */
export interface Draft {
  readonly folder: IcebergFolder;
  readonly clock: Clock;
  readonly delta: LogSnapshot;
  readonly layout: Layout;
  readonly identity: SnapshotIdentity;
}

export async function describeDataFile(draft: Draft, add: AddFile): Promise<ContentFile> {
  const whole = { ...add, deletionVector: undefined };
  // Iceberg requires the count. For a file without statistics it comes from the footer.
  const recordCount = liveRowsOf(whole) ?? (await countFileRows(draft.folder.store, draft.delta, whole));
  return {
    content: CONTENT.data,
    file_path: uriOf(draft, add),
    file_format: 'PARQUET',
    partition: partitionOf(draft, add),
    record_count: recordCount,
    file_size_in_bytes: add.size,
    ...metricsOf(add, recordCount, draft.layout.leaves),
    referenced_data_file: null,
  };
}

/** Undefined if none of the file's rows is deleted. */
export async function writeDeleteFile(draft: Draft, add: AddFile): Promise<ContentFile | undefined> {
  if (!add.deletionVector?.cardinality) return undefined;
  const { folder, clock, identity } = draft;
  const dataFile = uriOf(draft, add);
  const positions = await readDeletedRows(folder.store, add.deletionVector, add.path);
  const bytes = await encodePositionDeletes(dataFile, positions, () => clock.sleep(0));
  // Readers that predate `referenced_data_file` find the data file by these.
  const bounds = [{ key: DELETED_PATH_ID, value: Buffer.from(dataFile) }];
  return {
    content: CONTENT.deletes,
    file_path: await folder.write('deletes', identity.sequenceNumber, bytes),
    file_format: 'PARQUET',
    partition: partitionOf(draft, add),
    record_count: positions.length,
    file_size_in_bytes: bytes.length,
    value_counts: null,
    null_value_counts: null,
    lower_bounds: bounds,
    upper_bounds: bounds,
    referenced_data_file: dataFile,
  };
}

function uriOf({ folder }: Draft, { path }: AddFile): string {
  return folder.uriOf(keyOfPath(folder.store, path));
}

function partitionOf({ delta, layout }: Draft, add: AddFile): ContentFile['partition'] {
  const texts = logicalPartitionValues(delta, add.partitionValues);
  return Object.fromEntries(
    layout.partitionColumns.map(({ name, avroName, type }) => [
      avroName,
      toAvroValue(type, parsePartitionValue(type, texts[name])),
    ]),
  );
}

const DELETED_PATH_ID = 2147483546;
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
async function encodePositionDeletes(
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
    const paths = repeatedColumn(FIELDS[0]!.type, dataFileUri, run.length);
    encoder.add({
      fields: FIELDS,
      columns: [paths, columnFromValues(FIELDS[1]!.type, run)],
      length: run.length,
    });
  }
  return encoder.finish()[0]!.bytes;
}
