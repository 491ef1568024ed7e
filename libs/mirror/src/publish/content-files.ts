/** Describes Delta's files to Iceberg, and writes a position delete file for each deletion vector. */

import { parsePartitionValue } from '@weir/columns';
import { type AddFile, type LogSnapshot, readDeletedRows } from '@weir/delta';
import type { Clock } from '@weir/runtime';
import { keyOfPath, liveRowsOf, logicalPartitionValues, readFileRows } from '@weir/table';
import type { IcebergFolder } from '../folder.ts';
import { metricsOf } from '../format/bounds.ts';
import type { Layout } from '../format/layout.ts';
import { CONTENT, type ContentFile, type SnapshotIdentity } from '../format/manifests.ts';
import { DELETED_PATH_ID, encodePositionDeletes } from '../format/position-deletes.ts';
import { toAvroValue } from '../format/values.ts';

/** All that the files of one new snapshot are written with. */
export interface Draft {
  readonly folder: IcebergFolder;
  readonly clock: Clock;
  readonly delta: LogSnapshot;
  readonly layout: Layout;
  readonly identity: SnapshotIdentity;
}

export async function describeDataFile(draft: Draft, add: AddFile): Promise<ContentFile> {
  const recordCount = await countRecords(draft, { ...add, deletionVector: undefined });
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

/** Iceberg requires the count. For a file without statistics it comes from the footer. */
async function countRecords({ folder, delta }: Draft, add: AddFile): Promise<number> {
  let count = liveRowsOf(add);
  if (count !== undefined) return count;
  count = 0;
  for await (const { length } of readFileRows(folder.store, delta, add, [])) count += length;
  return count;
}
