/** Writes classic checkpoints, which every table may have. Only the compressed result is held whole. */
import { columnFromValues, type Field } from '@weir/columns';
import { encodeParquet, joinParquetFiles } from '@weir/parquet';
import { versionPrefix, writeOnce } from '@weir/store';
import type { LogReader } from '../log/log-reader.ts';
import type { LogSnapshot } from '../log/log-snapshot.ts';
import { deletedFileRetentionMs } from '../properties.ts';
import { checkpointFields, columnValue } from './checkpoint-schema.ts';
import { writeCheckpointHint } from './last-checkpoint.ts';
import { addLayout } from './typed-stats.ts';
import {
  ROWS_PER_GROUP,
  STATS_BYTES_PER_GROUP,
  type UnchangedGroup,
  unchangedGroups,
} from './unchanged-groups.ts';

type Row = Readonly<Record<string, unknown>>;

export async function writeCheckpoint(reader: LogReader, snapshot: LogSnapshot): Promise<void> {
  const { version, protocol, metadata, state } = snapshot;
  const { moreFields, rowOf } = addLayout(metadata);
  const fields = checkpointFields(moreFields);
  const expiredBeforeMs = reader.retry.clock.nowMs() - deletedFileRetentionMs(metadata);
  // Every txn is kept whatever the table's retention for them: they are the only record of the offsets.
  let others: Row[] = [
    { protocol },
    { metaData: metadata },
    ...Array.from(state.txns.values(), (txn) => ({ txn })),
    ...Array.from(state.domains.values(), (domainMetadata) => ({ domainMetadata })),
  ];
  // Typed statistics depend on the schema and properties, which may have changed.
  const unchanged: ReadonlyMap<number, UnchangedGroup> =
    moreFields.length > 0
      ? new Map()
      : await unchangedGroups(reader, snapshot, () => encodeRows(fields, [{ protocol }]));
  const groups = Array.from(unchanged.values(), (group) => group.bytes);
  let numOfAddFiles = [...unchanged.values()].reduce((sum, group) => sum + group.rowCount, 0);
  let size = numOfAddFiles;
  const endGroup = async (rows: readonly Row[]): Promise<void> => {
    groups.push(encodeRows(fields, rows));
    size += rows.length;
    await reader.pause();
  };

  // Adds fill row groups of their own, which the next checkpoint can take over.
  let adds: Row[] = [];
  let statsBytes = 0;
  for await (const actions of snapshot.fileActions(['add', 'remove'], new Set(unchanged.keys()))) {
    for (const { add, remove } of actions) {
      if (add) {
        adds.push({ add: rowOf({ ...add, dataChange: false }) });
        numOfAddFiles++;
        statsBytes += add.stats?.length ?? 0;
      } else if ((remove?.deletionTimestamp ?? -Infinity) >= expiredBeforeMs) {
        others.push({ remove: { ...remove, dataChange: false } });
      }
      if (adds.length >= ROWS_PER_GROUP || statsBytes >= STATS_BYTES_PER_GROUP) {
        await endGroup(adds);
        [adds, statsBytes] = [[], 0];
      } else if (others.length >= ROWS_PER_GROUP) {
        await endGroup(others);
        others = [];
      }
    }
  }
  const rest = [...others, ...adds];
  if (rest.length > 0) groups.push(encodeRows(fields, rest));
  size += rest.length;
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
