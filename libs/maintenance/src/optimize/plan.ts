/** Decides which files of one partition are rewritten together. */
import { type DataFile, dataTimeOf, totalBytes, Z_ORDER_TAG } from '@weir/table';

/** These bound one commit's size and the work that a crash or a lost race wastes. */
const MAX_INPUT_FILES = 10_000;
const MAX_OUTPUT_FILES = 16;
/** Higher, since clustering is only as good as the number of files that it spreads rows over. */
const MAX_CLUSTERED_FILES = 64;

export interface PlanSettings {
  readonly targetFileSizeBytes: number;
  readonly zOrderBy: readonly string[];
  /** Keeps apart files whose data arrived in different windows of this length, so that they expire whole. */
  readonly mergeWindowMs?: number | undefined;
}

/**
 * Each group of files is one rewrite and one commit. A rewrite cuts its output by actual size and leaves at most
 * one small file, so planning again after each one comes to an end with nothing left to plan.
 */
export function planRewrites(files: readonly DataFile[], settings: PlanSettings): DataFile[][] {
  const windows = new Map<number, DataFile[]>();
  for (const file of files.filter((each) => isCandidate(each, settings)).sort(byAge)) {
    const window = Math.floor(dataTimeOf(file) / (settings.mergeWindowMs ?? Number.POSITIVE_INFINITY));
    if (!windows.has(window)) windows.set(window, []);
    windows.get(window)!.push(file);
  }
  return [...windows.values()]
    .flatMap((candidates) => pack(candidates, settings))
    .filter((group) => isWorthRewriting(group, settings));
}

function isCandidate(file: DataFile, settings: PlanSettings): boolean {
  // Another engine's clustering would be undone.
  if (file.clusteringProvider) return false;
  // No two files above half the target fit into one.
  const isSmall = file.size <= settings.targetFileSizeBytes / 2;
  return isSmall || hasDeletions(file) || needsClustering(file, settings);
}

function pack(candidates: readonly DataFile[], settings: PlanSettings): DataFile[][] {
  const maxOutputs = settings.zOrderBy.length > 0 ? MAX_CLUSTERED_FILES : MAX_OUTPUT_FILES;
  const groups: DataFile[][] = [];
  let roomBytes = 0;
  for (const file of candidates) {
    if (groups.length === 0 || file.size > roomBytes || groups.at(-1)!.length === MAX_INPUT_FILES) {
      groups.push([]);
      roomBytes = maxOutputs * settings.targetFileSizeBytes;
    }
    groups.at(-1)!.push(file);
    roomBytes -= file.size;
  }
  return groups;
}

function isWorthRewriting(group: readonly DataFile[], settings: PlanSettings): boolean {
  if (group.some(hasDeletions)) return true;
  if (settings.zOrderBy.length === 0) return group.length > 1;
  const wouldChange = group.length > 1 || totalBytes(group) > settings.targetFileSizeBytes;
  return wouldChange && group.some((file) => needsClustering(file, settings));
}

function hasDeletions(file: DataFile): boolean {
  return file.deletionVector !== undefined;
}

function needsClustering(file: DataFile, { zOrderBy }: PlanSettings): boolean {
  return zOrderBy.length > 0 && file.tags?.[Z_ORDER_TAG] !== JSON.stringify(zOrderBy);
}

/** Rows that arrived together stay together, which keeps time and offset statistics narrow. */
export function byAge(a: DataFile, b: DataFile): number {
  return dataTimeOf(a) - dataTimeOf(b) || (a.path < b.path ? -1 : 1);
}
