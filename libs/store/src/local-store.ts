import type { Dirent } from 'node:fs';
import {
  type FileHandle,
  open,
  readdir,
  readFile,
  rename,
  rm,
  stat,
  unlink,
  writeFile,
} from 'node:fs/promises';
import { dirname, join, resolve, sep } from 'node:path';
import { messageOf, systemClock, WeirError } from '@weir/runtime';
import {
  createFile,
  errnoOf,
  isTemporary,
  makeFolder,
  removeTemporaries,
  replaceFile,
  syncFolder,
  temporaryIn,
} from './durable-file.ts';
import {
  type ByteRange,
  type DeleteFailure,
  type ObjectInfo,
  type ObjectStore,
  PART_BYTES,
  type PartUpload,
} from './object-store.ts';

const STATS_AT_ONCE = 64;
const ABANDONED_AFTER_MS = 24 * 3_600_000;
const ABSENT = new Set(['ENOENT', 'ENOTDIR', 'EISDIR']);
/** ENOENT reaches here only from a write whose folder or temporary file was removed under it. */
const PASSING = new Set('EAGAIN EBUSY EDQUOT EINTR EIO EMFILE ENFILE ENOENT ENOSPC ESTALE'.split(' '));

/** A folder on a file system that has hard links. */
export class LocalStore implements ObjectStore {
  readonly location: string;

  constructor(folder: string) {
    this.location = resolve(folder);
  }

  get(key: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    return this.attempt('read', key, (path) => orAbsent(range ? readRange(path, range) : readWhole(path)));
  }

  head(key: string): Promise<ObjectInfo | undefined> {
    return this.attempt('read', key, async (path) => {
      const stats = await orAbsent(stat(path));
      if (!stats?.isFile()) return undefined;
      const etag = `${stats.ino}-${stats.mtimeMs}`;
      return { key, sizeBytes: stats.size, modifiedMs: Math.floor(stats.mtimeMs), etag };
    });
  }

  put(key: string, bytes: Uint8Array): Promise<void> {
    return this.attempt('write', key, (path) => replaceFile(path, bytes));
  }

  startUpload(key: string): Promise<PartUpload> {
    return startLocalUpload(this.pathOf(key), (action) => this.attempt('write', key, action));
  }

  create(key: string, bytes: Uint8Array): Promise<'created' | 'exists'> {
    return this.attempt('write', key, (path) => createFile(path, bytes));
  }

  list(prefix: string, startAfter: string = ''): AsyncIterable<ObjectInfo> {
    return this.walk(prefix.slice(0, prefix.lastIndexOf('/') + 1), prefix, startAfter);
  }

  async folders(): Promise<string[]> {
    const entries = await this.attempt('list', '', (path) =>
      orAbsent(readdir(path, { withFileTypes: true })),
    );
    return (entries ?? []).flatMap((entry) => (entry.isDirectory() ? entry.name : [])).sort();
  }

  async delete(keys: readonly string[]): Promise<DeleteFailure[]> {
    const failures: DeleteFailure[] = [];
    const folders = new Set<string>();
    for (const key of keys) {
      try {
        await this.attempt('delete', key, (path) => orAbsent(unlink(path)));
        folders.add(dirname(this.pathOf(key)));
      } catch (error) {
        failures.push({ key, reason: messageOf(error) });
      }
    }
    // Temporary files are never listed, so nobody else can remove them. What fails waits for the next time.
    const cutoffMs = systemClock.nowMs() - ABANDONED_AFTER_MS;
    for (const folder of folders) await removeTemporaries(folder, cutoffMs).catch(() => {});
    return failures;
  }

  child(folder: string): LocalStore {
    return new LocalStore(this.pathOf(folder));
  }

