import {
  type BytesBuilder,
  type ColumnBuilder,
  formatColumnType,
  formatValue,
  hashBytes,
  type ListBuilder,
  type MapBuilder,
  parseValue,
  type StructBuilder,
  type TimeZone,
  type Value,
} from '@weir/columns';
import { needMemory, OBJECT_BYTES } from '@weir/runtime';
import {
  type Claims,
  claimsOfAnyField,
  claimsOfElement,
  claimsOfField,
  identityOf,
  type Named,
  namesOf,
  stepOf,
} from '../field-matching.ts';
import { type DecodeInput, halfPair } from '../record-decoder.ts';
import { CLOSE_BRACE, CLOSE_BRACKET, OPEN_BRACE, OPEN_BRACKET } from './characters.ts';
import { PathReader, StructReader } from './object-readers.ts';
import { FAILED } from './source.ts';
import {
  BinaryReader,
  ColumnReader,
  JsonTextReader,
  type Place,
  ScalarReader,
  SharedReader,
  StringReader,
  type ValueReader,
} from './value-readers.ts';
import { membersAt } from './walk.ts';

export interface Target {
  readonly input: DecodeInput;
  readonly builder: ColumnBuilder;
}

/** The reader for a place, given the targets whose paths end at it or lead through it. */
export function readerOfPlace(targets: readonly Target[], place: Place, zone: TimeZone): ValueReader {
  const readers: ValueReader[] = [];
  for (const { input, builder } of targets.filter(({ input }) => input.path.length === place.depth)) {
    const { path, type, nullable, decoding } = input;
    if (path.length === 0 && type.kind === 'string')
      readers.push(new JsonTextReader(builder as BytesBuilder, place));
    else readers.push(readerOfColumn(builder, { ...place, nullable, decoding }, zone));
  }
  const deeper = groupByStep(targets, place.depth);
  if (deeper.length > 0 || readers.length === 0) {
    const fields = deeper.map(({ step, group }) => ({
      ...step,
      reader: readerOfPlace(group, insideField(place, step, true), zone),
    }));
    readers.push(new PathReader(place, fields));
  }
  return readers.length === 1 ? readers[0]! : new SharedReader(readers);
}

/** The targets that lead on from a place, by the field that they lead into. */
export function groupByStep(targets: readonly Target[], depth: number): { step: Named; group: Target[] }[] {
  const groups = new Map<string, { step: Named; group: Target[] }>();
  for (const target of targets.filter(({ input }) => input.path.length > depth)) {
    const step = stepOf(target.input, depth);
    const known = groups.get(identityOf(step));
    groups.set(identityOf(step), {
      step: known?.step.decoding ? known.step : step,
      group: [...(known?.group ?? []), target],
    });
  }
  return [...groups.values()];
}

function insideField(place: Place, named: Named, nullable: boolean): Place {
  const claims = claimsOfField(place.claims, namesOf(named)[0]!);
  return { ...inside(place, claims, nullable), decoding: named.decoding };
}

function inside(place: Place, claims: Claims, nullable: boolean): Place {
  return { ...place, depth: place.depth + 1, claims, nullable };
}

function readerOfColumn(builder: ColumnBuilder, place: Place, zone: TimeZone): ValueReader {
  const { type } = builder;
  switch (type.kind) {
    case 'string':
      return new StringReader(builder as BytesBuilder, place);
    case 'binary':
      return new BinaryReader(builder as BytesBuilder, place);
    case 'struct': {
      const struct = builder as StructBuilder;
      const fields = type.fields.map((field, i) => ({
        ...field,
        reader: readerOfColumn(struct.children[i]!, insideField(place, field, field.nullable), zone),
      }));
      return new StructReader(struct, place, fields);
    }
    case 'array': {
      const list = builder as ListBuilder;
      const own = inside(place, claimsOfElement(place.claims), type.containsNull);
      return new ListReader(list, place, readerOfColumn(list.elements, own, zone));
    }
    case 'map': {
      const map = builder as MapBuilder;
      const own = inside(place, claimsOfAnyField(place.claims), type.valueContainsNull);
      return new MapReader(map, place, readerOfColumn(map.values, own, zone), zone);
    }
    default:
      return new ScalarReader(builder, place, zone);
  }
}

