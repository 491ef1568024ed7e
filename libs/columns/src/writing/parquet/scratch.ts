/** Short-lived lists of integers, cut from one buffer: fresh arrays would pile up until a garbage collection. */
export class Scratch {
  private buffer = new Int32Array(1024);
  private used = 0;

  /** Its content is whatever was there before. */
  take(length: number): Int32Array {
    const end = this.used + length;
    // Lists already taken stay in the old buffer.
    if (end > this.buffer.length) this.buffer = new Int32Array(Math.max(end, 2 * this.buffer.length));
    this.used = end;
    return this.buffer.subarray(end - length, end);
  }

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
