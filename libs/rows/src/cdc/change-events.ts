/** A chunk's Debezium events: their rows for the decoders, and the rest for the columns and steps that want it. */
import { columnFromValues, type RowFault } from '@weir/columns';
import {
  type ChangeEvent,
  jsonOfMessage,
  type MessageSchema,
  PLACEHOLDER_TRACES,
  readChangeEvent,
  withoutPlaceholders,
} from '@weir/formats';
import { ABSENT, type RecordCursor } from '@weir/kafka';
import type { RowRules } from '../plan/plan.ts';
import type { Messages, RecordChunk } from '../records/record-chunk.ts';
import type { RecordColumn } from '../records/record-columns.ts';
import type { SourceVersions } from './source-history.ts';

const NO_ROW = Buffer.from('{}');

export class ChangeEvents implements Messages {
  readonly schemas: (MessageSchema | RowFault | undefined)[] = [];
  readonly bytes: Uint8Array[] = [];
  readonly starts: number[] = [];
  readonly ends: number[] = [];
  /** Undefined for a tombstone, and for a record that is no event. */
  readonly events: (ChangeEvent | undefined)[] = [];
  /** In a replica: the records whose columns its history lacks. */
  readonly withUnknownColumns: number[] = [];

  /** `blanked` is as for `readChangeEvent`. */
  constructor(chunk: RecordChunk, blanked: ReadonlySet<string> | undefined, versions?: SourceVersions) {
    const envelopes = chunk.bodies('values');
    const { starts, ends } = envelopes ?? chunk.values;
    const { bytes } = envelopes ?? chunk;
    const read = (record: number): ChangeEvent | RowFault => {
      const schema = envelopes?.schemas[record];
      if (schema && 'code' in schema) return schema;
      return readChangeEvent(bytes[record]!.subarray(starts[record], ends[record]), schema, blanked);
    };
    for (let record = 0; record < chunk.length; record++) {
      const outcome = chunk.values.isAbsent(record) ? undefined : read(record);
      const written = outcome && 'op' in outcome ? outcome : undefined;
      const updated = written && versions ? versions.updated(written) : written;
      if (written && !updated) this.withUnknownColumns.push(record);
      const event = updated ?? written;
      const row = event?.row ?? NO_ROW;
      this.events.push(event);
      this.schemas.push(outcome && 'code' in outcome ? outcome : event?.schema);
      this.bytes.push(row);
      this.starts.push(0);
      this.ends.push(row.length);
    }
  }
}

/** What a record does not say of its row. */
export type Gaps = Pick<ChangeEvent, 'unavailable'> & Partial<Pick<ChangeEvent, 'op'>>;

/** Whether the event has no value, not even null, for one of these fields. */
export function lacksAny(event: Gaps | undefined, fields: ReadonlySet<string>): boolean {
  if (!event || fields.size === 0) return false;
  return event.op === 't' || event.unavailable.some((name) => fields.has(name));
}

function eventColumn(textOf: (event: ChangeEvent | undefined) => string | undefined): RecordColumn {
  const type = { kind: 'string' } as const;
  return {
    type,
    read: (chunk, records) =>
      columnFromValues(
        type,
        Array.from(records, (record) => textOf(chunk.eventAt(record)) ?? null),
      ),
  };
}

export const EVENT_COLUMNS: Readonly<Record<'_op' | '_position' | 'stamp' | 'order', RecordColumn>> = {
  // The tombstone that follows a delete must fare as the delete does.
  _op: eventColumn((event) => event?.op ?? 'd'),
  _position: eventColumn((event) => event?.position.text),
  stamp: eventColumn((event) => event?.stamp),
  order: eventColumn((event) => (event?.position.isOrdered ? event.stamp : undefined)),
};

// Debezium's rows after `ExtractNewRecordState`. They have lost their envelope, but not its deletes or placeholders.

