import { isAscii, isUtf8 } from 'node:buffer';
import {
  type BytesColumn,
  type Column,
  type ColumnType,
  createBuilder,
  createTextAppender,
  decodeUtf8,
  formatColumnType,
  formatDateTime,
  formatValue,
  isNullAt,
  type TextFault,
  type Value,
  valueAt,
} from '@weir/columns';
import type { Zone } from './calendar.ts';
import { formatFloating } from './numbers.ts';
import { Incalculable, strict, type Term } from './term.ts';
import { isFloating, isTemporal, STRING } from './types.ts';

const SHORT_TIME = /^(\d{4})-(\d\d?)(?:-(\d\d?)(?:[T ](\d\d?)(?::(\d\d?)(?::(\d\d?)(\D.*)?)?)?)?)?$/;

/** SQL also takes `2026-3-1`, `2026-03` and `2026-03-01 9`. */
function spellOut(text: string): string {
  const match = SHORT_TIME.exec(text);
  if (!match) return text;
  const [, year, month = '', day = '1', hour = '0', minute = '0', second = '0', rest = ''] = match;
  const pad = (...parts: string[]): string[] => parts.map((part) => part.padStart(2, '0'));
  return `${year}-${pad(month, day).join('-')}T${pad(hour, minute, second).join(':')}${rest}`;
}

function unreadable(fault: TextFault, type: ColumnType): Incalculable {
  const name = formatColumnType(type);
  return fault === 'out_of_range'
    ? new Incalculable('out_of_range', `the value does not fit ${name}`)
    : new Incalculable('invalid_cast', `the text is not a valid ${name}`);
}

/** Reads text by the rules that the decoders follow, so that a value means the same on either path. */
export function fromText(text: Term, type: ColumnType, zone: Zone): Term {
  const options = { timeZone: zone.rules, roundDecimals: true };
  const single = createBuilder(type);
  const appendSingle = createTextAppender(single, options);
  const attempt = (spelling: string): TextFault | undefined => {
    const bytes = Buffer.from(spelling);
    return appendSingle(bytes, 0, bytes.length);
  };
  const parse = (value: string): Value => {
    let fault = attempt(value.trim());
    if (fault === 'malformed' && isTemporal(type)) fault = attempt(spellOut(value.trim()));
    if (fault) throw unreadable(fault, type);
    return valueAt(single.finish(), 0);
  };
  const parseAll = (column: BytesColumn): Column | undefined => {
    const builder = createBuilder(type);
    const append = createTextAppender(builder, options);
    for (let row = 0; row < column.length; row++) {
      if (isNullAt(column, row)) builder.appendNull();
      else if (append(column.bytes, column.offsets[row]!, column.offsets[row + 1]!)) return undefined;
    }
    return builder.finish();
  };
  return withWhole(strict(type, [text], parse), text, parseAll);
}

export function fromUtf8(binary: Term): Term {
  const decode = (bytes: Uint8Array): string => {
    if (!isUtf8(bytes)) throw new Incalculable('invalid_cast', 'the bytes are not valid UTF-8');
    return decodeUtf8(bytes, 0, bytes.length);
  };
  return withWhole(strict(STRING, [binary], decode), binary, (column) =>
    isAscii(column.bytes.subarray(0, column.offsets[column.length]))
      ? { ...column, type: STRING }
      : undefined,
  );
}

function withWhole(term: Term, input: Term, convert: (column: BytesColumn) => Column | undefined): Term {
  const { whole } = input;
  if (!whole) return term;
  return {
    ...term,
    whole() {
      const column = whole();
      return column && convert(column as BytesColumn);
    },
  };
}

function formatWall(wall: bigint): string {
  return formatDateTime(wall)
    .replace('T', ' ')
    .replace(/\.?0*$/, '');
}

/** Spells a number, boolean, date or timestamp as Spark does. */
export function textFormatter(type: ColumnType, zone: Zone): (value: never) => string {
  if (isFloating(type)) return (value: number) => formatFloating(value, type.kind === 'float');
  if (type.kind === 'timestamp') return (instant: bigint) => formatWall(zone.wallOf(instant));
  if (type.kind === 'timestamp_ntz') return formatWall;
  return (value: Value) => formatValue(type, value);
}
