/** What a table's log says of rows that were deleted on purpose. */

import { DELETED_ROWS, type Ledger } from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import {
  type CommitInfo,
  type DataFile,
  type HistoryEntry,
  type RemovedFile,
  readFileRows,
  type Snapshot,
  type Table,
} from '@weir/table';
import { itemColumnsOf, Placements, POSITION_COLUMNS } from './placed-offsets.ts';

const REMOVING_OPERATIONS = /^(DELETE|TRUNCATE|MERGE|(CREATE OR )?REPLACE TABLE.*)$/;
const TRUNCATE = /^\["from before a truncate of /;
const ROW_COUNT_METRICS = [
  'numDeletedRows',
  'num_deleted_rows',
  'numTargetRowsDeleted',
  'num_target_rows_deleted',
];

export interface Deletions {
  /** The rows whose files could still be read. */
  readonly traced: Placements;
  /** How many of those came from a load, and so have no offset to be traced by. */
  readonly loadedRows: number;
  /** How many more there were, whose files or log entries are gone. */
  readonly untracedRows: number;
  /** The table's offsets when the last of those was deleted: no later record can be among them. */
  readonly untracedBefore: Ledger;
}

/**
 * Weir counts the rows that it deletes in the ledger, so the log is read back only until they are accounted for.
 * Other engines leave no such mark, and `trustsOtherEngines` reads all of it.
 */
export async function readDeletions(
  table: Table,
  snapshot: Snapshot,
  trustsOtherEngines: boolean,
): Promise<Deletions> {
  const traced = new Placements();
  let unaccountedRows = Number(snapshot.txns.get(DELETED_ROWS) ?? 0n);
  let loadedRows = 0;
  let untracedRows = 0;
  let untracedVersion: number | undefined;
  let oldestVersion = snapshot.version;
  for await (const entry of standingHistory(table, snapshot.version)) {
    if (unaccountedRows <= 0 && !trustsOtherEngines) break;
    oldestVersion = entry.version;
    const isOurs = entry.txns.has(DELETED_ROWS);
    if (!isOurs && !(trustsOtherEngines && isForeignRemoval(entry.commitInfo))) continue;
    const rows = deletedRowsOf(entry.commitInfo);
    if (isOurs) unaccountedRows -= rows ?? 0;
    // The audit of keys knows which rows a truncate took, so they excuse no other.
    if (isOurs && TRUNCATE.test(String(fieldOf(entry.commitInfo.operationParameters, 'predicate')))) continue;
    const tracedBefore = traced.rows;
    if (await trace(table, snapshot, entry.version, traced)) {
      loadedRows += Math.max(0, (rows ?? 0) - (traced.rows - tracedBefore));
      continue;
    }
    untracedRows += rows ?? Number.POSITIVE_INFINITY;
    untracedVersion ??= entry.version;
  }
  untracedRows += Math.max(0, unaccountedRows);
  const then =
    untracedRows > 0
      ? await table.loadVersion(untracedVersion ?? oldestVersion).catch(unlessGone)
      : undefined;
  return { traced, loadedRows, untracedRows, untracedBefore: (then ?? snapshot).txns };
}

/** Newest first, without the commits that a restore has undone. */
async function* standingHistory(table: Table, version: number): AsyncGenerator<HistoryEntry> {
  let newest = version;
  for await (const entry of table.history(version)) {
    if (entry.version > newest) continue;
    const { operation, operationParameters } = entry.commitInfo;
    if (operation !== 'RESTORE' || entry.isForeignRestore) yield entry;
    else newest = Number(fieldOf(operationParameters, 'version'));
  }
}

function isForeignRemoval({ engineInfo, operation, operationParameters }: CommitInfo): boolean {
  if (engineInfo === 'Weir') return false;
  return REMOVING_OPERATIONS.test(String(operation)) || fieldOf(operationParameters, 'mode') === 'Overwrite';
}

function deletedRowsOf({ operationMetrics }: CommitInfo): number | undefined {
  return ROW_COUNT_METRICS.map((name) => Number(fieldOf(operationMetrics, name) ?? Number.NaN)).find(
    Number.isFinite,
  );
}

function fieldOf(object: unknown, name: string): unknown {
  return (object as Record<string, unknown> | null | undefined)?.[name];
}

/** Adds the rows that a version took out and did not put back. False if that can no longer be told. */
async function trace(
  table: Table,
  snapshot: Snapshot,
  version: number,
  traced: Placements,
): Promise<boolean> {
  const files = await table.filesOf(version);
  const removed = files?.removes.flatMap(asAdded);
  if (!files || removed?.length !== files.removes.length) return false;
  const kept = new Placements();
  const read = async (adds: readonly DataFile[], into: Placements): Promise<void> => {
    for (const add of adds) {
      for await (const rows of readFileRows(table.store, snapshot, add, [
        ...POSITION_COLUMNS,
        ...itemColumnsOf(snapshot),
      ]))
        into.rows += into.add(
          rows,
          (at, offset, item) =>
            into === kept ||
            !(item === null ? kept.of(at).once.has(offset) : kept.of(at).items.has(offset, item)),
        );
    }
  };
  try {
    await read(files.adds, kept);
    await read(removed, traced);
    return true;
  } catch (error) {
    return unlessGone(error) ?? false;
  }
}

/** A tombstone need not say enough for its file to be read. */
function asAdded({ size, partitionValues, ...rest }: RemovedFile): DataFile[] {
  return size === undefined
    ? []
    : [{ ...rest, size, partitionValues: partitionValues ?? {}, modificationTime: 0 }];
}

function unlessGone(error: unknown): undefined {
  if (error instanceof WeirError && error.kind !== 'transient') return undefined;
  throw error;
}
