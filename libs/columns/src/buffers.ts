import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { needMemory } from '@weir/runtime';
import type { Column, FixedColumn, FixedValues } from './column.ts';

export type TypedArray = FixedValues | Uint8Array;

export function bitAt(bits: Uint8Array, index: number): boolean {
  return (bits[index >>> 3]! & (1 << (index & 7))) !== 0;
}

export function setBit(bits: Uint8Array, index: number): void {
  bits[index >>> 3]! |= 1 << (index & 7);
}

export function bitmapBytes(bitCount: number): number {
  return (bitCount + 7) >>> 3;
}

export function isNullAt(column: Column, row: number): boolean {
  return column.validity !== undefined && !bitAt(column.validity, row);
}

/** A zeroed array of the same class. */
export function allocateLike<T extends TypedArray>(array: T, length: number): T {
  needMemory(length * array.BYTES_PER_ELEMENT);
  return new (array.constructor as new (length: number) => T)(length);
}

export function bytesOf(array: TypedArray): Uint8Array {
  return new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
}

/** A copy with room for at least `length` elements. Doubling keeps appends cheap. */
export function grown<T extends TypedArray>(array: T, length: number): T {
  const larger = allocateLike(array, Math.max(length, array.length * 2));
  bytesOf(larger).set(bytesOf(array));
  return larger;
}

/** A buffer of its own, not zeroed: the caller must write every byte. */
export function unfilledBytes(length: number): Uint8Array {
  needMemory(length);
  return new Uint8Array(Buffer.allocUnsafeSlow(length).buffer);
}

/** In a buffer of its own, which can be transferred. `Buffer.concat` may give a part of a pooled one. */
export function concatenate(pieces: readonly Uint8Array[]): Uint8Array {
  const joined = unfilledBytes(pieces.reduce((sum, piece) => sum + piece.length, 0));
  let at = 0;
  for (const piece of pieces) {
    joined.set(piece, at);
    at += piece.length;
  }
  return joined;
}

/** The values as 32-bit words, lowest first, so that 64-bit ones can be handled without making bigints. */
export function wordsOf(values: FixedValues): Int32Array {
  return new Int32Array(values.buffer, values.byteOffset, values.byteLength >>> 2);
}

export function bytesPerRow(column: FixedColumn): number {
  return column.type.kind === 'decimal' ? 16 : column.values.BYTES_PER_ELEMENT;
}

/** The bytes that the column's rows occupy, spare room aside. */
export function columnByteLength(column: Column): number {
  const { length } = column;
  const validity = column.validity ? bitmapBytes(length) : 0;
  switch (column.layout) {
    case 'fixed':
      return validity + length * bytesPerRow(column);
    case 'bits':
      return validity + bitmapBytes(length);
    case 'bytes':
      return validity + 4 * length + column.offsets[length]!;
    case 'struct':
      return column.children.reduce((sum, child) => sum + columnByteLength(child), validity);
    case 'list':
      return validity + 4 * length + columnByteLength(column.elements);
    case 'map':
      return validity + 4 * length + columnByteLength(column.keys) + columnByteLength(column.values);
  }
}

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
