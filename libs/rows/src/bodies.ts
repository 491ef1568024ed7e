/** Takes the wrapping off a chunk's keys or values: a schema id, or an envelope. */
import type { RowFault } from '@weir/columns';
import {
  ConnectFraming,
  type Framing,
  type MessageSchema,
  parseSchemaFile,
  type RegistryAnswers,
  RegistryFraming,
  type SchemaKey,
} from '@weir/formats';
import type { Encoding } from './encodings.ts';
import type { RecordChunk } from './record-chunk.ts';

export interface KnownSchemas {
  readonly answers: RegistryAnswers;
  /** Set when no more will be looked up, so that a record with any other id is a bad one. */
  readonly areFinal: boolean;
}

/** Shaping does no I/O, so it ends with this when it meets new ids. `withSchemas` then runs it again. */
export class SchemasNeeded extends Error {
  /** With the number of records that bear each. */
  constructor(readonly ids: ReadonlyMap<SchemaKey, number>) {
    super('Records name schemas that have not been looked up');
  }
}

const ID_HEADERS = { keys: '__key_schema_id', values: '__value_schema_id' } as const;
/** Subjects are named as serializers name them by default. */
const SUBJECT_SUFFIXES = { keys: '-key', values: '-value' } as const;
/** A name of either kind, a version byte and a number. */
const MIN_ID_HEADER_BYTES = 20;

const NO_SCHEMA_ID: RowFault = {
  code: 'no_schema_id',
  message:
    'The message has no schema id, in its first bytes or in a header; for such messages set source.schemaFile',
};

/** What a decoder is given for each record of a chunk. */
export interface Messages {
  /** Its schema, or why it cannot be read. Undefined for plain JSON and for an absent key. */
  readonly schemas: readonly (MessageSchema | RowFault | undefined)[];
  readonly bytes: readonly Uint8Array[];
  readonly starts: readonly number[];
  readonly ends: readonly number[];
}

export type BindSchema = (schema: MessageSchema) => MessageSchema;

export class Bodies implements Messages {
  readonly schemas: (MessageSchema | RowFault | undefined)[] = [];
  bytes: readonly Uint8Array[] = [];
  readonly starts: number[] = [];
  readonly ends: number[] = [];
  private readonly registry: RegistryFraming | undefined;
  private readonly connect: ConnectFraming | undefined;
  private readonly fileSchema: MessageSchema | undefined;

  constructor(
    private readonly part: 'keys' | 'values',
    private readonly encoding: Encoding,
    private readonly known: KnownSchemas = { answers: new Map(), areFinal: false },
    private readonly bind: BindSchema = (schema) => schema,
  ) {
    const isAny = encoding.kind === 'any json';
    if (encoding.kind === 'registry' || (isAny && encoding.hasRegistry))
      this.registry = new RegistryFraming(known.answers);
    if (encoding.kind === 'connect' || isAny) this.connect = new ConnectFraming();
    if (encoding.kind === 'file')
      this.fileSchema = bind(parseSchemaFile(encoding.schema, encoding.messageName));
  }

  /** The ids met so far that are still to be looked up. */
  get missing(): ReadonlyMap<SchemaKey, number> {
    return this.registry && !this.known.areFinal ? this.registry.missing : new Map();
  }

  open(chunk: RecordChunk): void {
    const { registry, connect, part, encoding } = this;
    this.bytes = chunk.bytes;
    const spans = chunk[part];
    const isRequired = 'isRequired' in encoding && encoding.isRequired;
    let topic: string | undefined;
    for (let record = 0; record < chunk.length; record++) {
      this.starts[record] = spans.starts[record]!;
      this.ends[record] = spans.ends[record]!;
      this.schemas[record] = this.fileSchema;
      let framing: Framing | undefined = registry ?? connect;
      if (!framing || spans.isAbsent(record)) continue;
      const bytes = chunk.bytes[record]!;
      if (registry && chunk.sources[record]!.topic !== topic) {
        topic = chunk.sources[record]!.topic;
        registry.useSubject(topic + SUBJECT_SUFFIXES[part]);
      }
      const header = registry && idHeader(chunk, record, ID_HEADERS[part]);
      let schema = framing.open(bytes, spans.starts[record]!, spans.ends[record]!, header);
      if (!schema && registry && connect && !header && bytes[spans.starts[record]!] !== 0) {
        framing = connect;
        schema = connect.open(bytes, spans.starts[record]!, spans.ends[record]!);
      }
      // A connector may wrap its values and leave its keys plain.
      if (framing === connect && !isRequired && schema && 'code' in schema) continue;
      if (schema && !('code' in schema)) schema = this.bind(schema);
      this.schemas[record] = schema ?? (isRequired && registry ? NO_SCHEMA_ID : undefined);
      this.starts[record] = framing.bodyStart;
      this.ends[record] = framing.bodyEnd;
    }
  }
}

function idHeader(chunk: RecordChunk, record: number, name: string): Uint8Array | undefined {
  const { starts, ends } = chunk.headers;
  const bytes = chunk.bytes[record]!;
  // Most headers are of other kinds, and reading them makes objects, so look for the name's start first.
  for (let at = starts[record]!; at <= ends[record]! - MIN_ID_HEADER_BYTES; at++) {
    if (
      bytes[at] === name.charCodeAt(0) &&
      bytes[at + 1] === name.charCodeAt(1) &&
      bytes[at + 2] === name.charCodeAt(2)
    ) {
      return chunk.headersAt(record).findLast(({ key }) => key === name)?.value ?? undefined;
    }
  }
  return undefined;
}
