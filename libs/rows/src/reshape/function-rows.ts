/** Gives a chunk's records to the user's function, and takes its rows. */
import { isUtf8 } from 'node:buffer';
import { decodeUtf8, type RowFault } from '@weir/columns';
import { faultOfJson, jsonOfMessage, keyFieldNames, LONE_VALUE } from '@weir/formats';
import { needMemory, OBJECT_BYTES, WeirError } from '@weir/runtime';
import type { RecordChunk, RecordSource } from '../records/record-chunk.ts';
import type { Body } from './item.ts';
import { isFault } from './redact.ts';
import type { Reshaping } from './reshaping.ts';
import { type Call, CallFailed, callTransform, type Outcome } from './transform.ts';

/** The JSON of each row, or why the record is a bad one. */
export type FunctionRows = readonly Uint8Array[] | RowFault;

const MAX_MESSAGE_LENGTH = 1000;

/** A call that did not return. That may be no fault of its record, so it makes no dead letter. */
export class TransformStopped extends WeirError {
  constructor(
    readonly source: RecordSource,
    readonly offset: bigint,
    path: string,
    { code, message }: CallFailed,
  ) {
    const { topic, partition, file } = source;
    const place = file === undefined ? `${topic}:${partition} offset ${offset}` : `${file}:${offset}`;
    super('stop', code, `The transform ${path} ${message}, on the record at ${place}`, {
      hint: 'Mend the function. If it throws for this record instead, the record becomes a dead letter.',
    });
  }
}

/** `values` has the bodies of the records that are to be given. The others get no rows. */
export function functionRows(
  { transform, drop }: Reshaping,
  chunk: RecordChunk,
  values: readonly (Body | undefined)[],
  isRaw: boolean,
): FunctionRows[] {
  const calls: Call[] = [];
  const called: number[] = [];
  const results = values.map((value, record): FunctionRows => {
    const call = value && callFor(chunk, record, value, isRaw);
    if (!call || 'code' in call) return call ?? [];
    calls.push(call);
    called.push(record);
    return [];
  });
  let outcomes: Outcome[];
  try {
    outcomes = calls.length > 0 ? callTransform(transform!, calls) : [];
  } catch (error) {
    if (!(error instanceof CallFailed)) throw error;
    const record = called[error.index]!;
    throw new TransformStopped(chunk.sources[record]!, chunk.offsetAt(record), transform!.path, error);
  }
  for (const [index, outcome] of outcomes.entries())
    results[called[index]!] = 'name' in outcome ? thrown(outcome, drop !== undefined) : outcome.map(bytesOf);
  return results;
}

function bytesOf(json: string): Uint8Array {
  needMemory(json.length + 2 * OBJECT_BYTES);
  return Buffer.from(json);
}

function thrown({ name, message }: Exclude<Outcome, readonly string[]>, drops: boolean): RowFault {
  const text = drops
    ? 'its text is left out, as it may quote a dropped field'
    : message.slice(0, MAX_MESSAGE_LENGTH);
  return { code: 'transform_failed', message: `The transform threw ${name}: ${text}` };
}

/** A view would take its whole buffer to the other thread. */
function contentOf(bytes: Uint8Array): string | Uint8Array {
  return isUtf8(bytes) ? decodeUtf8(bytes, 0, bytes.length) : new Uint8Array(bytes);
}

function jsonText(json: Uint8Array, schema: Body['schema']): string {
  const text = decodeUtf8(json, 0, json.length).replace(/^\uFEFF/, '');
  return schema && 'isLoneValue' in schema ? text.slice(`{"${LONE_VALUE}":`.length, -1) : text;
}

function callFor(chunk: RecordChunk, record: number, value: Body, isRaw: boolean): Call | RowFault {
  const fault = isFault(value.schema) ? value.schema : !isRaw && faultOfJson(value.bytes);
  if (fault) return fault;
  const key = keyFor(chunk, record);
  const { topic, partition, file } = chunk.sources[record]!;
  const offset = chunk.offsetAt(record);
  const timestampMs = chunk.timestampsMs[record]!;
  const isKafka = file === undefined;
  return {
    json: (Number(!isRaw) + 2 * Number(key.isJson)) as Call['json'],
    value: isRaw ? new Uint8Array(value.bytes) : jsonText(value.bytes, value.schema),
    key: key.content,
    headers: Object.fromEntries(
      chunk.headersAt(record).map((each) => [each.key, each.value && contentOf(each.value)]),
    ),
    topic: isKafka ? topic : null,
    partition: isKafka ? partition : null,
    offset: !isKafka ? null : offset <= Number.MAX_SAFE_INTEGER ? Number(offset) : offset,
    timestamp: timestampMs < 0 ? null : timestampMs,
  };
}

/** A key that its schema does not explain is given as it came: the function may not care about it. */
function keyFor(
  chunk: RecordChunk,
  record: number,
): { content: string | Uint8Array | null; isJson: boolean } {
  const { keys } = chunk;
  if (keys.isAbsent(record)) return { content: null, isJson: false };
  const { key, schema } = chunk.keyAt(record);
  const json = schema && !isFault(schema) && jsonOfMessage(schema, key, 0, key.length);
  if (json instanceof Uint8Array && !faultOfJson(json))
    return { content: jsonText(json, schema), isJson: true };
  if (!schema && keyFieldNames(key)?.length) return { content: jsonText(key, undefined), isJson: true };
  return {
    content: contentOf(chunk.bytes[record]!.subarray(keys.starts[record], keys.ends[record])),
    isJson: false,
  };
}
