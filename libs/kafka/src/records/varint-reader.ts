/** Reads the zigzag varints that records are made of. Past the end it reads zeros: callers check `at`. */
export class VarintReader {
  constructor(
    readonly bytes: Uint8Array,
    public at: number,
  ) {}

  int32(): number {
    let zigzag = 0;
    for (let shift = 0; shift < 35; shift += 7) {
      const byte = this.bytes[this.at++] ?? 0;
      zigzag |= (byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }

  /** Exact up to 2^52, which as milliseconds is beyond any timestamp that a table can hold. */
  int64(): number {
    const isNegative = ((this.bytes[this.at] ?? 0) & 1) === 1;
    let zigzag = 0;
    for (let weight = 1; weight < 2 ** 70; weight *= 128) {
      const byte = this.bytes[this.at++] ?? 0;
      zigzag += (byte & 0x7f) * weight;
      if (byte < 0x80) break;
    }
    return isNegative ? -(zigzag + 1) / 2 : zigzag / 2;
  }

  /** A length and that many bytes; a negative length is null. */
  lengthPrefixed(): Uint8Array | null {
    const length = this.int32();
    if (length < 0) return null;
    this.at += length;
    return this.bytes.subarray(this.at - length, this.at);
  }
}
