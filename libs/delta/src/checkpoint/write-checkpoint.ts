/** Writes classic checkpoints, which every table may have. Only the compressed result is held whole. */
import { columnFromValues, encodeParquet, type Field, joinParquetFiles } from '@weir/columns';
import { versionPrefix, writeOnce } from '@weir/store';
import type { LogReader } from '../log/log-reader.ts';
import type { LogSnapshot } from '../log/log-snapshot.ts';
import { deletedFileRetentionMs } from '../properties.ts';
import { checkpointFields, columnValue } from './checkpoint-schema.ts';
import { writeCheckpointHint } from './last-checkpoint.ts';
import { addLayout } from './typed-stats.ts';

/** A row group is encoded in one stretch, so these bound how long the thread is kept from other work. */
const ROWS_PER_GROUP = 5000;
const STATS_BYTES_PER_GROUP = 4 * 2 ** 20;

type Row = Readonly<Record<string, unknown>>;

export async function writeCheckpoint(reader: LogReader, snapshot: LogSnapshot): Promise<void> {
  const { version, protocol, metadata, state } = snapshot;
  const { moreFields, rowOf } = addLayout(metadata);
  const fields = checkpointFields(moreFields);
  const expiredBeforeMs = reader.retry.clock.nowMs() - deletedFileRetentionMs(metadata);
  const groups: Uint8Array[] = [];
  // Every txn is kept whatever the table's retention for them: they are the only record of the offsets.
  let rows: Row[] = [
    { protocol },
    { metaData: metadata },
    ...Array.from(state.txns.values(), (txn) => ({ txn })),
    ...Array.from(state.domains.values(), (domainMetadata) => ({ domainMetadata })),
  ];
  let size = 0;
  let numOfAddFiles = 0;
  let statsBytes = 0;
  const endGroup = (): void => {
    groups.push(encodeRows(fields, rows));
    size += rows.length;
    rows = [];
    statsBytes = 0;
  };

  for await (const actions of snapshot.fileActions(['add', 'remove'])) {
    for (const { add, remove } of actions) {
      if (add) {
        rows.push({ add: rowOf({ ...add, dataChange: false }) });
        numOfAddFiles++;
        statsBytes += add.stats?.length ?? 0;
      } else if ((remove?.deletionTimestamp ?? -Infinity) >= expiredBeforeMs) {
        rows.push({ remove: { ...remove, dataChange: false } });
      }
      if (rows.length < ROWS_PER_GROUP && statsBytes < STATS_BYTES_PER_GROUP) continue;
      endGroup();
      await reader.pause();
    }
  }
  if (rows.length > 0) endGroup();
  const bytes = joinParquetFiles(groups);

  // This can take long enough for the table to be replaced, and its state must not leak into the new one.
  await reader.assertUnchanged(snapshot.segment.anchor);
  // Never overwritten, since others may be reading it in ranges.
  await reader.retrying(() => writeOnce(reader.store, `${versionPrefix(version)}.checkpoint.parquet`, bytes));
  await writeCheckpointHint(reader, { version, size, numOfAddFiles });
}

function encodeRows(fields: readonly Field[], rows: readonly Row[]): Uint8Array {
  const columns = fields.map(({ name, type }) =>
    columnFromValues(
      type,
      rows.map((row) => columnValue(type, row[name])),
    ),
  );
  return encodeParquet({ fields, columns, length: rows.length }, 'snappy');
}
