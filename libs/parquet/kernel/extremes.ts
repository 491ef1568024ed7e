/** Finds the first rows that hold the least and the greatest value. NaN counts as greatest. */
import { AS_BITS, AS_DOUBLE, AS_FLOAT, AS_INT32, AS_INT64, AS_INT128 } from '../src/write/kernel/contract';
import { bitAt, indexAt } from './arrays';

/** After `findExtremes`. */
let least: u32 = 0;
let greatest: u32 = 0;

export function minRow(): u32 {
  return least;
}

export function maxRow(): u32 {
  return greatest;
}

/** There is at least one row. Only strings have offsets. */
export function findExtremes(order: i32, values: usize, offsets: usize, rows: usize, count: u32): void {
  least = greatest = indexAt(rows, 0);
  if (order === AS_INT32) ofNumbers<i32>(values, rows, count);
  else if (order === AS_INT64) ofNumbers<i64>(values, rows, count);
  else if (order === AS_FLOAT) ofNumbers<f32>(values, rows, count);
  else if (order === AS_DOUBLE) ofNumbers<f64>(values, rows, count);
  else if (order === AS_INT128) ofDecimals(values, rows, count);
  else if (order === AS_BITS) ofBits(values, rows, count);
  else ofStrings(values, offsets, rows, count);
}

function ofNumbers<T>(values: usize, rows: usize, count: u32): void {
  let low = load<T>(values + sizeof<T>() * least);
  let high = low;
  for (let i: u32 = 0; i < count; i++) {
    const row = indexAt(rows, i);
    const value = load<T>(values + sizeof<T>() * row);
    if (value >= low && value <= high) continue;
    if (value < low) {
      low = value;
      least = row;
      continue;
    }
    greatest = row;
    if (!(value > high)) return;
    high = value;
  }
}

function ofDecimals(values: usize, rows: usize, count: u32): void {
  for (let i: u32 = 1; i < count; i++) {
    const row = indexAt(rows, i);
    if (isDecimalBefore(values + 16 * greatest, values + 16 * row)) greatest = row;
    else if (isDecimalBefore(values + 16 * row, values + 16 * least)) least = row;
  }
}

/** Two's complement: only the high word has a sign. */
function isDecimalBefore(a: usize, b: usize): bool {
  return load<i64>(a, 8) === load<i64>(b, 8)
    ? load<u64>(a) < load<u64>(b)
    : load<i64>(a, 8) < load<i64>(b, 8);
}

function ofBits(bits: usize, rows: usize, count: u32): void {
  const first = bitAt(bits, least);
  for (let i: u32 = 1; i < count; i++) {
    if (bitAt(bits, indexAt(rows, i)) === first) continue;
    if (first) least = indexAt(rows, i);
    else greatest = indexAt(rows, i);
    return;
  }
}

function ofStrings(bytes: usize, offsets: usize, rows: usize, count: u32): void {
  let low = bytes + indexAt(offsets, least);
  let lowLength = indexAt(offsets, least + 1) - indexAt(offsets, least);
  let high = low;
  let highLength = lowLength;
  // What both begin with is compared once. Addresses, paths and ids often have a long start in common.
  let shared = lowLength;
  for (let i: u32 = 1; i < count; i++) {
    const row = indexAt(rows, i);
    const start = bytes + indexAt(offsets, row);
    const length = indexAt(offsets, row + 1) - indexAt(offsets, row);
    const toLow = firstDifference(start, low, 0, min(length, lowLength));
    if (rankAt(start, length, toLow) < rankAt(low, lowLength, toLow)) {
      low = start;
      lowLength = length;
      least = row;
    } else {
      const toHigh = firstDifference(start, high, min(shared, toLow), min(length, highLength));
      if (rankAt(start, length, toHigh) <= rankAt(high, highLength, toHigh)) continue;
      high = start;
      highLength = length;
      greatest = row;
    }
    shared = min(shared, toLow);
  }
}

/** The first place from `from` on where they differ, or `length`. */
function firstDifference(a: usize, b: usize, from: u32, length: u32): u32 {
  let at = from;
  let differences = load<u64>(a + at) ^ load<u64>(b + at);
  while (differences === 0 && at + 8 < length) {
    at += 8;
    differences = load<u64>(a + at) ^ load<u64>(b + at);
  }
  return min(length, at + (<u32>ctz(differences) >> 3));
}

/** A string's end comes before any byte. */
function rankAt(start: usize, length: u32, at: u32): i32 {
  return <i32>load<u8>(start + at) | -i32(at >= length);
}
