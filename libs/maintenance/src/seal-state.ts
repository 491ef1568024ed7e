/** Sorts a table's partitions into open, sealed and compacted. */

import type { PartitionValues } from '@weir/columns';
import { completeThroughMs } from '@weir/ledger';
import { type DataFile, dataTimeOf, type Snapshot } from '@weir/table';
import { type PartitionSummary, summarizePartitions } from './optimize/plan.ts';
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

export interface PartitionStatus extends PartitionSummary {
  readonly state: PartitionState;
  /** Undefined if its values name no time. */
  readonly sealsAtMs: number | undefined;
}

/** Which partitions are sealed or idle, at one version of the table and one moment. */
export class SealState {
  readonly sealing: Sealing;
  readonly completeThroughMs: number | undefined;

  constructor(
    readonly settings: TableSettings,
    readonly snapshot: Snapshot,
    readonly nowMs: number,
  ) {
    this.sealing = new Sealing(settings.sealing, snapshot);
    this.completeThroughMs = completeThroughMs(snapshot.txns);
  }

  isIdle(files: readonly DataFile[]): boolean {
    const { idleForMs } = this.settings.compaction;
    // With no wait asked for, a writer whose clock is ahead must not cause one.
    return idleForMs === 0 || files.every((file) => dataTimeOf(file) + idleForMs <= this.nowMs);
  }

  isSealed(values: PartitionValues, files: readonly DataFile[]): boolean {
    return this.sealing.isSealed(values, {
      completeThroughMs: this.completeThroughMs,
      isIdle: this.isIdle(files),
    });
  }

  mayCompact(values: PartitionValues, files: readonly DataFile[]): boolean {
    return this.isIdle(files) && this.isSealed(values, files);
  }

  async partitions(): Promise<PartitionStatus[]> {
    return (await summarizePartitions(this.snapshot, this.settings.compaction)).map((partition) => {
      const { values, files, needsRewrite } = partition;
      const state = !this.isSealed(values, files) ? 'open' : needsRewrite ? 'sealed' : 'compacted';
      return { ...partition, state, sealsAtMs: this.sealing.sealsAtMs(values) };
    });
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
