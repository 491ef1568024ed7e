/**
 * A Protobuf message may have its fields in any order, several times or not at all. This copies one into the
 * schema's order, with each field once, and makes no object on the way.
 */
import { BinarySource, checkDepth, Malformed, type Output } from '../binary/bytes.ts';
import { MAX_RECORD_BYTES } from '../record-decoder.ts';
import {
  DELIMITED,
  FIXED_32,
  FIXED_64,
  GROUP_END,
  GROUP_START,
  type Scalar,
  takeDelimited,
  VARINT,
} from './scalars.ts';

/** Copies the message that lies between the source's `at` and `end`. */
export type CopyMessage = (source: BinarySource, output: Output, depth: number) => void;

export interface FieldLayout {
  readonly number: number;
  readonly value: Scalar | CopyMessage;
  /** When absent, an `optional` field is null, and an `implicit` one has its type's zero. */
  readonly rule: 'optional' | 'implicit' | 'repeated';
  /** The numbers of the other fields in its `oneof`. */
  readonly rivals: readonly number[];
}

const ABSENT = -1;
const ZEROS = new Uint8Array(8);
const zeros = new BinarySource();
/** Bounds the copies made for one message whose parts, at every level, come in pieces. */
let joinedBytes = 0;

function readTag(source: BinarySource): number {
  source.varint();
  if (source.high !== 0 || source.low >>> 3 === 0)
    throw new Malformed('has a field number that is not valid');
  return source.low;
}

/** Moves past a field's value, and returns where its content ends: for a group, before the closing tag. */
function skipField(source: BinarySource, tag: number, depth: number): number {
  const wireType = tag & 7;
  if (wireType === VARINT) source.varint();
  else if (wireType === DELIMITED) takeDelimited(source);
  else if (wireType === FIXED_32 || wireType === FIXED_64) source.take(wireType === FIXED_32 ? 4 : 8);
  else if (wireType !== GROUP_START) throw new Malformed('has a wire type that is not valid');
  else {
    checkDepth(depth + 1);
    for (;;) {
      const end = source.at;
      const inner = readTag(source);
      if (inner === tag - GROUP_START + GROUP_END) return end;
      skipField(source, inner, depth + 1);
    }
  }
  return source.at;
}

function wrongWireType(tag: number): Malformed {
  return new Malformed(`has field ${tag >>> 3} in another encoding than its schema says`);
}

/** Moves past a message or group, and narrows `part` to its content. */
function enter(source: BinarySource, tag: number, depth: number, part: BinarySource): void {
  const start = source.at;
  if ((tag & 7) === DELIMITED) part.load(source.bytes, takeDelimited(source), source.at);
  else if ((tag & 7) === GROUP_START) part.load(source.bytes, start, skipField(source, tag, depth));
  else throw wrongWireType(tag);
}

/** What is known of one message while it is copied. A type that holds itself needs one for each depth. */
class Frame {
  /** For each field, where its first and its last tag start. */
  readonly first: Int32Array;
  readonly last: Int32Array;
  readonly part = new BinarySource();
  unknownBytes = 0;

  constructor(fieldCount: number) {
    this.first = new Int32Array(fieldCount);
    this.last = new Int32Array(fieldCount);
  }
}

export class MessageLayout {
  private readonly fields: FieldLayout[] = [];
  private readonly indexes = new Map<number, number>();
  private readonly frames: Frame[] = [];

  add(field: FieldLayout): void {
    this.indexes.set(field.number, this.fields.push(field) - 1);
  }

  /** Writes each field, and then the bytes of those that the schema lacks, or null. */
  readonly copy: CopyMessage = (source, output, depth) => {
    const start = source.at;
    const frame = this.scan(source, depth);
    for (let index = 0; index < this.fields.length; index++)
      this.copyField(index, frame, source, output, depth);
    output.long(frame.unknownBytes > 0 ? 1 : 0);
    if (frame.unknownBytes === 0) return;
    output.long(frame.unknownBytes);
    for (source.at = start; source.at < source.end; ) {
      const fieldStart = source.at;
      const tag = readTag(source);
      skipField(source, tag, depth);
      if (!this.indexes.has(tag >>> 3)) output.copy(source.bytes, fieldStart, source.at);
    }
  };

  /** For a type that can have no other fields, such as a map's entry. */
  readonly copyFixed: CopyMessage = (source, output, depth) => {
    const frame = this.scanFixed(source, depth);
    for (let index = 0; index < this.fields.length; index++)
      this.copyField(index, frame, source, output, depth);
  };

