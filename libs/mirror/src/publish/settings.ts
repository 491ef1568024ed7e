/** What table properties decide about publishing. The Delta table's own win over the Iceberg table's. */
import { integerProperty, type Metadata } from '@weir/delta';
import {
  type IcebergSnapshot,
  type Long,
  type MergeSettings,
  mergeSettingsOf,
  type TableMetadata,
} from '@weir/iceberg';
import type { RetryPolicy } from '@weir/runtime';

export interface Settings extends MergeSettings {
  readonly retry: RetryPolicy & { readonly totalTimeoutMs: number };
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
    ...mergeSettingsOf(read),
    // Every commit rewrites the list of snapshots, so their age alone would not bound its cost.
    maxSnapshots: read('weir.iceberg.maxSnapshots', 1, 30),
    minSnapshots: read('history.expire.min-snapshots-to-keep', 1, 1),
    maxSnapshotAgeMs: read('history.expire.max-snapshot-age-ms', 0, 432_000_000),
  };
}

/** `added` is about to become the current snapshot. One that a tag or a branch names is kept. */
export function planExpiry(
  base: TableMetadata,
  added: IcebergSnapshot | undefined,
  settings: Pick<Settings, 'maxSnapshots' | 'minSnapshots' | 'maxSnapshotAgeMs'>,
  nowMs: number,
): Long[] {
  const named = Object.entries(base.refs).flatMap(([name, ref]) =>
    name === 'main' ? [] : ref['snapshot-id'],
  );
  const kept = new Set([...named, added?.['snapshot-id'] ?? base['current-snapshot-id']]);
  const isExpired = (snapshot: IcebergSnapshot, newerCount: number): boolean =>
    newerCount >= settings.minSnapshots &&
    (newerCount >= settings.maxSnapshots || nowMs - snapshot['timestamp-ms'] > settings.maxSnapshotAgeMs);
  return [...base.snapshots, ...(added ? [added] : [])]
    .sort((a, b) => b['sequence-number'] - a['sequence-number'])
    .filter(isExpired)
    .map((snapshot) => snapshot['snapshot-id'])
    .filter((id) => !kept.has(id));
}
