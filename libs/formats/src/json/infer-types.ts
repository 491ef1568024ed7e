/** Chooses the type of a new column: the one for most of its values, so that an odd record does not decide. */
import {
  type ColumnType,
  type Field,
  holdableRange,
  NO_NUMBERS,
  type NumberRange,
  rangeOfNumber,
  typeForNumbers,
  withSourceNames,
} from '@weir/columns';
import { needMemory, OBJECT_BYTES } from '@weir/runtime';
import { distinctName } from '../binary/wire.ts';
import { foldCase } from '../field-matching.ts';
import { describeValue, OPEN_BRACE, OPEN_BRACKET, QUOTE } from './characters.ts';
import type { JsonSource } from './source.ts';
import { elementsAt, isTimeAt, isVacant, membersAt } from './walk.ts';

const STRING: ColumnType = { kind: 'string' };
/** Other engines parse a schema to a fixed depth, so deeper objects and arrays get no column. */
const MAX_INFERRED_DEPTH = 20;
const MAX_NAME_LENGTH = 255;
/** What Delta refuses in a name unless the table maps its columns. */
const FORBIDDEN_IN_NAME = /[ ,;{}()=\p{Cc}\p{Cs}]/u;
const RESERVED_NAME =
  /^_(rescued|kafka_(topic|partition|offset|timestamp)|change_type|commit_(version|timestamp))$/;
/** Numbers, dates and UUIDs. */
const DATA_AS_KEY = /^(-?\d[\d.:_-]*|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12})$/i;
const MIN_MAP_KEYS = 50;
/** A map has at least this many times more distinct keys than any one of its objects. */
const MAP_SPARSENESS = 5;
/** Of kinds with as many values each, the earlier is chosen. */
const KINDS = ['an object', 'an array', 'a number', 'a boolean', 'a string'];
const MAX_NUMBER_RANGES = 64;
/** In a list that grows by copying. */
const POSITION_BYTES = 20;

/** The positions of all the values found at one place in the messages. */
export type Values = readonly number[];

export function countLeaves(type: ColumnType): number {
  if (type.kind === 'struct') return type.fields.reduce((sum, field) => sum + countLeaves(field.type), 0);
  if (type.kind === 'array') return countLeaves(type.element);
  return type.kind === 'map' ? countLeaves(type.value) : 1;
}

export function isUsableName(name: string, depth: number): boolean {
  if (name === '' || name.length > MAX_NAME_LENGTH || FORBIDDEN_IN_NAME.test(name)) return false;
  return depth > 0 || !RESERVED_NAME.test(foldCase(name));
}

/** With `_` for what Delta refuses in a name. The column's metadata keeps the field's own. */
export function adjustedName(name: string): string {
  return name.replace(new RegExp(`${FORBIDDEN_IN_NAME.source}+`, 'gu'), '_');
}

/** A column for the field beside these others. Columns ignore letter case, so it may need another name. */
export function columnFor(name: string, type: ColumnType, others: readonly Field[]): Field {
  return withSourceNames({ name: distinctName(adjustedName(name), others), type, nullable: true }, [name]);
}

/** What the numbers ask of a type, each different demand once and the commonest first. */
export function rangesOfNumbers(texts: Iterable<string>): NumberRange[] {
  const counted = new Map<string, { range: NumberRange; count: number }>();
  for (const text of texts) {
    const range = rangeOfNumber(text);
    const key = `${range.wholeDigits} ${range.scale} ${range.fitsLong} ${range.fitsDouble}`;
    counted.set(key, { range, count: (counted.get(key)?.count ?? 0) + 1 });
  }
  const ranges = [...counted.values()].sort((a, b) => b.count - a.count).map(({ range }) => range);
  // The rare ones count as one, so that none is forgotten.
  const rare = ranges.splice(MAX_NUMBER_RANGES);
  return rare.length > 0 ? [...ranges, holdableRange(NO_NUMBERS, rare)] : ranges;
}

export class TypeInference {
  constructor(
    private readonly source: JsonSource,
    /** How many more leaf columns there may be. */
    public room: number,
  ) {}

  /** Undefined while the values say nothing of their type, or there is no room. */
  typeOf(all: Values, depth: number): ColumnType | undefined {
    const { source } = this;
    needMemory(all.length * POSITION_BYTES);
    const byKind = new Map(KINDS.map((kind): [string, number[]] => [kind, []]));
    for (const at of all) if (!isVacant(source, at)) byKind.get(describeValue(source.bytes[at]!))!.push(at);
    for (const [kind, values] of [...byKind].sort(([, a], [, b]) => b.length - a.length)) {
      const type = values.length > 0 && this.room > 0 ? this.typeOfKind(kind, values, depth) : undefined;
      if (type) return type;
    }
    return undefined;
  }

