/** Checks a change against what others have committed. It compares files and not commits, so expiry cannot hide one. */
import { isDeepStrictEqual } from 'node:util';
import { hasCode } from '@weir/runtime';
import { type Change, type Conflict, type ConflictName, comparablePath } from '@weir/table';
import { snapshotWithId } from '../format/metadata.ts';
import type { IcebergVersion } from '../iceberg-version.ts';
import { isolationLevel } from '../properties.ts';
import type { Listed, ManifestStore } from '../read/manifest-store.ts';
import { type Difference, isData } from '../read/snapshot-files.ts';

/** In the summary of an append that depends on the table's rows, as a merge does that only inserts. */
export const READS_ROWS = 'weir.reads-rows';

export async function conflictBetween(
  change: Change,
  checked: IcebergVersion,
  newest: IcebergVersion,
  manifests: ManifestStore,
): Promise<Conflict | undefined> {
  if (checked === newest) return undefined;
  const conflict = (name: ConflictName, did: string): Conflict => ({
    name,
    message: `Since version ${checked.version}, another writer ${did}`,
  });
  if (!newest.equals(checked))
    return conflict('MetadataChangedException', "changed the table's schema, partitioning or properties");
  if (newest.foreignRestoreVersion !== checked.foreignRestoreVersion)
    return conflict('ConcurrentTransactionException', 'took rows back without their offsets');
  if (change.read?.everyTxn && !isDeepStrictEqual(newest.txns, checked.txns))
    return conflict('ConcurrentTransactionException', 'changed the ledger, and this change read all of it');
  if (change.forgetsBeforeMs !== undefined && namesOldSnapshot(checked, newest))
    return conflict('ConcurrentTransactionException', 'went back to an earlier snapshot, or named one');
  const { read, removes = [] } = change;
  if (!read && removes.length === 0) return undefined;
  // Whoever gets the next version takes it that nothing else has changed, and may go on from its own list of files.
  const [from, to] = [checked, newest].map(({ parts }) => parts.snapshot?.['snapshot-id']);
  if (newest.version === checked.version && from !== to)
    return conflict('ConcurrentDeleteReadException', 'moved the main branch to another snapshot');

  let difference: Difference;
  try {
    difference = await newest.files.difference(checked.parts.snapshot, newest.parts.snapshot);
  } catch (error) {
    if (hasCode(error, 'missing_file'))
      return conflict('ConcurrentDeleteReadException', 'expired the snapshot that this change read');
    throw error;
  }
  const added = difference.added.find((entry) => isData(entry) && isMissed(change, newest, entry));
  if (added)
    return conflict('ConcurrentAppendException', `added ${added.path} to a partition that this change read`);
  const paths = new Set([...(read?.files ?? []), ...removes].map(({ path }) => comparablePath(path)));
  const isRead = (path: string): boolean => read?.wholeTable === true || paths.has(comparablePath(path));
  const removed = difference.removed.find((entry) => isData(entry) && isRead(entry.path));
  if (removed)
    return conflict('ConcurrentDeleteReadException', `removed ${removed.path}, which this change read`);
  const mayReach = ({ target }: Listed): boolean =>
    target === undefined ? read?.wholeTable === true || paths.size > 0 : isRead(manifests.pathOf(target));
  const deletes = [...difference.added, ...difference.removed].find(
    (entry) => !isData(entry) && mayReach(entry),
  );
  return (
    deletes &&
    conflict('ConcurrentDeleteReadException', `deleted rows that this change may have read (${deletes.path})`)
  );
}

/** A change that only moves rows cannot conflict with new ones. */
function isMissed(
  { read, onlyMovesRows, definition, isolationLevel: stated }: Change,
  newest: IcebergVersion,
  added: Listed,
): boolean {
  const level =
    onlyMovesRows && !definition ? 'SnapshotIsolation' : (stated ?? isolationLevel(newest.properties));
  if (!read || level === 'SnapshotIsolation') return false;
  const { summary } = snapshotWithId(newest.parts.metadata, added.snapshot_id) ?? {};
  if (level === 'WriteSerializable' && !definition && summary?.operation === 'append' && !summary[READS_ROWS])
    return false;
  return read.wholeTable === true || read.partitions?.(added.partitionValues) === true;
}

/** VACUUM chose what to delete by the snapshots that were current or named at the time. */
function namesOldSnapshot(
  { parts: { metadata: before }, version }: IcebergVersion,
  { parts: { metadata } }: IcebergVersion,
): boolean {
  return Object.entries(metadata.refs).some(
    ([name, { 'snapshot-id': id }]) =>
      id !== before.refs[name]?.['snapshot-id'] &&
      (snapshotWithId(metadata, id)?.['sequence-number'] ?? 0) <= version,
  );
}
