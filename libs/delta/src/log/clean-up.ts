/** Deletes the part of the log that has expired and that a checkpoint has made unnecessary. */
import type { ObjectInfo } from '@weir/store';
import type { LogCleanUp } from '@weir/table';
import {
  readCheckpoint,
  readCheckpointHint,
  readCheckpointState,
  readSidecarKeys,
} from '../checkpoint/read-checkpoint.ts';
import { assertWritable } from '../features.ts';
import { booleanProperty, DAY_MS, integerProperty } from '../properties.ts';
import {
  type Checkpoint,
  type LogFile,
  listingOf,
  objectIdOf,
  SIDECAR_FOLDER,
  VERSIONED_PREFIX,
} from './listing.ts';
import type { LogReader } from './log-reader.ts';
import type { LogSnapshot } from './log-snapshot.ts';

const KEYS_PER_DELETE = 1000;

export interface LogCleanUpFacts {
  readonly files: readonly LogFile[];
  /** What `_last_checkpoint` names. Some readers fail if that is gone. */
  readonly hintedVersion: number | undefined;
  readonly nowMs: number;
  readonly retentionMs: number;
  /** Under `checkpointProtection`, what is before this version goes all at once or not at all. */
  readonly protectedBefore?: number | undefined;
}

export interface LogCleanUpPlan {
  /** The checkpoint that the log will start from. */
  readonly checkpoint: Checkpoint;
  /** Oldest first. */
  readonly keys: readonly string[];
}

export function planLogCleanUp({
  files,
  hintedVersion,
  nowMs,
  retentionMs,
  protectedBefore = 0,
}: LogCleanUpFacts): LogCleanUpPlan | undefined {
  const { commits, checkpoints } = listingOf(files);
  const cutoffMs = midnightBefore(nowMs - retentionMs);
  const lastExpired = [...commits.values()].findLast((commit) => commit.modifiedMs <= cutoffMs);
  const hinted = checkpoints.find(({ version }) => version === hintedVersion);
  const limit = Math.min(lastExpired?.version ?? -1, hinted?.version ?? Infinity);
  const checkpoint = checkpoints.findLast(({ version }) => version <= limit);
  if (checkpoint === undefined || checkpoint.version < protectedBefore) return undefined;
  const expired = files.filter(({ kind, version }) =>
    kind === 'compaction' ? version <= checkpoint.version : version < checkpoint.version,
  );
  // A protected checkpoint spares readers the commits before it, so it must outlast them.
  const isProtected = ({ kind, version }: LogFile): boolean =>
    kind === 'checkpoint' && version <= protectedBefore;
  const keys = [false, true].flatMap((goesLast) =>
    expired
      .filter((file) => (protectedBefore > 0 && isProtected(file)) === goesLast)
      .map(({ key }) => key)
      .sort(),
  );
  return keys.length === 0 ? undefined : { checkpoint, keys };
}

export async function cleanUpLog(
  reader: LogReader,
  snapshot: LogSnapshot,
  dryRun: boolean,
): Promise<LogCleanUp> {
  const nothing = { deletedKeys: [], failures: [] };
  if (booleanProperty(snapshot.metadata, 'delta.enableExpiredLogCleanup') === false) return nothing;
  assertWritable(snapshot);
  const nowMs = reader.retry.clock.nowMs();
  const sidecars = await reader.list(SIDECAR_FOLDER);
  const files = await reader.listLogFiles(VERSIONED_PREFIX);
  const plan = planLogCleanUp({
    files: files.filter((file) => !reader.damagedCheckpoints.has(objectIdOf(file))),
    hintedVersion: await readCheckpointHint(reader),
    nowMs,
    retentionMs: snapshot.logRetentionMs,
    protectedBefore: integerProperty(snapshot.metadata, 'delta.requireCheckpointProtectionBeforeVersion', 0),
  });
  if (plan === undefined) return nothing;
  await readWhole(reader, plan.checkpoint);
  const remaining = listingOf(files).checkpoints.filter(({ version }) => version >= plan.checkpoint.version);
  const keys = [...plan.keys, ...(await unusedSidecars(reader, sidecars, remaining, nowMs))];
  return dryRun ? { deletedKeys: keys, failures: [] } : deleteInOrder(reader, keys);
}

function midnightBefore(epochMs: number): number {
  return Math.floor(epochMs / DAY_MS) * DAY_MS;
}

/** The checkpoint is about to become the only record of the table, so it must be readable to its last row. */
async function readWhole(reader: LogReader, checkpoint: Checkpoint): Promise<void> {
  await readCheckpointState(reader, checkpoint);
  for await (const _ of readCheckpoint(reader, checkpoint, ['add', 'remove']));
}

/** A young sidecar may belong to a checkpoint that is still being written. */
async function unusedSidecars(
  reader: LogReader,
  sidecars: readonly ObjectInfo[],
  checkpoints: readonly Checkpoint[],
  nowMs: number,
): Promise<string[]> {
  const isOld = ({ modifiedMs }: ObjectInfo): boolean => modifiedMs < midnightBefore(nowMs) - DAY_MS;
  const unused = new Set(sidecars.filter(isOld).map(({ key }) => key));
  for (const checkpoint of checkpoints) {
    if (unused.size === 0) break;
    for (const key of await readSidecarKeys(reader, checkpoint)) unused.delete(key);
  }
  return [...unused];
}

/** Ends at the first page with a failure, so that the log is not left full of holes. */
async function deleteInOrder(reader: LogReader, keys: readonly string[]): Promise<LogCleanUp> {
  for (let start = 0; start < keys.length; start += KEYS_PER_DELETE) {
    const end = start + KEYS_PER_DELETE;
    const failures = await reader.retrying(() => reader.store.delete(keys.slice(start, end)));
    if (failures.length === 0) continue;
    const failed = new Set(failures.map(({ key }) => key));
    return { deletedKeys: keys.slice(0, end).filter((key) => !failed.has(key)), failures };
  }
  return { deletedKeys: keys, failures: [] };
}
