import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { messageOf, WeirError } from '@weir/runtime';
import { type SourceFile, unreadable } from './file-system.ts';
import { readRange } from './local-files.ts';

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
    read: (start: number, end: number): Promise<Uint8Array> => readRange(copy, start, end),
    assertUnchanged: async (): Promise<void> => {},
    close: (): Promise<void> => copy.close(),
  };
}
