/** Columns that come from the Kafka record itself and need no decoder. */
import {
  BytesBuilder,
  type Column,
  type ColumnBuilder,
  type ColumnType,
  createBuilder,
  MAX_EPOCH_DAY,
  NumberBuilder,
  type Value,
  WideBuilder,
} from '@weir/columns';
import { jsonOfMessage, LONE_VALUE } from '@weir/formats';
import type { RecordHeader } from '@weir/kafka';
import type { Step } from '../shape/program.ts';
import type { RecordChunk, RecordSource } from './record-chunk.ts';

export interface RecordColumn {
  readonly type: ColumnType;
  /** One row for each of these records. Valid until the next call. */
  read(chunk: RecordChunk, records: Int32Array): Column;
}

const STRING: ColumnType = { kind: 'string' };
const BINARY: ColumnType = { kind: 'binary' };
const END_OF_TIME_MS = (MAX_EPOCH_DAY + 1) * 86_400_000;
const MAX_SAFE_BASE_OFFSET = 2 ** 52;

export const HEADERS_TYPE: ColumnType = {
  kind: 'array',
  containsNull: true,
  element: {
    kind: 'struct',
    fields: [
      { name: 'key', type: STRING, nullable: true },
      { name: 'value', type: BINARY, nullable: true },
    ],
  },
};

function filledBy(
  builder: ColumnBuilder,
  fill: (chunk: RecordChunk, records: Int32Array) => void,
): RecordColumn {
  return {
    type: builder.type,
    read(chunk, records) {
      fill(chunk, records);
      return builder.finish();
    },
  };
}

function sourceColumn(textOf: (source: RecordSource) => string | undefined): RecordColumn {
  const builder = new BytesBuilder(STRING);
  return filledBy(builder, ({ sources }, records) => {
    for (let start = 0, end = 0; start < records.length; start = end) {
      const source = sources[records[start]!]!;
      while (end < records.length && sources[records[end]!] === source) end++;
      const text = textOf(source);
      if (text === undefined) for (let i = start; i < end; i++) builder.appendNull();
      else builder.appendRepeated(Buffer.from(text), end - start);
    }
  });
}

export function topicColumn(): RecordColumn {
  return sourceColumn(({ topic, file }) => (file === undefined ? topic : undefined));
}

export function fileColumn(): RecordColumn {
  return sourceColumn(({ file }) => file);
}

export function partitionColumn(): RecordColumn {
  const builder = new NumberBuilder({ kind: 'integer' }, new Int32Array());
  return filledBy(builder, ({ sources }, records) => {
    for (let i = 0; i < records.length; i++) {
      const { partition, file } = sources[records[i]!]!;
      if (file === undefined) builder.append(partition);
      else builder.appendNull();
    }
  });
}

export function offsetColumn(): RecordColumn {
  const builder = new WideBuilder({ kind: 'long' });
  return filledBy(builder, (chunk, records) => {
    let baseOffset = 0n;
    let base = 0;
    for (let i = 0; i < records.length; i++) {
      const record = records[i]!;
      if (chunk.baseOffsets[record] !== baseOffset) {
        baseOffset = chunk.baseOffsets[record]!;
        base = Number(baseOffset);
      }
      if (chunk.sources[record]!.file !== undefined) builder.appendNull();
      else if (base <= MAX_SAFE_BASE_OFFSET) builder.appendSafe(base + chunk.offsetDeltas[record]!);
      else builder.append(chunk.offsetAt(record));
    }
  });
}

export function itemColumn(): RecordColumn {
  const builder = createBuilder({ kind: 'integer' });
  return filledBy(builder, ({ items }, records) => {
    for (const record of records) builder.appendValue(items[record]?.index ?? null);
  });
}

/** Null where the record has none, or where a producer's wrong unit puts it beyond the year 9999. */
export function timestampColumn(): RecordColumn {
  const builder = new WideBuilder({ kind: 'timestamp' });
  return filledBy(builder, ({ timestampsMs }, records) => {
    for (let i = 0; i < records.length; i++) {
      const ms = timestampsMs[records[i]!]!;
      if (ms < 0 || ms >= END_OF_TIME_MS) builder.appendNull();
      else if (ms * 1000 <= Number.MAX_SAFE_INTEGER) builder.appendSafe(ms * 1000);
      else builder.append(BigInt(ms) * 1000n);
    }
  });
}

export function rawColumn(part: 'keys' | 'values'): RecordColumn {
  const builder = new BytesBuilder(BINARY);
  return filledBy(builder, (chunk, records) => {
    const spans = chunk[part];
    for (let i = 0; i < records.length; i++) {
      const record = records[i]!;
      if (spans.isAbsent(record)) builder.appendNull();
      else builder.append(chunk.bytes[record]!, spans.starts[record]!, spans.ends[record]!);
    }
  });
}

function fromHeaders(type: ColumnType, pick: (headers: RecordHeader[]) => Value): RecordColumn {
  const builder = createBuilder(type);
  return filledBy(builder, (chunk, records) => {
    for (const record of records) builder.appendValue(pick(chunk.headersAt(record)));
  });
}

export function headerListColumn(): RecordColumn {
  return fromHeaders(HEADERS_TYPE, (headers) => headers.map(({ key, value }) => [key, value]));
}

/** Of headers with one name, the last counts, as in Kafka's own clients. */
export function headerMapColumn(): RecordColumn {
  const type: ColumnType = { kind: 'map', key: STRING, value: BINARY, valueContainsNull: true };
  return fromHeaders(type, (headers) => [...new Map(headers.map(({ key, value }) => [key, value]))]);
}

/** A header with exactly this name is preferred to one that differs in letter case. */
export function headerColumn(name: string): RecordColumn {
  const folded = name.toLowerCase();
  return fromHeaders(BINARY, (headers) => {
    const exact = headers.findLast(({ key }) => key === name);
    return (exact ?? headers.findLast(({ key }) => key.toLowerCase() === folded))?.value ?? null;
  });
}

const WRAPPING = `{"${LONE_VALUE}":`.length;

/** `$key` as text: a lone value's own text, a record's JSON, or the bytes of a key that names no schema. */
export function readWholeKey(slot: number): Step {
  const builder = new BytesBuilder({ kind: 'binary' });
  return ({ chunk, records, columns, onFault }) => {
    const { schemas, bytes: keys, starts, ends } = chunk.bodies('keys')!;
    for (const [row, record] of records.entries()) {
      const schema = schemas[record];
      const bytes = keys[record]!;
      if (chunk.keys.isAbsent(record)) builder.appendNull();
      else if (!schema) builder.append(bytes, starts[record]!, ends[record]!);
      else {
        const json = 'code' in schema ? schema : jsonOfMessage(schema, bytes, starts[record]!, ends[record]!);
        if (json instanceof Uint8Array) builder.appendValue('isLoneValue' in schema ? loneText(json) : json);
        else {
          builder.appendNull();
          onFault(row, { ...json, message: `$key: ${json.message}` });
        }
      }
    }
    columns[slot] = builder.finish();
  };
}

function loneText(json: Uint8Array): string | null {
  const text = Buffer.from(json.subarray(WRAPPING, -1)).toString();
  return text.startsWith('"') || text === 'null' ? JSON.parse(text) : text || null;
}
