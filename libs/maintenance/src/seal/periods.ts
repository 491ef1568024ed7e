/** Calendar periods. A wall time is what a zone's clocks show, in milliseconds as if the zone were UTC. */
import type { TimeZone } from '@weir/columns';

/** Coarsest first. */
export const UNITS = ['year', 'quarter', 'month', 'week', 'day', 'hour', 'minute'] as const;
export type Unit = (typeof UNITS)[number];

export const CALENDAR_FIELDS = ['year', 'month', 'day', 'hour', 'minute'] as const;
export type CalendarField = (typeof CALENDAR_FIELDS)[number];
export type CalendarFields = Partial<Record<CalendarField, number>>;

export interface Period {
  readonly startMs: number;
  /** Exclusive. */
  readonly endMs: number;
}

const CLOCK_UNIT_MS: Partial<Record<Unit, number>> = { hour: 3_600_000, minute: 60_000 };

export function finestOf<T extends Unit>(units: readonly T[]): T | undefined {
  return [...units].sort((a, b) => UNITS.indexOf(b) - UNITS.indexOf(a))[0];
}

export function coarserOf(unit: Unit, other: Unit | undefined): Unit {
  return other !== undefined && UNITS.indexOf(other) < UNITS.indexOf(unit) ? other : unit;
}

export function fieldsAt(wallMs: number): Required<CalendarFields> {
  const date = new Date(wallMs);
  return {
    year: date.getUTCFullYear(),
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
  };
}

function wallAt(instantMs: number, zone: TimeZone): number {
  return instantMs + zone.offsetAt(Math.floor(instantMs / 1000)) * 1000;
}

/**
 * The period that the fields name, from the year down to the first that is missing. An hour that the clocks
 * show twice covers both. Undefined with no year, or for a time that the calendar lacks.
 */
export function periodNamed(fields: CalendarFields, zone: TimeZone, atLeast?: Unit): Period | undefined {
  const missing = CALENDAR_FIELDS.findIndex((field) => fields[field] === undefined);
  const named = missing < 0 ? CALENDAR_FIELDS : CALENDAR_FIELDS.slice(0, missing);
  const unit = named.at(-1);
  if (unit === undefined) return undefined;
  const wallMs = wallOf(Object.fromEntries(named.map((field) => [field, fields[field]])));
  const real = fieldsAt(wallMs);
  if (named.some((field) => real[field] !== fields[field])) return undefined;
  return inZone(wallPeriod(wallMs, coarserOf(unit, atLeast)), zone);
}

/** The period that holds an instant. Here an hour that the clocks show twice is two periods. */
export function periodAround(instantMs: number, unit: Unit, zone: TimeZone): Period {
  const wallMs = wallAt(instantMs, zone);
  const wall = wallPeriod(wallMs, unit);
  if (CLOCK_UNIT_MS[unit] === undefined) return inZone(wall, zone);
  const offsetMs = wallMs - instantMs;
  return { startMs: wall.startMs - offsetMs, endMs: wall.endMs - offsetMs };
}

/** A field beyond its range carries over. */
function wallOf({ year = 1970, month = 1, day = 1, hour = 0, minute = 0 }: CalendarFields): number {
  return new Date(0).setUTCFullYear(year, month - 1, day) + (hour * 60 + minute) * 60_000;
}

function wallPeriod(wallMs: number, unit: Unit): Period {
  const lengthMs = CLOCK_UNIT_MS[unit];
  if (lengthMs !== undefined) {
    const startMs = Math.floor(wallMs / lengthMs) * lengthMs;
    return { startMs, endMs: startMs + lengthMs };
  }
  const { year, month, day } = fieldsAt(wallMs);
  if (unit === 'day' || unit === 'week') {
    const [first, days] = unit === 'day' ? [day, 1] : [day - ((new Date(wallMs).getUTCDay() + 6) % 7), 7];
    return {
      startMs: wallOf({ year, month, day: first }),
      endMs: wallOf({ year, month, day: first + days }),
    };
  }
  const months = unit === 'year' ? 12 : unit === 'quarter' ? 3 : 1;
  const first = month - ((month - 1) % months);
  return { startMs: wallOf({ year, month: first }), endMs: wallOf({ year, month: first + months }) };
}

function inZone(wall: Period, zone: TimeZone): Period {
  const instantOf = (wallMs: number): number => zone.toEpochSeconds(wallMs / 1000) * 1000;
  return { startMs: instantOf(wall.startMs), endMs: instantOf(wall.endMs) };
}
