/** A set of one partition's offsets at one bit each, so that a billion rows take 125 MB. */
import type { OffsetSpan } from '@weir/kafka';

const PAGE_SHIFT = 16n;
const PAGE_OFFSETS = 1 << Number(PAGE_SHIFT);

export class OffsetSet {
  private readonly pages: Map<bigint, Uint8Array> = new Map();

  /** From the first offset to the last. Undefined if there is none. */
  get span(): OffsetSpan | undefined {
    let firstOffset: bigint | undefined;
    let lastOffset = 0n;
    for (lastOffset of this) firstOffset ??= lastOffset;
    return firstOffset === undefined ? undefined : { firstOffset, lastOffset };
  }

  /** False if it was already there. */
  add(offset: bigint): boolean {
    const pageNumber = offset >> PAGE_SHIFT;
    if (!this.pages.has(pageNumber)) this.pages.set(pageNumber, new Uint8Array(PAGE_OFFSETS / 8));
    const page = this.pages.get(pageNumber)!;
    const bit = bitOf(offset);
    const isNew = (page[bit >> 3]! & (1 << (bit & 7))) === 0;
    page[bit >> 3]! |= 1 << (bit & 7);
    return isNew;
  }

  has(offset: bigint): boolean {
    const page = this.pages.get(offset >> PAGE_SHIFT);
    const bit = bitOf(offset);
    return page !== undefined && (page[bit >> 3]! & (1 << (bit & 7))) !== 0;
  }

  /** False if it was not there. */
  delete(offset: bigint): boolean {
    const page = this.pages.get(offset >> PAGE_SHIFT);
    const bit = bitOf(offset);
    if (page === undefined || (page[bit >> 3]! & (1 << (bit & 7))) === 0) return false;
    page[bit >> 3]! &= ~(1 << (bit & 7));
    return true;
  }

  /** In ascending order. */
  *[Symbol.iterator](): Generator<bigint> {
    for (const [pageNumber, page] of [...this.pages].sort(([a], [b]) => (a < b ? -1 : 1))) {
      for (let byte = 0; byte < page.length; byte++) {
        for (let bit = 0; page[byte]! >> bit !== 0; bit++) {
          if ((page[byte]! >> bit) & 1) yield (pageNumber << PAGE_SHIFT) + BigInt(byte * 8 + bit);
        }
      }
    }
  }
}

function bitOf(offset: bigint): number {
  return Number(BigInt.asUintN(Number(PAGE_SHIFT), offset));
}
