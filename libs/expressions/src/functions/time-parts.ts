/** Taking dates and timestamps apart, and rounding them down. */

import {
  type CalendarTime,
  calendarTime,
  checkDay,
  dayOfYear,
  epochDayOf,
  MICROS_PER_DAY,
  MICROS_PER_SECOND,
  quarterOf,
  startOfDay,
} from '../calendar.ts';
import { type Call, type Definition, type Definitions, define } from '../call.ts';
import { wallReader } from '../casts.ts';
import { floorDivide } from '../numbers.ts';
import type { Term } from '../term.ts';
import { type Grain, perPeriod } from '../time-kernels.ts';
import { DATE, decimal, INTEGER, isTemporal, TIMESTAMP } from '../types.ts';

/** A date or either kind of timestamp. Text is read as a timestamp. */
export function timeArgument(call: Call, index: number): Term {
  const term = call.term(index, TIMESTAMP);
  return isTemporal(term.type) ? term : call.coerce(term, TIMESTAMP, call.args[index]);
}

interface Extractor {
  readonly grain: Grain;
  of(time: CalendarTime): number;
}

/** ISO weeks start on Monday and belong to the year of their Thursday. */
function weekOfYear(time: CalendarTime): number {
  return Math.ceil(dayOfYear(calendarTime(startOfDay(time.epochDay - time.weekday + 3))) / 7);
}

const EXTRACTORS = new Map<string, Extractor>([
  ['year', { grain: 'day', of: (time) => time.year }],
  ['quarter', { grain: 'day', of: quarterOf }],
  ['month', { grain: 'day', of: (time) => time.month }],
  ['weekofyear', { grain: 'day', of: weekOfYear }],
  ['day', { grain: 'day', of: (time) => time.day }],
  ['dayofmonth', { grain: 'day', of: (time) => time.day }],
  ['dayofyear', { grain: 'day', of: dayOfYear }],
  ['dayofweek', { grain: 'day', of: (time) => ((time.weekday + 1) % 7) + 1 }],
  ['weekday', { grain: 'day', of: (time) => time.weekday }],
  ['hour', { grain: 'hour', of: (time) => time.hour }],
  ['minute', { grain: 'minute', of: (time) => time.minute }],
  ['second', { grain: 'finer', of: (time) => time.second }],
]);
const PART_ALIASES = new Map(Object.entries({ week: 'weekofyear', doy: 'dayofyear', dow: 'dayofweek' }));

function ofCalendar(
  call: Call,
  index: number,
  type: Term['type'],
  grain: Grain,
  compute: (time: CalendarTime) => number | bigint,
): Term {
  const input = timeArgument(call, index);
  const wallOf = wallReader(input.type, call.zone);
  return perPeriod(type, input, call.zone, grain, (value: never) => compute(calendarTime(wallOf(value))));
}

function extractor({ grain, of }: Extractor): Definition {
  return define(1, 1, (call) => ofCalendar(call, 0, INTEGER, grain, of));
}

function datePart(call: Call): Term {
  const unit = call.literalText(0, 'a unit').toLowerCase();
  if (unit === 'second') {
    return ofCalendar(call, 1, decimal(8, 6), 'finer', (time) => BigInt(time.second * 1e6 + time.micros));
  }
  const part = EXTRACTORS.get(PART_ALIASES.get(unit) ?? unit);
  if (part) return ofCalendar(call, 1, INTEGER, part.grain, part.of);
  throw call.error(
    `There is no unit ${unit}`,
    'Use year, quarter, month, week, day, doy, dow, hour, minute or second.',
  );
}

const FIRST_DAYS = new Map<string, (time: CalendarTime) => number>([
  ['year', (time) => epochDayOf(time.year, 1, 1)],
  ['quarter', (time) => epochDayOf(time.year, 3 * quarterOf(time) - 2, 1)],
  ['month', (time) => epochDayOf(time.year, time.month, 1)],
  ['week', (time) => time.epochDay - time.weekday],
]);
const CLOCK_UNITS = new Map<string, readonly [Grain, bigint]>([
  ['day', ['day', MICROS_PER_DAY]],
  ['hour', ['hour', 3600n * MICROS_PER_SECOND]],
  ['minute', ['minute', 60n * MICROS_PER_SECOND]],
  ['second', ['finer', MICROS_PER_SECOND]],
  ['millisecond', ['finer', 1000n]],
  ['microsecond', ['finer', 1n]],
]);
const UNIT_ALIASES = new Map(
  Object.entries({ yyyy: 'year', yy: 'year', mon: 'month', mm: 'month', dd: 'day' }),
);

function unitAt(call: Call, index: number, known: readonly string[]): string {
  const text = call.literalText(index, 'a unit').toLowerCase();
  const unit = UNIT_ALIASES.get(text) ?? text;
  if (!known.includes(unit)) throw call.error(`There is no unit ${text}`, `Use one of: ${known.join(', ')}.`);
  return unit;
}

function dateTrunc(call: Call): Term {
  const { zone } = call;
  const unit = unitAt(call, 0, [...FIRST_DAYS.keys(), ...CLOCK_UNITS.keys()]);
  const given = timeArgument(call, 1);
  const input = given.type.kind === 'date' ? call.coerce(given, TIMESTAMP) : given;
  const wallOf = wallReader(input.type, zone);
  const firstDay = FIRST_DAYS.get(unit);
  const [grain, size] = CLOCK_UNITS.get(unit) ?? ['day', MICROS_PER_DAY];
  return perPeriod(input.type, input, zone, grain, (value: bigint) => {
    const wall = wallOf(value as never);
    const start = firstDay ? startOfDay(firstDay(calendarTime(wall))) : floorDivide(wall, size) * size;
    if (input.type.kind === 'timestamp_ntz') return start;
    return firstDay ? zone.instantOf(start) : zone.instantNear(start, value);
  });
}

export const TIME_PARTS: Definitions = {
  ...Object.fromEntries([...EXTRACTORS].map(([name, part]) => [name, extractor(part)])),
  date_part: define(2, 2, datePart),
  date_trunc: define(2, 2, dateTrunc),
  trunc: define(2, 2, (call) => {
    const firstDay = FIRST_DAYS.get(unitAt(call, 1, [...FIRST_DAYS.keys()]))!;
    return ofCalendar(call, 0, DATE, 'day', (time) => checkDay(firstDay(time)));
  }),
  last_day: define(1, 1, (call) =>
    ofCalendar(call, 0, DATE, 'day', (time) => epochDayOf(time.year, time.month + 1, 0)),
  ),
};
