/**
 * Buffers that hold a whole fetch, used again and again. Fresh ones would cost a page fault for every 4 KiB, and a
 * full garbage collection for every batch.
 */
import type { OnReadOpts } from 'node:net';

/** Responses within these sizes get such a buffer. */
const MIN_RESPONSE_BYTES = 256 * 1024;
const FRAME_BYTES = 5 * 1024 * 1024;
/** Records that fill this much of a frame stay where they were received, since little is wasted on them. */
const MIN_KEPT_SHARE = 0.7;
/** Enough for a batch of the default size. */
const MAX_SPARE_FRAMES = 20;

const SIZE_BYTES = 4;
/** Far above any fetch; the first bytes of another protocol, read as a size, are mostly beyond it. */
const MAX_RESPONSE_BYTES = 320 * 1024 * 1024;

/** Held weakly, so that their memory goes back once the backlog is gone. */
const spares: WeakRef<ArrayBuffer>[] = [];

function allocateFrame(length: number): Buffer {
  if (length < MIN_RESPONSE_BYTES || length > FRAME_BYTES) return Buffer.allocUnsafe(length);
  let spare: ArrayBuffer | undefined;
  while (spare === undefined && spares.length > 0) spare = spares.pop()!.deref();
  return Buffer.from(spare ?? Buffer.allocUnsafeSlow(FRAME_BYTES).buffer, 0, length);
}

/** At most one part of a frame is so large. */
export function fillsItsFrame(part: Uint8Array): boolean {
  return part.buffer.byteLength >= FRAME_BYTES && part.length >= part.buffer.byteLength * MIN_KEPT_SHARE;
}

/** If the buffer is a frame, lets a later response overwrite it. Every view of it becomes empty at once. */
export function recycleFrame(buffer: ArrayBufferLike): boolean {
  if (buffer.byteLength !== FRAME_BYTES || !(buffer instanceof ArrayBuffer)) return false;
  if (spares.push(new WeakRef(structuredClone(buffer, { transfer: [buffer] }))) > MAX_SPARE_FRAMES)
    spares.shift();
  return true;
}

export interface FrameListener {
  /** A whole response, its size included. */
  onFrame(frame: Buffer): void;
  onError(error: Error): void;
}

/**
 * One socket's `onread` option, which reads each response straight into a buffer of the right size. Otherwise Node
 * makes a buffer for every 64 KiB and kafkajs joins them, and that garbage forces a full collection every few fetches.
 */
export function frameResponses(listener: FrameListener): OnReadOpts {
  const size = Buffer.alloc(SIZE_BYTES);
  let target: Buffer = size;
  let filled = 0;
  return {
    buffer: (): Buffer => target.subarray(filled),
    callback(byteCount: number): boolean {
      filled += byteCount;
      if (filled < target.length) return true;
      const complete = target;
      target = size;
      filled = 0;
      if (complete !== size) {
        listener.onFrame(complete);
        return true;
      }
      const responseBytes = size.readInt32BE();
      if (responseBytes <= 0 || responseBytes > MAX_RESPONSE_BYTES) {
        listener.onError(new Error("the answer is not in Kafka's protocol"));
        return false;
      }
      target = allocateFrame(SIZE_BYTES + responseBytes);
      filled = size.copy(target);
      return true;
    },
  };
}
