/** What table properties decide about publishing. The Delta table's own win over the Iceberg table's. */
import { integerProperty, type Metadata } from '@weir/delta';
import type { RetryPolicy } from '@weir/runtime';
import type { Long } from '../format/avro.ts';
import { liveFileCount, type ManifestFile } from '../format/manifests.ts';
import type { IcebergSnapshot, TableMetadata } from '../format/metadata.ts';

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

// Decides which manifests to merge and which snapshots to expire, so that neither list grows with the table's age.

/** Bounds the memory and the time that rewriting one manifest takes. */
export const MAX_MANIFEST_ENTRIES = 4096;

/**
 * Groups of manifests, each to become one. Only manifests of like size are merged, so an entry is copied a few
 * times in its life, and not at every merge.
 */
export function planMerges(
  manifests: readonly ManifestFile[],
  { mergeCount, manifestTargetBytes }: Pick<Settings, 'mergeCount' | 'manifestTargetBytes'>,
): ManifestFile[][] {
  const groups: ManifestFile[][] = [];
  const open = new Map<string, ManifestFile[]>();
  const fillOf = (manifest: ManifestFile): number =>
    Math.max(liveFileCount(manifest) / MAX_MANIFEST_ENTRIES, manifest.manifest_length / manifestTargetBytes);
  for (const manifest of manifests.filter((each) => fillOf(each) < 0.5)) {
    const tier = `${manifest.content} ${Math.floor(Math.log2(liveFileCount(manifest)) / Math.log2(mergeCount))}`;
    const group = [...(open.get(tier) ?? []), manifest];
    open.set(tier, group);
    if (group.length < mergeCount && group.reduce((sum, each) => sum + fillOf(each), 0) < 0.5) continue;
    groups.push(group);
    open.delete(tier);
  }
  return groups;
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
