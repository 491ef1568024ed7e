import { OLDEST_SPARED_VERSION } from '@weir/ledger';
import { mergeStateFiles } from '@weir/merge';
import { hasCode, WeirError } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import { type DataFile, keyOfPath, keysOf, type Snapshot, type Table, vectorIdOf } from '@weir/table';

export interface FileDifference {
  readonly restored: readonly DataFile[];
  readonly removed: readonly DataFile[];
}

export async function differenceOf(
  store: ObjectStore,
  now: Snapshot,
  then: Snapshot,
): Promise<FileDifference> {
  const idOf = (file: DataFile): string => `${keyOfPath(store, file.path)}\n${vectorIdOf(file)}`;
  const wanted = new Set<string>();
  for await (const add of then.liveFiles()) wanted.add(idOf(add));
  const removed: DataFile[] = [];
  for await (const add of now.liveFiles()) if (!wanted.delete(idOf(add))) removed.push(add);
  const restored: DataFile[] = [];
  if (wanted.size > 0)
    for await (const add of then.liveFiles()) if (wanted.has(idOf(add))) restored.push(add);
  return { restored, removed };
}

/** Files that are still there prove nothing: a VACUUM that has started may be about to delete them. */
export function assertSpared(now: Snapshot, version: number, location: string): void {
  const oldest = now.txns.get(OLDEST_SPARED_VERSION) ?? 0n;
  if (version >= oldest) return;
  const message = `VACUUM did not spare version ${version} of ${location}`;
  throw new WeirError('stop', 'version_not_spared', message, {
    hint: `The oldest that can be restored is ${oldest}.`,
  });
}

/** For what other engines' VACUUM, or a person, has deleted. */
export async function assertFilesExist(table: Table, then: Snapshot): Promise<void> {
  const { store, reader, retry } = table;
  const unseen = new Set<string>();
  for await (const file of then.liveFiles()) for (const key of keysOf(table, file)) unseen.add(key);
  const stateFiles = await mergeStateFiles(reader, then).catch((error: unknown) => {
    throw hasCode(error, 'missing_file') ? cannotRestore(then.version, error.message) : error;
  });
  for (const key of stateFiles) unseen.add(key);
  await retry(async () => {
    for await (const { key } of store.list('')) unseen.delete(key);
  });
  for (const key of unseen) {
    // A listing leaves out what lies behind a link.
    if ((await retry(() => store.head(key))) === undefined)
      throw cannotRestore(then.version, `${store.location}/${key} is missing`);
  }
}

export function cannotRestore(version: number, reason: string): WeirError {
  return new WeirError('stop', 'restore_files_missing', `Version ${version} cannot be restored: ${reason}`, {
    hint: 'Nothing was changed. Choose a later version, or put back what is missing.',
  });
}
