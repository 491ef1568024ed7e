import { randomUUID } from 'node:crypto';
import { type FileHandle, open, stat, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, WeirError } from '@weir/runtime';
import { readInto } from '@weir/store';
import { type FileStatus, type FileSystem, type SourceFile, unreadable } from './file-system.ts';

const ABSENT = new Set(['ENOENT', 'ENOTDIR']);

export const localFiles: FileSystem = {
  nameOf: (path: string): string => path,

  async status(path: string): Promise<FileStatus | 'folder' | undefined> {
    try {
      const found = await stat(path);
      return found.isDirectory() ? 'folder' : { sizeBytes: found.size, revision: String(found.mtimeMs) };
    } catch (error) {
      if (ABSENT.has((error as NodeJS.ErrnoException).code ?? '')) return undefined;
      throw unreadable(path, messageOf(error));
    }
  },

  list: async (folder: string, depth: number): Promise<string[]> =>
    (await import('tinyglobby')).glob('**', {
      cwd: folder,
      dot: true,
      ...(Number.isFinite(depth) && { deep: depth }),
    }),

  async read(path: string, start: number, end: number): Promise<Uint8Array> {
    let handle: FileHandle | undefined;
    try {
      handle = await open(path);
      return await readInto(Buffer.allocUnsafe(end - start), handle, start);
    } catch (error) {
      throw unreadable(path, messageOf(error));
    } finally {
      await handle?.close();
    }
  },
};

/** A named pipe, or what a shell's `<(...)` stands for. */
export async function isPipe(path: string): Promise<boolean> {
  const found = await stat(path).catch(() => undefined);
  return found !== undefined && (found.isFIFO() || found.isSocket());
}

export interface SpooledFile extends SourceFile {
  close(): Promise<void>;
}

/** Keeps a stream so that it can be read again. The copy has no name on disk, so a kill leaves nothing. */
export async function spool(name: string, chunks: AsyncIterable<Uint8Array>): Promise<SpooledFile> {
  const path = join(tmpdir(), `weir-${randomUUID()}`);
  let handle: FileHandle | undefined;
  let sizeBytes = 0;
  try {
    handle = await open(path, 'wx+', 0o600);
    await unlink(path);
    for await (const chunk of chunks) {
      await handle.appendFile(chunk);
      sizeBytes += chunk.length;
    }
  } catch (error) {
    await handle?.close();
    if (error instanceof WeirError) throw error;
    throw unreadable(name, messageOf(error), `It is copied to ${tmpdir()}; TMPDIR chooses another folder.`);
  }
  const copy = handle;
  return {
    name,
    sizeBytes,
    revision: '',
    read: (start, end) => readInto(Buffer.allocUnsafe(end - start), copy, start),
    assertUnchanged: async (): Promise<void> => {},
    close: (): Promise<void> => copy.close(),
  };
}
