/**
 * Buffers that hold a whole fetch, used again and again. Fresh ones would cost a page fault for every 4 KiB, and a
 * full garbage collection for every batch.
 */

/** Responses within these sizes get such a buffer. */
const MIN_RESPONSE_BYTES = 256 * 1024;
const FRAME_BYTES = 5 * 1024 * 1024;
/** Records of this size stay where they were received, since little of the frame is wasted on them. */
const MIN_KEPT_BYTES = 3.5 * 1024 * 1024;
/** Enough for a batch of the default size. */
const MAX_SPARE_FRAMES = 20;

/** Held weakly, so that their memory goes back once the backlog is gone. */
const spares: WeakRef<ArrayBuffer>[] = [];

export function allocateFrame(length: number): Buffer {
  if (length < MIN_RESPONSE_BYTES || length > FRAME_BYTES) return Buffer.allocUnsafe(length);
  let spare: ArrayBuffer | undefined;
  while (spare === undefined && spares.length > 0) spare = spares.pop()!.deref();
  return Buffer.from(spare ?? Buffer.allocUnsafeSlow(FRAME_BYTES).buffer, 0, length);
}

/** At most one part of a frame is so large. */
export function fillsItsFrame(part: Uint8Array): boolean {
  return part.buffer.byteLength === FRAME_BYTES && part.length >= MIN_KEPT_BYTES;
}

/** If the buffer is a frame, lets a later response overwrite it. Every view of it becomes empty at once. */
export function recycleFrame(buffer: ArrayBufferLike): boolean {
  if (buffer.byteLength !== FRAME_BYTES || !(buffer instanceof ArrayBuffer)) return false;
  if (spares.push(new WeakRef(structuredClone(buffer, { transfer: [buffer] }))) > MAX_SPARE_FRAMES)
    spares.shift();
  return true;
}
