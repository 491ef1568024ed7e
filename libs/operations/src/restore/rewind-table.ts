/** The files and metadata of a restore. */
import { isDeepStrictEqual } from 'node:util';
import { type AddFile, deletionVectorPath, keyOfPath, type Metadata, type Snapshot } from '@weir/delta';
import { OLDEST_SPARED_VERSION } from '@weir/maintenance';
import { mergeStateFiles } from '@weir/merge';
import { hasCode, WeirError } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import { type Retry, retryingReader } from '@weir/table';

/** Properties that coordinate today's writers, or that count something which must never be reused. */
const KEPT_PROPERTY =
  /^(?:weir\.|delta\.(?:columnMapping\.maxColumnId|enableInCommitTimestamps|inCommitTimestampEnablement|enableRowTracking|rowTracking))/;

export interface FileDifference {
  readonly restored: readonly AddFile[];
  readonly removed: readonly AddFile[];
}

/** Undefined if the metadata is the same. */
export function rewindMetadata(now: Metadata, then: Metadata): Metadata | undefined {
  const configuration = Object.fromEntries([
    ...Object.entries(then.configuration).filter(([key]) => !KEPT_PROPERTY.test(key)),
    ...Object.entries(now.configuration).filter(([key]) => KEPT_PROPERTY.test(key)),
  ]);
  const { name, description, schemaString, partitionColumns } = then;
  const rewound = { ...now, name, description, schemaString, partitionColumns, configuration };
  const isSame = isDeepStrictEqual(JSON.parse(JSON.stringify(rewound)), JSON.parse(JSON.stringify(now)));
  return isSame ? undefined : rewound;
}

export async function differenceOf(
  store: ObjectStore,
  now: Snapshot,
  then: Snapshot,
): Promise<FileDifference> {
  const idOf = ({ path, deletionVector: vector }: AddFile): string =>
    [keyOfPath(store, path), vector?.storageType, vector?.pathOrInlineDv, vector?.offset].join('\n');
  const wanted = new Set<string>();
  for await (const add of then.liveFiles()) wanted.add(idOf(add));
  const removed: AddFile[] = [];
  for await (const add of now.liveFiles()) if (!wanted.delete(idOf(add))) removed.push(add);
  const restored: AddFile[] = [];
  if (wanted.size > 0)
    for await (const add of then.liveFiles()) if (wanted.has(idOf(add))) restored.push(add);
  return { restored, removed };
}

/** Files that are still there prove nothing: a VACUUM that has started may be about to delete them. */
export function assertSpared(now: Snapshot, version: number, location: string): void {
  const oldest = now.txns.get(OLDEST_SPARED_VERSION) ?? 0n;
  if (version >= oldest) return;
  throw new WeirError(
    'stop',
    'version_not_spared',
    `VACUUM did not spare version ${version} of ${location}`,
    {
      hint: `The oldest that can be restored is ${oldest}.`,
    },
  );
}

/** For what other engines' VACUUM, or a person, has deleted. */
export async function assertFilesExist(store: ObjectStore, then: Snapshot, retry: Retry): Promise<void> {
  const unseen = new Set<string>();
  for await (const { path, deletionVector } of then.liveFiles()) {
    unseen.add(keyOfPath(store, path));
    const vectorPath = deletionVector && deletionVectorPath(deletionVector);
    if (vectorPath !== undefined) unseen.add(keyOfPath(store, vectorPath));
  }
  const stateFiles = await mergeStateFiles(retryingReader(store, retry), then).catch((error: unknown) => {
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
