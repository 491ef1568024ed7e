/** Spark's datetime patterns, such as `yyyy-MM-dd'T'HH:mm`, for writing and for reading. */

import {
  type CalendarTime,
  checkMicros,
  dayOfYear,
  MICROS_PER_SECOND,
  MONTH_NAMES,
  quarterOf,
  realEpochDay,
  startOfDay,
  WEEKDAY_NAMES,
  type Zone,
} from './calendar.ts';
import { Incalculable } from './term.ts';
import type { Grain } from './time-kernels.ts';

/** What has been read from a text so far. */
interface Reading {
  year: number;
  month: number;
  day: number;
  hour: number;
  minute: number;
  second: number;
  micros: number;
  afternoonHours: number;
  offsetSeconds?: number;
}

interface Part {
  readonly grain: Grain;
  write(time: CalendarTime, offsetSeconds: number): string;
  /** A regular expression with no groups. Absent if the part can only be written. */
  readonly matches?: string;
  read?(reading: Reading, text: string): void;
}

export interface TimePattern {
  readonly grain: Grain;
  write(time: CalendarTime, offsetSeconds: number): string;
  /** Gives an instant. Undefined if the pattern can only be written. */
  readonly read: ((text: string, zone: Zone) => bigint) | undefined;
}

const pad = (value: number, width: number): string => String(value).padStart(width, '0');

function digits(
  field: 'year' | 'month' | 'day' | 'hour' | 'minute' | 'second',
  width: number,
  grain: Grain,
): Part {
  return {
    grain,
    write: (time) => pad(time[field], width),
    matches: `\\d{${width},${field === 'year' ? 4 : 2}}`,
    read(reading, text) {
      reading[field] = Number(text);
    },
  };
}

function shortYear(): Part {
  return {
    ...digits('year', 2, 'day'),
    write: (time) => pad(time.year % 100, 2),
    matches: '\\d\\d',
    read(reading, text) {
      reading.year = 2000 + Number(text);
    },
  };
}

function monthName(width: number): Part {
  const names = MONTH_NAMES.map((name) => (width === 3 ? name.slice(0, 3) : name));
  return {
    grain: 'day',
    write: (time) => names[time.month - 1]!,
    matches: names.join('|'),
    read(reading, text) {
      reading.month = names.findIndex((name) => name.toLowerCase() === text.toLowerCase()) + 1;
    },
  };
}

function clockHour(width: number): Part {
  return {
    ...digits('hour', width, 'hour'),
    write: (time) => pad(time.hour % 12 || 12, width),
    read(reading, text) {
      reading.hour = Number(text) >= 1 && Number(text) <= 12 ? Number(text) % 12 : 24;
    },
  };
}

const HALF_OF_DAY: Part = {
  grain: 'hour',
  write: (time) => (time.hour < 12 ? 'AM' : 'PM'),
  matches: 'AM|PM',
  read(reading, text) {
    reading.afternoonHours = text.toUpperCase() === 'PM' ? 12 : 0;
  },
};

function fraction(width: number): Part {
  return {
    grain: 'finer',
    write: (time) => `${pad(time.micros, 6)}000`.slice(0, width),
    matches: `\\d{1,${width}}`,
    read(reading, text) {
      reading.micros = Number(text.padEnd(6, '0').slice(0, 6));
    },
  };
}

/** `X` is +01 or +0130, `XX` and `Z` +0100, `XXX` +01:00. Only the X forms write UTC as Z. */
function offset(letter: string, width: number): Part {
  const style = letter === 'Z' ? 2 : width;
  return {
    grain: 'day',
    write(_, offsetSeconds) {
      if (offsetSeconds === 0 && letter === 'X') return 'Z';
      const minutes = Math.floor(Math.abs(offsetSeconds) / 60);
      const hours = (offsetSeconds < 0 ? '-' : '+') + pad(Math.floor(minutes / 60), 2);
      return style === 1 && minutes % 60 === 0
        ? hours
        : hours + (style === 3 ? ':' : '') + pad(minutes % 60, 2);
    },
    matches: 'Z|[+-](?:0\\d|1[0-8])(?::?[0-5]\\d)?',
    read(reading, text) {
      const minutes = Number(text.slice(1, 3)) * 60 + Number(text.slice(3).replace(':', ''));
      reading.offsetSeconds = (text[0] === '-' ? -60 : 60) * minutes;
    },
  };
}

