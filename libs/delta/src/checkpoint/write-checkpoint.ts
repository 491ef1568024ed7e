/** Writes classic checkpoints, which every table may have. Only the compressed result is held whole. */
import { columnFromValues, type Field } from '@weir/columns';
import { encodeParquet, joinParquetFiles } from '@weir/parquet';
import { type Logger, messageOf } from '@weir/runtime';
import { type ObjectInfo, versionPrefix, writeOnce } from '@weir/store';
import type { StoredFile } from '@weir/table';
import type { AddFile, RemoveFile } from '../actions.ts';
import type { LogReader } from '../log/log-reader.ts';
import type { LogSnapshot } from '../log/log-snapshot.ts';
import { checkpointInterval, statesCheckpointInterval } from '../properties.ts';
import { addLayout, checkpointFields, columnValue } from './checkpoint-schema.ts';
import { writeCheckpointHint } from './read-checkpoint.ts';
import {
  ROWS_PER_GROUP,
  STATS_BYTES_PER_GROUP,
  type UnchangedGroup,
  unchangedGroups,
} from './unchanged-groups.ts';

const SMALL_CHECKPOINT_BYTES = 128 << 10;
/** Every commit lists the log from the checkpoint on, and every reader replays it. */
const MAX_COMMITS_BEHIND = 100;

type Row = Readonly<Record<string, unknown>>;

async function writeCheckpoint(reader: LogReader, snapshot: LogSnapshot): Promise<void> {
  const { version, protocol, metadata, state } = snapshot;
  const { moreFields, rowOf } = addLayout(metadata);
  const fields = checkpointFields(moreFields);
  const expiredBeforeMs = reader.retry.clock.nowMs() - snapshot.fileRetentionMs;
  // Every txn is kept whatever the table's retention for them: they are the only record of the offsets.
  const others: Row[] = [
    { protocol },
    { metaData: metadata },
    ...Array.from(state.txns.values(), (txn) => ({ txn })),
    ...Array.from(state.domains.values(), (domainMetadata) => ({ domainMetadata })),
  ];
  // Typed statistics depend on the schema and properties, which may have changed.
  const unchanged: ReadonlyMap<number, UnchangedGroup> =
    moreFields.length > 0
      ? new Map()
      : await unchangedGroups(reader, snapshot, expiredBeforeMs, () => encodeRows(fields, [{ protocol }]));
  const groups = Array.from(unchanged.values(), (group) => group.bytes);
  let numOfAddFiles = [...unchanged.values()].reduce((sum, group) => sum + group.addCount, 0);
  let size = [...unchanged.values()].reduce((sum, group) => sum + group.rowCount, 0);
  const endGroup = async (rows: readonly Row[]): Promise<void> => {
    groups.push(encodeRows(fields, rows));
    size += rows.length;
    await reader.pause();
  };

  // Adds and removes fill row groups of their own, which the next checkpoint can take over.
  const vectors = new VectorTombstones();
  let removes: Row[] = [];
  let adds: Row[] = [];
  let statsBytes = 0;
  for await (const actions of snapshot.fileActions(['add', 'remove'], new Set(unchanged.keys()))) {
    for (const { add, remove } of actions) {
      if (add) {
        adds.push({ add: rowOf({ ...add, dataChange: false }) });
        vectors.noteLive(add);
        numOfAddFiles++;
        statsBytes += add.stats?.length ?? 0;
      } else if ((remove?.deletionTimestamp ?? -Infinity) >= expiredBeforeMs && vectors.isNeeded(remove!)) {
        removes.push({ remove: { ...remove, dataChange: false } });
      }
      if (adds.length >= ROWS_PER_GROUP || statsBytes >= STATS_BYTES_PER_GROUP) {
        await endGroup(adds);
        [adds, statsBytes] = [[], 0];
      } else if (removes.length >= ROWS_PER_GROUP) {
        await endGroup(removes);
        removes = [];
      }
    }
  }
  const rest = [...others, ...removes, ...adds];
  if (rest.length > 0) groups.push(encodeRows(fields, rest));
  size += rest.length;
  const bytes = joinParquetFiles(groups);

  // This can take long enough for the table to be replaced, and its state must not leak into the new one.
  await reader.assertUnchanged(snapshot.segment.anchor);
  // Never overwritten, since others may be reading it in ranges.
  await reader.retrying(() => writeOnce(reader.store, `${versionPrefix(version)}.checkpoint.parquet`, bytes));
  await writeCheckpointHint(reader, { version, size, numOfAddFiles });
}

/**
 * A tombstone keeps VACUUM from a data file and its vector's file. Each upsert replaces the vectors of many files, and
 * a week of those would be millions, so one is left out if later actions already protect both.
 */
class VectorTombstones {
  private readonly protectedUntilMs: Map<string, number> = new Map();

  noteLive(add: AddFile): void {
    if (add.deletionVector) this.extend(add, Infinity);
  }

  isNeeded(remove: RemoveFile): boolean {
    return !remove.deletionVector || this.extend(remove, remove.deletionTimestamp ?? 0);
  }

  private extend({ path, deletionVector }: StoredFile, untilMs: number): boolean {
    const shorter = [path, deletionVector!.pathOrInlineDv].filter(
      (each) => (this.protectedUntilMs.get(each) ?? -Infinity) < untilMs,
    );
    for (const each of shorter) this.protectedUntilMs.set(each, untilMs);
    return shorter.length > 0;
  }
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

/** Unless the table states an interval, a large checkpoint waits until the commits after it are as large. */
function isWorthItsCost({ segment: { checkpoint, commits }, metadata }: LogSnapshot): boolean {
  if (!checkpoint || statesCheckpointInterval(metadata) || commits.length >= MAX_COMMITS_BEHIND) return true;
  const bytesOf = (files: readonly ObjectInfo[]): number =>
    files.reduce((sum, file) => sum + file.sizeBytes, 0);
  return bytesOf(checkpoint.parts) <= Math.max(SMALL_CHECKPOINT_BYTES, bytesOf(commits));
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
      if (dueVersion <= (newest.segment.checkpoint?.version ?? 0) || !isWorthItsCost(newest)) return;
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
