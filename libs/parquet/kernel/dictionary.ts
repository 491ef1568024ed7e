/**
 * Numbers a leaf's distinct values, for as long as they repeat often enough to be worth it. Both functions store each
 * row's index, and return the dictionary's size: 0 if it is given up.
 */
import { INDEX_BYTES, MAX_DICTIONARY_SIZE, NUMBER_BYTES } from '../src/write/kernel/contract';
import { indexAt, numberAt, setIndex, setNumber } from './arrays';

/** Of any first values, a tenth or more must be repeats, once there are this many distinct ones. */
const TRIAL_SIZE: u32 = 256;
const MAX_STRING_BYTES: u32 = 256 << 10;
/** Values made to collide cost no more than this many comparisons each. */
const MAX_PROBES: u32 = 64;
const EMPTY: u32 = 0xffff;
const MULTIPLIER: u64 = 0x9e3779b97f4a7c15;

/** Where each distinct value is first met. */
export const DICTIONARY_ROWS: usize = memory.data(INDEX_BYTES * MAX_DICTIONARY_SIZE, 8);
/** An open-addressed table of indexes, by the highest bits of their hashes. It is never more than half full. */
const SLOTS = memory.data(NUMBER_BYTES * 2 * MAX_DICTIONARY_SIZE, 8);
/** Each distinct value's first and last eight bytes, and a string's length and address. */
const KEY_BYTES: u32 = 24;
const KEYS = memory.data(KEY_BYTES * MAX_DICTIONARY_SIZE, 8);

/** Uses no more slots than so many values need. Returns how far to shift a hash. */
function clearSlots(count: u32): u32 {
  const shift = clz(2 * min<u32>(count, MAX_DICTIONARY_SIZE) - 1);
  memory.fill(SLOTS, 0xff, NUMBER_BYTES << (32 - shift));
  return shift;
}

function areMostlyDistinct(size: u32, seen: u32): bool {
  return <u64>size * 10 > <u64>seen * 9;
}

function isFull(size: u32, seen: u32): bool {
  return size === MAX_DICTIONARY_SIZE || (size >= TRIAL_SIZE && areMostlyDistinct(size, seen));
}

function mix(hash: u64, word: u64): u64 {
  return (rotl<u64>(hash, 32) ^ word) * MULTIPLIER;
}

function slotOf(hash: u64, probe: u32, shift: u32): u32 {
  return ((<u32>(hash >> 32) >> shift) + probe) & (u32.MAX_VALUE >> shift);
}

/** Each value is the first `width` bytes, four or eight, of a row's `stride`. */
export function indexWords(
  indexes: usize,
  values: usize,
  stride: u32,
  width: u32,
  rows: usize,
  count: u32,
): u32 {
  const shift = clearSlots(count);
  const mask = u64.MAX_VALUE >> (64 - 8 * width);
  let size: u32 = 0;
  for (let i: u32 = 0; i < count; i++) {
    const word = load<u64>(values + indexAt(rows, i) * stride) & mask;
    const hash = mix(mix(0, word), 0);
    let index = EMPTY;
    for (let probe: u32 = 0; ; probe++) {
      index = numberAt(SLOTS, slotOf(hash, probe, shift));
      if (index !== EMPTY && load<u64>(KEYS + KEY_BYTES * index) === word) break;
      if (probe === MAX_PROBES) return 0;
      if (index !== EMPTY) continue;
      if (isFull(size, i)) return 0;
      index = size++;
      setNumber(SLOTS, slotOf(hash, probe, shift), index);
      setIndex(DICTIONARY_ROWS, index, indexAt(rows, i));
      store<u64>(KEYS + KEY_BYTES * index, word);
      break;
    }
    setNumber(indexes, i, index);
  }
  return areMostlyDistinct(size, count) ? 0 : size;
}

export function indexStrings(indexes: usize, bytes: usize, offsets: usize, rows: usize, count: u32): u32 {
  const shift = clearSlots(count);
  let size: u32 = 0;
  let byteCount: u32 = 0;
  for (let i: u32 = 0; i < count; i++) {
    const row = indexAt(rows, i);
    const start = bytes + indexAt(offsets, row);
    const length = indexAt(offsets, row + 1) - indexAt(offsets, row);
    // Masks, since the processor cannot predict a branch on the length. The last word may overlap the one before it.
    const ifLong: u64 = 0 - u64(length >= 8);
    const head = load<u64>(start) & (ifLong | (((<u64>1) << (8 * length)) - 1));
    const tail = load<u64>(start + length - 8) & ifLong;
    let hash = mix(mix(length, head), tail);
    for (let done: u32 = 8; done + 8 < length; done += 8) hash = mix(hash, load<u64>(start + done));
    let index = EMPTY;
    for (let probe: u32 = 0; ; probe++) {
      index = numberAt(SLOTS, slotOf(hash, probe, shift));
      if (index !== EMPTY && load<u32>(KEYS + KEY_BYTES * index, 16) === length) {
        const key = KEYS + KEY_BYTES * index;
        const known = load<usize>(key, 20);
        let differences = (load<u64>(key) ^ head) | (load<u64>(key, 8) ^ tail);
        for (let done: u32 = 8; done + 8 < length; done += 8)
          differences |= load<u64>(known + done) ^ load<u64>(start + done);
        if (differences === 0) break;
      }
      if (probe === MAX_PROBES) return 0;
      if (index !== EMPTY) continue;
      byteCount += length;
      if (byteCount > MAX_STRING_BYTES || isFull(size, i)) return 0;
      index = size++;
      setNumber(SLOTS, slotOf(hash, probe, shift), index);
      setIndex(DICTIONARY_ROWS, index, row);
      const key = KEYS + KEY_BYTES * index;
      store<u64>(key, head);
      store<u64>(key, tail, 8);
      store<u32>(key, length, 16);
      store<usize>(key, start, 20);
      break;
    }
    setNumber(indexes, i, index);
  }
  return areMostlyDistinct(size, count) ? 0 : size;
}
