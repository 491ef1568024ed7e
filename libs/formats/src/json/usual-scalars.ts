/** Checks and converts, in one pass, the spellings that nearly all producers use. It judges no other. */
import { DateTimeText } from '@weir/columns';
import { COLON, DOT, isDigit, LOWER_E, MINUS, QUOTE, ZERO } from './characters.ts';

/** Returned in place of the value's end. */
export const NOT_USUAL = -1;

/** So many digits are exact in a double, as is their power of ten, so one division rounds correctly. */
const MAX_DIGITS = 15;
const POWERS_OF_TEN = Float64Array.from({ length: MAX_DIGITS + 1 }, (_, n) => Number(`1e${n}`));

/** A bare number with no exponent and at most fifteen digits. */
export class UsualNumber {
  value = Number.NaN;

  scan(bytes: Uint8Array, start: number, allowsFraction: boolean): number {
    const first = bytes[start] === MINUS ? start + 1 : start;
    let size = 0;
    let at = first;
    let byte = bytes[at]!;
    for (; isDigit(byte); byte = bytes[++at]!) size = size * 10 + (byte - ZERO);
    if (at === first || (bytes[first] === ZERO && at > first + 1)) return NOT_USUAL;
    if (byte === DOT && allowsFraction) {
      const fractionStart = ++at;
      for (byte = bytes[at]!; isDigit(byte); byte = bytes[++at]!) size = size * 10 + (byte - ZERO);
      if (at === fractionStart || at - first > MAX_DIGITS) return NOT_USUAL;
      size /= POWERS_OF_TEN[at - fractionStart]!;
    } else if (byte === DOT || at - first > MAX_DIGITS) return NOT_USUAL;
    this.value = first === start ? size : -size;
    return (byte | 0x20) === LOWER_E ? NOT_USUAL : at;
  }
}

const UPPER_T = 0x54;
const UPPER_Z = 0x5a;
const DATE_BYTES = 'YYYY-MM-DD'.length;
const MICRO_DIGITS = 6;
/** Within this many days of 1970, microseconds are safe integers. */
const MAX_SAFE_DAYS = 100_000;

const date = new DateTimeText();

/** `"YYYY-MM-DDThh:mm:ssZ"`, with up to six digits of fraction. */
export class UsualTimestamp {
  epochMicros = Number.NaN;
  /** Neighbouring records mostly share a date. Its bytes are kept as a double, as a key's are, and a rest. */
  private dateHead = Number.NaN;
  private dateTail = 0;
  private days = 0;

  scan(bytes: Uint8Array, view: DataView, start: number): number {
    const dateStart = start + 1;
    const time = dateStart + DATE_BYTES + 1;
    if (bytes[start] !== QUOTE || bytes[time - 1] !== UPPER_T) return NOT_USUAL;
    const isKnownDate =
      view.getFloat64(dateStart, true) === this.dateHead &&
      view.getUint16(dateStart + 8, true) === this.dateTail;
    if (!isKnownDate && !this.learnDate(bytes, view, dateStart)) return NOT_USUAL;

    const hour = twoDigits(bytes, time);
    const minute = twoDigits(bytes, time + 3);
    const second = twoDigits(bytes, time + 6);
    if (hour > 23 || minute > 59 || second > 59) return NOT_USUAL;
    if (bytes[time + 2] !== COLON || bytes[time + 5] !== COLON) return NOT_USUAL;

    let at = time + 8;
    let micros = 0;
    if (bytes[at] === DOT) {
      const fractionStart = ++at;
      for (; at < fractionStart + MICRO_DIGITS && isDigit(bytes[at]!); at++) {
        micros = micros * 10 + (bytes[at]! - ZERO);
      }
      if (at === fractionStart) return NOT_USUAL;
      micros *= POWERS_OF_TEN[fractionStart + MICRO_DIGITS - at]!;
    }
    if (bytes[at] !== UPPER_Z || bytes[at + 1] !== QUOTE) return NOT_USUAL;
    this.epochMicros = (((this.days * 24 + hour) * 60 + minute) * 60 + second) * 1e6 + micros;
    return at + 2;
  }

  private learnDate(bytes: Uint8Array, view: DataView, start: number): boolean {
    if (!date.scan(bytes, start, start + DATE_BYTES) || Math.abs(date.days) > MAX_SAFE_DAYS) return false;
    this.dateHead = view.getFloat64(start, true);
    this.dateTail = view.getUint16(start + 8, true);
    this.days = date.days;
    return true;
  }
}

/** Above 99 if they are not digits. */
function twoDigits(bytes: Uint8Array, at: number): number {
  const tens = bytes[at]!;
  const units = bytes[at + 1]!;
  return isDigit(tens) && isDigit(units) ? (tens - ZERO) * 10 + (units - ZERO) : 100;
}