  /** The objects' values under each key, in the order first seen. */
  membersOf(values: Values): { readonly byName: Map<string, number[]>; readonly twins: Set<string> } {
    const byName = new Map<string, number[]>();
    const twins = new Set<string>();
    for (const at of this.startingWith(OPEN_BRACE, values)) {
      const folded = new Set<string>();
      for (const [name, start] of new Map(
        membersAt(this.source, at).map((each) => [each.name, each.valueStart]),
      )) {
        needMemory(2 * OBJECT_BYTES);
        if (folded.has(foldCase(name))) twins.add(foldCase(name));
        folded.add(foldCase(name));
        if (!byName.get(name)?.push(start)) byName.set(name, [start]);
      }
    }
    return { byName, twins };
  }

  /** Spellings that differ only by case are one field, unless their folded name is among the `twins`. */
  joinSpellings(byName: Iterable<[string, number[]]>, twins: ReadonlySet<string>): Map<string, Values> {
    const firstSpellings = new Map<string, string>();
    const joined = new Map<string, number[][]>();
    for (const [name, values] of byName) {
      needMemory(2 * OBJECT_BYTES + values.length * POSITION_BYTES);
      const first = twins.has(foldCase(name)) ? name : (firstSpellings.get(foldCase(name)) ?? name);
      firstSpellings.set(foldCase(name), first);
      if (!joined.get(first)?.push(values)) joined.set(first, [values]);
    }
    return new Map([...joined].map(([name, lists]) => [name, lists.flat()]));
  }

  memberValuesOf(values: Values): Values {
    const objects = this.startingWith(OPEN_BRACE, values);
    return objects.flatMap((at) => membersAt(this.source, at).map((member) => member.valueStart));
  }

  elementsOf(values: Values): Values {
    return this.startingWith(OPEN_BRACKET, values).flatMap((at) => elementsAt(this.source, at));
  }

  private typeOfKind(kind: string, values: Values, depth: number): ColumnType | undefined {
    if (kind === 'an object') return depth < MAX_INFERRED_DEPTH ? this.objectType(values, depth) : undefined;
    if (kind === 'an array') {
      const element =
        depth < MAX_INFERRED_DEPTH ? this.typeOf(this.elementsOf(values), depth + 1) : undefined;
      return element && { kind: 'array', element, containsNull: true };
    }
    this.room--;
    if (kind === 'a boolean') return { kind: 'boolean' };
    return kind === 'a number' ? this.numberType(values) : this.stringType(values);
  }

  private objectType(objects: Values, depth: number): ColumnType | undefined {
    if (this.hasDataForKeys(objects)) {
      const value = this.typeOf(this.memberValuesOf(objects), depth + 1);
      return value && { kind: 'map', key: STRING, value, valueContainsNull: true };
    }
    const { byName, twins } = this.membersOf(objects);
    const fields: Field[] = [];
    for (const [name, values] of this.joinSpellings(byName, twins)) {
      const type = isUsableName(name, depth) ? this.typeOf(values, depth + 1) : undefined;
      if (type) fields.push(columnFor(name, type, fields));
    }
    return fields.length > 0 ? { kind: 'struct', fields } : undefined;
  }

  private hasDataForKeys(objects: Values): boolean {
    const names = new Set<string>();
    let mostInOne = 0;
    for (const at of objects) {
      const members = membersAt(this.source, at);
      for (const { name } of members) names.add(name);
      mostInOne = Math.max(mostInOne, members.length);
    }
    if (names.size >= Math.max(MIN_MAP_KEYS, MAP_SPARSENESS * mostInOne)) return true;
    return [...names].every((name) => DATA_AS_KEY.test(name));
  }

  /** If no numeric type holds any of them, they are kept as text. */
  private numberType(values: Values): ColumnType {
    const { source } = this;
    function* texts(): Iterable<string> {
      for (const at of values) yield source.textAt(at);
    }
    const range = holdableRange(NO_NUMBERS, rangesOfNumbers(texts()));
    if (range === NO_NUMBERS) return STRING;
    // A producer that writes 10.0 may write 10.5 next, so the column must hold fractions.
    const hasFractions = values.some((at) => /[.e]/i.test(source.textAt(at)));
    return typeForNumbers(range, hasFractions ? { kind: 'float' } : undefined)!;
  }

  /** An empty string often stands for no time, so it does not count against them. */
  private stringType(values: Values): ColumnType {
    const filled = values.filter((at) => this.source.bytes[at + 1] !== QUOTE);
    const instants = filled.filter((at) => isTimeAt(this.source, at, 'timestamp'));
    return 2 * instants.length > filled.length ? { kind: 'timestamp' } : STRING;
  }

  private startingWith(byte: number, values: Values): Values {
    return values.filter((at) => this.source.bytes[at] === byte);
  }
}
