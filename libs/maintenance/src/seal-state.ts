/** Sorts a table's partitions into open, sealed and compacted, and says what the compactor may rewrite in each. */

import { isSameName, type PartitionValues } from '@weir/columns';
import { completeThroughMs, isRetired, registeredPartitions } from '@weir/ledger';
import { recordedKey } from '@weir/merge';
import {
  type DataFile,
  dataTimeOf,
  hasTrustedBounds,
  partitionFieldsOf,
  type Snapshot,
  totalBytes,
} from '@weir/table';
import { expiryStepMs } from './delete/expire-rows.ts';
import type { OptimizeOptions } from './optimize/optimize.ts';
import {
  isSmall,
  LiveFiles,
  type Partition,
  type PlanSettings,
  planRewrites,
  resolveZOrder,
} from './optimize/plan.ts';
import { FAN_IN, planTiers, type TierFacts } from './optimize/tiers.ts';
import { Sealing } from './seal/sealing.ts';
import type { TableSettings } from './table-settings.ts';

/** A `sealed` partition still has files to merge; a `compacted` one is sealed and has none. */
export type PartitionState = 'open' | 'sealed' | 'compacted';

/** The main table at one version. */
export interface TableStats {
  readonly version: number;
  readonly completeThroughMs: number | undefined;
  readonly partitions: Readonly<Record<PartitionState, number>>;
  readonly files: number;
  /** Those of at most half the target size. */
  readonly smallFiles: number;
  readonly bytes: number;
}

export interface PartitionStatus extends Partition {
  readonly state: PartitionState;
  readonly smallFiles: number;
  /** Whether the compactor would rewrite something now. */
  readonly hasWork: boolean;
  /** The complete-through that would give it something. Undefined if it waits for none. */
  readonly awaitedMs: number | undefined;
}

/** Merging so little again costs less than keeping it in tiers. */
const TRIFLE_BYTES = 1 << 20;

/** What is sealed or idle, at one version of the table and one moment. */
export class SealState {
  readonly sealing: Sealing;
  readonly completeThroughMs: number | undefined;
  /** False if only loads write the table. Its files then seal by the clock. */
  private readonly hasTopics: boolean;
  /** Undefined in an append table. */
  private readonly key: readonly string[] | undefined;

  constructor(
    readonly settings: TableSettings,
    readonly snapshot: Snapshot,
    readonly nowMs: number,
  ) {
    const { txns } = snapshot;
    const keyed = settings.pipelines.find(({ write }) => write.mode !== 'append');
    this.sealing = new Sealing(settings.sealing, snapshot);
    this.completeThroughMs = completeThroughMs(txns);
    this.hasTopics = registeredPartitions(txns).some(
      ({ pipeline, topic }) => !isRetired(txns, pipeline, topic),
    );
    this.key = keyed?.write.key ?? recordedKey(snapshot) ?? (keyed && []);
  }

  isIdle(files: readonly DataFile[]): boolean {
    const { idleForMs } = this.settings.compaction;
    // With no wait asked for, a writer whose clock is ahead must not cause one.
    return idleForMs === 0 || files.every((file) => dataTimeOf(file) + idleForMs <= this.nowMs);
  }

  /** How the compactor runs OPTIMIZE. Unless the config says otherwise, a keyed table is clustered by its key. */
  optimizing(): PlanSettings & Pick<OptimizeOptions, 'groups'> {
    const { snapshot } = this;
    const { targetFileSizeBytes, zOrderBy: stated } = this.settings.compaction;
    const partitionFields = partitionFieldsOf(snapshot);
    const key = (this.key ?? []).filter((name) =>
      snapshot.fields.some(
        (field) =>
          isSameName(field.name, name) && hasTrustedBounds(field.type) && !partitionFields.includes(field),
      ),
    );
    const settings = {
      targetFileSizeBytes,
      zOrderBy: resolveZOrder(snapshot, stated.length > 0 ? stated : key),
    };
    return { ...settings, groups: (partition, live) => this.groupsOf(partition, settings, live.rowCounts) };
  }

  /** Reads the log only. */
  async partitions(): Promise<PartitionStatus[]> {
    const settings = this.optimizing();
    const live = await LiveFiles.take(this.snapshot, settings);
    return Array.from(live.partitions.values(), (partition) => {
      const { values, files } = partition;
      const groups = this.groupsOf(partition, settings, live.rowCounts);
      const hasWork = (groups ?? planRewrites(files, settings)).length > 0;
      const isUnfinished =
        hasWork || (!this.sealsByArrival(values) && planRewrites(files, settings).length > 0);
      return {
        ...partition,
        state: !this.isSealed(partition) ? 'open' : isUnfinished ? 'sealed' : 'compacted',
        smallFiles: files.filter((file) => isSmall(file, settings)).length,
        hasWork,
        awaitedMs: this.awaitedMs(partition),
      };
    });
  }

