/**
 * Has the socket read each response straight into one buffer of the right size. Left to itself, Node makes a
 * buffer for every 64 KiB and kafkajs joins them, and so much garbage forces a full collection every few fetches.
 */
import type { OnReadOpts } from 'node:net';
import { allocateFrame } from '../frames.ts';

const SIZE_BYTES = 4;
/** Far above any fetch; the first bytes of another protocol, read as a size, are mostly beyond it. */
const MAX_RESPONSE_BYTES = 320 * 1024 * 1024;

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
