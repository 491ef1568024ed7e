/** Reads from the log what VACUUM must spare, and how far back the table stays whole. */
import {
  type AddFile,
  type CommitFiles,
  deletionVectorPath,
  type FileReader,
  keyOfPath,
  type RemoveFile,
  readCommitFiles,
  type Snapshot,
} from '@weir/delta';

const READS_AT_ONCE = 16;
/** Versions further back than this are declared lost without looking, which errs on the safe side. */
const MAX_VERSIONS_READ = 100_000;

/** Throws for a path that it cannot place, since the file behind it might be among those listed. */
function keysOf(store: FileReader, { path, deletionVector }: AddFile | RemoveFile): string[] {
  const vectorPath = deletionVector && deletionVectorPath(deletionVector);
  return (vectorPath ? [path, vectorPath] : [path]).map((each) => keyOfPath(store, each));
}

function isRetained(tombstone: RemoveFile, cutoffMs: number): boolean {
  return (tombstone.deletionTimestamp ?? 0) > cutoffMs;
}

/** The live files and those removed after the cutoff, with their deletion vectors. */
export async function neededBy(
  store: FileReader,
  snapshot: Snapshot,
  cutoffMs: number,
): Promise<Set<string>> {
  const needed = new Set<string>();
  for await (const add of snapshot.liveFiles()) for (const key of keysOf(store, add)) needed.add(key);
  for await (const tombstone of snapshot.tombstones()) {
    if (isRetained(tombstone, cutoffMs)) for (const key of keysOf(store, tombstone)) needed.add(key);
  }
  return needed;
}

export interface Horizon {
  /** This version and all later ones need none of the doomed files, other than those `reprieved`. */
  readonly oldestSparedVersion: number;
  /** Removed after the cutoff, though a checkpoint has dropped the tombstone under a shorter retention. */
  readonly reprieved: readonly string[];
}

/** Walks the log back to the newest version that removed a doomed file. No clock decides the answer. */
export async function findHorizon(
  store: FileReader,
  doomed: ReadonlySet<string>,
  range: { readonly newest: number; readonly oldest: number; readonly cutoffMs: number },
): Promise<Horizon> {
  const oldest = Math.max(range.oldest, range.newest - MAX_VERSIONS_READ);
  const reprieved = new Set<string>();
  for await (const [version, files] of commitsBack(store, range.newest, oldest)) {
    let losesEarlierVersions = files === undefined;
    for (const tombstone of files?.removes ?? []) {
      for (const key of keysOf(store, tombstone).filter((each) => doomed.has(each) && !reprieved.has(each))) {
        if (isRetained(tombstone, range.cutoffMs)) reprieved.add(key);
        else losesEarlierVersions = true;
      }
    }
    if (losesEarlierVersions) return { oldestSparedVersion: version, reprieved: [...reprieved] };
  }
  return { oldestSparedVersion: oldest, reprieved: [...reprieved] };
}

/** Every file added after one version, up to another. Undefined if the log no longer tells. */
export async function addedBetween(
  store: FileReader,
  after: number,
  upTo: number,
): Promise<string[] | undefined> {
  const added: string[][] = [];
  for await (const [, files] of commitsBack(store, upTo, after)) {
    if (!files) return undefined;
    added.push(files.adds.flatMap((add) => keysOf(store, add)));
  }
  return added.flat();
}

/** From `newest` down to the version after `floor`. */
async function* commitsBack(
  store: FileReader,
  newest: number,
  floor: number,
): AsyncGenerator<[version: number, files: CommitFiles | undefined]> {
  for (let top = newest; top > floor; top -= READS_AT_ONCE) {
    const versions = Array.from({ length: Math.min(READS_AT_ONCE, top - floor) }, (_, index) => top - index);
    const commits = await Promise.all(versions.map((version) => readCommitFiles(store, version)));
    for (const [index, version] of versions.entries()) yield [version, commits[index]];
  }
}
