import type { Rows } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import type { ObjectStore } from '@weir/store';
import { type DataFile, totalBytes } from '../data-file.ts';
import type { Definition } from '../definition.ts';
import { type Retry, retryingReader } from '../maintenance.ts';
import { keyOfPath } from '../paths.ts';
import { countFileRows, type FileReader, readManyFiles } from '../read-files.ts';

/** Small files cost more in waiting than in decoding, so several are fetched ahead, each in one request. */
const MAX_FILES_AHEAD = 16;
const MAX_BYTES_AHEAD = 4 << 20;
const MAX_WHOLE_FILE_BYTES = 1 << 20;

export interface Input {
  readonly store: ObjectStore;
  readonly snapshot: Definition;
  readonly files: readonly DataFile[];
  /** Live rows by path, for the files whose statistics tell. */
  readonly rowCounts: ReadonlyMap<string, number>;
  readonly retry: Retry;
  readonly signal: AbortSignal | undefined;
}

/** The live rows of all the files, in order. A file that does not hold what the log says is refused. */
export async function* readInput(input: Input, columnNames: readonly string[]): AsyncGenerator<Rows> {
  const { files, snapshot, rowCounts } = input;
  let rowsRead = 0;
  for await (const rows of readManyFiles(readingAhead(input), snapshot, files, columnNames)) {
    input.signal?.throwIfAborted();
    rowsRead += rows.length;
    yield rows;
  }
  if (rowsRead === files.reduce((sum, { path }) => sum + (rowCounts.get(path) ?? Number.NaN), 0)) return;

  // Either a file has no statistics, or they are wrong and the file must be named.
  const reader = readingAhead(input);
  let rowsHeld = 0;
  for (const file of files) {
    const count = await countFileRows(reader, snapshot, file);
    if (count !== (rowCounts.get(file.path) ?? count)) {
      const name = `${reader.location}/${keyOfPath(reader, file.path)}`;
      const message = `${name} holds ${count} rows where the log says ${rowCounts.get(file.path)}`;
      throw new WeirError('failed', 'unreadable_file', message);
    }
    rowsHeld += count;
  }
  if (rowsRead !== rowsHeld) throw new Error(`A rewrite read ${rowsRead} of ${rowsHeld} rows`);
}

/** A reader that, asked for one of the files, starts to fetch the small ones that follow it. */
function readingAhead({ store, retry, files }: Input): FileReader {
  const { location, get } = retryingReader(store, retry);
  const keys = files.map(({ path }) => keyOfPath(store, path));
  const indexes = new Map(keys.map((key, index) => [key, index]));
  const fetched = new Map<string, Promise<Uint8Array | undefined>>();
  let next = 0;
  const getAhead: FileReader['get'] = async (key, range) => {
    const current = indexes.get(key) ?? 0;
    const end = Math.min(files.length, current + MAX_FILES_AHEAD);
    for (; next < end && totalBytes(files.slice(current, next)) < MAX_BYTES_AHEAD; next++) {
      if (files[next]!.size > MAX_WHOLE_FILE_BYTES) continue;
      const whole = get(keys[next]!);
      // A failure is raised when the file's turn comes, if it does.
      whole.catch(() => {});
      fetched.set(keys[next]!, whole);
    }
    const whole = fetched.get(key);
    fetched.delete(key);
    return whole ? (await whole)?.subarray(range?.start, range?.end) : get(key, range);
  };
  return { location, get: getAhead };
}
