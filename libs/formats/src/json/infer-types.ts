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
import {
  BACKSLASH,
  CLOSE_BRACE,
  DOT,
  describeValue,
  isDigit,
  LOWER_E,
  MINUS,
  OPEN_BRACE,
  OPEN_BRACKET,
  QUOTE,
  ZERO,
} from './characters.ts';
import { KeyTable } from './keys.ts';
import { FAILED, type JsonSource } from './source.ts';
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
export const MIN_MAP_KEYS = 50;
/** A map has at least this many times more distinct keys than any one of its objects. */
const MAP_SPARSENESS = 5;
/** A sample says nothing of a place with fewer values. */
const MIN_SAMPLED_VALUES = 32;
/** Of kinds with as many values each, the earlier is chosen. */
const KINDS = ['an object', 'an array', 'a number', 'a boolean', 'a string'];
/** Also for null, which is not among the `KINDS`. */
const VACANT = -1;
const KIND_OF_FIRST_BYTE = Int8Array.from({ length: 0x80 }, (_, byte) => KINDS.indexOf(describeValue(byte)));
const MAX_NUMBER_RANGES = 64;
/** Without an exponent, so short a number fits a double, and a long if it is whole. */
const SHORT_NUMBER_BYTES = 15;
const MAX_REMEMBERED_NUMBERS = 1024;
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

interface Tally {
  readonly range: NumberRange;
  count: number;
}

/** By the digits before and after the point. */
const MODEL_NUMBERS = Array.from({ length: SHORT_NUMBER_BYTES + 1 }, (_, wholeDigits) =>
  Array.from(
    { length: SHORT_NUMBER_BYTES },
    (_, scale) => ('1'.repeat(wholeDigits) || '0') + (scale > 0 ? `.${'1'.repeat(scale)}` : ''),
  ),
);

function endOfDigits(bytes: Uint8Array, start: number): number {
  let at = start;
  while (isDigit(bytes[at]!)) at++;
  return at;
}

/** A number that asks the same of a type as this one. The short ones share a few, so each is studied once. */
export function modelOfNumber(source: JsonSource, at: number): string {
  const { bytes } = source;
  const first = bytes[at] === MINUS ? at + 1 : at;
  const point = endOfDigits(bytes, first);
  let end = bytes[point] === DOT ? endOfDigits(bytes, point + 1) : point;
  if (end - at > SHORT_NUMBER_BYTES || (bytes[end]! | 0x20) === LOWER_E) return source.textAt(at);
  while (end > point && bytes[end - 1] === ZERO) end--;
  return MODEL_NUMBERS[bytes[first] === ZERO ? 0 : point - first]![Math.max(0, end - point - 1)]!;
}

/** The values under one key, and the last object that had it. */
interface Member {
  readonly values: number[];
  lastObject: number;
  /** Shared with the keys that differ only by case. */
  readonly spellings: { readonly folded: string; lastObject: number };
}

interface Members {
  /** In the order first seen. Of a key that an object repeats, the last value counts. */
  readonly byName: Map<string, number[]>;
  /** The folded names that some object has in several spellings. */
  readonly twins: Set<string>;
  readonly mostInOne: number;
}

/** What the numbers ask of a type, each different demand once and the commonest first. */
export function rangesOfNumbers(texts: Iterable<string>): NumberRange[] {
  const counted = new Map<string, Tally>();
  const byText = new Map<string, Tally>();
  for (const text of texts) {
    let tally = byText.get(text);
    if (!tally) {
      const range = rangeOfNumber(text);
      const key = `${range.wholeDigits} ${range.scale} ${range.fitsLong} ${range.fitsDouble}`;
      tally = counted.get(key) ?? { range, count: 0 };
      counted.set(key, tally);
      if (text.length <= SHORT_NUMBER_BYTES && byText.size < MAX_REMEMBERED_NUMBERS) byText.set(text, tally);
    }
    tally.count++;
  }
  const ranges = [...counted.values()].sort((a, b) => b.count - a.count).map(({ range }) => range);
  // The rare ones count as one, so that none is forgotten.
  const rare = ranges.splice(MAX_NUMBER_RANGES);
  return rare.length > 0 ? [...ranges, holdableRange(NO_NUMBERS, rare)] : ranges;
}

/** Each value's place in `KINDS`, or `VACANT`. */
function kindsOf(source: JsonSource, values: Values): Int8Array {
  const { bytes } = source;
  const kinds = new Int8Array(values.length);
  // The values lie far apart. In a loop with no branch, the processor fetches many at once.
  for (let i = 0; i < kinds.length; i++) kinds[i] = KIND_OF_FIRST_BYTE[bytes[values[i]!]!]!;
  for (let i = 0; i < kinds.length; i++) {
    const kind = kinds[i] !== VACANT && KINDS[kinds[i]!];
    if ((kind === 'an object' || kind === 'an array') && isVacant(source, values[i]!)) kinds[i] = VACANT;
  }
  return kinds;
}

function hasDataForKeys({ byName, mostInOne }: Members): boolean {
  if (byName.size >= Math.max(MIN_MAP_KEYS, MAP_SPARSENESS * mostInOne)) return true;
  return [...byName.keys()].every((name) => DATA_AS_KEY.test(name));
}

export class TypeInference {
  constructor(
    private readonly source: JsonSource,
    /** How many more leaf columns there may be. */
    public room: number,
    /** Set if the values are only the first of more. */
    private readonly isSample = false,
  ) {}

