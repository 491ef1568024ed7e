/** Finds which schema a message was written with, and where its body lies. */
import type { RowFault } from '@weir/columns';
import { messageOf, WeirError } from '@weir/runtime';
import { avroSchema } from '../avro-schema.ts';
import { BinarySource, Malformed } from '../binary/bytes.ts';
import { ProtoFile, UNKNOWN_FIELDS } from '../protobuf/proto-file.ts';
import { MAX_NESTING_DEPTH } from '../record-decoder.ts';
import { GLUE_HEADER_BYTES, glueSchemaId, inflatedBody, uuidAt } from './glue-framing.ts';
import { jsonSchema } from './json-schema.ts';
import type { MessageSchema, SchemaText } from './message-schema.ts';
import { jsonOfMessage } from './schema-decoder.ts';

/** A number, or a GUID in its usual spelling. */
export type SchemaId = number | string;

/** An id with the subject under which it was met. The same id means another schema in another context. */
export type SchemaKey = `${SchemaId} ${string}`;

export function parseSchemaKey(key: SchemaKey): { readonly id: SchemaId; readonly subject: string } {
  const id = key.slice(0, key.indexOf(' '));
  return { id: /^-?\d+$/.test(id) ? Number(id) : id, subject: key.slice(id.length + 1) };
}

/** For each key, its schema, or why there is none. */
export type RegistryAnswers = ReadonlyMap<SchemaKey, SchemaText | RowFault>;

export interface Framing {
  /** After `open`: the bytes to decode. They lie in the message, unless that had to be inflated. */
  readonly inflated?: Uint8Array | undefined;
  readonly bodyStart: number;
  readonly bodyEnd: number;
  /** Undefined for a message that names no schema. `header` is the value of its schema id header. */
  open(
    bytes: Uint8Array,
    start: number,
    end: number,
    header: Uint8Array | undefined,
  ): MessageSchema | RowFault | undefined;
}

const ID_MAGIC = 0;
const GUID_MAGIC = 1;
const GUID_BYTES = 16;
/** Bounds what is remembered of a batch in which every record makes up an id. */
const MAX_MISSING_IDS = 10_000;

const NOT_LOOKED_UP: RowFault = {
  code: 'unknown_schema',
  message: "The message's schema id was not looked up: too many ids in its batch are not in the registry",
};
const NO_SUCH_MESSAGE: RowFault = {
  code: 'invalid_encoding',
  message: 'The message has indexes that lead to no message type in its schema',
};

/** The Confluent wire format, with the id before the body or in a header, or that of AWS Glue. */
export class RegistryFraming implements Framing {
  inflated: Uint8Array | undefined;
  bodyStart = 0;
  bodyEnd = 0;
  /** The ids that have no answer, with the number of messages that bear each. */
  readonly missing: Map<SchemaKey, number> = new Map();
  private subject = '';
  /** Those of the current subject. */
  private readonly schemas = new Map<SchemaId, RegisteredSchema | RowFault>();
  private readonly parsed = new Map<SchemaText | RowFault, RegisteredSchema | RowFault>();
  private readonly source = new BinarySource();
  private readonly indexes: number[] = [];

  constructor(
    private readonly answers: RegistryAnswers,
    private readonly isGlue: boolean = false,
  ) {}

  /** For the messages that follow. */
  useSubject(subject: string): void {
    this.subject = subject;
    this.schemas.clear();
  }

  open(
    bytes: Uint8Array,
    start: number,
    end: number,
    header: Uint8Array | undefined,
  ): MessageSchema | RowFault | undefined {
    this.inflated = undefined;
    this.bodyStart = start;
    this.bodyEnd = end;
    try {
      return this.isGlue ? this.openGlue(bytes, start, end) : this.openConfluent(bytes, start, end, header);
    } catch (error) {
      if (error instanceof Malformed) return error.fault;
      throw error;
    }
  }

  private openGlue(bytes: Uint8Array, start: number, end: number): MessageSchema | RowFault | undefined {
    const id = glueSchemaId(bytes, start, end);
    if (id === undefined) return undefined;
    const found = this.lookUp(id);
    if ('code' in found) return found;
    const { source } = this;
    this.inflated = inflatedBody(bytes, start, end);
    if (this.inflated) source.load(this.inflated, 0, this.inflated.length);
    else source.load(bytes, start + GLUE_HEADER_BYTES, end);
    if (found instanceof ProtoFile) source.varint();
    [this.bodyStart, this.bodyEnd] = [source.at, source.end];
    if (!(found instanceof ProtoFile)) return found;
    return (source.high === 0 ? found.atSortedIndex(source.low) : undefined) ?? NO_SUCH_MESSAGE;
  }

