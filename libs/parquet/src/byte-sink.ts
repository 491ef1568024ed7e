import { grown, releaseBuffer } from '@weir/columns';

/** Only an outsize record needs more, and its memory must not stay taken. */
const MAX_KEPT_BYTES = 12 << 20;

/** Bytes written one after another into a buffer that is used again. */
export class ByteSink {
  length = 0;
  bytes: Uint8Array = new Uint8Array(1024);

  /** Valid until the next write. */
  get content(): Uint8Array {
    return this.bytes.subarray(0, this.length);
  }

  clear(): void {
    this.length = 0;
    if (this.bytes.length <= MAX_KEPT_BYTES) return;
    releaseBuffer(this.bytes.buffer);
    this.bytes = new Uint8Array(1024);
  }

  private reserve(byteCount: number): void {
    if (this.length + byteCount <= this.bytes.length) return;
    this.bytes = grown(this.bytes, this.length + byteCount);
  }

  write(bytes: Uint8Array): void {
    this.reserve(bytes.length);
    this.bytes.set(bytes, this.length);
    this.length += bytes.length;
  }

  writeByte(byte: number): void {
    this.reserve(1);
    this.bytes[this.length++] = byte;
  }

  /** Seven bits a byte, lowest first. */
  writeVarint(value: number): void {
    let rest = value;
    for (; rest >= 128; rest = Math.floor(rest / 128)) this.writeByte(rest | 128);
    this.writeByte(rest);
  }
}
