/** What the names in `_delta_log` say. Pure. */
import { LOG_FOLDER, type ObjectInfo } from '@weir/store';

export const LAST_CHECKPOINT_KEY: string = `${LOG_FOLDER}_last_checkpoint`;
export const SIDECAR_FOLDER: string = `${LOG_FOLDER}_sidecars/`;
/** Every versioned name starts so, and nothing else does. */
export const VERSIONED_PREFIX: string = `${LOG_FOLDER}0`;

export interface LogFile extends ObjectInfo {
  /** For a compaction, the first of its range. */
  readonly version: number;
  readonly kind: 'commit' | 'checkpoint' | 'checksum' | 'compaction';
}

/** One that has all of its parts. */
export interface Checkpoint {
  readonly version: number;
  readonly parts: readonly LogFile[];
}

export interface Listing {
  readonly commits: ReadonlyMap<number, LogFile>;
  /** Oldest first. */
  readonly checkpoints: readonly Checkpoint[];
  readonly newestVersion: number | undefined;
}

/** What to read for one version: a checkpoint, if there is one, and every commit after it. */
export interface Segment {
  readonly version: number;
  readonly checkpoint: Checkpoint | undefined;
  readonly commits: readonly LogFile[];
  /** The version's own commit, or failing that its checkpoint. Clean-up goes oldest first, so while this exists, later files do. */
  readonly anchor: LogFile;
}

const KINDS: readonly (readonly [RegExp, LogFile['kind']])[] = [
  [/^json$/, 'commit'],
  [/^checkpoint\.(parquet|\d{10}\.\d{10}\.parquet|[\da-fA-F-]{36}\.(json|parquet))$/, 'checkpoint'],
  [/^crc$/, 'checksum'],
  [/^\d{20}\.compacted\.json$/, 'compaction'],
];

export function logFileOf(object: ObjectInfo): LogFile | undefined {
  const [, version, rest = ''] = /^(\d{20})\.(.+)$/.exec(object.key.slice(LOG_FOLDER.length)) ?? [];
  const kind = KINDS.find(([pattern]) => pattern.test(rest))?.[1];
  return kind && { ...object, version: Number(version), kind };
}

export function listingOf(files: readonly LogFile[]): Listing {
  const commits = new Map<number, LogFile>();
  const partsBySet = new Map<string, LogFile[]>();
  const checkpoints: Checkpoint[] = [];
  let newestVersion: number | undefined;
  for (const file of files.toSorted((a, b) => (a.key < b.key ? -1 : 1))) {
    if (file.kind === 'commit') {
      commits.set(file.version, file);
      newestVersion = file.version;
    } else if (file.kind === 'checkpoint' && file.sizeBytes > 0) {
      const partCount = /\.\d{10}\.(\d{10})\.parquet$/.exec(file.key)?.[1];
      const set = partCount === undefined ? file.key : `${file.version}/${partCount}`;
      const parts = partsBySet.get(set) ?? [];
      partsBySet.set(set, parts);
      if (parts.push(file) === Number(partCount ?? 1)) {
        checkpoints.push({ version: file.version, parts });
        newestVersion = file.version;
      }
    }
  }
  return { commits, checkpoints, newestVersion };
}

export function segmentAt(listing: Listing, version: number): Segment | { readonly missingVersion: number } {
  const checkpoint = listing.checkpoints.findLast((candidate) => candidate.version <= version);
  const commits: LogFile[] = [];
  for (let next = (checkpoint?.version ?? -1) + 1; next <= version; next++) {
    const commit = listing.commits.get(next);
    if (commit === undefined) return { missingVersion: next };
    commits.push(commit);
  }
  return { version, checkpoint, commits, anchor: listing.commits.get(version) ?? checkpoint!.parts[0]! };
}

/** Changes when the object is written again. */
export function objectIdOf(file: ObjectInfo): string {
  return `${file.key} ${file.sizeBytes} ${file.etag ?? file.modifiedMs}`;
}

export function isSameFile(a: ObjectInfo, b: ObjectInfo | undefined): boolean {
  return b !== undefined && objectIdOf(a) === objectIdOf(b);
}

/**
 * The commits that followed `base` (undefined: no table), or undefined if the log no longer shows them all.
 *
 * Clean-up frees old names, and a stale writer may then fill one with a commit that never counted. Clean-up
 * goes oldest first, so that takes away the anchor; and such a commit is younger than the next checkpoint.
 */
export function commitsAfter(listing: Listing, base: Segment | undefined): LogFile[] | undefined {
  if (base !== undefined && !holds(listing, base.anchor)) return undefined;
  const commits: LogFile[] = [];
  for (let next = (base?.version ?? -1) + 1; next <= (listing.newestVersion ?? -1); next++) {
    const commit = listing.commits.get(next);
    if (commit === undefined) return undefined;
    const checkpoint = listing.checkpoints.find(({ version }) => version > next)?.parts[0];
    if (checkpoint && commit.modifiedMs > checkpoint.modifiedMs) return undefined;
    commits.push(commit);
  }
  return commits;
}

/** An entry under a freed name is younger than the next real one, so a run that holds one is not in order. */
export function areInTimeOrder(commits: readonly LogFile[]): boolean {
  return commits.every((commit, index) => commit.modifiedMs >= (commits[index - 1]?.modifiedMs ?? 0));
}

function holds(listing: Listing, file: LogFile): boolean {
  if (file.kind === 'commit') return isSameFile(file, listing.commits.get(file.version));
  return listing.checkpoints.some((checkpoint) => isSameFile(file, checkpoint.parts[0]));
}
