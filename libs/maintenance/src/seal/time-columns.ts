/** Reads one partition column's values as times. Where the length of a period is in doubt, the longer is taken. */

import { type Field, parseValue, type TimeZone, timeZoneNamed } from '@weir/columns';
import { compileTimePattern, Incalculable, parseExpression, type Syntax, Zone } from '@weir/expressions';
import { WeirError } from '@weir/runtime';
import type { TablePartition } from '@weir/table';
import {
  CALENDAR_FIELDS,
  type CalendarField,
  type CalendarFields,
  coarserOf,
  fieldsAt,
  finestOf,
  type Period,
  periodAround,
  periodNamed,
  UNITS,
  type Unit,
} from './periods.ts';

/** A date has both. An hour of the day has no period, and a timestamp needs no other column's fields. */
export interface ParsedTime {
  readonly fields?: CalendarFields | undefined;
  readonly period?: Period | undefined;
}

export interface TimeColumn {
  readonly name: string;
  /** The shortest period that its values may name. Undefined if only they can show that it holds a time. */
  readonly unit: Unit | undefined;
  /** False for a column that can only narrow another's period, such as an hour of the day. */
  readonly mayHoldYear: boolean;
  /** In place of the table's. */
  readonly zone?: TimeZone;
  /** Empty for a value that is no time. */
  read(text: string): ParsedTime;
}

export interface ColumnFacts {
  readonly field: Field;
  readonly expression: string | undefined;
  /** `timePartition` names it. */
  readonly isStated: boolean;
  readonly zone: TimeZone;
}

type Reader = Omit<TimeColumn, 'name'>;

const DATE_TEXT = /^(\d{4})[-/_.](\d\d)(?:[-/_.](\d\d)(?:[-/_.T ](\d\d)(?::00(?::00(?:\.0+)?)?)?)?)?$/;
const DATE_DIGITS = /^((?:19|20)\d\d)(\d\d)(?:(\d\d)(?:[-_T]?(\d\d))?)?$/;

/** Undefined for a column whose type cannot hold a time. */
export function timeColumnOf(facts: ColumnFacts): TimeColumn | undefined {
  const { expression } = facts;
  const hints = expression === undefined ? undefined : unlessRefused(() => hintsIn(expression));
  const reader = readerOf(facts, hints ?? {});
  return reader && { name: facts.field.name, ...reader };
}

/** Undefined unless the partition is a unit of its source's time. Its values are such as `2026-03` and `2026-03-01-14`. */
export function timeColumnOfTransform(
  { name, unit, source }: TablePartition,
  tableZone: TimeZone,
): TimeColumn | undefined {
  const zone = source.type.kind === 'timestamp' ? timeZoneNamed('UTC') : tableZone;
  const read = (text: string): ParsedTime => {
    const numbers = /^\d{4}(-\d\d){0,3}$/.test(text) ? text.split('-') : [];
    return {
      period: periodNamed(
        Object.fromEntries(numbers.map((each, at) => [CALENDAR_FIELDS[at], Number(each)])),
        zone,
      ),
    };
  };
  return unit && { name, unit, mayHoldYear: true, zone, read };
}

function readerOf(facts: ColumnFacts, hints: TimeHints): Reader | undefined {
  const { name, type } = facts.field;
  const unit = hints.rounding ?? unitInName(name);
  if (type.kind === 'date') return dateReader(coarserOf('day', unit), facts);
  if (type.kind === 'timestamp' || type.kind === 'timestamp_ntz') return timestampReader(unit, facts);
  if (!['string', 'byte', 'short', 'integer', 'long'].includes(type.kind)) return undefined;
  if (hints.field) return numberReader(hints.field, facts.zone);
  if (hints.pattern !== undefined) return patternReader(hints.pattern, hints.rounding, facts.zone);
  return shapeReader(hints.rounding, facts);
}

function named(fields: CalendarFields, zone: TimeZone, atLeast?: Unit): ParsedTime {
  const period = periodNamed(fields, zone, atLeast);
  // The first day of a week, say, is not the day that another column's hour belongs to.
  const isRounded = period?.endMs !== periodNamed(fields, zone)?.endMs;
  return { period, fields: isRounded ? undefined : fields };
}

