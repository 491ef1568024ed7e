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
