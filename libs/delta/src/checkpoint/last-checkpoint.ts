/** `_last_checkpoint` says where to start listing. It is only a hint: nothing rests on its being right. */
import { LAST_CHECKPOINT_KEY } from '../log/listing.ts';
import type { LogReader } from '../log/log-reader.ts';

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
