/** Drops the rows whose time in one column is past the table's retention. */

import { type ColumnType, formatColumnType, formatFieldPath, timeZoneNamed } from '@weir/columns';
import type { ExpireConfig } from '@weir/config';
import { CLEARED, emptyLedgerChange, expiryEntry, swapEntry } from '@weir/ledger';
import { type ColumnPath, findColumn } from '@weir/merge';
import type { Compression } from '@weir/parquet';
import { WeirError } from '@weir/runtime';
import { type MaintenanceOptions, replan, type Snapshot, type Table } from '@weir/table';
import { Deletion, type DeletionCounts, noCounts } from './delete-rows.ts';

const DAY_MS = 86_400_000;
const LITERALS: Partial<Record<ColumnType['kind'], (iso: string) => string>> = {
  date: (iso) => `DATE '${iso.slice(0, 10)}'`,
  timestamp: (iso) => `TIMESTAMP '${iso}'`,
  timestamp_ntz: (iso) => `TIMESTAMP_NTZ '${iso.slice(0, -1)}'`,
};

export interface ExpireOptions extends MaintenanceOptions, ExpireConfig {
  readonly timeZone: string;
  readonly compression: Compression;
}

/** How long a row may overstay, so that a file is not cut again on every pass. */
export function expiryStepMs(retentionMs: number): number {
  return Math.max(1, Math.min(DAY_MS, retentionMs / 10));
}

export function isTimeType({ kind }: ColumnType): boolean {
  return kind in LITERALS;
}

/** One commit. A file that keeps no row is removed as it is. */
export function expireRows(table: Table, options: ExpireOptions): Promise<DeletionCounts> {
  const { clock, random, signal, compression } = options;
  const context = { store: table.store, clock, random, signal, compression, retry: table.retry };
  const nowMs = clock.nowMs();
  let last: { readonly where: string; readonly deletion: Deletion } | undefined;

  return replan(table, 'expiry', async (snapshot) => {
    const column = await expiryColumn(snapshot, options.by);
    if (!column) return noCounts();
    const path = column.fields.map(({ name }) => name);
    const entry = expiryEntry(formatFieldPath(path));
    const recordedMs = Number(snapshot.txns.get(entry) ?? CLEARED);
    const beforeMs = cutoffMs(column.type, nowMs, recordedMs, options);
    if (beforeMs <= 0) return noCounts();
    const name = path.map((step) => `\`${step.replaceAll('`', '``')}\``).join('.');
    const where = `${name} < ${LITERALS[column.type.kind]!(new Date(beforeMs).toISOString())}`;
    // After a lost race, the same one reads only the files that it has not seen.
    if (last?.where !== where) last = { where, deletion: new Deletion(context, { where }) };
    if (options.dryRun) return last.deletion.count(snapshot);

    const { change, counts } = await last.deletion.plan(snapshot);
    if (change.removes.length === 0) return counts;
    // Not counted among the deleted rows, whose number would then excuse any loss.
    const ledger = emptyLedgerChange();
    swapEntry(ledger, snapshot.txns, entry, BigInt(Math.max(recordedMs, beforeMs)));
    const outcome = await table.commit(snapshot, {
      ...change,
      ...ledger,
      operation: 'DELETE',
      parameters: { predicate: JSON.stringify([where]) },
      // Old rows that arrive meanwhile wait for the next run.
      read: { files: change.removes },
      enforcesRowRules: true,
    });
    return outcome.kind === 'committed' ? counts : undefined;
  });
}

/** A date expires when all of its day has. */
function cutoffMs({ kind }: ColumnType, nowMs: number, recordedMs: number, options: ExpireOptions): number {
  const instantMs = Math.max(0, Math.floor(nowMs - options.afterMs));
  const offsetSeconds =
    kind === 'timestamp' ? 0 : timeZoneNamed(options.timeZone).offsetAt(Math.floor(instantMs / 1000));
  const exactMs = instantMs + offsetSeconds * 1000;
  if (kind === 'date') return Math.floor(exactMs / DAY_MS) * DAY_MS;
  return recordedMs <= exactMs && exactMs < recordedMs + expiryStepMs(options.afterMs) ? recordedMs : exactMs;
}

/** Undefined while the table has no rows: its columns may be still to come. */
async function expiryColumn(snapshot: Snapshot, name: string): Promise<ColumnPath | undefined> {
  const column = findColumn(snapshot.fields, name);
  if (column && isTimeType(column.type)) return column;
  for await (const _ of snapshot.liveFiles()) {
    const fault = column ? `its type is ${formatColumnType(column.type)}` : 'the table has no such column';
    throw new WeirError('usage', 'bad_expiry', `Cannot expire rows by ${name}: ${fault}`, {
      hint: 'Name a date or timestamp column in table.expire.by, such as _kafka_timestamp.',
    });
  }
  return undefined;
}
