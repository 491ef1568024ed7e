/** Numbers and dates as people write them, put as JSON writes them. Pure. */
import { MONTH_NAMES } from '@weir/expressions';

/**
 * What a cell means under each convention that can explain it: `point` or `comma` for a number, and `dmy`, `mdy`
 * or `ymd` for a date. A text stands alone if it needs no convention. Undefined if nothing explains it.
 */
export type Interpretations = string | Readonly<Record<string, string>> | undefined;

const PLAIN_INTEGER = /^-?\d+$/;
const SIGNED = /^([-+(]?)\s*([\d.,][\d.,\s'’]*?)([eE][-+]?\d+)?\s*([-)]?)$/;
const WITH_POINT = /^(\d*|[1-9]\d{0,2}(?:[,\s'’]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?$/;
const WITH_COMMA = /^(\d*|[1-9]\d{0,2}(?:[.\s'’]\d{3})+)(?:,(\d+))?$/;
/** Nearly every fraction, and one that could not be a group of thousands. */
const PLAIN_FRACTION = /^-?\d+\.(?:\d\d?|\d{4,})$/;

export function numberReadings(cell: string): Interpretations {
  if (PLAIN_INTEGER.test(cell)) return cell;
  if (PLAIN_FRACTION.test(cell)) return { point: cell };
  const plain = cell.replace(/[０-９．，－]/g, (wide) => wide.normalize('NFKC')).replace(/[−–]/g, '-');
  const [, before, digits = '', exponent = '', after = ''] =
    (plain.length <= 400 && SIGNED.exec(plain.trim())) || [];
  const signs = `${before}${after}`;
  if (!['', '+', '-', '()'].includes(signs) || !/\d/.test(digits)) return undefined;
  const sign = signs === '' || signs === '+' ? '' : '-';
  const under = (convention: RegExp): string | undefined => {
    const [, whole, fraction] = convention.exec(digits) ?? [];
    if (whole === undefined) return undefined;
    return `${sign}${whole.replace(/\D/g, '') || '0'}${fraction ? `.${fraction}` : ''}${exponent}`;
  };
  return readingsOf({ point: under(WITH_POINT), comma: under(WITH_COMMA) });
}

function readingsOf(candidates: Record<string, string | undefined>): Interpretations {
  const valid = Object.entries(candidates).filter(
    (entry): entry is [string, string] => entry[1] !== undefined,
  );
  if (valid.length === 0) return undefined;
  const needsNone = valid.length > 1 && valid.every(([, text]) => text === valid[0]![1]);
  return needsNone ? valid[0]![1] : Object.fromEntries(valid);
}

const MONTHS = MONTH_NAMES.map((name) => name.toLowerCase());
const ISO = /^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)?$/;
const TIME =
  /(?:,?\s+(?:at\s+)?|T)(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?:([ap])\.?m\.?)?\s*(Z|UTC|GMT|[-+]\d\d:?\d\d|[-+]\d\d)?$/i;
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+/i;
const YEAR_FIRST = /^(\d{4})([-/.])(\d\d?)\2(\d\d?)$/;
const YEAR_LAST = /^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)$/;
const DAY_THEN_NAME = /^(\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?([a-z]{3,9})\.?,?[-/ ]?(\d{4}|\d\d)$/i;
const NAME_THEN_DAY = /^([a-z]{3,9})\.?[-/ ](\d\d?)(?:st|nd|rd|th)?,?[-/ ](\d{4})$/i;
/** As POSIX has it: 68 is 2068, and 69 is 1969. */
const FIRST_YEAR_OF_LAST_CENTURY = 69;

function isoDate(yearText: string, month: number, dayText: string): string | undefined {
  const century = yearText.length > 2 ? 0 : Number(yearText) < FIRST_YEAR_OF_LAST_CENTURY ? 2000 : 1900;
  const year = century + Number(yearText);
  const day = Number(dayText);
  if (month < 1 || month > 12 || day < 1 || day > new Date(Date.UTC(year, month, 0)).getUTCDate())
    return undefined;
  return [year, month, day].map((part, index) => String(part).padStart(index === 0 ? 4 : 2, '0')).join('-');
}

function monthNamed(name: string): number {
  return MONTHS.findIndex((month) => month.startsWith(name.toLowerCase())) + 1;
}

function isoTime([, hourText, rest, half, zone = '']: RegExpExecArray): string | undefined {
  if (half && Number(hourText) > 12) return undefined;
  const hour = half ? (Number(hourText) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hourText);
  return `T${String(hour).padStart(2, '0')}${rest}${/^[a-z]/i.test(zone) ? 'Z' : zone}`;
}

export function dateReadings(cell: string): Interpretations {
  if (ISO.test(cell)) return cell;
  if (cell.length > 80) return undefined;
  const text = cell.trim().replace(/\s+/g, ' ').replace(WEEKDAY, '');
  const timeParts = TIME.exec(text);
  const time = timeParts ? isoTime(timeParts) : '';
  const date = text.slice(0, timeParts?.index);
  const at = (year: string, month: number, day: string): string | undefined =>
    time === undefined ? undefined : isoDate(year, month, day)?.concat(time);

  let parts = YEAR_FIRST.exec(date);
  if (parts) return at(parts[1]!, Number(parts[3]), parts[4]!);
  parts = DAY_THEN_NAME.exec(date);
  if (parts) return at(parts[3]!, monthNamed(parts[2]!), parts[1]!);
  parts = NAME_THEN_DAY.exec(date);
  if (parts) return at(parts[3]!, monthNamed(parts[1]!), parts[2]!);
  const [, first = '', , second = '', last] = YEAR_LAST.exec(date) ?? [];
  if (last === undefined) return undefined;
  return readingsOf({
    dmy: at(last, Number(second), first),
    mdy: at(last, Number(first), second),
    ymd: first.length === 2 && last.length === 2 ? at(first, Number(second), last) : undefined,
  });
}