  /** For a type that is one `oneof`: as a union of null and its fields, of which the first also means null. */
  readonly copyChoice: CopyMessage = (source, output, depth) => {
    const frame = this.scanFixed(source, depth);
    const index = frame.first.findIndex((at) => at !== ABSENT);
    output.long(Math.max(index, 0));
    if (index > 0) this.copySingle(index, frame, source, output, depth);
  };

  private scanFixed(source: BinarySource, depth: number): Frame {
    const frame = this.scan(source, depth);
    if (frame.unknownBytes > 0) throw new Malformed('has an extra field in a map entry or a well-known type');
    return frame;
  }

  private scan(source: BinarySource, depth: number): Frame {
    checkDepth(depth + 1);
    if (depth === 0) joinedBytes = 0;
    this.frames[depth] ??= new Frame(this.fields.length);
    const frame = this.frames[depth];
    const { first, last } = frame;
    first.fill(ABSENT);
    frame.unknownBytes = 0;
    while (source.at < source.end) {
      const start = source.at;
      const tag = readTag(source);
      skipField(source, tag, depth);
      const index = this.indexes.get(tag >>> 3);
      if (index === undefined) {
        frame.unknownBytes += source.at - start;
        continue;
      }
      for (const rival of this.fields[index]!.rivals) first[this.indexes.get(rival)!] = ABSENT;
      if (first[index] === ABSENT) first[index] = start;
      last[index] = start;
    }
    return frame;
  }

  private copyField(index: number, frame: Frame, source: BinarySource, output: Output, depth: number): void {
    const { rule, value } = this.fields[index]!;
    const isPresent = frame.first[index] !== ABSENT;
    if (rule === 'repeated') {
      if (isPresent) this.copyItems(index, frame, source, output, depth);
      output.long(0);
      return;
    }
    if (rule === 'optional') output.long(isPresent ? 1 : 0);
    if (isPresent) this.copySingle(index, frame, source, output, depth);
    else if (rule === 'implicit') {
      zeros.load(ZEROS, 0, typeof value === 'function' ? 0 : ZEROS.length);
      if (typeof value === 'function') value(zeros, output, depth + 1);
      else value.copy(zeros, output);
    }
  }

  /** Of a scalar that comes twice the last counts. The pieces of a message are merged. */
  private copySingle(index: number, frame: Frame, source: BinarySource, output: Output, depth: number): void {
    const { value } = this.fields[index]!;
    source.at = frame.last[index]!;
    const tag = readTag(source);
    if (typeof value === 'function') {
      if (frame.first[index] === frame.last[index]) enter(source, tag, depth, frame.part);
      else this.joinPieces(index, frame, source, depth);
      value(frame.part, output, depth + 1);
    } else if ((tag & 7) === value.wireType) value.copy(source, output);
    else throw wrongWireType(tag);
  }

  private joinPieces(index: number, { first, last, part }: Frame, source: BinarySource, depth: number): void {
    source.at = first[index]!;
    joinedBytes += source.end - source.at;
    if (joinedBytes > 4 * MAX_RECORD_BYTES)
      throw new Malformed('comes in too many pieces', 'record_too_large');
    const joined = new Uint8Array(source.end - source.at);
    let length = 0;
    while (source.at <= last[index]!) {
      enter(source, this.nextTagOf(index, source, depth), depth, part);
      joined.set(part.bytes.subarray(part.at, part.end), length);
      length += part.end - part.at;
    }
    part.load(joined, 0, length);
  }

  /** Each item is written as a block of one, since their number is not known ahead. */
  private copyItems(
    index: number,
    { first, last, part }: Frame,
    source: BinarySource,
    output: Output,
    depth: number,
  ): void {
    const { value } = this.fields[index]!;
    for (source.at = first[index]!; source.at <= last[index]!; ) {
      const tag = this.nextTagOf(index, source, depth);
      if (typeof value === 'function') {
        enter(source, tag, depth, part);
        output.long(1);
        value(part, output, depth + 1);
      } else if ((tag & 7) === value.wireType) {
        output.long(1);
        value.copy(source, output);
      } else if ((tag & 7) === DELIMITED) {
        for (enter(source, tag, depth, part); part.at < part.end; value.copy(part, output)) output.long(1);
      } else throw wrongWireType(tag);
    }
  }

  private nextTagOf(index: number, source: BinarySource, depth: number): number {
    for (;;) {
      const tag = readTag(source);
      if (tag >>> 3 === this.fields[index]!.number) return tag;
      skipField(source, tag, depth);
    }
  }
}
