interface Entry<T> {
  readonly key: Uint8Array;
  readonly value: T;
  next: Entry<T> | undefined;
}

/** FNV-1a. */
export function hashBytes(bytes: Uint8Array, start: number, end: number): number {
  let hash = 0x811c9dc5 | 0;
  for (let at = start; at < end; at++) hash = Math.imul(hash ^ bytes[at]!, 0x01000193);
  return (hash ^ (hash >>> 15)) & 0x3fffffff;
}

/** A map that is looked up by a range of bytes, so the hot path makes no string for a key. */
export class ByteKeyMap<T> {
  size = 0;
  private buckets = new Array<Entry<T> | undefined>(16).fill(undefined);

  get(bytes: Uint8Array, start: number, end: number): T | undefined {
    const length = end - start;
    let entry = this.buckets[hashBytes(bytes, start, end) & (this.buckets.length - 1)];
    for (; entry !== undefined; entry = entry.next) {
      const { key } = entry;
      if (key.length !== length) continue;
      let same = 0;
      while (same < length && key[same] === bytes[start + same]) same++;
      if (same === length) return entry.value;
    }
    return undefined;
  }

  /** The key must be new. It is copied. */
  add(bytes: Uint8Array, start: number, end: number, value: T): void {
    if (++this.size * 2 > this.buckets.length) this.grow();
    this.link({ key: new Uint8Array(bytes.subarray(start, end)), value, next: undefined });
  }

  private link(entry: Entry<T>): void {
    const bucket = hashBytes(entry.key, 0, entry.key.length) & (this.buckets.length - 1);
    entry.next = this.buckets[bucket];
    this.buckets[bucket] = entry;
  }

  private grow(): void {
    const old = this.buckets;
    this.buckets = new Array<Entry<T> | undefined>(old.length * 2).fill(undefined);
    for (let entry of old) {
      while (entry !== undefined) {
        const { next } = entry;
        this.link(entry);
        entry = next;
      }
    }
  }
}
