import type { ChangeEvent } from '@weir/formats';
import { ABSENT, type RecordCursor, type RecordHeader, readHeaders } from '@weir/kafka';
import { type BindSchema, Bodies, type Messages, SchemasNeeded } from './bodies.ts';
import { ChangeEvents, type Gaps } from './change-events.ts';
import { hasSchemas } from './encodings.ts';
import { type FlattenedRows, readFlattenedRows, withTombstone } from './flattened-rows.ts';
import type { RowPlan } from './row-plan.ts';
import { SourceVersions } from './source-versions.ts';

export interface RecordSource {
  readonly topic: string;
  readonly partition: number;
  /** Set for a row of a file, whose offset is then its line. */
  readonly file?: string | undefined;
}

/** Visits a batch's records. It may be called again, and must then visit the same ones. */
export type ForEachRecord = (visit: (source: RecordSource, record: RecordCursor) => void) => void;

/** Small enough that a chunk's columns stay in the processor's cache, large enough to spread fixed costs. */
const MAX_RECORDS = 4096;
const MAX_BYTES = 2 << 20;

/** Where each record's key or value lies in its bytes. */
export class Spans {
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
  private changeEvents: ChangeEvents | undefined;
  private readonly versions: SourceVersions | undefined;
  private flattened: FlattenedRows | undefined;
  private readonly wrapped: Partial<Record<'keys' | 'values', Bodies>> = {};
  private readonly opened = new Set<Bodies>();

  constructor(
    private readonly plan: Pick<RowPlan, 'encodings' | 'schemas'> &
      Partial<Pick<RowPlan, 'sourceHistory' | 'write'>>,
    /** For the values' schemas. */
    private readonly bind?: BindSchema,
  ) {
    this.versions = plan.sourceHistory && new SourceVersions(plan.sourceHistory);
  }

  /** Undefined if the part's encoding has no schemas. Throws `SchemasNeeded`. */
  bodies(part: 'keys' | 'values'): Bodies | undefined {
    const { plan, wrapped, opened } = this;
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

  /** The values, or the rows inside them. Undefined for plain JSON. */
  get messages(): Messages | undefined {
    return this.plan.encodings.areChangeEvents
      ? (this.changeEvents ?? this.readEvents())
      : (this.flattened ?? this.bodies('values'));
  }

  /** `blanked` is as for `readChangeEvent`. */
  readEvents(blanked?: ReadonlySet<string>): ChangeEvents {
    this.changeEvents = new ChangeEvents(this, blanked, this.versions);
    return this.changeEvents;
  }

  /** For values that are no change events. */
  readPlaceholders(blanked: ReadonlySet<string>): void {
    this.flattened = readFlattenedRows(this, blanked);
  }

  /** If not, `gapsAt` is undefined for every record. */
  get mayHaveGaps(): boolean {
    return (this.changeEvents ?? this.flattened) !== undefined;
  }

  gapsAt(record: number): Gaps | undefined {
    const unavailable = this.flattened?.unavailable.get(record);
    return unavailable ? { unavailable } : this.eventAt(record);
  }

  eventAt(record: number): ChangeEvent | undefined {
    return this.changeEvents?.events[record];
  }

  /** As `ChangeEvents.unforeseen`. */
  get unforeseen(): readonly number[] {
    return this.changeEvents?.unforeseen ?? [];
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

  add(source: RecordSource, given: RecordCursor): void {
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
    this.byteCount +=
      cursor.keyEnd -
      cursor.keyStart +
      (cursor.valueEnd - cursor.valueStart) +
      (cursor.headersEnd - cursor.headersStart);
  }

  clear(): void {
    this.length = 0;
    this.byteCount = 0;
    this.opened.clear();
    this.changeEvents = this.flattened = undefined;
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
