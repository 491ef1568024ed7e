/** Marks a table's sealed partitions, and warns where none can seal. */
import { isRetired, type Ledger, registeredPartitions, timeOf } from '@weir/ledger';
import type { PartitionStatus, SealState } from '@weir/maintenance';
import { mapLimited } from '@weir/runtime';
import { type MaintenanceOptions, partitionFolder, type Snapshot, type Table } from '@weir/table';
import type { Warning } from './reports.ts';

const MARKER = '_SUCCESS';
const CONCURRENT_REQUESTS = 8;

/** Writes `_SUCCESS` into the folder of each sealed partition. */
export class SuccessMarkers {
  /** Known to exist, so that a pass with nothing new makes no request. */
  private present: ReadonlySet<string> = new Set();

  constructor(private readonly table: Table) {}

  /** Returns how many were missing. */
  async write(
    snapshot: Snapshot,
    partitions: readonly PartitionStatus[],
    options: MaintenanceOptions,
  ): Promise<number> {
    const { partitionColumns } = snapshot.layout;
    if (partitionColumns.length === 0 || this.table.isManaged) return 0;
    const keys = partitions
      .filter(({ state }) => state !== 'open')
      .map(({ files }) => partitionFolder(partitionColumns, files[0]!.partitionValues) + MARKER);
    const { store, retry } = this.table;
    const present = new Set(keys.filter((key) => this.present.has(key)));
    this.present = present;
    let missing = 0;

    const mark = async (key: string): Promise<void> => {
      if (present.has(key) || options.signal?.aborted) return;
      if (!(await retry(() => store.head(key)))) {
        missing++;
        if (options.dryRun) return;
        await retry(() => store.put(key, new Uint8Array()));
      }
      present.add(key);
    };
    await mapLimited(keys, CONCURRENT_REQUESTS, mark);
    return missing;
  }
}

// Says why a table's partitions may never seal, and what to do about it.

/** A healthy ingester moves complete-through every five minutes. */
const OVERDUE_MS = 15 * 60_000;

export function sealingWarnings(seals: SealState, partitions: readonly PartitionStatus[]): Warning[] {
  const isStuck = partitions.some(
    ({ awaitedMs }) =>
      awaitedMs !== undefined &&
      (seals.completeThroughMs === undefined || awaitedMs + OVERDUE_MS <= seals.nowMs),
  );
  return isStuck ? [heldBackWarning(seals.snapshot.txns, seals.settings.location)] : [];
}

/** Names what keeps complete-through where it is. */
export function heldBackWarning(txns: Ledger, location: string): Warning {
  const [slowest] = registeredPartitions(txns)
    .filter(({ pipeline, topic }) => !isRetired(txns, pipeline, topic))
    .map((partition) => ({ ...partition, timeMs: timeOf(txns, partition.pipeline, partition) }))
    .sort((a, b) => (a.timeMs ?? 0) - (b.timeMs ?? 0));
  if (!slowest) {
    return {
      code: 'no_offsets',
      message: `The time partitions of ${location} can never seal: no pipeline ingests a topic into it`,
      hint: 'Run weir ingest. For a table that only loads feed, wait for the load instead.',
    };
  }
  const { pipeline, topic, partition, timeMs } = slowest;
  const progress =
    timeMs === undefined
      ? 'has never caught up'
      : `is complete only through ${new Date(timeMs).toISOString()}`;
  return {
    code: 'sealing_held_back',
    message: `Sealing of ${location} is held back: partition ${partition} of topic ${topic} ${progress}`,
    hint: `See that weir ingest runs pipeline ${pipeline}. If the topic was removed, run weir offsets retire -p ${pipeline} --topic ${topic}.`,
  };
}
