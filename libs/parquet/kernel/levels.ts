/** Makes a leaf's levels, and encodes levels and dictionary indexes: runs of one number, and groups packed into few bits. */
import { NUMBER_BYTES, PRESENT } from '../src/write/kernel/contract';
import { bitAt, indexAt, numberAt, setIndex, setNumber } from './arrays';

/** So many bits are in one word, whichever bit of a byte they start at. */
const STRETCH: u32 = 56;
/** Spreads a number over the four places of a word. */
const FOUR_TIMES: u64 = 0x0001000100010001;
const GROUP: u32 = 8;
/** So that the header of a packed stretch is one byte. */
const MAX_PACKED: u32 = 63 * GROUP;
const LAST_GROUP = memory.data(GROUP * NUMBER_BYTES, 8);

/** 0, 1, 2 and so on. */
export function count(indexes: usize, length: u32): void {
  for (let i: u32 = 0; i < length; i++) setIndex(indexes, i, i);
}

/** The bytes or elements of these rows. */
export function spanOf(offsets: usize, rows: usize, rowCount: u32): u32 {
  if (rowCount === 0) return 0;
  const first = indexAt(rows, 0);
  if (indexAt(rows, rowCount - 1) - first === rowCount - 1)
    return indexAt(offsets, first + rowCount) - indexAt(offsets, first);
  let span: u32 = 0;
  for (let i: u32 = 0; i < rowCount; i++)
    span += indexAt(offsets, indexAt(rows, i) + 1) - indexAt(offsets, indexAt(rows, i));
  return span;
}

/** Copies the rows that are not null, and their places. Returns their number. */
export function keepValid(
  validity: usize,
  rows: usize,
  places: usize,
  rowCount: u32,
  keptRows: usize,
  keptPlaces: usize,
): u32 {
  let kept: u32 = 0;
  for (let start: u32 = 0; start < rowCount; start += STRETCH) {
    const length = min(STRETCH, rowCount - start);
    for (let bits = bitsOf(validity, rows, start, length); bits !== 0; bits &= bits - 1, kept++) {
      const i = start + <u32>ctz(bits);
      setIndex(keptRows, kept, indexAt(rows, i));
      setIndex(keptPlaces, kept, indexAt(places, i));
    }
  }
  return kept;
}

/** Neighbouring rows are read at once, so a sparse column costs by its values. */
function bitsOf(validity: usize, rows: usize, start: u32, length: u32): u64 {
  const first = indexAt(rows, start);
  if (indexAt(rows, start + length - 1) - first === length - 1)
    return (load<u64>(validity + (first >> 3)) >> (first & 7)) & (((<u64>1) << length) - 1);
  let bits: u64 = 0;
  for (let i: u32 = 0; i < length; i++) bits |= (<u64>bitAt(validity, indexAt(rows, start + i))) << i;
  return bits;
}

/** The entries at `places` were present in `before`. Those that are not among the kept ones get `level`. */
export function markNulls(
  definitions: usize,
  before: usize,
  entryCount: u32,
  places: usize,
  placeCount: u32,
  keptPlaces: usize,
  keptCount: u32,
  level: u32,
): void {
  if (placeCount === entryCount) {
    for (let i: u32 = 0; i < entryCount; i += 4)
      store<u64>(definitions + NUMBER_BYTES * i, FOUR_TIMES * level);
  } else {
    memory.copy(definitions, before, NUMBER_BYTES * entryCount);
    for (let i: u32 = 0; i < placeCount; i++) setNumber(definitions, indexAt(places, i), level);
  }
  for (let i: u32 = 0; i < keptCount; i++) setNumber(definitions, indexAt(keptPlaces, i), PRESENT);
}

/**
 * Each list that is present becomes an entry for each of its elements, or one that says it is empty. Outer levels at
 * address 0 are all `PRESENT`, or all 0. Returns the number of entries.
 */
