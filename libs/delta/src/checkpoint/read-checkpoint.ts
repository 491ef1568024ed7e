/** Reads a checkpoint of any kind: classic, multi-part, or V2 in JSON or Parquet, with or without sidecars. */
import { WeirError } from '@weir/runtime';
import type { ObjectInfo } from '@weir/store';
import { comparablePath } from '@weir/table';
import type { Action } from '../actions.ts';
import { type Checkpoint, LAST_CHECKPOINT_KEY, objectIdOf, SIDECAR_FOLDER } from '../log/listing.ts';
import { decodeActions, TableState } from '../log/log-entry.ts';
import { damagedLog, type LogReader } from '../log/log-reader.ts';
import type { ActionName } from './parquet-actions.ts';

type Part = Pick<ObjectInfo, 'key' | 'sizeBytes'>;

/** Some ten thousand files. */
const MAX_KEPT_BYTES = 12 * 2 ** 20;
/** What a parsed add takes beside its statistics. */
const ADD_BYTES = 600;

/** Reads none of the file actions. */
export async function readCheckpointState(reader: LogReader, checkpoint: Checkpoint): Promise<TableState> {
  const state = new TableState();
  const names = ['protocol', 'metaData', 'txn', 'domainMetadata'] as const;
  for await (const actions of readParts(reader, checkpoint, checkpoint.parts, names)) state.apply(actions);
  if (state.protocol && state.metadata) return state;
  throw giveUp(reader, checkpoint, 'it has no protocol or no metadata');
}

/** The file actions with these names, in chunks. */
export async function* readCheckpoint(
  reader: LogReader,
  checkpoint: Checkpoint,
  names: readonly ('add' | 'remove')[],
  skippedGroups?: ReadonlySet<number>,
): AsyncIterable<Action[]> {
  const sidecars: Part[] = [];
  for await (const actions of readParts(
    reader,
    checkpoint,
    checkpoint.parts,
    [...names, 'sidecar'],
    skippedGroups,
  )) {
    for (const sidecar of sidecarsAmong(actions)) sidecars.push(sidecar);
    yield actions.filter((action) => action.sidecar === undefined);
  }
  yield* readParts(reader, checkpoint, sidecars, names);
}

/** As `readCheckpoint`. The reader keeps those of the latest checkpoint that was read, if they are few enough. */
export async function* readCheckpointAdds(
  reader: LogReader,
  checkpoint: Checkpoint,
): AsyncIterable<readonly Action[]> {
  const id = checkpoint.parts.map(objectIdOf).join();
  if (reader.checkpointAdds?.id === id) return yield reader.checkpointAdds.actions;
  const chunks: Action[][] = [];
  let sizeBytes = 0;
  for await (const actions of readCheckpoint(reader, checkpoint, ['add'])) {
    for (const { add } of actions) sizeBytes += ADD_BYTES + (add!.stats?.length ?? 0);
    if (sizeBytes <= MAX_KEPT_BYTES) chunks.push(actions);
    else chunks.length = 0;
    yield actions;
  }
  reader.checkpointAdds = sizeBytes <= MAX_KEPT_BYTES ? { id, actions: chunks.flat() } : undefined;
}

export async function readSidecarKeys(reader: LogReader, checkpoint: Checkpoint): Promise<string[]> {
  const keys: string[] = [];
  for await (const actions of readParts(reader, checkpoint, checkpoint.parts, ['sidecar'])) {
    for (const { key } of sidecarsAmong(actions)) keys.push(key);
  }
  return keys;
}

/** Sidecars always lie in the one folder, though their paths may be absolute. */
function sidecarsAmong(actions: readonly Action[]): Part[] {
  return actions.flatMap(({ sidecar }) => {
    if (sidecar === undefined) return [];
    return {
      key: SIDECAR_FOLDER + comparablePath(sidecar.path.split('/').at(-1)!),
      sizeBytes: sidecar.sizeInBytes,
    };
  });
}

async function* readParts(
  reader: LogReader,
  checkpoint: Checkpoint,
  parts: readonly Part[],
  names: readonly ActionName[],
  skippedGroups?: ReadonlySet<number>,
): AsyncIterable<Action[]> {
  const { readParquetActions } = await import('./parquet-actions.ts');
  try {
    for (const part of parts) {
      if (!part.key.endsWith('.json')) yield* readParquetActions(reader, part, names, skippedGroups);
      else
        yield decodeActions(await reader.bytes(part)).filter((action) => names.some((name) => action[name]));
    }
  } catch (cause) {
    if (cause instanceof WeirError) throw cause;
    // Other engines overwrite checkpoints, which garbles a read that is under way.
    for (const part of checkpoint.parts) await reader.assertUnchanged(part);
    throw giveUp(reader, checkpoint, cause);
  }
}

/** Later loads pass this checkpoint over, and replay from an earlier one if the log still allows. */
function giveUp(reader: LogReader, checkpoint: Checkpoint, cause: unknown): WeirError {
  reader.damagedCheckpoints.add(objectIdOf(checkpoint.parts[0]!));
  return damagedLog(reader.store, `the checkpoint of version ${checkpoint.version} cannot be read`, cause);
}

// `_last_checkpoint` says where to start listing. A wrong or missing one only costs a longer listing.

export interface CheckpointHint {
  readonly version: number;
  /** The number of actions. */
  readonly size: number;
  readonly numOfAddFiles: number;
}

export async function readCheckpointHint(reader: LogReader): Promise<number | undefined> {
  const bytes = await reader.retrying(() => reader.store.get(LAST_CHECKPOINT_KEY));
  try {
    const { version } = JSON.parse(new TextDecoder().decode(bytes)) as CheckpointHint;
    return Number.isSafeInteger(version) && version >= 0 ? version : undefined;
  } catch {
    return undefined;
  }
}

export async function writeCheckpointHint(reader: LogReader, hint: CheckpointHint): Promise<void> {
  const bytes = new TextEncoder().encode(JSON.stringify(hint));
  await reader.retrying(() => reader.store.put(LAST_CHECKPOINT_KEY, bytes));
}
