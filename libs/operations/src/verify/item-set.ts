/** A set of items of one partition's records: four bytes for a record of up to 32, and beyond that a bit for each. */
const PAGE_SHIFT = 12n;
const PAGE_OFFSETS = 1 << Number(PAGE_SHIFT);

export class ItemSet {
  private readonly pages: Map<bigint, Uint32Array> = new Map();
  /** By offset: all its words, if it has an item beyond the first. */
  private readonly large: Map<bigint, Uint32Array> = new Map();

  get isEmpty(): boolean {
    return this.pages.size === 0;
  }

  /** False if it was already there. */
  add(offset: bigint, item: number): boolean {
    if (!this.pages.has(offset >> PAGE_SHIFT))
      this.pages.set(offset >> PAGE_SHIFT, new Uint32Array(PAGE_OFFSETS));
    let words = this.wordsOf(offset)!;
    if (item >>> 5 >= words.length) {
      const grown = new Uint32Array(2 * (item >>> 5));
      grown.set(words);
      words = grown;
      this.large.set(offset, words);
    }
    const isNew = (words[item >>> 5]! & (1 << item)) === 0;
    words[item >>> 5]! |= 1 << item;
    return isNew;
  }

  has(offset: bigint, item: number): boolean {
    return ((this.wordsOf(offset)?.[item >>> 5] ?? 0) & (1 << item)) !== 0;
  }

  hasAny(offset: bigint): boolean {
    return this.large.has(offset) || (this.wordsOf(offset)?.[0] ?? 0) !== 0;
  }

  /** In ascending order. */
  of(offset: bigint): number[] {
    const items: number[] = [];
    for (const [at, word] of this.wordsOf(offset)?.entries() ?? [])
      for (let bit = 0; bit < 32 && word >>> bit !== 0; bit++)
        if ((word >>> bit) & 1) items.push(32 * at + bit);
    return items;
  }

  private wordsOf(offset: bigint): Uint32Array | undefined {
    const at = Number(BigInt.asUintN(Number(PAGE_SHIFT), offset));
    return this.large.get(offset) ?? this.pages.get(offset >> PAGE_SHIFT)?.subarray(at, at + 1);
  }
}
