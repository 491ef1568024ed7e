/** Describes Delta's files to Iceberg, and writes a position delete file for each deletion vector. */
import { parsePartitionValue } from '@weir/columns';
import { type AddFile, type LogSnapshot, readDeletedRows } from '@weir/delta';
import {
  CONTENT,
  type ContentFile,
  encodePositionDeletes,
  positionDeleteMetrics,
  type SnapshotIdentity,
  toAvroValue,
} from '@weir/iceberg';
import { readColumnSizes } from '@weir/parquet';
import { type Clock, hasCode } from '@weir/runtime';
import { countFileRows, keyOfPath, liveRowsOf, logicalPartitionValues, sourceOf } from '@weir/table';
import type { IcebergFolder } from '../folder.ts';
import type { Layout } from '../layout.ts';
import { metricsOf } from './metrics.ts';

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
    column_sizes: await columnSizesOf(draft, add),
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
  const encoded = await encodePositionDeletes(dataFile, positions, () => clock.sleep(0));
  const { bytes } = encoded;
  return {
    content: CONTENT.deletes,
    file_path: await folder.write('deletes', identity.sequenceNumber, bytes),
    file_format: 'PARQUET',
    partition: partitionOf(draft, add),
    record_count: positions.length,
    file_size_in_bytes: bytes.length,
    ...positionDeleteMetrics(dataFile, encoded),
  };
}

/** Only the footer has them. They are a hint, so a file that cannot be read is listed without. */
async function columnSizesOf({ folder, layout }: Draft, add: AddFile): Promise<ContentFile['column_sizes']> {
  try {
    const sizes = await readColumnSizes(sourceOf(folder.store, add));
    return layout.leaves.flatMap(({ id, path }) => {
      const value = sizes.get(JSON.stringify(path));
      return value === undefined ? [] : { key: id, value };
    });
  } catch (error) {
    if (hasCode(error, 'missing_file') || hasCode(error, 'unreadable_file')) return [];
    throw error;
  }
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
