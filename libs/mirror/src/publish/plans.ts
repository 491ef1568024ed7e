/** Decides which manifests to merge and which snapshots to expire, so that neither list grows with the table's age. */
import type { Long } from '../format/avro.ts';
import { liveFileCount, type ManifestFile } from '../format/manifests.ts';
import type { IcebergSnapshot, TableMetadata } from '../format/metadata.ts';
import type { Settings } from '../settings.ts';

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