/** As Connect's JsonConverter writes them. */
const ENVELOPE_START = Buffer.from('{"schema":');
const NULL_PAYLOAD = Buffer.from(',"payload":null}');

/** The record, or a tombstone if it is an upsert's and its Connect envelope holds null. */
export function withTombstone(
  { encodings, write }: Pick<RowRules, 'encodings'> & Partial<Pick<RowRules, 'write'>>,
  record: RecordCursor,
): RecordCursor {
  if (encodings.values.kind !== 'connect' || write?.mode !== 'upsert' || record.keyStart === ABSENT)
    return record;
  const value = record.bytes.subarray(record.valueStart, record.valueEnd);
  const isNull =
    NULL_PAYLOAD.equals(value.subarray(-NULL_PAYLOAD.length)) &&
    ENVELOPE_START.equals(value.subarray(0, ENVELOPE_START.length));
  return isNull ? { ...record, valueStart: ABSENT, valueEnd: ABSENT } : record;
}

export interface FlattenedRows extends Messages {
  /** By record: the fields, in lower case, that held a placeholder. */
  readonly unavailable: ReadonlyMap<number, readonly string[]>;
}

/** `blanked` is as for `readChangeEvent`. Undefined if no record has a placeholder. */
export function readFlattenedRows(
  chunk: RecordChunk,
  blanked: ReadonlySet<string>,
): FlattenedRows | undefined {
  const suspects = suspectsIn(chunk);
  if (suspects.length === 0) return undefined;
  const bodies = chunk.rowBodies;
  const spans = bodies ?? chunk.values;
  const [starts, ends] = [[...spans.starts], [...spans.ends]];
  const [bytes, schemas] = [[...(bodies ?? chunk).bytes], [...(bodies?.schemas ?? [])]];
  const unavailable = new Map<number, readonly string[]>();
  for (const record of suspects) {
    const schema = schemas[record];
    if (schema && 'code' in schema) continue;
    const [start, end] = [starts[record]!, ends[record]!];
    const json = schema
      ? jsonOfMessage(schema, bytes[record]!, start, end)
      : bytes[record]!.subarray(start, end);
    const found = json instanceof Uint8Array ? withoutPlaceholders(json, blanked) : undefined;
    if (!found) continue;
    unavailable.set(record, found.unavailable);
    [bytes[record], starts[record], ends[record]] = [found.row, 0, found.row.length];
    schemas[record] = schema && asJson(schema);
  }
  return unavailable.size > 0 ? { schemas, bytes, starts, ends, unavailable } : undefined;
}

const jsonSchemas = new WeakMap<MessageSchema, MessageSchema>();

function asJson(schema: MessageSchema): MessageSchema {
  const { label, fields, isUnchecked } = schema;
  if (!jsonSchemas.has(schema)) jsonSchemas.set(schema, { label, fields, isUnchecked });
  return jsonSchemas.get(schema)!;
}

/** Most topics never have a placeholder, so the records that share a buffer are searched as one. */
function suspectsIn(chunk: RecordChunk): number[] {
  const { values, length } = chunk;
  const bodies = chunk.rowBodies;
  const [{ bytes }, { starts, ends }] = [bodies ?? chunk, bodies ?? values];
  const suspects: number[] = [];
  for (let first = 0, next = 0; first < length; first = next) {
    let [start, end] = [Infinity, 0];
    for (; next < length && bytes[next] === bytes[first]; next++) {
      if (!values.isAbsent(next)) [start, end] = [Math.min(start, starts[next]!), Math.max(end, ends[next]!)];
    }
    if (start >= end) continue;
    const run = Buffer.from(bytes[first]!.buffer, bytes[first]!.byteOffset + start, end - start);
    if (!PLACEHOLDER_TRACES.some((trace) => run.includes(trace))) continue;
    for (let record = first; record < next; record++) if (!values.isAbsent(record)) suspects.push(record);
  }
  return suspects;
}
