/** Decides which manifests to merge, so that their list does not grow with the table's age. */
import { liveFileCount, type ManifestFile } from './manifests.ts';

export interface MergeSettings {
  /** This many manifests of like size are merged into one. */
  readonly mergeCount: number;
  readonly manifestTargetBytes: number;
}

/** Both defaults are below Iceberg's, which suit tables that commit far less often. */
export function mergeSettingsOf(
  read: (name: string, least: number, otherwise: number) => number,
): MergeSettings {
  return {
    mergeCount: read('commit.manifest.min-count-to-merge', 2, 8),
    manifestTargetBytes: read('commit.manifest.target-size-bytes', 1, 1 << 20),
  };
}

/** Bounds the memory and the time that rewriting one manifest takes. */
export const MAX_MANIFEST_ENTRIES = 4096;

/**
 * Groups of manifests, each to become one. Only manifests of like size are merged, so an entry is copied a few
 * times in its life, and not at every merge.
 */
export function planMerges(
  manifests: readonly ManifestFile[],
  { mergeCount, manifestTargetBytes }: MergeSettings,
): ManifestFile[][] {
  const groups: ManifestFile[][] = [];
  const open = new Map<string, ManifestFile[]>();
  const fillOf = (manifest: ManifestFile): number =>
    Math.max(liveFileCount(manifest) / MAX_MANIFEST_ENTRIES, manifest.manifest_length / manifestTargetBytes);
  for (const manifest of manifests.filter((each) => fillOf(each) < 0.5)) {
    const tier = `${manifest.content} ${manifest.partition_spec_id} ${Math.floor(Math.log2(liveFileCount(manifest)) / Math.log2(mergeCount))}`;
    const group = [...(open.get(tier) ?? []), manifest];
    open.set(tier, group);
    if (group.length < mergeCount && group.reduce((sum, each) => sum + fillOf(each), 0) < 0.5) continue;
    groups.push(group);
    open.delete(tier);
  }
  return groups;
}
