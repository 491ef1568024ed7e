/** What table properties decide about publishing. The Delta table's own win over the Iceberg table's. */

import { integerProperty, type Metadata } from '@weir/delta';
import type { RetryPolicy } from '@weir/runtime';
import type { TableMetadata } from './format/metadata.ts';

export interface Settings {
  readonly retry: RetryPolicy & { readonly totalTimeoutMs: number };
  /** This many manifests of like size are merged into one. */
  readonly mergeCount: number;
  readonly manifestTargetBytes: number;
  readonly maxSnapshots: number;
  readonly minSnapshots: number;
  readonly maxSnapshotAgeMs: number;
}

export function settingsOf(delta: Metadata | undefined, iceberg: TableMetadata | undefined): Settings {
  const configuration = { ...iceberg?.properties, ...delta?.configuration };
  const read = (name: string, least: number, otherwise: number): number =>
    integerProperty({ configuration }, name, least) ?? otherwise;
  return {
    retry: {
      retries: read('commit.retry.num-retries', 0, 4),
      minWaitMs: read('commit.retry.min-wait-ms', 0, 100),
      maxWaitMs: read('commit.retry.max-wait-ms', 0, 60_000),
      totalTimeoutMs: read('commit.retry.total-timeout-ms', 0, 1_800_000),
    },
    // Both are below Iceberg's defaults, which suit tables that commit far less often.
    mergeCount: read('commit.manifest.min-count-to-merge', 2, 8),
    manifestTargetBytes: read('commit.manifest.target-size-bytes', 1, 1 << 20),
    // Every commit rewrites the list of snapshots, so their age alone would not bound its cost.
    maxSnapshots: read('weir.iceberg.maxSnapshots', 1, 30),
    minSnapshots: read('history.expire.min-snapshots-to-keep', 1, 1),
    maxSnapshotAgeMs: read('history.expire.max-snapshot-age-ms', 0, 432_000_000),
  };
}
