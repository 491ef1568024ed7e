/** The deletion vectors that one commit wrote lie in one object, so a single request can fetch them all. */
import type { AddFile, FileReader } from '@weir/delta';

const MAX_SHARED_BYTES = 2 << 20;
/** A stored vector lies between its length and its checksum. */
const FRAME_BYTES = 8;

/** Files that have a vector, grouped by where it is. */
export function byVectorObject(files: readonly AddFile[]): AddFile[][] {
  const groups = new Map<string, AddFile[]>();
  for (const file of files) {
    const place = file.deletionVector?.pathOrInlineDv;
    if (place !== undefined && !groups.get(place)?.push(file)) groups.set(place, [file]);
  }
  return [...groups.values()];
}

/** For the vectors of one such group, and nothing else. */
export function sharingOneRead(reader: FileReader, group: readonly AddFile[]): FileReader {
  let [start, end] = [Infinity, 0];
  for (const { offset = 1, sizeInBytes } of group.map(({ deletionVector }) => deletionVector!)) {
    start = Math.min(start, offset);
    end = Math.max(end, offset + sizeInBytes + FRAME_BYTES);
  }
  if (end - start > MAX_SHARED_BYTES) return reader;
  let span: Promise<Uint8Array | undefined> | undefined;
  const get: FileReader['get'] = async (key, range) => {
    span ??= reader.get(key, { start, end });
    return (await span)?.subarray(range!.start - start, range!.end - start);
  };
  return { location: reader.location, get };
}
