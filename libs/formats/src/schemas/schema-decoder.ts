import { BytesBuilder, createBuilder, type RowFault, timeZoneNamed } from '@weir/columns';
import { BinarySource, Malformed, Output } from '../binary/bytes.ts';
import { DirectReaders, type Sink } from '../binary/direct.ts';
import { NOT_DIRECT } from '../binary/leaves.ts';
import { type Read, writeJson } from '../binary/wire.ts';
import { stepOf } from '../field-matching.ts';
import { CLOSE_BRACE } from '../json/characters.ts';
import { createJsonDecoder } from '../json/json-decoder.ts';
import {
  type DecodedColumns,
  type DecodePlan,
  MAX_RECORD_BYTES,
  type RecordDecoder,
} from '../record-decoder.ts';
import type { BinaryLayout, MessageSchema } from './message-schema.ts';

/** After this many messages in a row that could not be read directly, the rest of a chunk does not try. */
const MAX_FAILED_TRIES = 8;

// A thread decodes one message at a time, so all its decoders share these.
const source = new BinarySource();
const reordered = new Output();
const json = new Output();

/** Decodes each message by the schema that comes with it, and as plain JSON if none does. */
export function createSchemaDecoder(plan: DecodePlan): RecordDecoder {
  return new SchemaDecoder(plan);
}

/** The JSON that means the same as the message, valid until the next is decoded. */
export function jsonOfMessage(
  schema: MessageSchema,
  bytes: Uint8Array,
  start: number,
  end: number,
): Uint8Array | RowFault {
  json.length = 0;
  try {
    if (schema.binary) {
      load(schema.binary, bytes, start, end);
      writeJson(schema.binary.root, source, json, 0);
      source.expectEnd();
    } else if (schema.rewriteJson) schema.rewriteJson(bytes.subarray(start, end), json);
    else return bytes.subarray(start, end);
  } catch (error) {
    if (error instanceof Malformed) return error.fault;
    throw error;
  }
  return json.bytes.subarray(0, json.length);
}

function load({ reorder }: BinaryLayout, bytes: Uint8Array, start: number, end: number): void {
  if (end - start > MAX_RECORD_BYTES) {
    throw new Malformed(`has ${end - start} bytes; the limit is ${MAX_RECORD_BYTES}`, 'record_too_large');
  }
  source.load(bytes, start, end);
  if (!reorder) return;
  reordered.length = 0;
  reorder(source, reordered);
  source.load(reordered.bytes, 0, reordered.length);
}

class SchemaDecoder implements RecordDecoder {
  private readonly sinks: readonly Sink[];
  private readonly rescued: BytesBuilder | undefined;
  private readonly direct: DirectReaders;
  private readonly readers = new WeakMap<BinaryLayout, Read>();
  private readonly general: RecordDecoder;
  /** Rows in the general decoder. They come after those in the sinks. */
  private generalRows = 0;
  private length = 0;
  private rowsWithIgnoredFields = 0;
  private failedTries = 0;

  constructor(plan: DecodePlan) {
    this.sinks = plan.inputs.map((input) => ({
      path: input.path.map((_, depth) => stepOf(input, depth)),
      decoding: input.decoding,
      nullable: input.nullable,
      builder: createBuilder(input.type),
    }));
    this.rescued = plan.unknownFields === 'rescue' ? new BytesBuilder({ kind: 'string' }) : undefined;
    this.direct = new DirectReaders(plan.unknownFields, timeZoneNamed(plan.timeZone));
    this.general = createJsonDecoder(plan);
  }

  decode(bytes: Uint8Array, start: number, end: number, schema?: MessageSchema): RowFault | undefined {
    if (
      schema?.binary &&
      this.failedTries < MAX_FAILED_TRIES &&
      this.readDirectly(schema.binary, bytes, start, end)
    ) {
      return undefined;
    }
    let fault: RowFault | undefined;
    if (schema?.binary || schema?.rewriteJson) {
      const text = jsonOfMessage(schema, bytes, start, end);
      fault = text instanceof Uint8Array ? this.general.decode(text, 0, text.length, schema) : text;
    } else fault = this.general.decode(bytes, start, end, schema);
    if (!fault) this.generalRows++;
    return fault;
  }

  finish(): DecodedColumns {
    this.failedTries = 0;
    if (this.length === 0) {
      this.generalRows = 0;
      return this.general.finish();
    }
    this.takeGeneralRows();
    const { length, rowsWithIgnoredFields } = this;
    this.length = this.rowsWithIgnoredFields = 0;
    const columns = this.sinks.map(({ builder }) => builder.finish());
    return { length, columns, rescued: this.rescued?.finish(), rowsWithIgnoredFields };
  }

  private readDirectly(layout: BinaryLayout, bytes: Uint8Array, start: number, end: number): boolean {
    const { direct, rescued } = this;
    const { unknown } = direct;
    this.takeGeneralRows();
    unknown.length = 0;
    direct.hasIgnoredField = false;
    try {
      load(layout, bytes, start, end);
      this.readerOf(layout)(source);
      source.expectEnd();
      if (unknown.length > 0) unknown.byte(CLOSE_BRACE);
    } catch (error) {
      if (error !== NOT_DIRECT && !(error instanceof Malformed)) throw error;
      for (const { builder } of this.sinks) builder.truncate(this.length);
      this.failedTries++;
      return false;
    }
    if (unknown.length > 0) rescued!.append(unknown.bytes, 0, unknown.length);
    else rescued?.appendNull();
    if (direct.hasIgnoredField) this.rowsWithIgnoredFields++;
    this.length++;
    this.failedTries = 0;
    return true;
  }

  private readerOf(layout: BinaryLayout): Read {
    let read = this.readers.get(layout);
    if (!read) {
      read = this.direct.bind(layout.root, this.sinks);
      this.readers.set(layout, read);
    }
    return read;
  }

  private takeGeneralRows(): void {
    if (this.generalRows === 0) return;
    const { length, columns, rescued, rowsWithIgnoredFields } = this.general.finish();
    for (const [i, { builder }] of this.sinks.entries()) builder.appendRange(columns[i]!, 0, length);
    this.rescued?.appendRange(rescued!, 0, length);
    this.length += length;
    this.rowsWithIgnoredFields += rowsWithIgnoredFields;
    this.generalRows = 0;
  }
}
