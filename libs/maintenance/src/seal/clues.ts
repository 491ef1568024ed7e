/** What a partition column's name and expression say about the time that it holds. */
import { parseExpression, type Syntax } from '@weir/expressions';
import { CALENDAR_FIELDS, type CalendarField, coarserOf, UNITS, type Unit } from './periods.ts';

export interface Clues {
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

export function cluesIn(expression: string): Clues {
  const clues: Clues = {};
  let syntax: Syntax | undefined = parseExpression(expression);
  while (syntax) syntax = noteOutermost(syntax, clues);
  return clues;
}

/** `hour`, `event_day` and `eventDay` all end in a unit. */
export function unitInName(name: string): Unit | undefined {
  return UNIT_ALIASES.get(wordsOf(name).at(-1) ?? '');
}

export function soundsLikeTime(name: string): boolean {
  return wordsOf(name).some((word) => UNIT_ALIASES.has(word) || /^(dt|ds|time|ymd)$/.test(word));
}

export function asField(unit: Unit | undefined): CalendarField | undefined {
  return CALENDAR_FIELDS.find((field) => field === unit);
}

export function fieldsInPattern(pattern: string): CalendarField[] {
  return CALENDAR_FIELDS.filter((field) => PATTERN_LETTERS[field].test(lettersOf(pattern)));
}

export function hasOffset(pattern: string): boolean {
  return /[XxZ]/.test(lettersOf(pattern));
}

/** Returns the argument that holds the time, if more can be learned from it. */
function noteOutermost(syntax: Syntax, clues: Clues): Syntax | undefined {
  if (syntax.kind === 'cast') return syntax.operand;
  if (syntax.kind !== 'call') return undefined;
  const name = syntax.name.toLowerCase();
  const [first, second] = syntax.args;
  if (name === 'date_format' || name === 'from_unixtime') {
    clues.pattern ??= textOf(second);
    return first;
  }
  if (name === 'date_trunc' || name === 'trunc') {
    const [unitArgument, time] = name === 'trunc' ? [second, first] : [first, second];
    const unit = unitIn(unitArgument);
    if (unit) clues.rounding = coarserOf(unit, clues.rounding);
    return time;
  }
  if (WRAPPERS.has(name)) return first;
  clues.field = asField(name === 'date_part' ? unitIn(first) : UNIT_ALIASES.get(name));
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
