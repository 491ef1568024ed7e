/** Writes classic checkpoints, which every table may have. Only the compressed result is held whole. */
import { columnFromValues, type Field, parseColumnType, valueAt } from '@weir/columns';
import { encodeParquet, joinParquetFiles, readParquet, sourceOfBytes, splitParquetFile } from '@weir/parquet';
import { isTransient, type Logger, messageOf } from '@weir/runtime';
import { versionPrefix, writeOnce } from '@weir/store';
import { comparablePath } from '@weir/table';
import type { LogReader } from '../log/log-reader.ts';
import type { LogSnapshot } from '../log/log-snapshot.ts';
import { checkpointInterval } from '../properties.ts';
import { addLayout, checkpointFields, columnValue } from './checkpoint-schema.ts';
import { writeCheckpointHint } from './read-checkpoint.ts';

type Row = Readonly<Record<string, unknown>>;

async function writeCheckpoint(reader: LogReader, snapshot: LogSnapshot): Promise<void> {
  const { version, protocol, metadata, state } = snapshot;
  const { moreFields, rowOf } = addLayout(metadata);
  const fields = checkpointFields(moreFields);
  const expiredBeforeMs = reader.retry.clock.nowMs() - snapshot.fileRetentionMs;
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

/**
 * Writes checkpoints in the background, one at a time. Whoever commits a multiple of the interval owes one,
 * so that many writers do not all start the same work. A new process owes any that is overdue.
 */
export class Checkpointer {
  private isOwed = true;
  private running: Promise<void> | undefined;

  constructor(
    private readonly reader: LogReader,
    private readonly logger: Logger,
  ) {}

  /** Never throws: the commit has landed. `newest` may be beyond the committed version. */
  afterCommit(version: number, newest: LogSnapshot): void {
    try {
      const interval = checkpointInterval(newest.metadata);
      const dueVersion = version - (version % interval);
      if (dueVersion === version) this.isOwed = true;
      if (!this.isOwed || this.running) return;
      this.isOwed = false;
      if (dueVersion <= (newest.segment.checkpoint?.version ?? 0)) return;
      this.running = this.write(newest).finally(() => {
        this.running = undefined;
      });
    } catch (error) {
      this.report(newest, error);
    }
  }

  async idle(): Promise<void> {
    while (this.running) await this.running;
  }

  private async write(snapshot: LogSnapshot): Promise<void> {
    try {
      await writeCheckpoint(this.reader, snapshot);
      this.logger.debug('Wrote a checkpoint', { version: snapshot.version });
    } catch (error) {
      this.isOwed = true;
      this.report(snapshot, error);
    }
  }

  private report({ version }: LogSnapshot, error: unknown): void {
    this.logger.warn('Could not write a checkpoint; the next commit tries again', {
      version,
      error: messageOf(error),
    });
  }
}

// Between two checkpoints of a large table few files change. A row group of adds that no later commit touches
// goes into the next checkpoint as it is, and only its paths are decoded.

/** A row group is encoded in one stretch, so these bound its memory and how long it keeps the thread. */
const ROWS_PER_GROUP = 2000;
const STATS_BYTES_PER_GROUP: number = 4 * 2 ** 20;

const PATH_FIELDS: readonly Field[] = [
  { name: 'add', type: parseColumnType('struct<path: string>'), nullable: true },
];

export interface UnchangedGroup {
  /** A Parquet file of its own. */
  readonly bytes: Uint8Array;
  readonly rowCount: number;
}

/** By their place in the snapshot's checkpoint. `model` gives a file with the new checkpoint's schema. */
async function unchangedGroups(
  reader: LogReader,
  { segment }: LogSnapshot,
  model: () => Uint8Array,
): Promise<Map<number, UnchangedGroup>> {
  const groups = new Map<number, UnchangedGroup>();
  const [file, ...more] = segment.checkpoint?.parts ?? [];
  if (file === undefined || more.length > 0 || file.sizeBytes < 2 ** 15) return groups;
  const touched = new Set<string>();
  for await (const { actions } of reader.entries(segment.commits)) {
    for (const { add, remove } of actions)
      if (add ?? remove) touched.add(comparablePath((add ?? remove)!.path));
  }
  const read = (start: number, end: number): Promise<Uint8Array> => reader.bytes(file, { start, end });
  try {
    const parts = await splitParquetFile({ name: file.key, sizeBytes: file.sizeBytes, read }, model());
    for (const [index, { rowCount, uncompressedBytes, fetch }] of parts.entries()) {
      // Small groups are encoded again, together, so that they do not pile up.
      if (rowCount < ROWS_PER_GROUP / 2 && uncompressedBytes < STATS_BYTES_PER_GROUP / 2) continue;
      const bytes = await fetch();
      if (await holdsOnlyAddsOutside(touched, bytes)) groups.set(index, { bytes, rowCount });
      await reader.pause();
    }
  } catch (error) {
    if (isTransient(error)) throw error;
    // The ordinary reader takes any kind of checkpoint, and knows what to do about a damaged one.
    return new Map();
  }
  // Another engine may have overwritten the checkpoint between two reads.
  await reader.assertUnchanged(file);
  return groups;
}

async function holdsOnlyAddsOutside(paths: ReadonlySet<string>, bytes: Uint8Array): Promise<boolean> {
  for await (const { columns, length } of readParquet(sourceOfBytes('checkpoint', bytes), PATH_FIELDS)) {
    for (let row = 0; row < length; row++) {
      const path = (valueAt(columns[0]!, row) as readonly unknown[] | null)?.[0];
      if (typeof path !== 'string' || paths.has(comparablePath(path))) return false;
    }
  }
  return true;
}
