/** Sorts a table's partitions into open, sealed and compacted. */

import { completeThroughMs } from '@weir/ledger';
import { Sealing, type SurveyedPartition, surveyPartitions } from '@weir/maintenance';
import { type DataFile, dataTimeOf, type PartitionValues, type Snapshot } from '@weir/table';
import type { Census, PartitionState } from './reports.ts';
import type { TableSettings } from './table-settings.ts';

export interface JudgedPartition extends SurveyedPartition {
  readonly state: PartitionState;
  /** Undefined if its values name no time. */
  readonly sealsAtMs: number | undefined;
}

/** The rules of sealing, at one version of the table and one moment. */
export class SealJudge {
  readonly sealing: Sealing;
  readonly completeThroughMs: number | undefined;

  constructor(
    readonly settings: TableSettings,
    readonly snapshot: Snapshot,
    readonly nowMs: number,
  ) {
    this.sealing = new Sealing(settings.sealing, snapshot.fields, snapshot.partitionColumns);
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

  async partitions(): Promise<JudgedPartition[]> {
    return (await surveyPartitions(this.snapshot, this.settings.compaction)).map((partition) => {
      const { values, files, needsRewrite } = partition;
      const state = !this.isSealed(values, files) ? 'open' : needsRewrite ? 'sealed' : 'compacted';
      return { ...partition, state, sealsAtMs: this.sealing.sealsAtMs(values) };
    });
  }
}

export function censusOf(judge: SealJudge, partitions: readonly JudgedPartition[]): Census {
  const states = { open: 0, sealed: 0, compacted: 0 };
  const totals = { files: 0, smallFiles: 0, bytes: 0 };
  for (const { state, files, smallFiles } of partitions) {
    states[state]++;
    totals.files += files.length;
    totals.smallFiles += smallFiles;
    for (const { size } of files) totals.bytes += size;
  }
  const { snapshot, completeThroughMs } = judge;
  return { version: snapshot.version, completeThroughMs, partitions: states, ...totals };
}
