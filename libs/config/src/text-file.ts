import { closeSync, openSync, readSync, statSync } from 'node:fs';

const MAX_FILE_BYTES = 1024 * 1024;

export type TextFile = { readonly text: string } | { readonly problem: string };

const PROBLEMS: Readonly<Record<string, string>> = {
  ENOENT: 'it does not exist',
  ENOTDIR: 'it does not exist',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
};

/** Reads a small file as editors save it: UTF-8, or UTF-16 with a BOM, and any line ending. */
export function readTextFile(path: string): TextFile {
  let bytes: Buffer;
  try {
    bytes = readAtMost(path, MAX_FILE_BYTES + 1);
  } catch (error) {
    const code = (error as NodeJS.ErrnoException).code ?? 'an unknown error';
    return { problem: PROBLEMS[code] ?? `reading it failed with ${code}` };
  }
  if (bytes.length > MAX_FILE_BYTES) return { problem: 'it is larger than the limit of 1 MiB' };
  const notText = { problem: 'it is not UTF-8 text; save it as UTF-8' };
  try {
    const text = new TextDecoder(encodingOfBom(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
    return text.includes('\0') ? notText : { text: text.replace(/\r+\n|\r/g, '\n') };
  } catch {
    return notText;
  }
}

/** A pipe gives its text only once, and opening it again could wait for ever. */
export function readAgain(path: string, earlier: TextFile): TextFile {
  try {
    if (!statSync(path).isFile()) return earlier;
  } catch {
    // Reading it says why.
  }
  return readTextFile(path);
}

const BYTE_ORDER_MARKS = Object.entries({ efbbbf: 'utf-8', fffe: 'utf-16le', feff: 'utf-16be' });

/** The encoding that a text's byte-order mark names, if it starts with one. */
export function encodingOfBom(head: Buffer): string | undefined {
  return BYTE_ORDER_MARKS.find(([mark]) => head.toString('hex', 0, 3).startsWith(mark))?.[1];
}

/** Does not trust the file's size, because it may be a pipe. */
function readAtMost(path: string, limit: number): Buffer {
  const descriptor = openSync(path, 'r');
  try {
    const buffer = Buffer.allocUnsafe(limit);
    let length = 0;
    while (length < limit) {
      const count = readSync(descriptor, buffer, length, limit - length, null);
      if (count === 0) break;
      length += count;
    }
    return buffer.subarray(0, length);
  } finally {
    closeSync(descriptor);
  }
}
