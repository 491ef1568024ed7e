import { type ColumnType, parseValue } from '@weir/columns';
import { dateReadings, numberReadings, type Readings } from './spellings.ts';

/** A double keeps this many digits. */
const MAX_DOUBLE_DIGITS = 15;
/** A postal code or a telephone number is not a quantity. */
const CODE = /^(\+|-?0\d)|^\d[\d ]* [\d ]*$|^\d{1,3}(\.\d{3}){3}$/;

const NOT_FINITE = /^(NaN|-?(inf|Infinity))$/;

function textsOf(readings: Readings): string[] {
  return typeof readings === 'string' ? [readings] : Object.values(readings ?? {});
}

/**
 * A row of units below the header, or of totals. It must not turn columns of numbers into text: left out of the
 * guess, it is a bad row if it does not fit.
 */
export function isAnnotation(cells: readonly string[], isFirst: boolean): boolean {
  if (isFirst && cells.includes('') && !cells.some((cell) => /\d/.test(cell))) return true;
  return /^(grand |sub)?(totals?|sum):?$/i.test(cells.find(Boolean) ?? '');
}

/** The narrowest type that holds every cell of a column that the config does not declare. */
export class TypeGuess {
  private isEmpty = true;
  private isText = false;
  private readonly may = { boolean: true, long: true, double: true, date: true, timestamp: true };

  get type(): ColumnType {
    const kinds = ['boolean', 'long', 'double', 'date', 'timestamp'] as const;
    return { kind: kinds.find((kind) => this.may[kind] && !this.isEmpty) ?? 'string' };
  }

  add(cell: string): void {
    if (this.isText) return;
    const { may } = this;
    this.isEmpty = false;
    may.boolean &&= /^(true|false)$/i.test(cell);
    if (NOT_FINITE.test(cell)) may.long = false;
    else if (may.long || may.double) {
      const numbers = CODE.test(cell) ? [] : textsOf(numberReadings(cell));
      const isShort = (text: string): boolean =>
        text.replace(/^[-0.]+|\.|e.*/gi, '').length <= MAX_DOUBLE_DIGITS;
      const isLong = (text: string): boolean =>
        /^-?\d+$/.test(text) && (isShort(text) || parseValue({ kind: 'long' }, text) !== undefined);
      // A program that prints a double gives it up to 17 digits.
      const isDouble = (text: string): boolean =>
        Number.isFinite(Number(text)) &&
        (isShort(text) || (text.includes('.') && String(Number(text)) === text));
      may.long &&= numbers.length > 0 && numbers.every(isLong);
      may.double &&= numbers.length > 0 && numbers.every(isDouble);
    }
    if (may.timestamp) {
      // Three short numbers may as well be a version.
      const [time] = /\d{4}|[a-z]{3}|\//i.test(cell) ? textsOf(dateReadings(cell)) : [];
      may.timestamp = time !== undefined && parseValue({ kind: 'timestamp' }, time) !== undefined;
      may.date &&= may.timestamp && time!.length === 'YYYY-MM-DD'.length;
    }
    this.isText = !Object.values(may).includes(true);
  }
}