  /** Links to folders are not followed, so that a listing neither loops nor leaves the table. */
  private async *walk(folder: string, prefix: string, startAfter: string): AsyncIterable<ObjectInfo> {
    const entries: Dirent[] | undefined = await this.attempt('list', folder, (path) =>
      orAbsent(readdir(path, { withFileTypes: true })),
    );
    const keys: string[] = [];
    for (const entry of entries ?? []) {
      const key = folder + entry.name;
      if (!key.startsWith(prefix)) continue;
      if (entry.isDirectory()) yield* this.walk(`${key}/`, prefix, startAfter);
      else if (key > startAfter && !isTemporary(entry.name)) keys.push(key);
    }
    for (let start = 0; start < keys.length; start += STATS_AT_ONCE) {
      const infos = await Promise.all(keys.slice(start, start + STATS_AT_ONCE).map((key) => this.head(key)));
      yield* infos.filter((info) => info !== undefined);
    }
  }

  private pathOf(key: string): string {
    if (key.includes('\0') || key.split('/').some((part) => part.split(sep).includes('..'))) {
      throw new WeirError('failed', 'bad_key', `${JSON.stringify(key)} is not inside ${this.location}`);
    }
    return join(this.location, key);
  }

  private async attempt<T>(verb: string, key: string, action: (path: string) => Promise<T>): Promise<T> {
    const path = this.pathOf(key);
    try {
      return await action(path);
    } catch (cause) {
      const message = `Cannot ${verb} ${path}: ${messageOf(cause).split(',')[0]}`;
      if (PASSING.has(errnoOf(cause) ?? '')) {
        throw new WeirError('transient', 'store_unavailable', message, { cause });
      }
      const hint = 'The location must be a folder that this user can use, on a file system with hard links.';
      throw new WeirError('failed', 'store_refused', message, { cause, hint });
    }
  }
}

async function orAbsent<T>(action: Promise<T>): Promise<T | undefined> {
  try {
    return await action;
  } catch (error) {
    if (ABSENT.has(errnoOf(error) ?? '')) return undefined;
    throw error;
  }
}

async function readWhole(path: string): Promise<Uint8Array> {
  const buffer = await readFile(path);
  return new Uint8Array(buffer.buffer, buffer.byteOffset, buffer.length);
}

async function readRange(path: string, range: ByteRange): Promise<Uint8Array> {
  const file = await open(path, 'r');
  try {
    const end = Math.min(range.end, (await file.stat()).size);
    return await readInto(new Uint8Array(Math.max(0, end - range.start)), file, range.start);
  } finally {
    await file.close();
  }
}

/** Returns the part of `bytes` that was filled, which is shorter if the file ends first. */
export async function readInto(bytes: Uint8Array, file: FileHandle, position: number): Promise<Uint8Array> {
  let filled = 0;
  while (filled < bytes.length) {
    const { bytesRead } = await file.read(bytes, filled, bytes.length - filled, position + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return bytes.subarray(0, filled);
}

/** Runs a file operation and explains its failure. */
type Attempt = (action: () => Promise<void>) => Promise<void>;

async function startLocalUpload(path: string, attempt: Attempt): Promise<PartUpload> {
  const folder = dirname(path);
  const temporary = temporaryIn(folder);
  let isRenamed = false;
  // `r+` fails if the temporary file has been removed, where `a` would go on without the earlier parts.
  const withTemporary = async (action: (file: FileHandle) => Promise<void>): Promise<void> => {
    const file = await open(temporary, 'r+');
    await action(file).finally(() => file.close());
  };

  await attempt(async () => {
    await makeFolder(folder);
    await writeFile(temporary, '', { flag: 'wx' });
  });
  return {
    putPart: (index, bytes) =>
      attempt(() =>
        withTemporary(async (file) => {
          for (let done = 0; done < bytes.length; ) {
            done += (await file.write(bytes, done, bytes.length - done, index * PART_BYTES + done))
              .bytesWritten;
          }
          await file.sync();
        }),
      ),
    complete: () =>
      attempt(async () => {
        if (!isRenamed) await rename(temporary, path);
        isRenamed = true;
        await syncFolder(folder);
      }),
    abort: () => attempt(() => rm(temporary, { force: true })),
  };
}
