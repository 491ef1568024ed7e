/**
 * Reads binary messages straight into column builders. It takes only the cases whose result is plain, and
 * throws `NOT_DIRECT` at the rest, so that conversions and their errors are defined once, for JSON.
 */
import {
  type ColumnBuilder,
  createTextAppender,
  type Decoding,
  hashBytes,
  type ListBuilder,
  type MapBuilder,
  type StructBuilder,
  type TimeZone,
} from '@weir/columns';
import { type Named, NameIndex } from '../field-matching.ts';
import { BACKSLASH, COMMA, OPEN_BRACE, QUOTE } from '../json/characters.ts';
import { JsonSource } from '../json/source.ts';
import { isVacant } from '../json/walk.ts';
import type { DecodePlan } from '../record-decoder.ts';
import { Output } from './bytes.ts';
import { NOT_DIRECT } from './leaves.ts';
import {
  type Member,
  type Read,
  type RecordWire,
  skipsAbsent,
  skipValue,
  type Wire,
  writeJson,
} from './wire.ts';

/** A builder that wants what lies at `path` below the present value. */
export interface Sink {
  readonly path: readonly Named[];
  readonly decoding: Decoding | undefined;
  readonly builder: ColumnBuilder;
  readonly nullable: boolean;
}

/** Up to this many keys are checked for repeats by comparing their hashes in pairs. */
const MAX_SMALL_MAP_ENTRIES = 128;

const written = new JsonSource();

const giveUp: Read = () => {
  throw NOT_DIRECT;
};

function inTurn(reads: readonly Read[]): Read {
  if (reads.length === 1) return reads[0]!;
  return (source) => {
    for (let i = 0; i < reads.length; i++) reads[i]!(source);
  };
}

function readNull({ builder, nullable }: Sink): Read {
  return nullable ? () => builder.appendNull() : giveUp;
}

export class DirectReaders {
  /** Under `rescue`: the message's unknown fields, as an object that lacks its closing brace. */
  readonly unknown: Output = new Output();
  hasIgnoredField = false;
  private readonly scratch = new Output();

  constructor(
    private readonly unknownFields: DecodePlan['unknownFields'],
    private readonly timeZone: TimeZone,
  ) {}

  /** A reader that gives each sink one row. */
  bind(wire: Wire, sinks: readonly Sink[], depth = 0): Read {
    if (wire.kind === 'null') return depth === 0 ? giveUp : inTurn(sinks.map(readNull));
    if (wire.kind === 'union') {
      const branches = wire.branches.map((branch) => this.bind(branch, sinks, depth));
      return (source) => source.choice(branches)(source);
    }
    if (
      wire.kind === 'record' &&
      sinks.every(({ path, builder }) => path.length > 0 || builder.type.kind === 'struct')
    ) {
      return this.record(wire, sinks, depth);
    }
    if (sinks.length === 0 || sinks.some(({ path }) => path.length > 0)) return giveUp;
    if (sinks.length === 1) return this.whole(wire, sinks[0]!, depth);
    // What one sink leaves unknown inside a value, another may take.
    if (wire.kind !== 'leaf') return giveUp;
    const reads = sinks.map((sink) => this.whole(wire, sink, depth));
    return (source) => {
      const start = source.at;
      for (const read of reads) {
        source.at = start;
        read(source);
      }
    };
  }

  private record({ members }: RecordWire, sinks: readonly Sink[], depth: number): Read {
    const structs = sinks.flatMap(({ path, builder }) =>
      path.length === 0 ? [builder as StructBuilder] : [],
    );
    const wanted = [...sinks, ...structs.flatMap(sinksOfStruct)].flatMap(
      ({ path: [step, ...path], ...sink }) => (step ? { ...step, sink: { ...sink, path } } : []),
    );
    const keys = new NameIndex(wanted).choose(members.map(({ name }) => name));
    const taking = (key: string | undefined): Sink[] =>
      wanted.filter((each) => keys.get(each) === key).map(({ sink }) => sink);
    const reads = members.map((member) => {
      const own = taking(member.name);
      return own.length > 0 ? this.bind(member.wire, own, depth + 1) : this.passOver(member, depth + 1);
    });
    const absent = taking(undefined).map(readNull);
    return inTurn([...reads, ...absent, ...structs.map((struct) => () => struct.endRow())]);
  }

