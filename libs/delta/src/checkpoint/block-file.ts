import type { ObjectInfo } from '@weir/store';
import type { AsyncBuffer } from 'hyparquet';
import type { LogReader } from '../log/log-reader.ts';

const BLOCK_BYTES = 2 ** 20;
const MAX_BLOCKS = 48;

/** Serves a Parquet reader's many small reads from a few large requests. */
export function blockFile(reader: LogReader, file: Pick<ObjectInfo, 'key' | 'sizeBytes'>): AsyncBuffer {
  const blocks = new Map<number, Promise<Uint8Array>>();

  const blockAt = (start: number): Promise<Uint8Array> => {
    const block =
      blocks.get(start) ?? reader.bytes(file, { start, end: Math.min(start + BLOCK_BYTES, file.sizeBytes) });
    blocks.delete(start);
    blocks.set(start, block);
    if (blocks.size > MAX_BLOCKS) blocks.delete(blocks.keys().next().value!);
    return block;
  };

  const slice = async (start: number, end: number = file.sizeBytes): Promise<ArrayBuffer> => {
    if (!(start >= 0 && start <= end && end <= file.sizeBytes))
      throw new Error('an offset lies outside the file');
    const bytes = new Uint8Array(end - start);
    for (let at = start; at < end; ) {
      const blockStart = at - (at % BLOCK_BYTES);
      const part = (await blockAt(blockStart)).subarray(at - blockStart, end - blockStart);
      bytes.set(part, at - start);
      at += part.length;
    }
    return bytes.buffer;
  };

  return { byteLength: file.sizeBytes, slice };
}
