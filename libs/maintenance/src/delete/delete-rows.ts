/** DELETE is one commit: all the matching rows go, or none. */

import { DELETED_ROWS } from '@weir/ledger';
import type { Compression } from '@weir/parquet';
import { WeirError } from '@weir/runtime';
import {
  isOutdatedRead,
  loadWritable,
  MAX_ATTEMPTS,
  type MaintenanceOptions,
  outrun,
  retryOf,
  type Table,
} from '@weir/table';
import { Deletion, type DeletionCounts } from './deletion.ts';
import type { Where } from './row-condition.ts';

export interface DeleteOptions extends MaintenanceOptions, Where {
  readonly compression?: Compression | undefined;
}

export interface DeleteReport extends DeletionCounts {
  /** The version of the commit, or the one that was read if there was no commit or the log no longer shows it. */
  readonly version: number;
}

export function deleteRows(table: Table, options: DeleteOptions): Promise<DeleteReport> {
  return planAndCommit(table, options).catch((error: unknown) => {
    if (!options.signal?.aborted || error !== options.signal.reason) throw error;
    throw new WeirError('failed', 'interrupted', 'Stopped before the delete was finished', {
      hint: 'A delete is all or nothing. Run it again.',
    });
  });
}

async function planAndCommit(table: Table, options: DeleteOptions): Promise<DeleteReport> {
  const { clock, random, signal, compression = 'snappy' } = options;
  const context = { store: table.store, clock, random, signal, compression, retry: retryOf(options) };
  const deletion = new Deletion(context, options);
  let unconfirmed: DeletionCounts | undefined;
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const snapshot = await loadWritable(table);
    try {
      if (options.dryRun) return { version: snapshot.version, ...(await deletion.count(snapshot)) };
      table.assertSameLogStore(snapshot);
      const { change, counts } = await deletion.plan(snapshot);
      if (change.removes.length === 0) return { version: snapshot.version, ...(unconfirmed ?? counts) };
      const outcome = await table.commit(snapshot, {
        ...change,
        operation: 'DELETE',
        parameters: { predicate: JSON.stringify([options.where]) },
        // The rows that stay met the table's rules when they were written.
        enforcesRowRules: true,
      });
      if (outcome.kind === 'committed') return { version: outcome.version, ...counts };
      // A new plan finds what is left. If that is nothing, it must not pass for a table that had no such rows.
      const isCounted =
        (outcome.snapshot.txns.get(DELETED_ROWS) ?? 0n) >= (change.txns?.get(DELETED_ROWS) ?? 0n);
      if (outcome.kind === 'unknown' && isCounted) unconfirmed = counts;
    } catch (error) {
      if (!(await isOutdatedRead(error, snapshot, () => loadWritable(table)))) throw error;
    }
  }
  throw outrun('DELETE', table);
}
