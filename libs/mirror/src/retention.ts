/** What VACUUM must know of the Iceberg side: which files its snapshots need, and which of its own are garbage. */

import { isLive } from '@weir/iceberg';
import type { Table } from '@weir/table';
import { sequenceNumberOf } from './folder.ts';
import { type IcebergOptions, IcebergTable } from './iceberg-table.ts';
import { deltaVersionOf, lastPublished } from './ownership.ts';

export interface Retention {
  /** The keys of all files that retained snapshots name. A file outside the table is there by its URI. */
  readonly needed: ReadonlySet<string>;
  /** A publisher that is running may yet name any file that was added after this Delta version. */
  readonly publishedVersion: number | undefined;
  /** Whether this file under `_iceberg/` is in no retained snapshot, and can be in no later one. */
  isGarbage(key: string): boolean;
}

export async function readRetention(table: Table, options: IcebergOptions): Promise<Retention> {
  const iceberg = new IcebergTable(table, options);
  const { folder, catalog } = iceberg;
  const metadata = await iceberg.load();
  const needed = new Set<string>();
  const isNewlyNeeded = (uri: string): boolean => needed.size < needed.add(folder.keyOf(uri) ?? uri).size;
  for (const snapshot of metadata?.snapshots ?? []) {
    isNewlyNeeded(snapshot['manifest-list']);
    for (const manifest of await folder.manifestsOf(snapshot)) {
      if (!isNewlyNeeded(manifest.manifest_path)) continue;
      for (const entry of await folder.entriesOf(manifest))
        if (isLive(entry)) isNewlyNeeded(entry.data_file.file_path);
    }
  }
  // A file written for a sequence number that is taken belongs to a commit that has landed or never will.
  const isDecided = (key: string): boolean =>
    (sequenceNumberOf(key) ?? Infinity) <= (metadata?.['last-sequence-number'] ?? 0);
  return {
    needed,
    publishedVersion: deltaVersionOf(metadata && lastPublished(metadata)),
    isGarbage: (key) => catalog.isObsolete(key) || (isDecided(key) && !needed.has(key)),
  };
}
