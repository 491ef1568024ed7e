import { MessageChannel, type MessagePort } from 'node:worker_threads';

let closedPort: MessagePort | undefined;

/**
 * Frees a buffer now, by transferring it to a port that nobody reads; every view of it becomes empty. Left to the
 * garbage collector, large buffers pile up. (`ArrayBuffer.prototype.transfer` needs Node 21.)
 */
export function releaseBuffer(buffer: ArrayBufferLike): void {
  if (!closedPort) {
    closedPort = new MessageChannel().port1;
    closedPort.close();
  }
  closedPort.postMessage(undefined, [buffer as ArrayBuffer]);
}

/** Smaller buffers are cheaper to leave to the garbage collector, and may be Node's shared pool. */
const MIN_RELEASED_BYTES = 64 << 10;

/** For bytes that nothing will read again. A part of a larger buffer is left alone. */
export function releaseIfLarge(bytes: Uint8Array): void {
  if (bytes.length >= MIN_RELEASED_BYTES && bytes.length === bytes.buffer.byteLength)
    releaseBuffer(bytes.buffer);
}
