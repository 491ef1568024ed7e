/**
 * Large batches reach a worker in shared memory that is used again and again. Transferred buffers would count as
 * the worker's own growth: V8 would collect its whole heap for every batch, and then compile the hot code anew.
 */
import { releaseBuffer } from '@weir/columns';
import { type RecordSlice, recycleFrame } from '@weir/kafka';

const MIB = 1024 * 1024;
/** V8 collects after 64 MiB of growth, which a smaller batch and its files stay under. */
const MIN_SHARED_BYTES = 24 * MIB;
/** Pages that are never written take no memory, so an arena is made large enough to last. */
const MIN_ARENA_BYTES = 128 * MIB;

export interface Shipment {
  readonly slices: readonly RecordSlice[];
  readonly transferList: ArrayBuffer[];
  /** Call once no worker can be reading the slices. */
  done(): void;
}

export class BatchArenas {
  private readonly spare: SharedArrayBuffer[] = [];
  private inUse = 0;

  constructor(private readonly maxArenas: number) {}

  /** The slices' own buffers are used up, either way. */
  ship(slices: readonly RecordSlice[]): Shipment {
    const sizeBytes = slices.reduce((sum, slice) => sum + slice.batches.length, 0);
    if (sizeBytes < MIN_SHARED_BYTES || this.inUse === this.maxArenas) {
      return { slices, transferList: slices.map((slice) => slice.batches.buffer as ArrayBuffer), done() {} };
    }
    const spare = this.spare.pop();
    const arena =
      spare && spare.byteLength >= sizeBytes
        ? spare
        : new SharedArrayBuffer(Math.max(2 * sizeBytes, MIN_ARENA_BYTES));
    this.inUse++;
    const done = (): void => {
      this.inUse--;
      this.spare.push(arena);
    };
    return { slices: moveInto(arena, slices), transferList: [], done };
  }
}

function moveInto(arena: SharedArrayBuffer, slices: readonly RecordSlice[]): RecordSlice[] {
  let at = 0;
  return slices.map((slice) => {
    const { buffer, length } = slice.batches;
    const batches = new Uint8Array(arena, at, length);
    // Neither `set` nor `copy` uses memcpy for shared memory; `fill` does.
    if (length > 0) Buffer.from(arena, at, length).fill(slice.batches);
    at += length;
    if (!recycleFrame(buffer)) releaseBuffer(buffer);
    return { ...slice, batches };
  });
}
