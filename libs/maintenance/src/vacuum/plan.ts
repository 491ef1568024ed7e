/** Decides which objects VACUUM may delete. When in doubt, an object stays. */

import { MERGE_STATE_FOLDER } from '@weir/merge';
import type { ObjectInfo } from '@weir/store';

const OUTBOX_FOLDER = '_weir/outbox/';
const CHANGE_DATA_FOLDER = '_change_data/';

export interface VacuumScope {
  /** Those of the format's data files and deletion vectors. */
  readonly fileNames: RegExp;
  /** Logical and stored names: a folder `_day=1` is hidden unless `_day` is one of them. */
  readonly partitionColumns: readonly string[];
  /** Only a caller that knows which staged files are pending may have the outbox swept. */
  readonly includesOutbox: boolean;
}

/** Whether the key is a data file, change file, deletion vector, staged file or merge state, going by its name alone. */
export function isVacuumCandidate(key: string, scope: VacuumScope): boolean {
  if (key.startsWith(OUTBOX_FOLDER)) return scope.includesOutbox;
  if (key.startsWith(MERGE_STATE_FOLDER)) return true;
  const folders = (key.startsWith(CHANGE_DATA_FOLDER) ? key.slice(CHANGE_DATA_FOLDER.length) : key).split(
    '/',
  );
  const name = folders.pop()!;
  const isOpen = (folder: string): boolean =>
    !isHidden(folder) || scope.partitionColumns.some((column) => folder.startsWith(`${column}=`));
  return scope.fileNames.test(name) && !isHidden(name) && folders.every(isOpen);
}

/** The folder, with its slash, of the table of any format within ours whose log holds this key. */
export function nestedTableOf(key: string): string | undefined {
  return /^(.*?\/)(?:_delta_log\/|metadata\/[^/]*\.metadata\.json$)/s.exec(key)?.[1];
}

export interface Listing {
  /** Those for which `isVacuumCandidate` holds. */
  readonly objects: readonly ObjectInfo[];
  readonly nestedTables: ReadonlySet<string>;
}

export interface SweepFacts extends Listing {
  readonly cutoffMs: number;
  /** Keys of the files that retained versions or pending work need. */
  readonly needed: ReadonlySet<string>;
}

export function planSweep({ objects, nestedTables, cutoffMs, needed }: SweepFacts): ObjectInfo[] {
  // A needed file that the listing lacks may be there under another spelling: through a link or a mount, or
  // with its folder escaped or normalized differently. Whatever shares its file name is kept.
  const listed = new Set(objects.map(({ key }) => key));
  const unlistedNames = new Set<string>();
  for (const key of needed) if (!listed.has(key)) unlistedNames.add(nameOf(key));

  return objects.filter(
    ({ key, modifiedMs }) =>
      modifiedMs <= cutoffMs &&
      !needed.has(key) &&
      !unlistedNames.has(nameOf(key)) &&
      !isInsideAny(key, nestedTables),
  );
}

function isHidden(name: string): boolean {
  return name.startsWith('_') || name.startsWith('.');
}

function nameOf(key: string): string {
  return key.slice(key.lastIndexOf('/') + 1);
}

function isInsideAny(key: string, folders: ReadonlySet<string>): boolean {
  for (let slash = key.indexOf('/'); slash >= 0; slash = key.indexOf('/', slash + 1)) {
    if (folders.has(key.slice(0, slash + 1))) return true;
  }
  return false;
}
