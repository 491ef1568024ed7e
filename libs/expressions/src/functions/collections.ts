import { isSameName, type MapType, type Value } from '@weir/columns';
import { type Call, type Definition, type Definitions, define, MANY, simple } from '../call.ts';
import { orderingOf } from '../ordering.ts';
import { Incalculable, strict, type Term } from '../term.ts';
import { arrayOf, BOOLEAN, INTEGER, mapOf, STRING } from '../types.ts';
import { checkGrowth } from './strings.ts';

type Entries = readonly (readonly [Value, Value])[];

/** Null for a key that the map lacks. */
export function lookUp(map: Term, key: Term): Term {
  const ordering = orderingOf(key.type);
  return strict(
    (map.type as MapType).value,
    [map, key],
    (entries: Entries, wanted: Value) =>
      entries.findLast((entry) => ordering?.(entry[0], wanted) === 0)?.[1] ?? null,
  );
}

function outsideArray(): never {
  throw new Incalculable('invalid_argument', 'the index is outside the array; get(...) gives null instead');
}

/** `pick` takes one element of an array. A map takes a key instead. */
function subscript(pick: (elements: readonly Value[], index: number) => Value): Definition {
  return define(2, 2, (call) => {
    const key = call.term(1);
    const element = call.hint ?? STRING;
    const container = call.term(0, key.type.kind === 'string' ? mapOf(STRING, element) : arrayOf(element));
    if (container.type.kind === 'map') return lookUp(container, call.coerce(key, container.type.key));
    if (container.type.kind !== 'array') throw call.wrongType(container, 'an array or a map');
    return strict(container.type.element, [container, call.coerce(key, INTEGER)], pick);
  });
}

function countingFromOne(elements: readonly Value[], position: number): Value | undefined {
  if (position === 0) throw new Incalculable('invalid_argument', 'element_at counts from 1, not from 0');
  return elements.at(position > 0 ? position - 1 : position);
}

function required(element: Value | undefined): Value {
  return element === undefined ? outsideArray() : element;
}

function size(call: Call): Term {
  const container = call.term(0, arrayOf(STRING));
  if (container.type.kind !== 'array' && container.type.kind !== 'map') {
    throw call.wrongType(container, 'an array or a map');
  }
  return strict(INTEGER, [container], (items: readonly Value[]) => items.length);
}

function arrayContains(call: Call): Term {
  const wanted = call.term(1);
  const array = call.term(0, arrayOf(wanted.type));
  if (array.type.kind !== 'array') throw call.wrongType(array, 'an array');
  const common = call.commonType(array.type.element, wanted.type);
  const element = call.coerce(wanted, common);
  const ordering = call.ordering(element);
  return strict(BOOLEAN, [call.coerce(array, arrayOf(common)), element], (items: Value[], value: Value) => {
    if (items.some((item) => item !== null && ordering(item, value) === 0)) return true;
    return items.includes(null) ? null : false;
  });
}

function mapSide(side: 'key' | 'value'): Definition {
  return define(1, 1, (call) => {
    const wanted = side === 'value' && call.hint?.kind === 'array' ? call.hint.element : STRING;
    const map = call.term(0, mapOf(STRING, wanted));
    if (map.type.kind !== 'map') throw call.wrongType(map, 'a map');
    const index = side === 'key' ? 0 : 1;
    return strict(arrayOf(map.type[side]), [map], (entries: Entries) => entries.map((entry) => entry[index]));
  });
}

/** Nulls are left out, unless there is a text for them. */
function arrayJoin(items: readonly (string | null)[], delimiter: string, forNull?: string): string {
  const parts = items.flatMap((item) => item ?? forNull ?? []);
  checkGrowth(parts.length * (delimiter.length + (forNull?.length ?? 0)));
  return parts.join(delimiter);
}

function array(call: Call): Term {
  const hint = call.hint?.kind === 'array' ? call.hint.element : undefined;
  const elements = call.unify(call.args, hint);
  return {
    type: arrayOf(elements[0]?.type ?? hint ?? STRING),
    at: (row) => elements.map((element) => element.at(row)),
  };
}

function namedStruct(call: Call): Term {
  if (call.args.length % 2 !== 0) throw call.error('named_struct takes pairs of a name and a value');
  const hints = call.hint?.kind === 'struct' ? call.hint.fields : [];
  const members = Array.from({ length: call.args.length / 2 }, (_, pair) => {
    const name = call.literalText(2 * pair, 'a field name');
    const hint = hints.find((field) => isSameName(field.name, name));
    return { name, term: call.term(2 * pair + 1, hint?.type) };
  });
  return {
    type: {
      kind: 'struct',
      fields: members.map(({ name, term }) => ({ name, type: term.type, nullable: true })),
    },
    at: (row) => members.map(({ term }) => term.at(row)),
  };
}

export const COLLECTIONS: Definitions = {
  '[]': subscript((elements, index) => required(elements[index])),
  get: subscript((elements, index) => elements[index] ?? null),
  element_at: subscript((elements, position) => required(countingFromOne(elements, position))),
  try_element_at: subscript((elements, position) => countingFromOne(elements, position) ?? null),
  size: define(1, 1, size),
  cardinality: define(1, 1, size),
  array_contains: define(2, 2, arrayContains),
  array_join: simple([arrayOf(STRING), STRING, STRING], STRING, arrayJoin, 1),
  map_keys: mapSide('key'),
  map_values: mapSide('value'),
  array: define(0, MANY, array),
  named_struct: define(2, MANY, namedStruct),
};
