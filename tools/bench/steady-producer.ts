/**
 * Sends ready-made record batches at a steady rate. A client library would spend more CPU on each record than Weir
 * does, and on a small machine the benchmark would then measure that.
 */
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { crc32c } from '@node-rs/crc32';
import { WeirError } from '@weir/runtime';
import { CHECKSUMMED_FROM } from '../../libs/kafka/src/records/batch-header.ts';
import { writeBatch } from '../../libs/kafka/test/memory/write-batch.ts';

const TICK_MS = 10;
const PRODUCE = { key: 0, version: 3 };
const BATCH = { checksumAt: 17, firstTimeAt: 27, lastTimeAt: 35, producerEpochAt: 51, sequenceEndsAt: 57 };
const REPLY_LIMIT_MS = 30_000;

export interface SteadyLoad {
  /** One broker, in plain text. */
  readonly broker: string;
  readonly topic: string;
  readonly partitions: number;
  /** Sent round and round. */
  readonly values: readonly (string | Uint8Array)[];
  readonly perSecond: number;
  readonly seconds: number;
}

/** A record's time is that at which it was due, so a late send counts against Weir too. */
export async function produceSteadily(load: SteadyLoad): Promise<{ records: number; seconds: number }> {
  const { topic, partitions, values } = load;
  const perBatch = Math.ceil((load.perSecond * TICK_MS) / 1000 / partitions);
  const batches = Array.from({ length: Math.floor(values.length / perBatch) }, (_, index) =>
    batchOf(values.slice(index * perBatch, (index + 1) * perBatch)),
  );
  const { hostname, port } = new URL(`tcp://${load.broker}`);
  const socket = connect({ host: hostname, port: Number(port), noDelay: true });
  await once(socket, 'connect');
  const ticks = (load.seconds * 1000) / TICK_MS;
  const startedMs = Date.now();
  try {
    for (let tick = 0; tick < ticks; tick++) {
      const dueMs = startedMs + tick * TICK_MS;
      if (dueMs > Date.now()) await sleep(dueMs - Date.now());
      const chosen = Array.from({ length: partitions }, (_, partition) =>
        stamp(batches[(tick * partitions + partition) % batches.length]!, dueMs),
      );
      socket.write(requestOf(topic, chosen));
      await assertAccepted(socket, topic, partitions);
    }
  } finally {
    socket.destroy();
  }
  return { records: ticks * partitions * perBatch, seconds: (Date.now() - startedMs) / 1000 };
}

function batchOf(values: SteadyLoad['values']): Buffer {
  const batch = writeBatch({ baseOffset: 0n, timestampMs: 0, records: values.map((value) => ({ value })) });
  // A producer that is not idempotent has -1 for its epoch and sequence.
  return Buffer.from(batch).fill(0xff, BATCH.producerEpochAt, BATCH.sequenceEndsAt);
}

function stamp(batch: Buffer, timeMs: number): Buffer {
  for (const at of [BATCH.firstTimeAt, BATCH.lastTimeAt]) batch.writeBigInt64BE(BigInt(timeMs), at);
  batch.writeUInt32BE(crc32c(batch.subarray(CHECKSUMMED_FROM)), BATCH.checksumAt);
  return batch;
}

function int(sizeBytes: number, value: number): Buffer {
  const bytes = Buffer.alloc(sizeBytes);
  bytes.writeIntBE(value, 0, sizeBytes);
  return bytes;
}

function requestOf(topic: string, batches: readonly Buffer[]): Buffer {
  const [noText, correlationId, leaderAcks] = [int(2, -1), int(4, 0), int(2, 1)];
  const parts = [
    ...[int(2, PRODUCE.key), int(2, PRODUCE.version), correlationId, noText],
    ...[noText, leaderAcks, int(4, REPLY_LIMIT_MS)],
    ...[int(4, 1), int(2, topic.length), Buffer.from(topic), int(4, batches.length)],
    ...batches.flatMap((batch, partition) => [int(4, partition), int(4, batch.length), batch]),
  ];
  const sizeBytes = parts.reduce((sum, part) => sum + part.length, 0);
  return Buffer.concat([int(4, sizeBytes), ...parts]);
}

async function assertAccepted(socket: Socket, topic: string, partitions: number): Promise<void> {
  // Size, correlation id, one topic and a count; for each partition its index, error, offset and time; a throttle.
  const [headBytes, partitionBytes, tailBytes] = [18 + topic.length, 22, 4];
  const read = (): Buffer | null => socket.read(headBytes + partitions * partitionBytes + tailBytes);
  let reply = read();
  for (; reply === null; reply = read())
    await once(socket, 'readable', { signal: AbortSignal.timeout(REPLY_LIMIT_MS) });
  for (let partition = 0; partition < partitions; partition++) {
    const code = reply.readInt16BE(headBytes + partition * partitionBytes + 4);
    if (code !== 0) throw new WeirError('failed', 'produce_failed', `The broker answered with error ${code}`);
  }
}
