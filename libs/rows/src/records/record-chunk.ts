import type { RowFault } from '@weir/columns';
import {
  type ChangeEvent,
  ConnectFraming,
  type Framing,
  type MessageSchema,
  parseSchemaFile,
  type RegistryAnswers,
  RegistryFraming,
  type SchemaKey,
} from '@weir/formats';
import { ABSENT, type RecordCursor, type RecordHeader, readHeaders } from '@weir/kafka';
import {
  ChangeEvents,
  type FlattenedRows,
  type Gaps,
  readFlattenedRows,
  withTombstone,
} from '../cdc/change-events.ts';
import { SourceVersions } from '../cdc/source-history.ts';
import { type Encoding, hasSchemas } from '../plan/encodings.ts';
import type { RowPlan } from '../plan/plan.ts';
import type { Item, ItemCursor } from '../reshape/item.ts';

export interface RecordSource {
  readonly topic: string;
  readonly partition: number;
  /** Set for a row of a file, whose offset is then its line. */
  readonly file?: string | undefined;
}

/** Visits a batch's records. It may be called again, and must then visit the same ones. */
export type ForEachRecord = (visit: (source: RecordSource, record: ItemCursor) => void) => void;

export type ChunkPlan = Pick<RowPlan, 'encodings' | 'reshaping' | 'schemas'> &
  Partial<Pick<RowPlan, 'sourceHistory' | 'write'>>;

/** Small enough that a chunk's columns stay in the processor's cache, large enough to spread fixed costs. */
const MAX_RECORDS = 4096;
const MAX_BYTES = 2 << 20;

/** Where each record's key or value lies in its bytes. */
class Spans {
  readonly starts = new Int32Array(MAX_RECORDS);
  readonly ends = new Int32Array(MAX_RECORDS);

  isAbsent(record: number): boolean {
    return this.starts[record] === ABSENT;
  }
}

/** A few thousand records, remembered by position so that none needs an object. */
export class RecordChunk {
  length = 0;
  byteCount = 0;
  readonly bytes: Uint8Array[] = [];
  readonly sources: RecordSource[] = [];
  readonly timestampsMs = new Float64Array(MAX_RECORDS);
  readonly keys = new Spans();
  readonly values = new Spans();
  readonly baseOffsets: bigint[] = [];
  readonly offsetDeltas = new Int32Array(MAX_RECORDS);
  readonly headers = new Spans();
  /** Empty unless the pipeline reshapes. Each entry of the chunk is then one item of a record. */
  readonly items: Item[] = [];
  /** Under `drop`: the same entries with their dropped fields. */
  original: RecordChunk | undefined;
  private readonly scopes = new Map<number, Messages>();
  private changeEvents: ChangeEvents | undefined;
  private readonly versions: SourceVersions | undefined;
  private flattened: FlattenedRows | undefined;
  private readonly wrapped: Partial<Record<'keys' | 'values', Bodies>> = {};
  private readonly opened = new Set<Bodies>();

  constructor(
    readonly plan: ChunkPlan,
    /** For the values' schemas. */
    readonly bind?: BindSchema,
  ) {
    this.versions = plan.sourceHistory && new SourceVersions(plan.sourceHistory);
  }

  /** Undefined if the part's encoding has no schemas. Throws `SchemasNeeded`. */
  bodies(part: 'keys' | 'values'): Messages | undefined {
    const { plan, wrapped, opened } = this;
    if (part === 'values' && this.items.length > 0) return this.scope(0);
    if (!hasSchemas(plan.encodings[part])) return undefined;
    wrapped[part] ??= new Bodies(
      part,
      plan.encodings[part],
      plan.schemas,
      part === 'values' ? this.bind : undefined,
    );
    if (!opened.has(wrapped[part])) {
      wrapped[part].open(this);
      opened.add(wrapped[part]);
      if (wrapped[part].missing.size > 0) throw this.schemasNeeded();
    }
    return wrapped[part];
  }

  /** That place in each item's `scopes`, or its last if it has fewer. */
  scope(level: number): Messages {
    if (!this.scopes.has(level)) {
      const bodies = this.items.map(({ scopes }) => scopes[level] ?? scopes.at(-1)!);
      this.scopes.set(level, {
        schemas: bodies.map(({ schema }) => schema),
        bytes: bodies.map(({ bytes }) => bytes),
        starts: bodies.map(() => 0),
        ends: bodies.map(({ bytes }) => bytes.length),
      });
    }
    return this.scopes.get(level)!;
  }

  /** The values, or the items of them. Undefined for plain JSON. */
  get rowBodies(): Messages | undefined {
    return this.items.length > 0 ? this.scope(Infinity) : this.bodies('values');
  }

  /** The values, or the rows inside them. Undefined for plain JSON. */
  get messages(): Messages | undefined {
    return this.plan.encodings.areChangeEvents
      ? (this.changeEvents ?? this.readEvents())
      : (this.flattened ?? this.rowBodies);
  }

  /** `blanked` is as for `readChangeEvent`. */
  readEvents(blanked?: ReadonlySet<string>): ChangeEvents {
    this.original?.readEvents(blanked);
    this.changeEvents = new ChangeEvents(this, blanked, this.versions);
    return this.changeEvents;
  }

  /** For values that are no change events. */
  readPlaceholders(blanked: ReadonlySet<string>): void {
    this.original?.readPlaceholders(blanked);
    this.flattened = readFlattenedRows(this, blanked);
  }

