/** Writes values as `to_json` does. */

import { type ColumnType, formatDecimal, formatValue, type Value } from '@weir/columns';
import { calendarTime, MICROS_PER_SECOND, type Zone } from '../calendar.ts';
import { magnitude } from '../numbers.ts';
import { compileTimePattern } from '../time-pattern.ts';
import { isIntegral } from '../types.ts';
import { formatJsonFloating, quoteJson } from './syntax.ts';

type Refuse = (problem: string) => Error;

export function jsonWriter(type: ColumnType, zone: Zone, refuse: Refuse): (value: Value) => string {
  const write = presentWriter(type, zone, refuse);
  return (value) => (value === null ? 'null' : write(value as never));
}

function presentWriter(type: ColumnType, zone: Zone, refuse: Refuse): (value: never) => string {
  switch (type.kind) {
    case 'struct': {
      const names = type.fields.map(({ name }) => quoteJson(name));
      const writers = type.fields.map((field) => jsonWriter(field.type, zone, refuse));
      return (values: Value[]) =>
        `{${values.flatMap((value, i) => (value === null ? [] : `${names[i]}:${writers[i]!(value)}`)).join(',')}}`;
    }
    case 'array': {
      const write = jsonWriter(type.element, zone, refuse);
      return (items: Value[]) => `[${items.map(write).join(',')}]`;
    }
    case 'map': {
      // Spark writes other keys in its inner form, such as a date as a number.
      if (type.key.kind !== 'string' && type.key.kind !== 'boolean' && !isIntegral(type.key)) {
        throw refuse("to_json needs a map's keys to be text, whole numbers or booleans");
      }
      const write = jsonWriter(type.value, zone, refuse);
      return (entries: [Value, Value][]) =>
        `{${entries.map(([key, value]) => `${quoteJson(String(key))}:${write(value)}`).join(',')}}`;
    }
    case 'string':
      return quoteJson;
    case 'binary':
    case 'date':
      return (value: Value) => `"${formatValue(type, value)}"`;
    case 'timestamp':
    case 'timestamp_ntz': {
      const hasZone = type.kind === 'timestamp';
      const pattern = compileTimePattern(`yyyy-MM-dd'T'HH:mm:ss.SSS${hasZone ? 'XXX' : ''}`, refuse);
      return (micros: bigint) => {
        const wall = hasZone ? zone.wallOf(micros) : micros;
        return `"${pattern.write(calendarTime(wall), Number((wall - micros) / MICROS_PER_SECOND))}"`;
      };
    }
    case 'float':
    case 'double':
      return (value: number) => formatJsonFloating(value, type.kind === 'float');
    case 'decimal':
      return (unscaled: bigint) => formatBigDecimal(unscaled, type.scale);
    default:
      return String;
  }
}

/** As Java does: with an exponent below 0.000001, and always with every digit. */
function formatBigDecimal(unscaled: bigint, scale: number): string {
  const places = String(magnitude(unscaled)).length - 1;
  return places - scale >= -6
    ? formatDecimal(unscaled, scale)
    : `${formatDecimal(unscaled, places)}E${places - scale}`;
}