function letterPart(letters: string): Part | undefined {
  const width = letters.length;
  if (/^y{1,4}$/.test(letters)) return width === 2 ? shortYear() : digits('year', width, 'day');
  if (/^[ML]{1,4}$/.test(letters)) return width > 2 ? monthName(width) : digits('month', width, 'day');
  if (/^dd?$/.test(letters)) return digits('day', width, 'day');
  if (/^HH?$/.test(letters)) return digits('hour', width, 'hour');
  if (/^hh?$/.test(letters)) return clockHour(width);
  if (/^mm?$/.test(letters)) return digits('minute', width, 'minute');
  if (/^ss?$/.test(letters)) return digits('second', width, 'finer');
  if (/^S{1,9}$/.test(letters)) return fraction(width);
  if (/^[XxZ]{1,3}$/.test(letters)) return offset(letters[0]!, width);
  if (/^D{1,3}$/.test(letters)) return { grain: 'day', write: (time) => pad(dayOfYear(time), width) };
  if (/^[Qq]{1,2}$/.test(letters)) return { grain: 'day', write: (time) => pad(quarterOf(time), width) };
  if (/^E{1,4}$/.test(letters)) {
    return {
      grain: 'day',
      write: (time) => WEEKDAY_NAMES[time.weekday]!.slice(0, width < 4 ? 3 : undefined),
    };
  }
  return letters === 'a' ? HALF_OF_DAY : undefined;
}

function partOf(piece: string): Part | undefined {
  if (/^[A-Za-z]/.test(piece)) return letterPart(piece);
  if (/^['[\]{}#%]$/.test(piece)) return undefined;
  const text = piece[0] === "'" ? piece.slice(1, -1).replaceAll("''", "'") || "'" : piece;
  return { grain: 'day', write: () => text, matches: text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&') };
}

function reader(parts: readonly Part[]): TimePattern['read'] {
  if (parts.some((part) => part.matches === undefined)) return undefined;
  const matcher = new RegExp(`^${parts.map((part) => `(${part.matches})`).join('')}$`, 'i');
  return (text, zone) => {
    const match = matcher.exec(text);
    const found: Reading = {
      year: 1970,
      month: 1,
      day: 1,
      hour: 0,
      minute: 0,
      second: 0,
      micros: 0,
      afternoonHours: 0,
    };
    if (match) for (const [index, part] of parts.entries()) part.read?.(found, match[index + 1]!);
    const epochDay = realEpochDay(found.year, found.month, found.day);
    if (!match || epochDay === undefined || found.hour > 23 || found.minute > 59 || found.second > 59) {
      throw new Incalculable('invalid_cast', 'the text is not a time in the given format');
    }
    const hour = found.hour < 12 ? found.hour + found.afternoonHours : found.hour;
    const microsOfDay = (hour * 3600 + found.minute * 60 + found.second) * 1e6 + found.micros;
    const wall = startOfDay(epochDay) + BigInt(microsOfDay);
    if (found.offsetSeconds === undefined) return zone.instantOf(wall);
    return checkMicros(wall - BigInt(found.offsetSeconds) * MICROS_PER_SECOND);
  };
}

const FINEST_FIRST: readonly Grain[] = ['finer', 'minute', 'hour'];

/** `refuse` makes the error for a piece that is not understood. */
export function compileTimePattern(pattern: string, refuse: (piece: string) => Error): TimePattern {
  const parts = (pattern.match(/([A-Za-z])\1*|'(?:[^']|'')*'|./gs) ?? []).map((piece) => {
    const part = partOf(piece);
    if (!part) throw refuse(piece);
    return part;
  });
  return {
    grain: FINEST_FIRST.find((grain) => parts.some((part) => part.grain === grain)) ?? 'day',
    write: (time, offsetSeconds) => parts.map((part) => part.write(time, offsetSeconds)).join(''),
    read: reader(parts),
  };
}
