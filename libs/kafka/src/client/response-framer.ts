/**
 * Has the socket read each response straight into one buffer of the right size. Left to itself, Node makes a
 * buffer for every 64 KiB and kafkajs joins them, and so much garbage forces a full collection every few fetches.
 */
import type { OnReadOpts } from 'node:net';

const SIZE_BYTES = 4;
/** Far above any fetch; the first bytes of another protocol, read as a size, are mostly beyond it. */
const MAX_RESPONSE_BYTES = 320 * 1024 * 1024;
/** Responses within these sizes use a buffer that an earlier one has given back. */
const MIN_REUSED_BYTES = 256 * 1024;
const REUSED_BYTES = 5 * 1024 * 1024;
const MAX_SPARE_BUFFERS = 2;

/** Shared by all connections, so that an idle one holds nothing. */
const spareBuffers: ArrayBufferLike[] = [];

export interface FrameListener {
  /** A whole response, its size included. */
  onFrame(frame: Buffer): void;
  onError(error: Error): void;
}

/** The `onread` option of one socket. */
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

/** Lets a later response overwrite this one. No view of it may be used afterwards. */
export function recycleResponse({ buffer }: Buffer): void {
  if (buffer.byteLength === REUSED_BYTES && spareBuffers.length < MAX_SPARE_BUFFERS)
    spareBuffers.push(buffer);
}

function allocateFrame(length: number): Buffer {
  if (length < MIN_REUSED_BYTES || length > REUSED_BYTES) return Buffer.allocUnsafe(length);
  return Buffer.from(spareBuffers.pop() ?? Buffer.allocUnsafeSlow(REUSED_BYTES).buffer, 0, length);
}
