/** Turns JSON into values of a type, as `from_json` does in Spark's default mode, PERMISSIVE. */

import { type ColumnType, MAX_EPOCH_DAY, MIN_EPOCH_DAY, parseValue, type Value } from '@weir/columns';
import type { Zone } from '../calendar.ts';
import { castTerm } from '../casts.ts';
import { Incalculable } from '../term.ts';
import { LONG, STRING } from '../types.ts';
import { formatJsonEscaped, type Json, wellFormed } from './syntax.ts';

/** Undefined if the JSON does not fit. That makes a null of the nearest field, with the lists and maps inside it. */
export type JsonReader = (json: Json) => Value | undefined;

const NON_FINITE = /^(?:NaN|[+-]?Infinity|[+-]INF)$/;
const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
/** Days since 1970, as early versions of Spark wrote a date. Four digits are a year. */
const DAY_NUMBER = /^(?![+-]?\d{4}$)[+-]?\d+$/;
const HAS_ZONE = /:\d+(?:\.\d*)? *[A-Za-z+-]/;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

export function jsonReader(type: ColumnType, zone: Zone): JsonReader {
  const read = presentReader(type, zone);
  return (json) => (json.kind === 'null' ? null : read(json));
}

function caster(from: ColumnType, to: ColumnType, zone: Zone): (value: Value) => Value | undefined {
  let current: Value = null;
  const cast = castTerm({ type: from, at: () => current }, to, zone)!;
  return (value) => {
    current = value;
    try {
      return cast.at(0);
    } catch (error) {
      if (error instanceof Incalculable) return undefined;
      throw error;
    }
  };
}

function presentReader(type: ColumnType, zone: Zone): JsonReader {
  switch (type.kind) {
    case 'struct': {
      const readers = type.fields.map((field) => jsonReader(field.type, zone));
      const indexes = new Map(type.fields.map(({ name }, index) => [name, index]));
      return (json) => {
        if (json.kind !== 'object') return undefined;
        const values: Value[] = readers.map(() => null);
        for (const [name, member] of json.members) {
          const index = indexes.get(name);
          const value = index === undefined ? undefined : readers[index]!(member);
          if (value !== undefined) values[index!] = value;
        }
        return values;
      };
    }
    case 'array': {
      const read = jsonReader(type.element, zone);
      return (json) => {
        const items = json.kind === 'array' ? json.items.map(read) : undefined;
        return items?.includes(undefined) ? undefined : (items as Value[] | undefined);
      };
    }
    case 'map': {
      const read = jsonReader(type.value, zone);
      return (json) => {
        if (json.kind !== 'object') return undefined;
        const entries = new Map<string, Value>();
        for (const [name, member] of json.members) {
          const [key, value] = [wellFormed(name), read(member)];
          if (value === undefined) return undefined;
          // Spark keeps a repeated key, which other engines cannot read. Its look-ups find the first.
          if (!entries.has(key)) entries.set(key, value);
        }
        return [...entries];
      };
    }
    case 'string':
      return (json) => (json.kind === 'string' ? wellFormed(json.text) : formatJsonEscaped(json));
    case 'binary':
      return (json) => {
        const text = json.kind === 'string' ? json.text.replace(/[ \t\r\n]/g, '') : undefined;
        const isBase64 = text !== undefined && text.length % 4 === 0 && BASE64.test(text);
        return isBase64 ? Buffer.from(text, 'base64') : undefined;
      };
    case 'boolean':
      return (json) => (json.kind === 'boolean' ? json.text === 'true' : undefined);
    default:
      return numberOrTimeReader(type, zone);
  }
}

function numberOrTimeReader(type: ColumnType, zone: Zone): JsonReader {
  const fromText = caster(STRING, type, zone);
  // Unlike a cast, this takes a year alone, and no time that is written without its hyphens.
  const timeOf = (text: string): Value | undefined => {
    const spelled = text.trim().replace(/^\d{4}$/, '$&-01');
    return spelled[4] === '-' ? fromText(spelled) : undefined;
  };
  switch (type.kind) {
    case 'float':
    case 'double':
      return (json) => {
        if (json.kind === 'integer' || json.kind === 'fraction')
          return fromText(json.text) ?? beyondRange(json.text);
        const isNonFinite = json.kind === 'string' && NON_FINITE.test(json.text);
        return isNonFinite ? Number(json.text.replace('INF', 'Infinity')) : undefined;
      };
    case 'decimal':
      return (json) => {
        const text = 'text' in json ? json.text.replaceAll(',', '') : '';
        return DECIMAL.test(text) ? fromText(text) : undefined;
      };
    case 'date':
      return (json) => {
        if (json.kind !== 'string') return undefined;
        if (!DAY_NUMBER.test(json.text)) return timeOf(json.text.trim().replace(/[T ].*/s, ''));
        const day = Number(json.text);
        return day >= MIN_EPOCH_DAY && day <= MAX_EPOCH_DAY ? day : undefined;
      };
    case 'timestamp': {
      const fromSeconds = caster(LONG, type, zone);
      return (json) => {
        if (json.kind === 'string') return timeOf(json.text);
        const seconds = json.kind === 'integer' ? parseValue(LONG, json.text) : undefined;
        return seconds === undefined ? undefined : fromSeconds(seconds);
      };
    }
    case 'timestamp_ntz':
      return (json) => (json.kind === 'string' && !HAS_ZONE.test(json.text) ? timeOf(json.text) : undefined);
    default:
      return (json) => (json.kind === 'integer' ? fromText(json.text) : undefined);
  }
}

/** What Java makes of a number that is too large, or too small, for its type. */
function beyondRange(text: string): number {
  return Math.fround(Number(text));
}
