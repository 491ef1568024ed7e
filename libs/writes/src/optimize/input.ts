import type { Rows } from '@weir/columns';
import { type AddFile, type FileReader, keyOfPath, readFileRows, type Snapshot } from '@weir/delta';
import { WeirError } from '@weir/errors';
import type { ObjectStore } from '@weir/store';
import { type Retry, retryingReader } from '../maintenance.ts';

/** Small files cost more in waiting than in decoding, so several are fetched ahead, each in one request. */
const MAX_FILES_AHEAD = 16;
const MAX_WHOLE_FILE_BYTES = 1 << 20;

export interface Input {
  readonly store: ObjectStore;
  readonly snapshot: Snapshot;
  readonly files: readonly AddFile[];
  /** Live rows by path, for the files whose statistics tell. */
  readonly rowCounts: ReadonlyMap<string, number>;
  readonly retry: Retry;
  readonly signal: AbortSignal | undefined;
}

/** The live rows of all the files, in order. A file that does not hold what the log says is refused. */
export async function* readInput(input: Input, columnNames: readonly string[]): AsyncGenerator<Rows> {
  const { files, snapshot } = input;
  const readers: FileReader[] = [];
  for (const [index, file] of files.entries()) {
    for (const next of files.slice(index + readers.length, index + MAX_FILES_AHEAD)) {
      readers.push(readerFor(input, next));
    }
    let rowCount = 0;
    for await (const rows of readFileRows(readers.shift()!, snapshot, file, columnNames)) {
      input.signal?.throwIfAborted();
      rowCount += rows.length;
      yield rows;
    }
    const expected = input.rowCounts.get(file.path) ?? rowCount;
    if (rowCount !== expected) {
      const message = `${file.path} holds ${rowCount} rows where the log says ${expected}`;
      throw new WeirError('failed', 'unreadable_file', message);
    }
  }
}

function readerFor({ store, retry }: Input, file: AddFile): FileReader {
  const { location, get } = retryingReader(store, retry);
  if (file.size > MAX_WHOLE_FILE_BYTES) return { location, get };
  const ownKey = keyOfPath(store, file.path);
  const whole = get(ownKey);
  // A failure is raised when the file's turn comes, if it does.
  whole.catch(() => {});
  return {
    location,
    get: async (key, range) =>
      key === ownKey ? (await whole)?.subarray(range?.start, range?.end) : get(key, range),
  };
}
