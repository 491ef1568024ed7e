/** Reads from the Delta log what the next Iceberg snapshot must change. */
import { type AddFile, type CommitActions, readCommitFiles } from '@weir/delta';
import { type FileReader, keyOfPath } from '@weir/table';

/** Further behind than this, listing the live files is quicker than reading the commits. */
export const MAX_VERSIONS_BEHIND = 1000;
const READS_AT_ONCE = 16;
const MAX_FILES_IN_A_STEP = 20_000;
/** With more runs of like commits than this waiting, catching up matters more than naming each operation. */
const MAX_RUNS = 4;

export type Operation = 'append' | 'replace' | 'delete' | 'overwrite';

export interface FileChange {
  /** The file as the step leaves it. Undefined if it is gone. */
  readonly add: AddFile | undefined;
  /** False if the file is new in this step, so that no manifest need be searched for it. */
  readonly mayBeListed: boolean;
}

export interface Step {
  /** The Delta version that it leads to. */
  readonly version: number;
  readonly operation: Operation;
  /** By key. */
  readonly files: ReadonlyMap<string, FileChange>;
}

/** The first step from one version towards another. Undefined if the log cannot tell, or not quickly. */
export async function nextStep(store: FileReader, from: number, to: number): Promise<Step | undefined> {
  if (to - from > MAX_VERSIONS_BEHIND) return undefined;
  const commits: CommitActions[] = [];
  for (let files = 0; from + commits.length < to && files < MAX_FILES_IN_A_STEP; ) {
    const first = from + commits.length + 1;
    const versions = Array.from({ length: Math.min(READS_AT_ONCE, to - first + 1) }, (_, at) => first + at);
    for (const commit of await Promise.all(versions.map((version) => readCommitFiles(store, version)))) {
      if (!commit) return undefined;
      commits.push(commit);
      files += commit.adds.length + commit.removes.length;
    }
  }
  const { length, operation } = firstRun(commits.map(operationOf));
  return { version: from + length, operation, files: netChanges(store, commits.slice(0, length)) };
}

/** Incremental readers take appends and skip compactions, so the two are not merged into one overwrite. */
function firstRun(operations: readonly (Operation | undefined)[]): { length: number; operation: Operation } {
  const stated = operations.filter((operation) => operation !== undefined);
  const runs = stated.filter((operation, at) => operation !== stated[at - 1]);
  if (runs.length > MAX_RUNS) return { length: operations.length, operation: 'overwrite' };
  return {
    length: runs[1] ? operations.indexOf(runs[1]) : operations.length,
    operation: runs[0] ?? 'append',
  };
}

/** Undefined for a commit that touches no file. */
function operationOf({ adds, removes }: CommitActions): Operation | undefined {
  if (adds.length + removes.length === 0) return undefined;
  if (![...adds, ...removes].some(({ dataChange }) => dataChange)) return 'replace';
  if (removes.length === 0 && !adds.some(({ deletionVector }) => deletionVector)) return 'append';
  return adds.length === 0 ? 'delete' : 'overwrite';
}

function netChanges(store: FileReader, commits: readonly CommitActions[]): Map<string, FileChange> {
  const files = new Map<string, FileChange>();
  const note = (path: string, add: AddFile | undefined, mayBeListed: boolean): void => {
    const key = keyOfPath(store, path);
    files.set(key, { add, mayBeListed: files.get(key)?.mayBeListed ?? mayBeListed });
  };
  for (const { adds, removes } of commits) {
    // A new deletion vector is a remove and an add of one path.
    for (const { path } of removes) note(path, undefined, true);
    // Engines add a live file again to give it statistics or row ids.
    for (const add of adds) note(add.path, add, !add.dataChange);
  }
  return files;
}
