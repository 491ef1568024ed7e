/**
 * Tells that a row group has none of a batch's keys, where bounds cannot: keys such as UUIDs have no order. It takes
 * five bytes a row. It never denies a key that was added, and admits another about once in a hundred million.
 */
import type { Column } from '@weir/columns';
import { hashKeys } from './key-table.ts';

const SLOTS_PER_ROW = 1.25;
const FREE = 0;
const SEEDS = { place: 0x2545f491, mark: 0x6c8e9cf5 } as const;

/** Two hashes of each key: one says where to look, and the other what to look for. */
export interface Fingerprints {
  readonly places: Int32Array;
  readonly marks: Int32Array;
}

export function fingerprintsOf(columns: readonly Column[], length: number): Fingerprints {
  const [places, marks] = [new Int32Array(length), new Int32Array(length)];
  hashKeys(columns, places, SEEDS.place);
  hashKeys(columns, marks, SEEDS.mark);
  return { places, marks };
}

export class KeyFilter {
  private readonly slots: Int32Array;
  private addedRows = 0;

  static sizeBytes(rowCount: number): number {
    return Int32Array.BYTES_PER_ELEMENT * (Math.floor(rowCount * SLOTS_PER_ROW) + 1);
  }

  constructor(private readonly rowCount: number) {
    this.slots = new Int32Array(new ArrayBuffer(KeyFilter.sizeBytes(rowCount)));
  }

  get isComplete(): boolean {
    return this.addedRows === this.rowCount;
  }

  /** The group's rows from `start` on, in order. After a search that failed, the next one begins again at 0. */
  add({ places, marks }: Fingerprints, start: number): void {
    const end = start + places.length;
    if (end > this.rowCount) throw new Error('A row group has more rows than it says');
    for (let row = 0; row < places.length; row++) {
      const mark = marks[row]! | 1;
      this.slots[this.slotOf(places[row]!, mark)] = mark;
    }
    this.addedRows = Math.max(this.addedRows, end);
  }

  /** True until every row has been added. */
  mayHaveAny({ places, marks }: Fingerprints): boolean {
    if (!this.isComplete) return true;
    for (let row = 0; row < places.length; row++)
      if (this.slots[this.slotOf(places[row]!, marks[row]! | 1)] !== FREE) return true;
    return false;
  }

  /** The slot that holds the mark, or the free one where it belongs. */
  private slotOf(place: number, mark: number): number {
    const { slots } = this;
    let slot = (place >>> 1) % slots.length;
    while (slots[slot] !== FREE && slots[slot] !== mark) slot = slot + 1 === slots.length ? 0 : slot + 1;
    return slot;
  }
}
