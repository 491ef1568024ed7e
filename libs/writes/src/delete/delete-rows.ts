/** DELETE is one commit: all the matching rows go, or none. */
import type { Compression } from '@weir/columns';
import type { DeltaTable, Snapshot } from '@weir/delta';
import { WeirError } from '@weir/errors';
import { loadWritable, MAX_ATTEMPTS, type MaintenanceOptions, outrun, retryOf } from '../maintenance.ts';
import { Deletion, type DeletionCounts } from './deletion.ts';
import type { Where } from './row-condition.ts';

export interface DeleteOptions extends MaintenanceOptions, Where {
  readonly compression?: Compression | undefined;
}

export interface DeleteReport extends DeletionCounts {
  /** The version of the commit, or the one that was read if there was no commit. */
  readonly version: number;
}

export async function deleteRows(table: DeltaTable, options: DeleteOptions): Promise<DeleteReport> {
  const { clock, random, signal, compression = 'snappy' } = options;
  const context = { store: table.store, clock, random, signal, compression, retry: retryOf(options) };
  const deletion = new Deletion(context, options);
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const snapshot = await loadWritable(table);
    try {
      if (options.dryRun) return { version: snapshot.version, ...(await deletion.count(snapshot)) };
      const report = await commitDeletion(table, snapshot, deletion, options.where);
      if (report) return report;
    } catch (error) {
      // Another writer may have replaced the file, and a VACUUM deleted it.
      const isMissing = error instanceof WeirError && error.code === 'missing_file';
      if (!isMissing || (await loadWritable(table)).version === snapshot.version) throw error;
    }
  }
  throw outrun('DELETE', table);
}

/** Undefined if a new plan is needed. That is right after an unknown outcome too: it finds what is left. */
async function commitDeletion(
  table: DeltaTable,
  snapshot: Snapshot,
  deletion: Deletion,
  where: string,
): Promise<DeleteReport | undefined> {
  table.assertSameLogStore(snapshot);
  const { change, counts } = await deletion.plan(snapshot);
  if (change.removes.length === 0) return { version: snapshot.version, ...counts };
  const outcome = await table.commit(snapshot, {
    ...change,
    operation: 'DELETE',
    parameters: { predicate: JSON.stringify([where]) },
    // The rows that stay met the table's rules when they were written.
    enforcesRowRules: true,
  });
  return outcome.kind === 'committed' ? { version: outcome.version, ...counts } : undefined;
}