  private openConfluent(
    bytes: Uint8Array,
    start: number,
    end: number,
    header: Uint8Array | undefined,
  ): MessageSchema | RowFault | undefined {
    const { source } = this;
    if (header) source.load(header, 0, header.length);
    else if (end - start >= 5 && bytes[start] === ID_MAGIC) source.load(bytes, start, end);
    else return undefined;
    const found = this.lookUp(this.readId());
    const candidates = found instanceof ProtoFile ? found.atIndexes(this.readIndexes()) : undefined;
    if (!header) this.bodyStart = source.at;
    if (!candidates) return found as MessageSchema | RowFault;
    const isWhollyRead = (schema: MessageSchema): boolean => {
      const json = jsonOfMessage(schema, bytes, this.bodyStart, end);
      return json instanceof Uint8Array && !Buffer.from(json).includes(`"${UNKNOWN_FIELDS}":`);
    };
    return (
      (candidates.length > 1 ? candidates.find(isWhollyRead) : undefined) ?? candidates[0] ?? NO_SUCH_MESSAGE
    );
  }

  private readId(): SchemaId {
    const { source } = this;
    const magic = source.bytes[source.take(1)];
    if (magic === ID_MAGIC) return source.view.getInt32(source.take(4));
    if (magic !== GUID_MAGIC) throw new Malformed('has a schema id header of an unknown version');
    return uuidAt(source.bytes, source.take(GUID_BYTES));
  }

  private readIndexes(): readonly number[] {
    const { source, indexes } = this;
    const count = source.long();
    if (!(count >= 0 && count <= MAX_NESTING_DEPTH))
      throw new Malformed('has message indexes that are not valid');
    // A count of zero is short for the first message.
    indexes.length = Math.max(count, 1);
    indexes[0] = 0;
    for (let i = 0; i < count; i++) indexes[i] = source.long();
    return indexes;
  }

  private lookUp(id: SchemaId): RegisteredSchema | RowFault {
    let schema = this.schemas.get(id);
    if (schema) return schema;
    const key: SchemaKey = `${id} ${this.subject}`;
    const answer = this.answers.get(key);
    if (!answer) {
      const count = this.missing.get(key) ?? 0;
      if (count > 0 || this.missing.size < MAX_MISSING_IDS) this.missing.set(key, count + 1);
      return NOT_LOOKED_UP;
    }
    schema = this.parsed.get(answer) ?? ('code' in answer ? answer : parseRegistered(answer, this.isGlue));
    this.parsed.set(answer, schema);
    this.schemas.set(id, schema);
    return schema;
  }
}

/** A Protobuf schema describes several messages, and each record says which it is. */
export type RegisteredSchema = MessageSchema | ProtoFile;

/** Decoders keep a reader for each parsed schema, so a thread parses a schema once, not once a batch. */
const MAX_PARSED = 1024;
const parsed = new Map<string, RegisteredSchema>();

function cached<T extends RegisteredSchema>(identity: unknown, parse: () => T): T {
  const key = JSON.stringify(identity);
  const schema = (parsed.get(key) as T | undefined) ?? parse();
  parsed.delete(key);
  parsed.set(key, schema);
  if (parsed.size > MAX_PARSED) parsed.delete(parsed.keys().next().value!);
  return schema;
}

function parseRegistered(schema: SchemaText, isGlue: boolean): RegisteredSchema {
  try {
    return cached([isGlue, schema], () => {
      if (schema.format === 'protobuf') return new ProtoFile(schema);
      return schema.format === 'avro' ? avroSchema(schema, !isGlue) : jsonSchema(schema);
    });
  } catch (cause) {
    throw new WeirError('stop', 'unreadable_schema', `Cannot read ${schema.label}: ${messageOf(cause)}`, {
      hint: 'Check the schema and its references in the registry, or pass its records with `weir offsets reset`.',
      cause,
    });
  }
}

/** A schema for messages that carry no id. */
export function parseSchemaFile(schema: SchemaText, messageName: string | undefined): MessageSchema {
  try {
    return cached([schema, messageName], () => {
      if (schema.format === 'protobuf') return new ProtoFile(schema).named(messageName);
      return schema.format === 'avro' ? avroSchema(schema, false) : jsonSchema(schema);
    });
  } catch (cause) {
    const message = `Cannot use ${schema.label} as a schema for ${schema.format}: ${messageOf(cause)}`;
    throw new WeirError('usage', 'bad_schema_file', message, { cause });
  }
}
