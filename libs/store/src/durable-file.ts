/** Writes that a reader sees whole or not at all, and that survive a power cut once they return. */
import { randomUUID } from 'node:crypto';
import { link, mkdir, open, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';

const TEMPORARY_PREFIX = '.weir-tmp-';

export function isTemporary(name: string): boolean {
  return name.startsWith(TEMPORARY_PREFIX);
}

export function temporaryIn(folder: string): string {
  return join(folder, TEMPORARY_PREFIX + randomUUID());
}

export function errnoOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

export async function replaceFile(path: string, bytes: Uint8Array): Promise<void> {
  await publish(path, bytes, (temporary) => rename(temporary, path));
}

/** A hard link is the one portable call that gives a finished file a name only if the name is free. */
export function createFile(path: string, bytes: Uint8Array): Promise<'created' | 'exists'> {
  return publish(path, bytes, async (temporary) => {
    try {
      await link(temporary, path);
      return 'created';
    } catch (error) {
      if (errnoOf(error) === 'EEXIST') return 'exists';
      throw error;
    }
  });
}

/** Removes what killed writers left behind. A writer that was only frozen fails, and tries again. */
export async function removeTemporaries(folder: string, olderThanMs: number): Promise<void> {
  for (const name of (await readdir(folder)).filter(isTemporary)) {
    const path = join(folder, name);
    if ((await stat(path)).mtimeMs < olderThanMs) await rm(path, { force: true });
  }
}

async function publish<T>(
  path: string,
  bytes: Uint8Array,
  giveName: (temporary: string) => Promise<T>,
): Promise<T> {
  const folder = dirname(path);
  await makeFolder(folder);
  const temporary = temporaryIn(folder);
  try {
    const file = await open(temporary, 'wx');
    try {
      await file.writeFile(bytes);
      await file.sync();
    } finally {
      await file.close();
    }
    const result = await giveName(temporary);
    // Also when the name was taken: the caller goes on to rely on that file.
    await syncFolder(folder);
    return result;
  } finally {
    await rm(temporary, { force: true });
  }
}

export async function makeFolder(folder: string): Promise<void> {
  const outermost = await mkdir(folder, { recursive: true });
  if (outermost === undefined) return;
  for (let made = folder; made.length >= outermost.length; made = dirname(made)) {
    await syncFolder(dirname(made));
  }
}

export async function syncFolder(folder: string): Promise<void> {
  // Windows cannot flush a folder; NTFS journals names itself.
  if (process.platform === 'win32') return;
  const handle = await open(folder, 'r');
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}
