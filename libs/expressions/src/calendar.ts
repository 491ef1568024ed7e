/** Instants and wall-clock times are both microseconds since 1970; days are whole days since then. */

import { MAX_EPOCH_DAY, MIN_EPOCH_DAY, type TimeZone, timeZoneNamed } from '@weir/columns';
import { floorDivide } from './numbers.ts';
import { Incalculable } from './term.ts';

export const MICROS_PER_SECOND = 1_000_000n;
export const MICROS_PER_DAY = 86_400_000_000n;
const MS_PER_DAY = 86_400_000;

export const MONTH_NAMES: readonly string[] =
  'January February March April May June July August September October November December'.split(' ');
export const WEEKDAY_NAMES: readonly string[] =
  'Monday Tuesday Wednesday Thursday Friday Saturday Sunday'.split(' ');

export function checkDay(epochDay: number): number {
  if (epochDay >= MIN_EPOCH_DAY && epochDay <= MAX_EPOCH_DAY) return epochDay;
  throw new Incalculable('out_of_range', 'the time is outside the years 0001 to 9999');
}

export function dayOf(micros: bigint): number {
  return checkDay(Number(floorDivide(micros, MICROS_PER_DAY)));
}

export function checkMicros(micros: bigint): bigint {
  dayOf(micros);
  return micros;
}

export function startOfDay(epochDay: number): bigint {
  return BigInt(checkDay(epochDay)) * MICROS_PER_DAY;
}

export class Zone {
  readonly rules: TimeZone;

  constructor(name: string) {
    this.rules = timeZoneNamed(name);
  }

  wallOf(instant: bigint): bigint {
    const offset = this.rules.offsetAt(Number(floorDivide(instant, MICROS_PER_SECOND)));
    return instant + BigInt(offset) * MICROS_PER_SECOND;
  }

  instantOf(wall: bigint): bigint {
    const seconds = Number(floorDivide(wall, MICROS_PER_SECOND));
    return checkMicros(wall + BigInt(this.rules.toEpochSeconds(seconds) - seconds) * MICROS_PER_SECOND);
  }

  /** Where the clock shows `wall` twice, the occurrence with the same offset as `near`. */
  instantNear(wall: bigint, near: bigint): bigint {
    const sameOffset = wall - (this.wallOf(near) - near);
    return this.wallOf(sameOffset) === wall ? checkMicros(sameOffset) : this.instantOf(wall);
  }
}

export interface CalendarTime {
  readonly epochDay: number;
  readonly year: number;
  /** From 1. */
  readonly month: number;
  readonly day: number;
  /** Monday is 0. */
  readonly weekday: number;
  readonly hour: number;
  readonly minute: number;
  readonly second: number;
  readonly micros: number;
}

export function calendarTime(wall: bigint): CalendarTime {
  const epochDay = dayOf(wall);
  const microsOfDay = Number(wall - startOfDay(epochDay));
  const date = new Date(epochDay * MS_PER_DAY + Math.floor(microsOfDay / 1000));
  return {
    epochDay,
    year: date.getUTCFullYear(),
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    weekday: (date.getUTCDay() + 6) % 7,
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
    micros: microsOfDay % 1e6,
  };
}

/** A month or day beyond its range carries over: day 0 is the last of the month before. */
export function epochDayOf(year: number, month: number, day: number): number {
  return new Date(0).setUTCFullYear(year, month - 1, day) / MS_PER_DAY;
}

/** Undefined for a date that the calendar lacks. */
export function realEpochDay(year: number, month: number, day: number): number | undefined {
  const epochDay = epochDayOf(year, month, day);
  const isReal = month >= 1 && month <= 12 && day >= 1 && epochDay < epochDayOf(year, month + 1, 1);
  return isReal ? checkDay(epochDay) : undefined;
}

export function dayOfYear(time: CalendarTime): number {
  return time.epochDay - epochDayOf(time.year, 1, 0);
}

export function quarterOf(time: CalendarTime): number {
  return Math.ceil(time.month / 3);
}

/** The 31st plus a month is the last day of a shorter month. */
export function addMonths(epochDay: number, months: number): number {
  const { year, month, day } = calendarTime(startOfDay(epochDay));
  return checkDay(Math.min(epochDayOf(year, month + months, day), epochDayOf(year, month + months + 1, 0)));
}
