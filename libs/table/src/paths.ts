/** A file has a key in the store, and a path in the log, which is that key URI-encoded once more. */

import type { PartitionValues } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { keyOfUrl, type ObjectStore } from '@weir/store';

const NULL_PARTITION = '__HIVE_DEFAULT_PARTITION__';
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters that Spark escapes
const ESCAPED_IN_FOLDERS = /[\x00-\x1f\x7f"#%'*/:=?\\{[\]^]/g;
/** A file system allows 255 bytes a name. Folder names are decoration, so a longer one is cut. */
const MAX_FOLDER_BYTES = 240;
const ABSOLUTE = /^(\/|[a-z][a-z0-9+.-]*:\/)/i;

/** `day=2026-03-01/hour=7/`, ready for a file name to follow; empty for a table with no partitions. */
export function partitionFolder(partitionColumns: readonly string[], values: PartitionValues): string {
  let folder = '';
  for (const column of partitionColumns) {
    const value = Object.hasOwn(values, column) ? values[column] : null;
    const name = shortened(`${escapeFolder(column)}=${value ? escapeFolder(value) : NULL_PARTITION}`);
    // Azure drops a dot from the end of a folder's name.
    folder += `${name.replace(/\.$/, '%2E')}/`;
  }
  return folder;
}

export function pathOfKey(key: string): string {
  return encodeURIComponent(key).replaceAll('%2F', '/').replaceAll('%3D', '=');
}

/** Throws for a path that is malformed or leads out of the table. */
export function keyOfPath(store: Pick<ObjectStore, 'location' | 'url'>, path: string): string {
  let key = decodePath(path);
  if (key !== undefined && ABSOLUTE.test(path)) {
    key = keyOfUrl(store, key);
    if (key === undefined) {
      const message = `The log names ${path}, which is outside ${store.location}`;
      throw new WeirError('stop', 'foreign_path', message, {
        hint: 'Weir reads and maintains only files under the table, so it cannot serve a shallow clone.',
      });
    }
  }
  const parts = key?.split('/').filter((part) => part !== '.');
  if (parts === undefined || parts.some((part) => part === '' || part === '..')) {
    throw new WeirError('stop', 'bad_path', `The log of ${store.location} names a malformed path: ${path}`);
  }
  return parts.join('/');
}

/** Equal for two spellings of one path. */
export function comparablePath(path: string): string {
  return decodePath(path) ?? path;
}

function decodePath(path: string): string | undefined {
  try {
    return path.includes('%') ? decodeURIComponent(path) : path;
  } catch {
    return undefined;
  }
}

function escapeFolder(text: string): string {
  return text.replace(
    ESCAPED_IN_FOLDERS,
    (character) => `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`,
  );
}

function shortened(name: string): string {
  if (Buffer.byteLength(name) <= MAX_FOLDER_BYTES) return name;
  const { read } = new TextEncoder().encodeInto(name, new Uint8Array(MAX_FOLDER_BYTES));
  return name.slice(0, read).replace(/%.?$/, '');
}

/** For messages: `day=2026-03-01/country=se`. */
export function partitionLabel(values: PartitionValues): string {
  return Object.entries(values)
    .map(([name, value]) => `${name}=${value}`)
    .join('/');
}
