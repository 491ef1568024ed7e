import { WeirError } from '@weir/runtime';
import type { ByteRange, ObjectStore } from '@weir/store';
import { keyOfPath } from '../paths.ts';

/** All that a scan needs of a store. Scans do not retry: a caller that wants to wraps `get`. */
export type FileReader = Pick<ObjectStore, 'location' | 'get'>;

/** Part of a file that the log names, which therefore must exist. */
export async function readTableFile(store: FileReader, path: string, range: ByteRange): Promise<Uint8Array> {
  const key = keyOfPath(store, path);
  const bytes = await store.get(key, range);
  if (bytes) return bytes;
  throw new WeirError(
    'failed',
    'missing_file',
    `${store.location}/${key} is in the table's log but is missing`,
    {
      hint: "If a VACUUM ran meanwhile, try again. Otherwise put the file back from a backup or the bucket's versions.",
    },
  );
}