function dateReader(unit: Unit, { field, zone }: ColumnFacts): Reader {
  return {
    unit,
    mayHoldYear: true,
    read(text) {
      const epochDay = parseValue(field.type, text);
      if (typeof epochDay !== 'number') return {};
      const { year, month, day } = fieldsAt(epochDay * 86_400_000);
      return named({ year, month, day }, zone, unit);
    },
  };
}

function timestampReader(unit: Unit | undefined, { field, zone }: ColumnFacts): Reader {
  return {
    unit: unit ?? 'hour',
    mayHoldYear: true,
    read(text) {
      const micros = parseValue(field.type, text);
      if (typeof micros !== 'bigint') return {};
      const timeMs = Number(micros / 1000n);
      if (field.type.kind === 'timestamp') return { period: periodFrom(timeMs, unit, zone) };
      const isMidnight = timeMs % 86_400_000 === 0;
      return { period: periodNamed(fieldsAt(timeMs), zone, unit ?? (isMidnight ? 'day' : 'hour')) };
    },
  };
}

/** With no unit known, midnight starts a day and any other time lies in an hour. */
function periodFrom(instantMs: number, unit: Unit | undefined, zone: TimeZone): Period {
  const day = periodAround(instantMs, 'day', zone);
  if (unit === undefined && day.startMs === instantMs) return day;
  return periodAround(instantMs, unit ?? 'hour', zone);
}

function numberReader(field: CalendarField, zone: TimeZone): Reader {
  const digits = field === 'year' ? /^\d{4}$/ : /^\d\d?$/;
  return {
    unit: field,
    mayHoldYear: field === 'year',
    read: (text) => (digits.test(text) ? named({ [field]: Number(text) }, zone) : {}),
  };
}

function patternReader(pattern: string, rounding: Unit | undefined, zone: TimeZone): Reader | undefined {
  const held = fieldsInPattern(pattern);
  const finest = finestOf(held);
  const readMs = timeReader(pattern);
  if (!finest || !readMs) return undefined;
  // Cast to a number, it has lost its leading zero.
  if (/^(MM|dd|HH|mm)$/.test(pattern)) return numberReader(finest, zone);
  const unit = coarserOf(finest, rounding);
  return {
    unit,
    mayHoldYear: held.includes('year'),
    read(text) {
      const timeMs = readMs(text);
      if (timeMs === undefined) return {};
      if (hasOffset(pattern) && held.includes('year')) return { period: periodAround(timeMs, unit, zone) };
      const all = fieldsAt(timeMs);
      return named(Object.fromEntries(held.map((field) => [field, all[field]])), zone, rounding);
    },
  };
}

/** Reads text in a format, as UTC unless it has an offset. Undefined for a format that cannot be read. */
function timeReader(pattern: string): ((text: string) => number | undefined) | undefined {
  const refuse = (piece: string): Error =>
    new WeirError('usage', 'bad_expression', `${piece} is not supported`);
  const read = unlessRefused(() => compileTimePattern(pattern, refuse).read);
  return read && ((text) => unlessRefused(() => Number(read(text, new Zone('UTC')) / 1000n)));
}

/** Another engine's table may have SQL that we lack, and values that do not fit it. */
function unlessRefused<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof WeirError || error instanceof Incalculable) return undefined;
    throw error;
  }
}

/** For text and numbers of unknown making. Bare digits count only in a column that is called a time. */
function shapeReader(rounding: Unit | undefined, { field, isStated, zone }: ColumnFacts): Reader {
  const isCalledTime = isStated || rounding !== undefined || soundsLikeTime(field.name);
  const nameUnit = unitInName(field.name);
  const nameField = asField(nameUnit);
  const asNumber = nameField && numberReader(nameField, zone);
  return {
    unit: isCalledTime ? (rounding ?? nameUnit ?? 'hour') : undefined,
    mayHoldYear: true,
    read(text) {
      const match = DATE_TEXT.exec(text) ?? (isCalledTime ? DATE_DIGITS.exec(text) : null);
      const numbers = match?.slice(1).filter(Boolean) ?? [];
      // Two numbers might be anything, such as a version or a season.
      if (numbers.length > (isCalledTime ? 0 : 2)) {
        const fields = Object.fromEntries(numbers.map((each, at) => [CALENDAR_FIELDS[at], Number(each)]));
        return named(
          fields,
          zone,
          rounding ?? (nameUnit === 'day' && text.includes(':') ? 'day' : undefined),
        );
      }
      const micros = /^\d{4}-.*:/.test(text) && parseValue({ kind: 'timestamp' }, text, { timeZone: zone });
      if (typeof micros !== 'bigint') return asNumber?.read(text) ?? {};
      return { period: periodFrom(Number(micros / 1000n), rounding ?? nameUnit, zone) };
    },
  };
}

