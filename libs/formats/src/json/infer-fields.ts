/** Every type chosen here holds all the values it was chosen from, so decoding them again cannot fail. */
import {
  type Column,
  type ColumnType,
  DateTimeText,
  decodeUtf8,
  type Field,
  isNullAt,
  parseValue,
} from '@weir/columns';
import { foldCase } from '../claims.ts';
import { describeValue, OPEN_BRACE, OPEN_BRACKET } from './characters.ts';
import { JsonSource } from './source.ts';
import { elementsAt, membersAt } from './walk.ts';

export interface InferOptions {
  /** The most leaf columns, nested ones included, that the result may have. */
  readonly maxColumns: number;
}

const STRING: ColumnType = { kind: 'string' };
/** Deeper objects and arrays are kept as JSON text. */
const MAX_INFERRED_DEPTH = 10;
const MAX_NAME_LENGTH = 255;
/** What Delta refuses in a name unless the table maps its columns. */
const FORBIDDEN_IN_NAME = /[ ,;{}()=\p{Cc}]/u;
const RESERVED_NAME =
  /^_(rescued|kafka_(topic|partition|offset|timestamp)|change_type|commit_(version|timestamp))$/;
/** Numbers, dates and UUIDs. */
const DATA_AS_KEY = /^(-?\d[\d.:_-]*|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12})$/i;
const MIN_MAP_KEYS = 50;
/** A map has at least this many times more distinct keys than any one of its objects. */
const MAP_SPARSENESS = 5;

/** The positions of all the values found at one place in the messages. */
type Values = readonly number[];

interface NamedValues {
  /** As first spelled. */
  readonly name: string;
  readonly values: number[];
}

/**
 * `fields`, with a nullable column or struct field appended for each new field in `rescued`, in the order first
 * seen. Returns the same array if nothing is added. What gets no column stays unknown to the decoder.
 */
export function inferFields(
  fields: readonly Field[],
  rescued: Column,
  options: InferOptions,
): readonly Field[] {
  if (rescued.layout !== 'bytes' || rescued.nullCount === rescued.length) return fields;
  const source = new JsonSource();
  source.load(rescued.bytes.subarray(0, rescued.offsets[rescued.length]));
  const rows = [...rescued.offsets.subarray(0, rescued.length)].filter((_, row) => !isNullAt(rescued, row));
  const room = options.maxColumns - countLeaves({ kind: 'struct', fields });
  return new Inference(source, room).extendFields(fields, rows, 0);
}

export function countLeaves(type: ColumnType): number {
  if (type.kind === 'struct') return type.fields.reduce((sum, field) => sum + countLeaves(field.type), 0);
  if (type.kind === 'array') return countLeaves(type.element);
  return type.kind === 'map' ? countLeaves(type.value) : 1;
}

export function isUsableName(name: string, depth: number): boolean {
  if (name === '' || name.length > MAX_NAME_LENGTH || FORBIDDEN_IN_NAME.test(name)) return false;
  return depth > 0 || !RESERVED_NAME.test(foldCase(name));
}

class Inference {
  private readonly dateTime = new DateTimeText();

  constructor(
    private readonly source: JsonSource,
    private room: number,
  ) {}

  extendFields(fields: readonly Field[], objects: Values, depth: number): readonly Field[] {
    const extended = [...fields];
    const indexes = new Map(fields.map((field, index) => [foldCase(field.name), index]));
    for (const [folded, { name, values }] of this.groupMembers(objects)) {
      const index = indexes.get(folded);
      if (index !== undefined) {
        const field = fields[index]!;
        const type = this.extendType(field.type, values, depth + 1);
        if (type !== field.type) extended[index] = { ...field, type };
      } else if (isUsableName(name, depth)) {
        const type = this.newType(values, depth + 1);
        if (type) extended.push({ name, type, nullable: true });
      }
    }
    return extended.every((field, index) => field === fields[index]) ? fields : extended;
  }

