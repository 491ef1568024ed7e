import { formatValueAsJson, valueAt } from '@weir/columns';
import { parseConfig } from '@weir/config';
import { delta } from '@weir/delta';
import { ABSENT } from '@weir/kafka';
import { CHANGE } from '@weir/merge';
import { readParquet, sourceOfBytes } from '@weir/parquet';
import { stringify } from 'yaml';
import { DEAD_LETTER_FIELDS } from '../src/batch/dead-letters.ts';
import { encodeRecords } from '../src/batch/encode-records.ts';
import { plainPlan, revivePlan } from '../src/batch/serialize.ts';
import { newTableFields, planRows } from '../src/plan/planner.ts';

/** A pipeline's config, through the real loader. */
export function pipeline({ filter, checks, flush, write, envelope, ...table }: Record<string, unknown>) {
  const settings = {
    name: 'p',
    source: { topic: 't', envelope },
    table: { location: '/lake/t', ...table },
    filter,
    checks,
    flush,
    write,
  };
  return parseConfig(stringify({ kafka: { brokers: 'localhost:9092' }, pipelines: [settings] }))
    .pipelines[0]!;
}

export function tableOf(fields, { partitionColumns = [] as readonly string[], properties = {} } = {}) {
  return delta.draft({ fields, partitionColumns, properties, id: 'id', nowMs: 0 });
}

/** The plan for a table that Weir has created from these settings. */
export function planFor(settings: Record<string, unknown>) {
  const config = pipeline(settings);
  return planRows(config, tableOf(newTableFields(config), { partitionColumns: config.table.partitionBy }));
}

type Content = string | Uint8Array | object | null;

export class TestRecord {
  constructor(
    readonly value: Content,
    readonly extras: {
      key?: Content;
      headers?: [string, Content][];
      timestampMs?: number;
      topic?: string;
    } = {},
  ) {}
}

function bytesOf(content: Content | undefined) {
  if (content === null || content === undefined) return undefined;
  return Buffer.from(
    typeof content === 'string' || content instanceof Uint8Array ? content : JSON.stringify(content),
  );
}

/** Kafka's encoding, for lengths below 64. */
function encodeHeaders(headers: [string, Content][]) {
  const prefixed = (bytes?: Buffer) => (bytes ? [Buffer.of(bytes.length * 2), bytes] : [Buffer.of(1)]);
  return Buffer.concat([
    Buffer.of(headers.length * 2),
    ...headers.flat().flatMap((part) => prefixed(bytesOf(part))),
  ]);
}

/** Visits the records as the Kafka reader does: with one cursor, moved along. */
export function batchOf(records: readonly Content[], baseOffset = 0n) {
  const source = { topic: 't', partition: 3 };
  const views = records.map((record, offsetDelta) => {
    const { value, extras } = record instanceof TestRecord ? record : new TestRecord(record);
    const [key, body, headers] = [bytesOf(extras.key), bytesOf(value), encodeHeaders(extras.headers ?? [])];
    const keyEnd = key?.length ?? 0;
    const valueEnd = keyEnd + (body?.length ?? 0);
    return {
      bytes: Buffer.concat([key ?? Buffer.of(), body ?? Buffer.of(), headers]),
      baseOffset,
      offsetDelta,
      timestampMs: extras.timestampMs ?? 1_772_366_400_000,
      keyStart: key ? 0 : ABSENT,
      keyEnd: key ? keyEnd : ABSENT,
      valueStart: body ? keyEnd : ABSENT,
      valueEnd: body ? valueEnd : ABSENT,
      headersStart: valueEnd,
      headersEnd: valueEnd + headers.length,
    };
  });
  const forEachRecord = (visit) => {
    forEachRecord.passes++;
    const cursor = {};
    for (const [i, view] of views.entries()) {
      const topic = records[i]?.extras?.topic;
      visit(topic ? { ...source, topic } : source, Object.assign(cursor, view));
    }
  };
  forEachRecord.passes = 0;
  return forEachRecord;
}

/** Values as JSON has them, but for long numbers, which stay text so that no digit is lost. */
async function readFile(file, fields, names = fields.map((field) => field.name)) {
  const rows: Record<string, unknown>[] = [];
  for await (const { columns, length } of readParquet(sourceOfBytes('file', file.bytes), fields)) {
    for (let row = 0; row < length; row++) {
      const entries = columns.map((column, i) => {
        const json = formatValueAsJson(column.type, valueAt(column, row));
        const { name } = fields[i];
        if (Object.hasOwn(file.partitionValues, name)) return [names[i], file.partitionValues[name]];
        return [names[i], /^-?\d{16,}$/.test(json) ? json : JSON.parse(json)];
      });
      rows.push(Object.fromEntries(entries));
    }
  }
  return rows;
}

/** Encodes the records as a worker would, and reads the Parquet back. */
export async function run(plan, records: readonly Content[], baseOffset = 0n) {
  const batch = batchOf(records, baseOffset);
  const encoded = encodeRecords(revivePlan(structuredClone(plainPlan(plan))), batch);
  const { fields, layout } = encoded.schemaChange ?? plan.table;
  const names = fields.map((field) => field.name);
  const perFile = encoded.files.map((file) => readFile(file, layout.fields, names));
  const rows = (await Promise.all(perFile)).flat();
  const dead = encoded.deadLetters ? await readFile(encoded.deadLetters, DEAD_LETTER_FIELDS) : [];
  return { ...encoded, fields, rows, dead, passes: batch.passes };
}

/** Each change as its kind, its key and its ranks. */
export function changesIn({ changes }) {
  return Array.from(changes?.kinds ?? [], (kind: number, row) => {
    const values = [...changes.keys, ...changes.ranks].map((column) => String(valueAt(column, row)));
    return [Object.keys(CHANGE).find((name) => CHANGE[name] === kind), ...values].join(' ');
  });
}
