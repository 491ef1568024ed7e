import type { Snapshot } from '@weir/table';
import { resolveZOrder } from './checks.ts';
import { Inventory, type Partition } from './inventory.ts';
import { type PlanSettings, planRewrites } from './plan.ts';

export interface SurveyedPartition extends Partition {
  readonly smallFiles: number;
  /** OPTIMIZE with these settings would rewrite something here. */
  readonly needsRewrite: boolean;
}

/** Reads the log only. */
export async function surveyPartitions(
  snapshot: Snapshot,
  stated: PlanSettings,
): Promise<SurveyedPartition[]> {
  const settings = { ...stated, zOrderBy: resolveZOrder(snapshot, stated.zOrderBy) };
  const { partitions } = await Inventory.take(snapshot);
  return [...partitions.values()].map((partition) => ({
    ...partition,
    smallFiles: partition.files.filter(({ size }) => size <= settings.targetFileSizeBytes / 2).length,
    needsRewrite: planRewrites(partition.files, settings).length > 0,
  }));
}
