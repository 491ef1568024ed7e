import { allocateLike, type TypedArray } from './buffers.ts';

/** Only an outsize record needs longer arrays, and its memory must not stay taken. */
const MAX_KEPT_LENGTH = 1 << 20;

/** Short-lived arrays, cut from one buffer. Fresh ones would miss the CPU's cache, and pile up as garbage. */
export class Scratch {
  private buffer = new Int32Array(1024);
  private used = 0;

  /** Its content is whatever was there before. */
  take(length: number): Int32Array {
    if (length > MAX_KEPT_LENGTH) return allocateLike(this.buffer, length);
    // An even number, so that any kind of array may follow.
    const start = this.used;
    const end = start + length + (length & 1);
    // Arrays already taken stay in the old buffer.
    if (end > this.buffer.length)
      this.buffer = allocateLike(this.buffer, Math.max(end, 2 * this.buffer.length));
    this.used = end;
    return this.buffer.subarray(start, start + length);
  }

  /** As `allocateLike`. */
  readonly allocateLike = <T extends TypedArray>(array: T, length: number): T => {
    const { buffer, byteOffset } = this.take(Math.ceil((length * array.BYTES_PER_ELEMENT) / 4)).fill(0);
    const Kind = array.constructor as new (buffer: ArrayBufferLike, offset: number, length: number) => T;
    return new Kind(buffer, byteOffset, length);
  };

  /** What `work` takes is valid until it returns. */
  during(work: () => void): void {
    const { used } = this;
    try {
      work();
    } finally {
      this.used = used;
    }
  }
}
