import type { ObjectStore } from '@weir/store';
import type { FileStatus, FileSystem } from './file-system.ts';

type Retry = <T>(request: () => Promise<T>) => Promise<T>;

/** `bucket` is the store at the top of a bucket. */
export function storeFiles(bucket: ObjectStore, retry: Retry): FileSystem {
  const keyOf = (path: string): string => path.replace(/^\/+/, '');
  const prefixOf = (folder: string): string => keyOf(folder).replace(/([^/])$/, '$1/');
  return {
    nameOf: (path: string): string => `${bucket.location}/${keyOf(path)}`,

    status: (path: string): Promise<FileStatus | 'folder' | undefined> =>
      retry(async () => {
        const found = path.endsWith('/') ? undefined : await bucket.head(keyOf(path));
        if (found) return { sizeBytes: found.sizeBytes, revision: found.etag ?? String(found.modifiedMs) };
        for await (const _ of bucket.list(prefixOf(path))) return 'folder';
        return undefined;
      }),

    list: (folder: string): Promise<string[]> =>
      retry(async () => {
        const prefix = prefixOf(folder);
        const paths: string[] = [];
        for await (const { key } of bucket.list(prefix)) paths.push(key.slice(prefix.length));
        return paths;
      }),

    read: async (path: string, start: number, end: number): Promise<Uint8Array> =>
      (await retry(() => bucket.get(keyOf(path), { start, end }))) ?? new Uint8Array(),
  };
}
