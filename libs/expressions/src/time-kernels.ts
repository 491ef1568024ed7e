/** Whole-column forms of the usual partition derivations, with no bigint or string made for each row. */

import {
  type Column,
  type ColumnType,
  columnFromValues,
  type FixedColumn,
  isNullAt,
  takeRows,
  type Value,
  wordsOf,
} from '@weir/columns';
import type { Zone } from './calendar.ts';
import { Incalculable, strict, type Term } from './term.ts';
import { TIMESTAMP } from './types.ts';

/** How much of the wall clock a function looks at. */
export type Grain = 'day' | 'hour' | 'minute' | 'finer';

const GRAIN_SECONDS = { day: 86_400, hour: 3600, minute: 60 } as const;
/** Zone offsets are whole seconds within a day either way. */
const OFFSET_RANGE = 2 * 86_400;

/** Exact only within the safe integers, which as microseconds are the years 1685 to 2255. */
function numberAt(words: Int32Array, row: number): number {
  return words[2 * row + 1]! * 2 ** 32 + (words[2 * row]! >>> 0);
}

/** Gives rows the same number when they lie in the same day, hour or minute; NaN if that cannot be told. */
function periodReader(column: FixedColumn, zone: Zone, grainSeconds: number): (row: number) => number {
  const words = wordsOf(column.values);
  if (column.type.kind === 'date') return (row) => words[row]!;
  const isInstant = column.type.kind === 'timestamp';
  return (row) => {
    const micros = numberAt(words, row);
    if (!Number.isSafeInteger(micros)) return Number.NaN;
    const remainder = micros % 1e6;
    const seconds = (micros - remainder) / 1e6 - (remainder < 0 ? 1 : 0);
    const offset = isInstant ? zone.rules.offsetAt(seconds) : 0;
    // The offset is part of the period, because the hour that a clock repeats is two periods.
    return Math.floor((seconds + offset) / grainSeconds) + offset / OFFSET_RANGE;
  };
}

/** A function of a date or timestamp, computed once for each day, hour or minute that the rows touch. */
export function perPeriod(
  type: ColumnType,
  input: Term,
  zone: Zone,
  grain: Grain,
  compute: (value: never) => Value,
): Term {
  const term = strict(type, [input], compute);
  const { whole } = input;
  if (!whole || grain === 'finer') return term;
  const overColumn = (column: FixedColumn): Column => {
    const periodAt = periodReader(column, zone, GRAIN_SECONDS[grain]);
    const values: Value[] = [];
    const positions = new Map<number, number>();
    const indexes = new Int32Array(column.length).fill(-1);
    let lastPeriod = Number.NaN;
    let position: number | undefined;
    for (let row = 0; row < column.length; row++) {
      if (isNullAt(column, row)) continue;
      const period = periodAt(row);
      if (period !== lastPeriod) position = Number.isNaN(period) ? undefined : positions.get(period);
      if (position === undefined) {
        position = values.push(compute(column.values[row] as never)) - 1;
        positions.set(period, position);
      }
      lastPeriod = period;
      indexes[row] = position;
    }
    return takeRows(columnFromValues(type, values), indexes);
  };
  return {
    ...term,
    whole() {
      const column = whole() as FixedColumn | undefined;
      try {
        return column && overColumn(column);
      } catch (error) {
        if (error instanceof Incalculable) return undefined;
        throw error;
      }
    },
  };
}

/** Timestamps from a column of longs or doubles that count units of `microsPerUnit`. */
export function scaleToTimestamps(column: Column | undefined, microsPerUnit: number): Column | undefined {
  if (column?.layout !== 'fixed' || (column.type.kind !== 'long' && column.type.kind !== 'double')) {
    return undefined;
  }
  const { length, nullCount, validity } = column;
  const doubles = column.type.kind === 'double' ? (column.values as Float64Array) : undefined;
  const source = wordsOf(column.values);
  const values = new BigInt64Array(length);
  const target = wordsOf(values);
  for (let row = 0; row < length; row++) {
    if (isNullAt(column, row)) continue;
    const micros = Math.round((doubles ? doubles[row]! : numberAt(source, row)) * microsPerUnit);
    if (!Number.isSafeInteger(micros)) return undefined;
    target[2 * row] = micros;
    target[2 * row + 1] = Math.floor(micros / 2 ** 32);
  }
  return { layout: 'fixed', type: TIMESTAMP, length, nullCount, validity, values };
}
