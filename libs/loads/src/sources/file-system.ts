import { unescape as percentDecode } from 'node:querystring';
import { WeirError } from '@weir/runtime';
import type { DataFile, FileReader, Snapshot } from '@weir/table';

export interface FileStatus {
  readonly sizeBytes: number;
  /** Differs once the file has been written to. */
  readonly revision: string;
}

/** A place that files are loaded from. Paths are absolute and separated by `/`. */
export interface FileSystem {
  /** What messages and `$file` call a path. It never holds a password. */
  nameOf(path: string): string;
  /** Undefined if nothing is there. */
  status(path: string): Promise<FileStatus | 'folder' | undefined>;
  /** The files at most `depth` levels below a folder, relative to it. None if there is no such folder. */
  list(folder: string, depth: number): Promise<string[]>;
  /** `end` is exclusive. Fewer bytes come back if the file has shrunk or gone. */
  read(path: string, start: number, end: number): Promise<Uint8Array>;
  close?(): Promise<void>;
}

/** A live data file of a Delta table. Only the table's log tells what its rows are. */
export interface TablePart {
  readonly store: FileReader;
  readonly snapshot: Snapshot;
  readonly add: DataFile;
}

export interface SourceFile extends FileStatus {
  readonly name: string;
  /** What folders such as `region=eu` above it say of all its rows. */
  readonly folderValues?: ReadonlyMap<string, string | null>;
  readonly table?: TablePart;
  /** Exactly these bytes. */
  read(start: number, end: number): Promise<Uint8Array>;
  /** Throws if the file is not as it was found. */
  assertUnchanged(): Promise<void>;
}

/** A folder of a table that is partitioned as Hive does it. */
export const PARTITION_FOLDER: RegExp = /^([^=]+)=(.*)$/s;
const HIVE_NULL = '__HIVE_DEFAULT_PARTITION__';

/** Of the whole path, so that a file gives the same rows whether it is named or its folder is. */
function folderValuesOf(path: string): Map<string, string | null> {
  const values = new Map<string, string | null>();
  for (const folder of path.split('/').slice(0, -1)) {
    const [, name, value] = PARTITION_FOLDER.exec(folder) ?? [];
    if (name) values.set(percentDecode(name), value && value !== HIVE_NULL ? percentDecode(value) : null);
  }
  return values;
}

export function sourceFile(system: FileSystem, path: string, status: FileStatus): SourceFile {
  const name = system.nameOf(path);
  return {
    name,
    ...status,
    folderValues: folderValuesOf(path),
    async read(start: number, end: number): Promise<Uint8Array> {
      const bytes = await system.read(path, start, end);
      if (bytes.length !== end - start) throw fileChanged(name);
      return bytes;
    },
    async assertUnchanged(): Promise<void> {
      const now = await system.status(path);
      if (typeof now !== 'object' || now.sizeBytes !== status.sizeBytes || now.revision !== status.revision)
        throw fileChanged(name);
    },
  };
}

export function fileChanged(name: string): WeirError {
  return new WeirError('failed', 'file_changed', `${name} changed while it was being read`, {
    hint: 'Nothing was loaded. Have its writer use another name, and rename the file when it is complete.',
  });
}

export function unreadable(name: string, problem: string, hint?: string): WeirError {
  return new WeirError('failed', 'unreadable_file', `Cannot read ${name}: ${problem}`, { hint });
}
