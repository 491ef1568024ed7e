/** Numbers a leaf's distinct values, for as long as they repeat often enough to be worth it. */
import type { Scratch } from '@weir/columns';
import type { Strings, Values, Words } from './encodings.ts';

export interface Dictionary {
  /** Where each distinct value is first met. */
  readonly rows: Int32Array;
  /** For each value, its place among those. */
  readonly indexes: Int32Array;
}

/** Of any first values, a tenth or more must be repeats, once there are this many distinct ones. */
const TRIAL_SIZE = 256;
const MAX_DISTINCT_SHARE = 0.9;
const MAX_SIZE = 1 << 15;
const MAX_STRING_BYTES = 256 << 10;
/** Values made to collide cost no more than this many comparisons each. */
const MAX_PROBES = 64;
const EMPTY = -1;
const MULTIPLIER = 0x9e3779b1 | 0;

/** An open-addressed table of indexes, by the highest bits of their hashes. It is never more than half full. */
class Distinct {
  size = 0;
  shift = 0;
  readonly slots = new Int32Array(2 * MAX_SIZE);
  readonly hashes = new Int32Array(MAX_SIZE);
  readonly rows = new Int32Array(MAX_SIZE);

  /** Uses no more slots than so many values need. */
  clear(valueCount: number): void {
    this.size = 0;
    this.shift = Math.clz32(2 * Math.min(valueCount, MAX_SIZE) - 1);
    this.slots.fill(EMPTY, 0, 2 ** (32 - this.shift));
  }

  /** False if the dictionary should be given up. `seen` values came before this one. */
  add(slot: number, hash: number, row: number, seen: number): boolean {
    const { size } = this;
    if (size === MAX_SIZE || (size >= TRIAL_SIZE && size > seen * MAX_DISTINCT_SHARE)) return false;
    this.slots[slot] = size;
    this.hashes[size] = hash;
    this.rows[size] = row;
    this.size++;
    return true;
  }
}

const distinct = new Distinct();

/** Valid until the next call. */
export function dictionaryOf(values: Values, rows: Int32Array, scratch: Scratch): Dictionary | undefined {
  if (rows.length === 0 || (values.kind !== 'words' && values.kind !== 'strings')) return undefined;
  distinct.clear(rows.length);
  const indexes = scratch.take(rows.length);
  const isComplete =
    values.kind === 'words' ? indexWords(values, rows, indexes) : indexStrings(values, rows, indexes);
  if (!isComplete || distinct.size > rows.length * MAX_DISTINCT_SHARE) return undefined;
  return { rows: distinct.rows.subarray(0, distinct.size), indexes };
}

function indexWords(values: Words, rows: Int32Array, indexes: Int32Array): boolean {
  const { words, wordsPerRow } = values;
  const { slots, shift, rows: firstRows } = distinct;
  // A value of one word is read as that word twice.
  const toHigh = values.wordsPerValue - 1;
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i]!;
    const low = words[row * wordsPerRow]!;
    const high = words[row * wordsPerRow + toHigh]!;
    const hash = mix(mix(0, low), high);
    for (let probe = 0; ; probe++) {
      const slot = ((hash >>> shift) + probe) & (-1 >>> shift);
      if (probe === MAX_PROBES || (slots[slot] === EMPTY && !distinct.add(slot, hash, row, i))) return false;
      const index = slots[slot]!;
      const known = firstRows[index]! * wordsPerRow;
      if (words[known] !== low || words[known + toHigh] !== high) continue;
      indexes[i] = index;
      break;
    }
  }
  return true;
}

function indexStrings(values: Strings, rows: Int32Array, indexes: Int32Array): boolean {
  const { view, offsets } = values;
  const { slots, shift, hashes, rows: firstRows } = distinct;
  let byteCount = 0;
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i]!;
    const start = offsets[row]!;
    const length = offsets[row + 1]! - start;
    const hash = hashString(view, start, length);
    for (let probe = 0; ; probe++) {
      if (probe === MAX_PROBES) return false;
      const slot = ((hash >>> shift) + probe) & (-1 >>> shift);
      if (slots[slot] === EMPTY) {
        byteCount += length;
        if (byteCount > MAX_STRING_BYTES || !distinct.add(slot, hash, row, i)) return false;
      }
      const index = slots[slot]!;
      const knownStart = offsets[firstRows[index]!]!;
      if (hashes[index] !== hash || offsets[firstRows[index]! + 1]! - knownStart !== length) continue;
      if (!areEqual(view, start, knownStart, length)) continue;
      indexes[i] = index;
      break;
    }
  }
  return true;
}

function mix(hash: number, word: number): number {
  return Math.imul(((hash << 13) | (hash >>> 19)) ^ word, MULTIPLIER);
}

/** The last word may overlap the one before it. */
function hashString(view: DataView, start: number, length: number): number {
  if (length < 4) return mix(length, shortWord(view, start, length));
  const last = start + length - 4;
  let hash = mix(mix(length, view.getInt32(start, true)), view.getInt32(last, true));
  for (let at = start + 4; at < last; at += 4) hash = mix(hash, view.getInt32(at, true));
  return hash;
}

function areEqual(view: DataView, a: number, b: number, length: number): boolean {
  if (length < 4) return shortWord(view, a, length) === shortWord(view, b, length);
  const last = length - 4;
  let differences = view.getInt32(a, true) ^ view.getInt32(b, true);
  differences |= view.getInt32(a + last, true) ^ view.getInt32(b + last, true);
  for (let at = 4; at < last; at += 4)
    differences |= view.getInt32(a + at, true) ^ view.getInt32(b + at, true);
  return differences === 0;
}

/** The first, middle and last bytes are all that three or fewer have. */
function shortWord(view: DataView, start: number, length: number): number {
  if (length === 0) return 0;
  const middle = view.getUint8(start + (length >>> 1));
  return view.getUint8(start) | (middle << 8) | (view.getUint8(start + length - 1) << 16);
}
