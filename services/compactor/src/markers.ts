import type { ObjectStore } from '@weir/store';
import { type MaintenanceOptions, partitionFolder, retryOf, type Snapshot } from '@weir/table';
import pLimit from 'p-limit';
import type { JudgedPartition } from './census.ts';

const MARKER = '_SUCCESS';
const CONCURRENT_REQUESTS = 8;

export class Markers {
  /** Known to exist, so that a pass with nothing new makes no request. */
  private present: ReadonlySet<string> = new Set();

  constructor(private readonly store: ObjectStore) {}

  /** Returns how many were missing. */
  async write(
    snapshot: Snapshot,
    partitions: readonly JudgedPartition[],
    options: MaintenanceOptions,
  ): Promise<number> {
    const { partitionColumns } = snapshot.layout;
    if (partitionColumns.length === 0) return 0;
    const keys = partitions
      .filter(({ state }) => state !== 'open')
      .map(({ files }) => partitionFolder(partitionColumns, files[0]!.partitionValues) + MARKER);
    const retry = retryOf(options);
    const present = new Set(keys.filter((key) => this.present.has(key)));
    this.present = present;
    let missing = 0;
    const limit = pLimit(CONCURRENT_REQUESTS);
    const mark = async (key: string): Promise<void> => {
      if (present.has(key) || options.signal?.aborted) return;
      if (!(await retry(() => this.store.head(key)))) {
        missing++;
        if (options.dryRun) return;
        await retry(() => this.store.put(key, new Uint8Array()));
      }
      present.add(key);
    };
    await Promise.all(keys.map((key) => limit(mark, key))).finally(() => limit.clearQueue());
    return missing;
  }
}