  private passOver(member: Member, depth: number): Read {
    const { unknown, unknownFields } = this;
    return (source) => {
      if (skipsAbsent(member, source)) return;
      if (unknownFields === 'ignore') {
        skipValue(member.wire, source, depth);
        this.hasIgnoredField = true;
        return;
      }
      if (unknownFields === 'reject' || depth > 1) throw NOT_DIRECT;
      const start = unknown.length;
      unknown.byte(start === 0 ? OPEN_BRACE : COMMA);
      unknown.copy(member.jsonKey);
      const valueStart = unknown.length;
      writeJson(member.wire, source, unknown, depth);
      if (member.wire.kind === 'leaf') return;
      written.load(unknown.bytes.subarray(valueStart, unknown.length));
      if (isVacant(written, 0)) unknown.length = start;
    };
  }

  private whole(wire: Wire, { builder, decoding }: Sink, depth: number): Read {
    const { type } = builder;
    if (wire.kind === 'array' && type.kind === 'array') {
      const list = builder as ListBuilder;
      const item = this.bind(
        wire.items,
        [{ path: [], decoding, builder: list.elements, nullable: type.containsNull }],
        depth + 1,
      );
      return (source) => {
        for (let left = source.block(); left > 0; left = left - 1 || source.block()) item(source);
        list.endRow();
      };
    }
    if (wire.kind === 'map' && type.kind === 'map') {
      const map = builder as MapBuilder;
      const value = this.bind(
        wire.values,
        [{ path: [], decoding, builder: map.values, nullable: type.valueContainsNull }],
        depth + 1,
      );
      const key = wire.key.into(map.keys);
      return key ? readMap(map, key, value) : giveUp;
    }
    if (wire.kind !== 'leaf') return type.kind === 'string' ? this.throughText(wire, builder, depth) : giveUp;
    const mayRound = type.kind === 'double' && decoding?.isExact && wire.type.kind !== 'integer';
    return (
      wire.into(builder) ??
      (type.kind === 'binary' || mayRound ? giveUp : this.throughText(wire, builder, depth))
    );
  }

  /** Converts one value by way of its JSON. */
  private throughText(wire: Wire, builder: ColumnBuilder, depth: number): Read {
    const { scratch } = this;
    const append = createTextAppender(builder, { timeZone: this.timeZone });
    const isTime = ['date', 'timestamp', 'timestamp_ntz'].includes(builder.type.kind);
    return (source) => {
      scratch.length = 0;
      writeJson(wire, source, scratch, depth);
      const { bytes, length } = scratch;
      const quotes = bytes[0] === QUOTE ? 1 : 0;
      if (quotes === 0 ? isTime : bytes.lastIndexOf(BACKSLASH, length - 1) >= 0) throw NOT_DIRECT;
      if (append(bytes, quotes, length - quotes) !== undefined) throw NOT_DIRECT;
    };
  }
}

function sinksOfStruct({ type, children }: StructBuilder): Sink[] {
  const fields = type.kind === 'struct' ? type.fields : [];
  return fields.map(({ name, nullable, decoding }, i) => ({
    path: [{ name, decoding }],
    decoding,
    builder: children[i]!,
    nullable,
  }));
}

/** Gives up on a map that may repeat a key. */
function readMap(map: MapBuilder, key: Read, value: Read): Read {
  const hashes = new Int32Array(MAX_SMALL_MAP_ENTRIES);
  const isText = map.keys.type.kind === 'string';
  return (source) => {
    let count = 0;
    for (let left = source.block(); left > 0; left = left - 1 || source.block()) {
      let start = source.at;
      key(source);
      // One length can be spelled in several ways.
      if (isText) while (source.bytes[start++]! >= 0x80);
      const hash = hashBytes(source.bytes, start, source.at);
      if (count === hashes.length) throw NOT_DIRECT;
      for (let i = 0; i < count; i++) if (hashes[i] === hash) throw NOT_DIRECT;
      hashes[count++] = hash;
      value(source);
    }
    map.endRow();
  };
}
