/** VACUUM's dealings with a table that is published to Iceberg. Other tables never load that library. */

import type { Retention } from '@weir/mirror';
import { WeirError } from '@weir/runtime';
import type { ObjectInfo } from '@weir/store';
import { type MaintenanceOptions, retryingReader, retryOf, type Snapshot, type Table } from '@weir/table';
import { addedBetween } from './needed.ts';

/** Expires the snapshots that are due, which on a quiet table nothing else would. */
export async function publishBeforeVacuum(
  table: Table,
  snapshot: Snapshot,
  options: MaintenanceOptions,
): Promise<void> {
  const { Publisher } = await import('@weir/mirror');
  try {
    await new Publisher(table, options).publish(snapshot);
  } catch (error) {
    // The snapshots then stay, and their files are spared.
    if (!(error instanceof WeirError)) throw error;
  }
}

/** The files of retained snapshots, and those that a publisher may be about to name. */
export async function icebergNeeds(
  table: Table,
  { version }: Snapshot,
  options: MaintenanceOptions,
): Promise<string[]> {
  const { MAX_VERSIONS_BEHIND } = await import('@weir/mirror');
  const { needed, publishedVersion = -1 } = await retentionOf(table, options);
  // From further behind, or across a gap in the log, a publisher goes straight to the newest version.
  const after = Math.max(publishedVersion, version - MAX_VERSIONS_BEHIND);
  const unpublished = await addedBetween(
    table,
    retryingReader(table.store, retryOf(options)),
    after,
    version,
  );
  return [...needed, ...(unpublished ?? [])];
}

/** Of objects under `_iceberg/` that were listed before the call. */
export async function icebergGarbage(
  table: Table,
  objects: readonly ObjectInfo[],
  options: MaintenanceOptions,
): Promise<ObjectInfo[]> {
  const { isGarbage } = await retentionOf(table, options);
  return objects.filter(({ key }) => isGarbage(key));
}

async function retentionOf(table: Table, options: MaintenanceOptions): Promise<Retention> {
  const { readRetention } = await import('@weir/mirror');
  return retryOf(options)(() => readRetention(table, options));
}
