/** Counts tables' partitions for the ingester's page: in the background, and only while somebody looks at it. */

import type { PipelineConfig } from '@weir/config';
import { SealState, type TableStats, tableStatsOf, tablesOf } from '@weir/maintenance';
import { messageOf } from '@weir/runtime';
import type { Environment } from '@weir/sink';
import type { Snapshot } from '@weir/table';

const FRESH_FOR_MS = 10_000;
/** A count holds a table's list of files. Larger ones are left to the compactor, whose memory is meant for that. */
const MAX_FILES = 20_000;
const MAX_TABLES = 12;

export class PartitionCounter {
  private stats: ReadonlyMap<string, TableStats> = new Map();
  private nextMs = 0;

  constructor(private readonly env: Environment) {}

  /** What was last counted, by location. */
  look(pipelines: readonly PipelineConfig[]): ReadonlyMap<string, TableStats> {
    if (this.env.clock.nowMs() >= this.nextMs) void this.count(pipelines);
    return this.stats;
  }

  private async count(pipelines: readonly PipelineConfig[]): Promise<void> {
    const { clock, logger } = this.env;
    const startMs = clock.nowMs();
    const counted = new Map<string, TableStats>();
    this.nextMs = Infinity;
    for (const settings of tablesOf(pipelines, pipelines.slice(0, MAX_TABLES))) {
      try {
        const access = { retry: { ...settings.retry, retries: 0 }, logger };
        const snapshot = await this.env.openTable(settings.location, access).load();
        if (snapshot === undefined || (await isLarge(snapshot))) continue;
        const judge = new SealState(settings, snapshot, clock.nowMs());
        counted.set(settings.location, tableStatsOf(judge, await judge.partitions()));
      } catch (error) {
        logger.debug(`Could not count the partitions: ${messageOf(error)}`, { table: settings.location });
      }
    }
    this.stats = counted;
    // An open page takes at most a twentieth of the time.
    this.nextMs = startMs + Math.max(FRESH_FOR_MS, 20 * (clock.nowMs() - startMs));
  }
}

async function isLarge(snapshot: Snapshot): Promise<boolean> {
  let files = 0;
  for await (const _file of snapshot.liveFiles()) if (++files > MAX_FILES) return true;
  return false;
}