  /** Undefined while the values say nothing of their type, or there is no room. */
  typeOf(all: Values, depth: number): ColumnType | undefined {
    const { source } = this;
    needMemory(all.length * POSITION_BYTES);
    const kinds = kindsOf(source, all);
    const counts = KINDS.map((name, kind) => ({ name, kind, count: 0 }));
    for (let i = 0; i < kinds.length; i++) if (kinds[i] !== VACANT) counts[kinds[i]!]!.count++;
    for (const { name, kind, count } of counts.sort((a, b) => b.count - a.count)) {
      if (count < (this.isSample ? MIN_SAMPLED_VALUES : 1) || this.room <= 0) break;
      const values = count === all.length ? all : all.filter((_, i) => kinds[i] === kind);
      const type = this.typeOfKind(name, values, depth);
      if (type) return type;
    }
    return undefined;
  }

  /** A table's first batch is read whole, so nothing is made for a key that has been met. */
  membersOf(values: Values): Members {
    const { source } = this;
    const members = new Map<string, Member>();
    const byFoldedName = new Map<string, Member['spellings']>();
    const keys = new KeyTable(source, 0, (name): Member => {
      needMemory(6 * OBJECT_BYTES + 4 * name.length);
      const folded = foldCase(name);
      if (!byFoldedName.has(folded)) byFoldedName.set(folded, { folded, lastObject: -1 });
      if (!members.has(name))
        members.set(name, { values: [], lastObject: -1, spellings: byFoldedName.get(folded)! });
      return members.get(name)!;
    });
    const twins = new Set<string>();
    let mostInOne = 0;
    for (const object of this.startingWith(OPEN_BRACE, values)) {
      let previous = keys.opening;
      let count = 0;
      for (let at = source.skipSpace(object + 1); source.bytes[at] !== CLOSE_BRACE; count++) {
        const key = previous.next?.isAt(source.view, at) ? previous.next : keys.lookUp(previous, at);
        const valueEnd = key ? source.skipValue(at + key.length, 0) : FAILED;
        if (!key || valueEnd === FAILED) throw new Error('Walked JSON that is not valid');
        const member = key.meaning;
        if (member.lastObject === object) member.values.pop();
        else if (member.spellings.lastObject === object) twins.add(member.spellings.folded);
        member.lastObject = member.spellings.lastObject = object;
        needMemory(POSITION_BYTES);
        member.values.push(at + key.length);
        previous = key;
        at = source.skipSeparator(valueEnd, CLOSE_BRACE);
      }
      mostInOne = Math.max(mostInOne, count);
    }
    return { byName: new Map([...members].map(([name, member]) => [name, member.values])), twins, mostInOne };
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
    return new Map([...joined].map(([name, lists]) => [name, lists.length === 1 ? lists[0]! : lists.flat()]));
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
    if (this.isSample && kind === 'a string' && this.haveLittleText(values)) return undefined;
    this.room--;
    if (kind === 'a boolean') return { kind: 'boolean' };
    return kind === 'a number' ? this.numberType(values) : this.stringType(values);
  }

  private objectType(objects: Values, depth: number): ColumnType | undefined {
    const members = this.membersOf(objects);
    if (hasDataForKeys(members)) {
      // A map's values cannot gain fields later.
      if (this.isSample) return undefined;
      const value = this.typeOf(this.memberValuesOf(objects), depth + 1);
      return value && { kind: 'map', key: STRING, value, valueContainsNull: true };
    }
    const { byName, twins } = members;
    const fields: Field[] = [];
    for (const [name, values] of this.joinSpellings(byName, twins)) {
      const type = isUsableName(name, depth) ? this.typeOf(values, depth + 1) : undefined;
      if (type) fields.push(columnFor(name, type, fields));
    }
    return fields.length > 0 ? { kind: 'struct', fields } : undefined;
  }

  /** If no numeric type holds any of them, they are kept as text. */
  private numberType(values: Values): ColumnType {
    const { source } = this;
    function* texts(): Iterable<string> {
      for (const at of values) yield modelOfNumber(source, at);
    }
    const range = holdableRange(NO_NUMBERS, rangesOfNumbers(texts()));
    if (range === NO_NUMBERS) return STRING;
    // A producer that writes 10.0 may write 10.5 next, so the column must hold fractions.
    const hasFractions = values.some((at) => {
      const next = source.bytes[endOfDigits(source.bytes, at + 1)]!;
      return next === DOT || (next | 0x20) === LOWER_E;
    });
    return typeForNumbers(range, hasFractions ? { kind: 'float' } : undefined)!;
  }

  /** An empty string often stands for no time, so it does not count against them. */
  private stringType(values: Values): ColumnType {
    const { source } = this;
    let filled = 0;
    let instants = 0;
    for (const at of values) {
      const first = source.bytes[at + 1]!;
      if (first !== QUOTE) filled++;
      if ((isDigit(first) || first === BACKSLASH) && isTimeAt(source, at, 'timestamp')) instants++;
      if (2 * (filled - instants) >= values.length) return STRING;
    }
    return 2 * instants > filled ? { kind: 'timestamp' } : STRING;
  }

  /** Empty strings may stand for the times or numbers to come, which would all fit a column of text. */
  private haveLittleText(strings: Values): boolean {
    return strings.filter((at) => this.source.bytes[at + 1] !== QUOTE).length < MIN_SAMPLED_VALUES;
  }

  private startingWith(byte: number, values: Values): Values {
    return values.filter((at) => this.source.bytes[at] === byte);
  }
}
