/**
 * VACUUM lists, then commits, then deletes. The commit raises the generation, so a writer that uploaded a listed
 * file and has not committed it never will, and uploads again under a name that is not on the list. Hence no
 * retention is too short for Weir's writers. Retention is for readers, time travel and other engines.
 */

import { GENERATION, OLDEST_SPARED_VERSION } from '@weir/ledger';
import { mergeStateFiles } from '@weir/merge';
import { WeirError } from '@weir/runtime';
import type { DeleteFailure, ObjectInfo } from '@weir/store';
import {
  type Change,
  generationOf,
  ICEBERG_FOLDER,
  ICEBERG_MARKER,
  loadWritable,
  type MaintenanceOptions,
  partitionFolder,
  replan,
  type Snapshot,
  type Table,
} from '@weir/table';
import {
  addedBetween,
  findHorizon,
  icebergGarbage,
  icebergNeeds,
  neededBy,
  publishBeforeVacuum,
} from './needed.ts';
import { isVacuumCandidate, type Listing, nestedTableOf, planSweep, type VacuumScope } from './plan.ts';

const KEYS_PER_DELETE = 1000;
const HOUR_MS = 3_600_000;

export interface VacuumOptions extends MaintenanceOptions {
  /** By default the table's own. */
  readonly retainMs?: number | undefined;
  /** Allows a retention below the table's. */
  readonly force?: boolean | undefined;
  /** More keys that a snapshot needs, such as pending outbox files. Without it the outbox is left alone. */
  readonly spare?: ((snapshot: Snapshot) => Promise<ReadonlySet<string>>) | undefined;
}

export interface VacuumReport {
  /** Of the VACUUM START commit. Undefined in a dry run, and when there was nothing to delete. */
  readonly version: number | undefined;
  readonly retainMs: number;
  /** In a dry run, those that would be. */
  readonly deleted: readonly ObjectInfo[];
  readonly failures: readonly DeleteFailure[];
  /** The signal ended the run. The next one deletes the rest. */
  readonly interrupted: boolean;
}

interface TableListing extends Listing {
  readonly icebergObjects: readonly ObjectInfo[];
}

interface VacuumInputs {
  readonly listing: TableListing;
  readonly retainMs: number;
  readonly cutoffMs: number;
}

export async function vacuumTable(table: Table, options: VacuumOptions): Promise<VacuumReport> {
  return replan(table, 'VACUUM', async (unlisted) => {
    const retainMs = retentionOf(unlisted, options);
    const cutoffMs = options.clock.nowMs() - retainMs;
    const listing = await table.retry(() => listTable(table, scopeOf(unlisted, options)));
    const hasIceberg = listing.icebergObjects.length > 0;
    if (hasIceberg && !options.dryRun) await publishBeforeVacuum(table, unlisted, options);
    const report = await attemptVacuum(table, { listing, retainMs, cutoffMs }, options);
    if (!report || !hasIceberg || report.interrupted) return report;

    const old = listing.icebergObjects.filter(({ modifiedMs }) => modifiedMs <= cutoffMs);
    const garbage = await icebergGarbage(table, old, options);
    const { deleted, failures, interrupted } = options.dryRun
      ? { ...report, deleted: garbage }
      : await deleteAll(table, garbage, options);
    return {
      ...report,
      deleted: [...report.deleted, ...deleted],
      failures: [...report.failures, ...failures],
      interrupted,
    };
  });
}

/** Undefined if it must start again from the listing. */
async function attemptVacuum(
  table: Table,
  { listing, retainMs, cutoffMs }: VacuumInputs,
  options: VacuumOptions,
): Promise<VacuumReport | undefined> {
  const reader = table.reader;
  const sweep = async (snapshot: Snapshot): Promise<ObjectInfo[]> => {
    const needed = await neededBy(table, snapshot, cutoffMs);
    for (const key of await mergeStateFiles(reader, snapshot)) needed.add(key);
    for (const key of (await options.spare?.(snapshot)) ?? []) needed.add(key);
    if (listing.icebergObjects.length > 0)
      for (const key of await icebergNeeds(table, snapshot, options)) needed.add(key);
    return planSweep({ ...listing, cutoffMs, needed });
  };

  const planned = await loadWritable(table);
  if (retentionOf(planned, options) !== retainMs) return undefined;
  // A first publication that began after the listing may name the files of a version before `planned`.
  if (listing.icebergObjects.length === 0 && (await table.retry(() => table.store.head(ICEBERG_MARKER))))
    return undefined;
  let deletable = await sweep(planned);
  const untouched = { version: undefined, retainMs, deleted: [], failures: [], interrupted: false };
  if (deletable.length === 0) return untouched;
  const range = {
    newest: planned.version,
    oldest: Number(planned.txns.get(OLDEST_SPARED_VERSION) ?? 0),
    cutoffMs,
  };
  const horizon = await findHorizon(table, reader, new Set(deletable.map(({ key }) => key)), range);
  deletable = without(deletable, horizon.spared);
  if (deletable.length === 0 || options.dryRun) return { ...untouched, deleted: deletable };
  if (options.signal?.aborted) return { ...untouched, interrupted: true };

  const change = startChange(planned, {
    retainMs,
    deletable,
    oldestSparedVersion: horizon.oldestSparedVersion,
  });
  const outcome = await table.commit(planned, { ...change, forgetsBeforeMs: cutoffMs });
  if (outcome.kind !== 'committed') return undefined;
  if (outcome.snapshot.version > planned.version + 1) {
    // Others committed too, perhaps a file that looked like an orphan. Even if it has been removed again, a
    // version that we promised to spare needs it.
    const added = await addedBetween(table, reader, planned.version, outcome.version - 1);
    if (!added) return undefined;
    const stillDeletable = new Set(await sweep(outcome.snapshot));
    deletable = without(deletable, added).filter((object) => stillDeletable.has(object));
  }
  return { version: outcome.version, retainMs, ...(await deleteAll(table, deletable, options)) };
}