  private extendType(type: ColumnType, values: Values, depth: number): ColumnType {
    if (type.kind === 'struct') {
      const fields = this.extendFields(type.fields, values, depth);
      return fields === type.fields ? type : { ...type, fields };
    }
    if (type.kind === 'array') {
      const element = this.extendType(type.element, this.elementsOf(values), depth + 1);
      return element === type.element ? type : { ...type, element };
    }
    if (type.kind !== 'map') return type;
    const value = this.extendType(type.value, this.memberValuesOf(values), depth + 1);
    return value === type.value ? type : { ...type, value };
  }

  /** Undefined while the values say nothing of their type, or there is no room. */
  private newType(all: Values, depth: number): ColumnType | undefined {
    const values = all.filter((at) => !this.source.isNull(at));
    if (values.length === 0 || this.room <= 0) return undefined;
    const kinds = new Set(values.map((at) => describeValue(this.source.bytes[at]!)));
    const kind = kinds.size === 1 ? [...kinds][0] : 'mixed';
    if (kind === 'an object' && depth < MAX_INFERRED_DEPTH) return this.newObjectType(values, depth);
    if (kind === 'an array' && depth < MAX_INFERRED_DEPTH) {
      const element = this.newType(this.elementsOf(values), depth + 1);
      return element && { kind: 'array', element, containsNull: true };
    }
    this.room--;
    if (kind === 'a boolean') return { kind: 'boolean' };
    if (kind === 'a number') return this.numberType(values);
    return kind === 'a string' && values.every((at) => this.isInstant(at)) ? { kind: 'timestamp' } : STRING;
  }

  private newObjectType(objects: Values, depth: number): ColumnType | undefined {
    if (this.hasDataForKeys(objects)) {
      const value = this.newType(this.memberValuesOf(objects), depth + 1);
      return value && { kind: 'map', key: STRING, value, valueContainsNull: true };
    }
    const fields = this.extendFields([], objects, depth);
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

  /** Numbers that no numeric type holds without loss are kept as text. */
  private numberType(values: Values): ColumnType {
    const { source } = this;
    const texts = values.map((at) => decodeUtf8(source.bytes, at, source.skipValue(at, 0)));
    const integers = texts.filter((text) => /^-?\d+$/.test(text));
    const large = integers.filter((text) => !Number.isSafeInteger(Number(text)));
    if (integers.length < texts.length) {
      return large.length === 0 && texts.every((text) => Number.isFinite(Number(text)))
        ? { kind: 'double' }
        : STRING;
    }
    const candidates: ColumnType[] = [{ kind: 'long' }, { kind: 'decimal', precision: 38, scale: 0 }];
    return candidates.find((type) => large.every((text) => parseValue(type, text) !== undefined)) ?? STRING;
  }

  /** Only a time with an offset is one instant whatever the table's time zone. */
  private isInstant(at: number): boolean {
    const { source, dateTime } = this;
    source.readString(at);
    if (!dateTime.scan(source.text, source.textStart, source.textEnd) || !dateTime.hasOffset) return false;
    return (
      Math.abs(dateTime.localSeconds()) < 9e9 ||
      parseValue({ kind: 'timestamp' }, source.stringAt(at)) !== undefined
    );
  }

  private groupMembers(values: Values): Map<string, NamedValues> {
    const groups = new Map<string, NamedValues>();
    for (const at of this.startingWith(OPEN_BRACE, values)) {
      for (const { name, valueStart } of membersAt(this.source, at)) {
        const group = groups.get(foldCase(name)) ?? { name, values: [] };
        group.values.push(valueStart);
        groups.set(foldCase(name), group);
      }
    }
    return groups;
  }

  private memberValuesOf(values: Values): Values {
    const objects = this.startingWith(OPEN_BRACE, values);
    return objects.flatMap((at) => membersAt(this.source, at).map((member) => member.valueStart));
  }

  private elementsOf(values: Values): Values {
    return this.startingWith(OPEN_BRACKET, values).flatMap((at) => elementsAt(this.source, at));
  }

  private startingWith(byte: number, values: Values): Values {
    return values.filter((at) => this.source.bytes[at] === byte);
  }
}
