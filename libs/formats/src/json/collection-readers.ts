import {
  type BytesBuilder,
  formatColumnType,
  formatValue,
  hashBytes,
  type ListBuilder,
  type MapBuilder,
  parseValue,
  type TimeZone,
  type Value,
} from '@weir/columns';
import { needMemory, OBJECT_BYTES } from '@weir/runtime';
import { halfPair } from '../faults.ts';
import { CLOSE_BRACE, CLOSE_BRACKET, OPEN_BRACE, OPEN_BRACKET } from './characters.ts';
import { FAILED } from './source.ts';
import { ColumnReader, type Place, type ValueReader } from './value-reader.ts';
import { membersAt } from './walk.ts';

export class ListReader extends ColumnReader<ListBuilder> {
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
export class MapReader extends ColumnReader<MapBuilder> {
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
