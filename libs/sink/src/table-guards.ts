/** States of a table in which its offsets cannot be trusted. Each stops the pipeline. */
import { type PipelineConfig, readsTopic, selectorOf } from '@weir/config';
import {
  CLEARED,
  emptyLedgerChange,
  MAYBE_RESTORED,
  pipelineOf,
  registeredPartitions,
  restoredEntry,
  swapEntry,
} from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import type { LogCleanUp, Snapshot, Table } from '@weir/table';

export function assertOffsetsAreKept(snapshot: Snapshot, location: string): void {
  const { ledgerRetention } = snapshot.format.propertyNames;
  if (!ledgerRetention || snapshot.properties[ledgerRetention] === undefined) return;
  const message = `${location} sets ${ledgerRetention}, which lets other engines drop the offsets that Weir keeps there`;
  throw new WeirError('stop', 'txn_retention', message, {
    hint: `Remove the property: weir table set ${location} --unset ${ledgerRetention}`,
  });
}

/** For a pipeline's first commit: starting from nothing must not repeat what the table already holds. */
export async function assertNoReingestion(snapshot: Snapshot, config: PipelineConfig): Promise<void> {
  const { name, source, table } = config;
  const registered = registeredPartitions(snapshot.txns);
  if (registered.some(({ pipeline }) => pipeline === name)) return;
  const earlier = registered.find(({ topic }) => source !== undefined && readsTopic(source, topic));
  if (earlier !== undefined) {
    const message = `${table.location} holds offsets of topic ${earlier.topic} under pipeline ${earlier.pipeline}, and none under ${name}; reading it again would repeat rows`;
    throw new WeirError('stop', 'pipeline_renamed', message, {
      hint: `Name the pipeline ${earlier.pipeline} again, or run: weir offsets adopt -p ${selectorOf(config)} --from weir:${earlier.pipeline}`,
    });
  }
  if (source?.startFrom !== undefined) return;
  for await (const _ of snapshot.liveFiles()) {
    const message = `${table.location} already holds rows and has no offsets for pipeline ${name}; reading from the start could repeat them`;
    throw new WeirError('stop', 'table_has_rows', message, {
      hint: 'State source.startFrom (earliest, latest or a time), or take over a position with weir offsets adopt.',
    });
  }
}

/** A pipeline that has fallen silent is vouched for, so that nobody need read the log further back. */
const MAX_VERSIONS_BEHIND = 100;

interface Finding {
  /** As `restoredEntry` holds it. */
  readonly restored: bigint;
  /** Set if it rests on this entry of the log, and not on the table's state. */
  readonly entry?: { readonly version: number; readonly timestampMs: number };
}

/**
 * Another engine's RESTORE rewinds the rows and leaves the offsets. Only the log shows it, so `cleanUpLog` records what
 * the log shows first. No batch commits after a RESTORE, so the log is read back only to the pipeline's last entry.
 */
async function lookBack(
  table: Table,
  snapshot: Snapshot,
  pipeline: string,
  looksOnce = false,
): Promise<Finding> {
  const restored = snapshot.txns.get(restoredEntry(pipeline)) ?? CLEARED;
  if (restored !== CLEARED || registeredPartitions(snapshot.txns, pipeline).length === 0) return { restored };
  if (table.format.marksRestores) return { restored };
  for await (const entry of table.history(snapshot.version)) {
    if ([...entry.txns.keys()].some((key) => pipelineOf(key) === pipeline)) return { restored, entry };
    if (entry.isForeignRestore) return { restored: BigInt(entry.version), entry };
  }
  // This process may have been asleep while the pipeline went on, and the log was cleaned up behind it.
  const newest = looksOnce ? undefined : await table.load();
  if (newest) return lookBack(table, newest, pipeline, true);
  return { restored: MAYBE_RESTORED, entry: { version: 0, timestampMs: 0 } };
}

/** With `acceptsDoubt`, only a RESTORE that is known of stops. */
export async function assertNotRestored(
  table: Table,
  snapshot: Snapshot,
  pipeline: string,
  { acceptsDoubt = false }: { readonly acceptsDoubt?: boolean } = {},
): Promise<void> {
  const { restored } = await lookBack(table, snapshot, pipeline, acceptsDoubt);
  const { location } = table.store;
  if (restored === CLEARED || (restored === MAYBE_RESTORED && acceptsDoubt)) return;
  if (restored === MAYBE_RESTORED) {
    const message = `The log of ${location} no longer reaches the last commit of pipeline ${pipeline}, so another engine may have restored the table since`;
    throw new WeirError('stop', 'log_gap', message, {
      hint: `If none did, or weir verify finds no missing rows: weir offsets confirm -p ${pipeline}`,
    });
  }
  const message = `Another engine restored ${location} in version ${restored}, which left its offsets ahead of its rows`;
  throw new WeirError('stop', 'foreign_restore', message, {
    hint:
      `Rewind both together: weir table restore ${location} --version N, with the N that was restored. ` +
      `To go on without those rows: weir offsets confirm -p ${pipeline}`,
  });
}

/** Deletes nothing if another writer came between the look at the log and its record. */
export async function cleanUpLog(table: Table, nowMs: number, dryRun = false): Promise<LogCleanUp> {
  const snapshot = dryRun ? undefined : await table.load();
  if (!snapshot) return table.cleanUpLog({ dryRun });
  const { txns, version, logRetentionMs } = snapshot;
  const change = emptyLedgerChange();
  for (const pipeline of new Set(registeredPartitions(txns).map((at) => at.pipeline))) {
    const { restored, entry } = await lookBack(table, snapshot, pipeline);
    if (!entry || entry.version === version) continue;
    const isOld = entry.timestampMs < nowMs - logRetentionMs / 2;
    if (isOld || entry.version < version - MAX_VERSIONS_BEHIND)
      swapEntry(change, txns, restoredEntry(pipeline), restored);
  }
  const outcome =
    change.txns.size > 0 && (await table.commit(snapshot, { operation: 'CHECK LOG', ...change }));
  return outcome && outcome.kind !== 'committed' ? { deletedKeys: [], failures: [] } : table.cleanUpLog();
}
