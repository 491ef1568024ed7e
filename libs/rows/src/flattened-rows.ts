/** Debezium's rows after `ExtractNewRecordState`. They have lost their envelope, but not its deletes or placeholders. */
import { jsonOfMessage, type MessageSchema, PLACEHOLDER_TRACES, withoutPlaceholders } from '@weir/formats';
import { ABSENT, type RecordCursor } from '@weir/kafka';
import type { Messages } from './bodies.ts';
import type { RecordChunk } from './record-chunk.ts';
import type { RowRules } from './row-plan.ts';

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
  const bodies = chunk.bodies('values');
  const spans = bodies ?? chunk.values;
  const [starts, ends] = [[...spans.starts], [...spans.ends]];
  const [bytes, schemas] = [[...chunk.bytes], [...(bodies?.schemas ?? [])]];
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
function suspectsIn({ bytes, values, length }: RecordChunk): number[] {
  const suspects: number[] = [];
  for (let first = 0, next = 0; first < length; first = next) {
    let [start, end] = [Infinity, 0];
    for (; next < length && bytes[next] === bytes[first]; next++) {
      if (!values.isAbsent(next))
        [start, end] = [Math.min(start, values.starts[next]!), Math.max(end, values.ends[next]!)];
    }
    if (start >= end) continue;
    const run = Buffer.from(bytes[first]!.buffer, bytes[first]!.byteOffset + start, end - start);
    if (!PLACEHOLDER_TRACES.some((trace) => run.includes(trace))) continue;
    for (let record = first; record < next; record++) if (!values.isAbsent(record)) suspects.push(record);
  }
  return suspects;
}