function retentionOf(
  { fileRetentionMs: tableMs, format }: Snapshot,
  { retainMs, force }: VacuumOptions,
): number {
  if (retainMs === undefined || retainMs >= tableMs || force) return retainMs ?? tableMs;
  const hours = (durationMs: number): string => `${Number((durationMs / HOUR_MS).toPrecision(4))}h`;
  const message = `A retention of ${hours(retainMs)} is below the table's ${hours(tableMs)} (${format.propertyNames.fileRetention})`;
  throw new WeirError('usage', 'retention_too_short', message, {
    hint: "It could delete files that a running query or another engine's write needs. To do so anyway, add --force.",
  });
}

function scopeOf({ format, partitionColumns, layout }: Snapshot, { spare }: VacuumOptions): VacuumScope {
  const folderNameOf = (column: string): string => partitionFolder([column], {}).split('=')[0]!;
  const columns = [...partitionColumns, ...layout.partitionColumns];
  return {
    fileNames: format.fileNames,
    partitionColumns: columns.map(folderNameOf),
    includesOutbox: spare !== undefined,
  };
}

async function listTable({ store }: Table, scope: VacuumScope): Promise<TableListing> {
  const icebergObjects: ObjectInfo[] = [];
  const objects: ObjectInfo[] = [];
  const nestedTables = new Set<string>();
  for await (const object of store.list('')) {
    const nestedTable = nestedTableOf(object.key);
    if (object.key.startsWith(`${ICEBERG_FOLDER}/`)) icebergObjects.push(object);
    else if (nestedTable) nestedTables.add(nestedTable);
    else if (isVacuumCandidate(object.key, scope)) objects.push(object);
  }
  return { objects, nestedTables, icebergObjects };
}

function startChange(
  snapshot: Snapshot,
  plan: {
    readonly retainMs: number;
    readonly deletable: readonly ObjectInfo[];
    readonly oldestSparedVersion: number;
  },
): Change {
  const tableRetentionMs = snapshot.fileRetentionMs;
  return {
    operation: 'VACUUM START',
    parameters: {
      retentionCheckEnabled: String(plan.retainMs >= tableRetentionMs),
      defaultRetentionMillis: String(tableRetentionMs),
      specifiedRetentionMillis: String(plan.retainMs),
    },
    metrics: {
      numFilesToDelete: plan.deletable.length,
      sizeOfDataToDelete: plan.deletable.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0),
    },
    txns: new Map([
      [GENERATION, generationOf(snapshot) + 1n],
      [OLDEST_SPARED_VERSION, BigInt(plan.oldestSparedVersion)],
    ]),
  };
}

async function deleteAll(
  { store, retry }: Table,
  deletable: readonly ObjectInfo[],
  options: VacuumOptions,
): Promise<Pick<VacuumReport, 'deleted' | 'failures' | 'interrupted'>> {
  const failures: DeleteFailure[] = [];
  let done = 0;
  for (; done < deletable.length && !options.signal?.aborted; done += KEYS_PER_DELETE) {
    const keys = deletable.slice(done, done + KEYS_PER_DELETE).map(({ key }) => key);
    failures.push(...(await retry(() => store.delete(keys))));
  }
  const failed = failures.map(({ key }) => key);
  return {
    deleted: without(deletable.slice(0, done), failed),
    failures,
    interrupted: done < deletable.length,
  };
}

function without(objects: readonly ObjectInfo[], keys: readonly string[]): ObjectInfo[] {
  const excluded = new Set(keys);
  return objects.filter(({ key }) => !excluded.has(key));
}