export function expandLists(
  offsets: usize,
  outerRows: usize,
  outerDefinitions: usize,
  outerRepetitions: usize,
  outerCount: u32,
  emptyLevel: u32,
  repeatLevel: u32,
  definitions: usize,
  repetitions: usize,
  rows: usize,
  places: usize,
): u32 {
  let entry: u32 = 0;
  let elementCount: u32 = 0;
  let next: u32 = 0;
  for (let outer: u32 = 0; outer < outerCount; outer++) {
    const level: u32 = outerDefinitions ? numberAt(outerDefinitions, outer) : PRESENT;
    const repetition = outerRepetitions ? numberAt(outerRepetitions, outer) : 0;
    const first = entry;
    setNumber(definitions, first, min(level, emptyLevel));
    if (level === PRESENT) {
      const row = indexAt(outerRows, next++);
      for (let element = indexAt(offsets, row); element < indexAt(offsets, row + 1); element++) {
        setIndex(rows, elementCount, element);
        setIndex(places, elementCount++, entry);
        setNumber(definitions, entry, PRESENT);
        setNumber(repetitions, entry++, repeatLevel);
      }
    }
    setNumber(repetitions, first, repetition);
    entry = max(entry, first + 1);
  }
  return entry;
}

/** A number above `greatest` stands for it, and so do all if they are at address 0. Returns the bytes written. */
export function writeRuns(target: usize, numbers: usize, length: u32, greatest: u32, bitWidth: u32): usize {
  if (!numbers) return writeRun(target, greatest, length, bitWidth) - target;
  let out = target;
  let packedFrom: u32 = 0;
  let at: u32 = 0;
  while (at + GROUP <= length) {
    const first = numberAt(numbers, at);
    const word = FOUR_TIMES * first;
    const group = numbers + NUMBER_BYTES * at;
    if (((load<u64>(group) ^ word) | (load<u64>(group, 8) ^ word)) !== 0) {
      at += GROUP;
      continue;
    }
    let end = at + GROUP;
    while (end < length && load<u64>(numbers + NUMBER_BYTES * end) === word) end += 4;
    end = min(length, end + (<u32>ctz(load<u64>(numbers + NUMBER_BYTES * end) ^ word) >> 4));
    if (packedFrom < at) out = writePacked(out, numbers, packedFrom, at, greatest, bitWidth);
    out = writeRun(out, min(first, greatest), end - at, bitWidth);
    packedFrom = at = end;
  }
  return writePacked(out, numbers, packedFrom, length, greatest, bitWidth) - target;
}

function writeRun(target: usize, number: u32, length: u32, bitWidth: u32): usize {
  let out = target;
  let rest = 2 * length;
  for (; rest >= 0x80; rest >>= 7) store<u8>(out++, rest | 0x80);
  store<u8>(out, rest);
  store<u16>(out, number, 1);
  return out + (bitWidth > 8 ? 3 : 2);
}

/** A last group that is not full is filled with zeros, so only the end of all numbers may have one. */
function writePacked(
  target: usize,
  numbers: usize,
  start: u32,
  end: u32,
  greatest: u32,
  bitWidth: u32,
): usize {
  let out = target;
  for (let from = start; from < end; from += MAX_PACKED) {
    const to = min(end, from + MAX_PACKED);
    store<u8>(out++, (((to - from + GROUP - 1) >> 3) << 1) | 1);
    for (let at = from; at < to; at += GROUP, out += bitWidth) {
      const group = at + GROUP <= to ? numbers + NUMBER_BYTES * at : padded(numbers, at, to);
      const low = packFour(group, greatest, bitWidth);
      const high = packFour(group + 4 * NUMBER_BYTES, greatest, bitWidth);
      store<u64>(out, low | (high << (4 * bitWidth)));
      store<u64>(out, high >> (64 - 4 * bitWidth), 8);
    }
  }
  return out;
}

function padded(numbers: usize, start: u32, end: u32): usize {
  for (let i: u32 = 0; i < GROUP; i++)
    setNumber(LAST_GROUP, i, start + i < end ? numberAt(numbers, start + i) : 0);
  return LAST_GROUP;
}

/** A number has at most 15 bits. */
function packFour(numbers: usize, greatest: u32, bitWidth: u32): u64 {
  const low = min(numberAt(numbers, 0), greatest) | (min(numberAt(numbers, 1), greatest) << bitWidth);
  const high = min(numberAt(numbers, 2), greatest) | (min(numberAt(numbers, 3), greatest) << bitWidth);
  return <u64>low | ((<u64>high) << (2 * bitWidth));
}