  /** As a whole, which is what `_SUCCESS` says. */
  private isSealed({ values, files }: Partition): boolean {
    return this.sealing.isSealed(values, {
      completeThroughMs: this.completeThroughMs,
      isIdle: this.isIdle(files),
    });
  }

  /** No time ends such a partition, so its sealed unit is a span of arrival time. */
  private sealsByArrival(values: PartitionValues): boolean {
    return this.key !== undefined || !this.hasTopics || this.sealing.sealsAtMs(values) === undefined;
  }

  private sealsAtMs(file: DataFile): number {
    return dataTimeOf(file) + this.settings.sealing.sealAfterMs;
  }

  private awaitedMs({ values, files }: Partition): number | undefined {
    if (!this.hasTopics) return undefined;
    const isAwaited = (timeMs: number): boolean => timeMs > (this.completeThroughMs ?? -Infinity);
    const sealsAtMs = this.sealing.sealsAtMs(values);
    if (sealsAtMs !== undefined) return isAwaited(sealsAtMs) ? sealsAtMs : undefined;
    const waiting = this.isIdle(files) ? [] : files.map((file) => this.sealsAtMs(file)).filter(isAwaited);
    return waiting.sort((a, b) => a - b)[FAN_IN - 1];
  }

  /** Undefined if all of the partition is to be compacted. */
  private groupsOf(
    partition: Partition,
    settings: PlanSettings,
    rowCounts: TierFacts['rowCounts'],
  ): DataFile[][] | undefined {
    const { values, files } = partition;
    const isIdle = this.isIdle(files) && this.isSealed(partition);
    // One device with a wrong clock keeps a sealed partition from ever being idle, so until then it goes by arrival.
    if (!this.sealsByArrival(values) && (isIdle || !this.isSealed(partition))) return isIdle ? undefined : [];
    const mergeWindowMs = this.expiryWindowMs();
    if (isIdle && mergeWindowMs === undefined && totalBytes(files) <= TRIFLE_BYTES) return undefined;

    const throughMs = (this.hasTopics ? this.completeThroughMs : this.nowMs) ?? -Infinity;
    const sealed = isIdle ? files : files.filter((file) => this.sealsAtMs(file) < throughMs);
    const facts = { table: this.snapshot, rowCounts, isIdle };
    if (mergeWindowMs === undefined) return planTiers(sealed, settings, facts);
    // Files of earlier windows are finished, like a partition that has ended.
    const windowOf = (file: DataFile): number => Math.floor(dataTimeOf(file) / mergeWindowMs);
    const current = sealed.reduce((newest, file) => Math.max(newest, windowOf(file)), 0);
    return [
      ...planRewrites(
        sealed.filter((file) => windowOf(file) < current),
        { ...settings, mergeWindowMs },
      ),
      ...planTiers(
        sealed.filter((file) => windowOf(file) === current),
        settings,
        facts,
      ),
    ];
  }

  /** Rows that arrived together mostly expire together, so files that span little time can be dropped whole. */
  private expiryWindowMs(): number | undefined {
    const { expire } = this.settings;
    if (!expire || this.key) return undefined;
    const { partitionColumns, derivedPartitions = [] } = this.snapshot;
    const byTime = derivedPartitions.flatMap(({ unit, source }) => (unit ? source.name : []));
    const isByPartition = [...partitionColumns, ...byTime].some((name) => isSameName(name, expire.by));
    return isByPartition ? undefined : expiryStepMs(expire.afterMs);
  }
}

export function tableStatsOf(seals: SealState, partitions: readonly PartitionStatus[]): TableStats {
  const states = { open: 0, sealed: 0, compacted: 0 };
  const totals = { files: 0, smallFiles: 0, bytes: 0 };
  for (const { state, files, smallFiles } of partitions) {
    states[state]++;
    totals.files += files.length;
    totals.smallFiles += smallFiles;
    for (const { size } of files) totals.bytes += size;
  }
  const { snapshot, completeThroughMs } = seals;
  return { version: snapshot.version, completeThroughMs, partitions: states, ...totals };
}