  /** If not, `gapsAt` is undefined for every record. */
  get mayHaveGaps(): boolean {
    return (this.changeEvents ?? this.flattened) !== undefined || !!this.original?.mayHaveGaps;
  }

  gapsAt(record: number): Gaps | undefined {
    const unavailable = this.flattened?.unavailable.get(record);
    const gaps = unavailable ? { unavailable } : this.eventAt(record);
    const ofDropped = this.original?.gapsAt(record)?.unavailable;
    return ofDropped?.length ? { ...gaps, unavailable: [...(gaps?.unavailable ?? []), ...ofDropped] } : gaps;
  }

  eventAt(record: number): ChangeEvent | undefined {
    return this.changeEvents?.events[record];
  }

  /** As `ChangeEvents.withUnknownColumns`. */
  get withUnknownColumns(): readonly number[] {
    return this.changeEvents?.withUnknownColumns ?? [];
  }

  /** Once some schemas are needed, the rest of a batch is only searched for more. */
  noteSchemaIds(): void {
    for (const bodies of Object.values(this.wrapped)) bodies.open(this);
  }

  schemasNeeded(): SchemasNeeded {
    return new SchemasNeeded(new Map(Object.values(this.wrapped).flatMap(({ missing }) => [...missing])));
  }

  get isFull(): boolean {
    return this.length === MAX_RECORDS || this.byteCount >= MAX_BYTES;
  }

  add(source: RecordSource, given: ItemCursor): void {
    const cursor = withTombstone(this.plan, given);
    const record = this.length++;
    this.bytes[record] = cursor.bytes;
    this.sources[record] = source;
    this.baseOffsets[record] = cursor.baseOffset;
    this.offsetDeltas[record] = cursor.offsetDelta;
    this.timestampsMs[record] = cursor.timestampMs;
    this.keys.starts[record] = cursor.keyStart;
    this.keys.ends[record] = cursor.keyEnd;
    this.values.starts[record] = cursor.valueStart;
    this.values.ends[record] = cursor.valueEnd;
    this.headers.starts[record] = cursor.headersStart;
    this.headers.ends[record] = cursor.headersEnd;
    if (given.item && this.addItem(source, given.item)) return;
    this.byteCount +=
      cursor.keyEnd -
      cursor.keyStart +
      (cursor.valueEnd - cursor.valueStart) +
      (cursor.headersEnd - cursor.headersStart);
  }

  /** True if its record's bytes were counted with an earlier item. */
  private addItem(source: RecordSource, item: Item): boolean {
    this.items.push(item);
    if (item.original) {
      this.original ??= new RecordChunk({ ...this.plan, sourceHistory: undefined });
      this.original.add(source, item.original);
    }
    if (item.index !== undefined) this.byteCount += item.scopes.at(-1)!.bytes.length;
    // A large message would otherwise fill a chunk with each of its items.
    return (item.index ?? 0) > 0;
  }

  cursorAt(record: number): RecordCursor {
    const { keys, values, headers } = this;
    return {
      bytes: this.bytes[record]!,
      baseOffset: this.baseOffsets[record]!,
      offsetDelta: this.offsetDeltas[record]!,
      timestampMs: this.timestampsMs[record]!,
      keyStart: keys.starts[record]!,
      keyEnd: keys.ends[record]!,
      valueStart: values.starts[record]!,
      valueEnd: values.ends[record]!,
      headersStart: headers.starts[record]!,
      headersEnd: headers.ends[record]!,
    };
  }

  clear(): void {
    this.items.length = 0;
    this.scopes.clear();
    this.original?.clear();
    this.length = 0;
    this.byteCount = 0;
    this.opened.clear();
    this.changeEvents = this.flattened = undefined;
  }

  /** The key's bytes without their framing, and their schema, or why they cannot be read. */
  keyAt(record: number): { key: Uint8Array; schema: MessageSchema | RowFault | undefined } {
    const bodies = this.bodies('keys');
    const { starts, ends } = bodies ?? this.keys;
    return {
      key: (bodies ?? this).bytes[record]!.subarray(starts[record], ends[record]),
      schema: bodies?.schemas[record],
    };
  }

  offsetAt(record: number): bigint {
    return this.baseOffsets[record]! + BigInt(this.offsetDeltas[record]!);
  }

  headersAt(record: number): RecordHeader[] {
    const { starts, ends } = this.headers;
    return readHeaders({
      bytes: this.bytes[record]!,
      headersStart: starts[record]!,
      headersEnd: ends[record]!,
    });
  }
}

// Takes the wrapping off a chunk's keys or values: a schema id, or an envelope.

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

class Bodies implements Messages {
  readonly schemas: (MessageSchema | RowFault | undefined)[] = [];
  bytes: Uint8Array[] = [];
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
      this.registry = new RegistryFraming(known.answers, encoding.isGlue);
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
    this.bytes = [...chunk.bytes];
    const spans = chunk[part];
    const isRequired = 'isRequired' in encoding && encoding.isRequired;
    let topic: string | undefined;
    for (let record = 0; record < chunk.length; record++) {
      this.starts[record] = spans.starts[record]!;
      this.ends[record] = spans.ends[record]!;
      this.schemas[record] = this.fileSchema;
      const replaced = part === 'keys' && chunk.original ? chunk.items[record]!.key : undefined;
      if (replaced) this.schemas[record] = replaced.schema;
      let framing: Framing | undefined = registry ?? connect;
      if (!framing || replaced || spans.isAbsent(record)) continue;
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
      this.bytes[record] = framing.inflated ?? bytes;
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
