import {
  type DataFile,
  dataTimeOf,
  liveRowsOf,
  loadWritable,
  MAX_ATTEMPTS,
  type MaintenanceOptions,
  outrun,
  type Table,
} from '@weir/table';

const MAX_FILES_PER_COMMIT = 10_000;

export interface DropReport {
  readonly files: number;
  /** As far as statistics tell. */
  readonly rows: number;
}

/** Removes from the table the files whose newest row arrived before the cutoff. VACUUM deletes them later. */
export async function dropFilesOlderThan(
  table: Table,
  cutoffMs: number,
  { dryRun, signal }: Pick<MaintenanceOptions, 'dryRun' | 'signal'>,
): Promise<DropReport> {
  let dropped: DropReport = { files: 0, rows: 0 };
  for (let lostAttempts = 0; !signal?.aborted; ) {
    const snapshot = await loadWritable(table);
    const expired: DataFile[] = [];
    let rows = 0;
    for await (const file of snapshot.liveFiles()) {
      if (dataTimeOf(file) >= cutoffMs) continue;
      rows += liveRowsOf(file) ?? 0;
      if (expired.push({ ...file, stats: undefined }) === MAX_FILES_PER_COMMIT && !dryRun) break;
    }
    const total = { files: dropped.files + expired.length, rows: dropped.rows + rows };
    if (expired.length === 0 || dryRun) return total;

    const outcome = await table.commit(snapshot, {
      operation: 'DELETE',
      metrics: { numRemovedFiles: expired.length, numDeletedRows: rows },
      notes: { olderThan: new Date(cutoffMs).toISOString() },
      removes: expired,
      read: { files: expired },
    });
    if (outcome.kind === 'committed') {
      dropped = total;
      if (expired.length < MAX_FILES_PER_COMMIT) break;
    } else if (++lostAttempts === MAX_ATTEMPTS) {
      throw outrun('dropping old files', table);
    }
  }
  return dropped;
}
