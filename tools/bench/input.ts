import { pipeline } from 'node:stream/promises';
import { crc32 } from 'node:zlib';
import { WeirError } from '@weir/runtime';
import { Child, createTopic, run } from '../stack/index.ts';
import { type Bench, programPath, s3Environment } from './bench.ts';
import { formatNumber } from './comparison.ts';
import type { Workload } from './workloads/workload.ts';

const FIRST_TIMESTAMP_MS = Date.UTC(2026, 2, 1);
const CHUNK_BYTES = 2 ** 20;
const KAFKA_COLUMNS = ['_kafka_topic', '_kafka_partition', '_kafka_offset', '_kafka_timestamp'];
const KAFKA_TEXT_SQL = '_kafka_topic, _kafka_partition, _kafka_offset, cast(_kafka_timestamp as bigint)';

/** A filled topic, and what a table made from it must hold. */
export interface Input {
  readonly topic: string;
  readonly workload: Workload;
  readonly records: number;
  readonly bytes: number;
  /** The sum of a CRC of each row, modulo 2^32: it covers every value, whatever the order of the rows. */
  readonly checksum: number;
}

const fullInputs = new Map<Workload, Promise<Input>>();

/** The workload's topic at the run's size. It is filled once, for all sections. */
export function fullInput(bench: Bench, workload: Workload): Promise<Input> {
  const records = Math.ceil(bench.records / (workload.fewerBy ?? 1));
  if (!fullInputs.has(workload)) fullInputs.set(workload, fillTopic(bench, workload.name, workload, records));
  return fullInputs.get(workload)!;
}

export async function fillTopic(
  bench: Bench,
  topic: string,
  workload: Workload,
  records: number,
): Promise<Input> {
  const { brokers, partitions } = bench;
  console.error(`Producing ${formatNumber(records)} ${workload.name} records`);
  await createTopic(brokers, topic, partitions);
  let bytes = 0;
  let checksum = 0;
  const prefix = workload.avroSchema ? registryPrefix(bench, topic, workload.avroSchema) : Buffer.alloc(0);

  function* frames(): Generator<Buffer> {
    let index = 0;
    let chunk = Buffer.allocUnsafe(2 * CHUNK_BYTES);
    let end = 0;
    for (const { value, rowText } of workload.generate(records)) {
      const place = `${topic}|${index % partitions}|${Math.floor(index / partitions)}`;
      checksum = (checksum + crc32(`${rowText}|${place}|${(FIRST_TIMESTAMP_MS + index) * 1000}`)) >>> 0;
      index++;
      const body = typeof value === 'string' ? value : Buffer.concat([prefix, value]);
      const length = typeof body === 'string' ? chunk.write(body, end + 4) : body.copy(chunk, end + 4);
      end = chunk.writeUInt32BE(length, end) + length;
      bytes += length;
      if (end < CHUNK_BYTES) continue;
      yield chunk.subarray(0, end);
      chunk = Buffer.allocUnsafe(2 * CHUNK_BYTES);
      end = 0;
    }
    yield chunk.subarray(0, end);
  }

  const args = [brokers, topic, bench.kafkaCodec, String(partitions), String(FIRST_TIMESTAMP_MS)];
  const producer = new Child(bench.python, [programPath('fill_topic.py'), ...args]);
  // If the producer dies, its own error says more than the broken pipe does.
  await pipeline(frames, producer.process.stdin).finally(() => producer.succeeded());
  return { topic, workload, records, bytes, checksum };
}

function registryPrefix({ registry }: Bench, topic: string, schema: string): Buffer {
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(registry.register(`${topic}-value`, { schema }).id, 1);
  return prefix;
}

/** Fails unless delta-rs finds each generated record in the table once, with every value right. */
export async function checkTable(
  bench: Bench,
  location: string,
  { workload, records, checksum }: Input,
): Promise<void> {
  const sql = `concat_ws('|', ${workload.rowTextSql}, ${KAFKA_TEXT_SQL})`;
  const { stdout } = await run(bench.python, [programPath('digest_table.py'), location, sql], {
    env: s3Environment(bench),
  });
  const columns = [...Object.keys(workload.columns), ...KAFKA_COLUMNS].sort();
  const expected = JSON.stringify({ columns, rows: records, checksum });
  const digest: { columns: string[] } = JSON.parse(stdout);
  // A transform adds the one column, and only Weir keeps unknown fields in the other.
  const found = JSON.stringify({
    ...digest,
    columns: digest.columns.filter((name) => name !== '_kafka_item' && name !== '_rescued'),
  });
  if (found === expected) return;
  const message = `${location} does not hold what was produced.\nExpected ${expected}\nFound    ${found}`;
  throw new WeirError('failed', 'wrong_table', message);
}