class ListReader extends ColumnReader<ListBuilder> {
  constructor(
    builder: ListBuilder,
    place: Place,
    private readonly elements: ValueReader,
  ) {
    super(builder, place);
  }

  read(start: number): number {
    const { source } = this;
    if (source.bytes[start] !== OPEN_BRACKET) return this.readOther(start);
    let at = source.skipSpace(start + 1);
    for (let index = 0; source.bytes[at] !== CLOSE_BRACKET; index++) {
      this.unknown.enterElement(this.depth, index);
      at = this.elements.read(at);
      if (at === FAILED) return source.failInside(index);
      at = source.skipSeparator(at, CLOSE_BRACKET);
      if (at === FAILED) return FAILED;
    }
    this.builder.endRow();
    return at + 1;
  }
}

/** Up to this many keys are checked for repeats by comparing their hashes in pairs. */
const MAX_SMALL_MAP_ENTRIES = 128;
const HALF_PAIR = /\p{Cs}/u;

/** A map's keys must be distinct, so of a repeated key only the last value is kept. */
class MapReader extends ColumnReader<MapBuilder> {
  private readonly hashes = new Int32Array(MAX_SMALL_MAP_ENTRIES);

  constructor(
    builder: MapBuilder,
    place: Place,
    private readonly values: ValueReader,
    private readonly timeZone: TimeZone,
  ) {
    super(builder, place);
  }

  read(start: number): number {
    const { source, builder } = this;
    if (source.bytes[start] !== OPEN_BRACE) return this.readOther(start);
    this.unknown.enterMap(this.depth);
    const end = builder.keys.type.kind === 'string' ? this.readPlain(start) : FAILED;
    if (end !== FAILED) {
      builder.endRow();
      return end;
    }
    builder.truncate(builder.length);
    return this.readCarefully(start);
  }

  /** The usual map: small, with distinct string keys and values that fit. Gives up on any other. */
  private readPlain(start: number): number {
    const { source, hashes } = this;
    let at = source.skipSpace(start + 1);
    for (let count = 0; source.bytes[at] !== CLOSE_BRACE; count++) {
      at = source.readString(at);
      if (at === FAILED || count === hashes.length) return FAILED;
      const hash = hashBytes(source.text, source.textStart, source.textEnd);
      for (let i = 0; i < count; i++) if (hashes[i] === hash) return FAILED;
      hashes[count] = hash;
      (this.builder.keys as BytesBuilder).append(source.text, source.textStart, source.textEnd);
      at = source.skipColon(at);
      if (at !== FAILED) at = this.values.read(at);
      if (at !== FAILED) at = source.skipSeparator(at, CLOSE_BRACE);
      if (at === FAILED) return FAILED;
    }
    return at + 1;
  }

  private readCarefully(start: number): number {
    const { source, timeZone } = this;
    const { keys } = this.builder;
    const end = source.skipValue(start, this.depth);
    if (end === FAILED) return FAILED;
    const entries = new Map<string, { key: Value; name: string; valueStart: number }>();
    for (const { name, valueStart } of membersAt(source, start)) {
      const key = keys.type.kind === 'string' ? name : parseValue(keys.type, name, { timeZone });
      if (HALF_PAIR.test(name)) return this.refuse(start, halfPair());
      if (key === undefined || (this.isStrict && formatValue(keys.type, key) !== name)) {
        const problem = `has a key that is not of type ${formatColumnType(keys.type)}`;
        return this.refuse(start, { code: 'type_mismatch', problem, path: [] });
      }
      needMemory(2 * OBJECT_BYTES);
      entries.set(String(key), { key, name, valueStart });
    }
    for (const { key, name, valueStart } of entries.values()) {
      keys.appendValue(key);
      if (this.values.read(valueStart) === FAILED) return source.failInside(name);
    }
    this.builder.endRow();
    return end;
  }
}
