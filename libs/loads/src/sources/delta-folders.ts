/** A folder that is a Delta table also holds files and rows that were deleted, so its log says what to load. */
import { posix } from 'node:path';
import { keyOfPath, type Retry, retryingReader, type Table } from '@weir/table';
import pLimit from 'p-limit';
import { type FileSystem, PARTITION_FOLDER, type SourceFile, sourceFile, unreadable } from './file-system.ts';

const LOOK_UPS_AT_ONCE = 8;

export interface TableOpener {
  openTable(location: string): Table;
  readonly retry: Retry;
}

/** The outermost tables that hold the folder, as one of their partitions, or any of these paths inside it. */
export async function tableFolders(
  system: FileSystem,
  folder: string,
  paths: readonly string[],
): Promise<string[]> {
  const isPartition = (path: string): boolean => PARTITION_FOLDER.test(posix.basename(path));
  const candidates = new Set([folder]);
  for (let path = folder; isPartition(path); path = posix.dirname(path)) candidates.add(posix.dirname(path));
  for (const path of paths.filter((each) => each.endsWith('.parquet'))) {
    for (let above = posix.dirname(path); above.length > folder.length; above = posix.dirname(above))
      candidates.add(above);
  }
  const found = await pLimit(LOOK_UPS_AT_ONCE).map(candidates, async (path) => {
    if ((await system.status(posix.join(path, '_delta_log'))) === 'folder') return [posix.join(path, '/')];
    if (!isPartition(path) && paths.some((each) => each.endsWith('.parquet')))
      await assertNotIceberg(system, path);
    return [];
  });
  return found
    .flat()
    .filter((path, _, all) => !all.some((other) => other !== path && path.startsWith(other)));
}

async function assertNotIceberg(system: FileSystem, folder: string): Promise<void> {
  const metadata = posix.join(folder, 'metadata');
  if ((await system.status(metadata)) !== 'folder') return;
  if (!(await system.list(metadata, 1)).some((name) => name.endsWith('.metadata.json'))) return;
  const hint = 'Export its rows with an engine that reads Iceberg, and load that.';
  throw unreadable(
    system.nameOf(folder),
    'it is an Iceberg table, whose folder also holds deleted rows',
    hint,
  );
}

/** The table's live files among the paths that `isChosen` takes. */
export async function liveFiles(
  system: FileSystem,
  folder: string,
  isChosen: (path: string) => boolean,
  { openTable, retry }: TableOpener,
): Promise<SourceFile[]> {
  const location = system.nameOf(folder).replace(/(?<=.)\/$/, '');
  if (location.startsWith('sftp:'))
    throw unreadable(
      location,
      'it is a Delta table',
      'Copy it to a disk or a bucket, and load it from there.',
    );
  const table = openTable(location);
  const snapshot = await table.load();
  if (!snapshot) throw unreadable(location, 'it has a _delta_log folder with no commit in it');
  const store = retryingReader(table.store, retry);
  const files: SourceFile[] = [];
  for await (const add of snapshot.liveFiles()) {
    const path = posix.join(folder, keyOfPath(store, add.path));
    if (!isChosen(path)) continue;
    const status = await system.status(path);
    if (typeof status !== 'object') throw unreadable(location, `its data file ${add.path} is missing`);
    files.push({
      ...sourceFile(system, path, status),
      folderValues: new Map(),
      table: { store, snapshot, add },
    });
  }
  return files;
}
