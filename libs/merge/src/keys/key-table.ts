/** A hash table over key columns. It makes no object for a key, and confirms each match on the values. */
import { bitAt, type Column, isNullAt, wordsOf } from '@weir/columns';

export const NO_ROW = -1;
/** Few stored keys match, and a filter this sparse turns the rest away without a look into the table. */
const FILTER_BITS_PER_KEY = 32;
const MAX_FILTER_BITS = 1 << 27;

/** V8 optimises a function between calls, so long columns are hashed in blocks. */
const BLOCK_ROWS = 4096;

type Units = Uint8Array | Int8Array | Int16Array | Int32Array;

function mix(hash: number, word: number): number {
  const mixed = Math.imul(hash ^ word, 0x9e3779b1);
  return mixed ^ (mixed >>> 15);
}

function mixBytes(hash: number, view: DataView, start: number, end: number): number {
  let mixed = hash;
  let at = start;
  for (; at + 4 <= end; at += 4) mixed = mix(mixed, view.getInt32(at, true));
  for (; at < end; at++) mixed = mix(mixed, view.getUint8(at));
  return mix(mixed, end - start);
}

/** The values as numbers that are equal exactly when the values are, and how many of them make a row. */
function unitsOf(column: Column): { units: Units; width: number } {
  if (column.layout === 'bits') {
    return {
      units: Uint8Array.from({ length: column.length }, (_, row) => Number(bitAt(column.bits, row))),
      width: 1,
    };
  }
  if (column.layout !== 'fixed') throw new Error(`A ${column.type.kind} cannot be a key`);
  const { values } = column;
  if (values instanceof Int8Array || values instanceof Int16Array) return { units: values, width: 1 };
  return { units: wordsOf(values), width: column.type.kind === 'decimal' ? 4 : values.BYTES_PER_ELEMENT / 4 };
}

/** Equal keys get equal hashes. */
export function hashKeys(columns: readonly Column[], hashes: Int32Array, seed: number = 0): void {
  hashes.fill(seed);
  for (const column of columns) {
    if (column.layout === 'bytes') {
      const { bytes, offsets } = column;
      const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
      for (let row = 0; row < hashes.length; row++)
        hashes[row] = mixBytes(hashes[row]!, view, offsets[row]!, offsets[row + 1]!);
      continue;
    }
    const { units, width } = unitsOf(column);
    for (let first = 0; first < hashes.length; first += BLOCK_ROWS)
      hashUnits(units.subarray(first * width), width, hashes.subarray(first, first + BLOCK_ROWS));
  }
}

function hashUnits(units: Units, width: number, hashes: Int32Array): void {
  const { length } = hashes;
  if (width === 2) {
    for (let row = 0; row < length; row++)
      hashes[row] = mix(mix(hashes[row]!, units[2 * row]!), units[2 * row + 1]!);
    return;
  }
  for (let unit = 0; unit < width; unit++) {
    for (let row = 0; row < length; row++) hashes[row] = mix(hashes[row]!, units[row * width + unit]!);
  }
}

function isSameValue(a: Column, rowOfA: number, b: Column, rowOfB: number): boolean {
  if (isNullAt(a, rowOfA) || isNullAt(b, rowOfB)) return false;
  if (a.layout === 'bits' && b.layout === 'bits') return bitAt(a.bits, rowOfA) === bitAt(b.bits, rowOfB);
  if (a.layout === 'fixed' && b.layout === 'fixed') {
    if (a.type.kind !== 'decimal') return a.values[rowOfA] === b.values[rowOfB];
    return (
      a.values[2 * rowOfA] === b.values[2 * rowOfB] && a.values[2 * rowOfA + 1] === b.values[2 * rowOfB + 1]
    );
  }
  if (a.layout !== 'bytes' || b.layout !== 'bytes') throw new Error('Key columns differ in type');
  const startOfA = a.offsets[rowOfA]!;
  const startOfB = b.offsets[rowOfB]!;
  const length = a.offsets[rowOfA + 1]! - startOfA;
  if (length !== b.offsets[rowOfB + 1]! - startOfB) return false;
  for (let i = 0; i < length; i++) if (a.bytes[startOfA + i] !== b.bytes[startOfB + i]) return false;
  return true;
}

/** The first row from `start` on whose bit is set, or the end. V8 compiles this loop better alone. */
function nextAdmitted(filter: Int32Array, hashes: Int32Array, start: number): number {
  const mask = filter.length - 1;
  const { length } = hashes;
  for (let row = start; row < length; row++) {
    const hash = hashes[row]!;
    if ((filter[(hash >>> 5) & mask]! & (1 << (hash & 31))) !== 0) return row;
  }
  return length;
}

function powerOfTwoFrom(least: number): number {
  return 2 ** Math.ceil(Math.log2(Math.max(least, 64)));
}

/** A key is known by the first row that has it. */
export class KeyTable {
  /** The key of each row. */
  readonly keyOfRow: Int32Array;
  private readonly hashes: Int32Array;
  private readonly slots: Int32Array;
  private readonly filter: Int32Array;
  private probeHashes = new Int32Array(0);

  constructor(
    private readonly columns: readonly Column[],
    length: number,
  ) {
    this.keyOfRow = new Int32Array(length);
    this.hashes = new Int32Array(length);
    this.slots = new Int32Array(powerOfTwoFrom(2 * length)).fill(NO_ROW);
    this.filter = new Int32Array(
      Math.min(powerOfTwoFrom(FILTER_BITS_PER_KEY * length), MAX_FILTER_BITS) / 32,
    );
    hashKeys(columns, this.hashes);
    for (let row = 0; row < length; row++) {
      const hash = this.hashes[row]!;
      const slot = this.slotOf(hash, columns, row);
      if (this.slots[slot] === NO_ROW) this.slots[slot] = row;
      this.keyOfRow[row] = this.slots[slot]!;
      this.filter[(hash >>> 5) & (this.filter.length - 1)]! |= 1 << (hash & 31);
    }
  }

  /** Reports, in order, each of some other rows whose key is in the table. A null matches nothing. */
  probe(columns: readonly Column[], length: number, onMatch: (row: number, key: number) => void): void {
    if (this.probeHashes.length < length) this.probeHashes = new Int32Array(length);
    const hashes = this.probeHashes.subarray(0, length);
    hashKeys(columns, hashes);
    const { filter } = this;
    for (
      let row = nextAdmitted(filter, hashes, 0);
      row < length;
      row = nextAdmitted(filter, hashes, row + 1)
    ) {
      const key = this.slots[this.slotOf(hashes[row]!, columns, row)]!;
      if (key !== NO_ROW) onMatch(row, key);
    }
  }

  /** The slot that holds the row's key, or the free one where it belongs. */
  private slotOf(hash: number, columns: readonly Column[], row: number): number {
    const mask = this.slots.length - 1;
    for (let slot = hash & mask; ; slot = (slot + 1) & mask) {
      const key = this.slots[slot]!;
      if (key === NO_ROW || (this.hashes[key] === hash && this.isKeyOf(key, columns, row))) return slot;
    }
  }

  private isKeyOf(key: number, columns: readonly Column[], row: number): boolean {
    for (let i = 0; i < columns.length; i++)
      if (!isSameValue(this.columns[i]!, key, columns[i]!, row)) return false;
    return true;
  }
}