// What a partition column's name and expression say about the time that it holds.

export interface TimeHints {
  /** The column is one number of the calendar, as from `month(ts)`. */
  field?: CalendarField | undefined;
  /** The column is text in this format. */
  pattern?: string | undefined;
  /** The time was rounded down to this. */
  rounding?: Unit | undefined;
}

/** Functions that hand on their first argument's time unchanged. */
const WRAPPERS = new Set([
  'coalesce',
  'nvl',
  'ifnull',
  'lpad',
  'to_date',
  'date',
  'to_timestamp',
  'timestamp',
]);

const UNIT_ALIASES = new Map<string, Unit>([
  ...UNITS.map((unit): [string, Unit] => [unit, unit]),
  ['yyyy', 'year'],
  ['yy', 'year'],
  ['mon', 'month'],
  ['mm', 'month'],
  ['dd', 'day'],
  ['dayofmonth', 'day'],
  ['date', 'day'],
  ['hh', 'hour'],
  ['hr', 'hour'],
]);

const PATTERN_LETTERS: Record<CalendarField, RegExp> = {
  year: /y/,
  month: /[ML]/,
  day: /d/,
  hour: /H|h.*a|a.*h/,
  minute: /m/,
};

function hintsIn(expression: string): TimeHints {
  const hints: TimeHints = {};
  let syntax: Syntax | undefined = parseExpression(expression);
  while (syntax) syntax = noteOutermost(syntax, hints);
  return hints;
}

/** `hour`, `event_day` and `eventDay` all end in a unit. */
function unitInName(name: string): Unit | undefined {
  return UNIT_ALIASES.get(wordsOf(name).at(-1) ?? '');
}

function soundsLikeTime(name: string): boolean {
  return wordsOf(name).some((word) => UNIT_ALIASES.has(word) || /^(dt|ds|time|ymd)$/.test(word));
}

function asField(unit: Unit | undefined): CalendarField | undefined {
  return CALENDAR_FIELDS.find((field) => field === unit);
}

function fieldsInPattern(pattern: string): CalendarField[] {
  return CALENDAR_FIELDS.filter((field) => PATTERN_LETTERS[field].test(lettersOf(pattern)));
}

export function hasOffset(pattern: string): boolean {
  return /[XxZ]/.test(lettersOf(pattern));
}

/** Returns the argument that holds the time, if more can be learned from it. */
function noteOutermost(syntax: Syntax, hints: TimeHints): Syntax | undefined {
  if (syntax.kind === 'cast') return syntax.operand;
  if (syntax.kind !== 'call') return undefined;
  const name = syntax.name.toLowerCase();
  const [first, second] = syntax.args;
  if (name === 'date_format' || name === 'from_unixtime') {
    hints.pattern ??= textOf(second);
    return first;
  }
  if (name === 'date_trunc' || name === 'trunc') {
    const [unitArgument, time] = name === 'trunc' ? [second, first] : [first, second];
    const unit = unitIn(unitArgument);
    if (unit) hints.rounding = coarserOf(unit, hints.rounding);
    return time;
  }
  if (WRAPPERS.has(name)) return first;
  hints.field = asField(name === 'date_part' ? unitIn(first) : UNIT_ALIASES.get(name));
  return undefined;
}

function unitIn(syntax: Syntax | undefined): Unit | undefined {
  return UNIT_ALIASES.get(textOf(syntax)?.toLowerCase() ?? '');
}

function textOf(syntax: Syntax | undefined): string | undefined {
  return syntax?.kind === 'literal' && typeof syntax.value === 'string' ? syntax.value : undefined;
}

function lettersOf(pattern: string): string {
  return pattern.replace(/'[^']*'/g, '');
}

function wordsOf(name: string): string[] {
  return name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z]+/)
    .filter(Boolean);
}
