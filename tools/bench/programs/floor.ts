/**
 * Prints the CPU time of the two things that no ingester of Weir's parts can avoid: fetching a topic's bytes, and
 * encoding as many rows from columns that are ready-made. Start-up and making those columns are not counted.
 */

import { type ColumnType, createBuilder, parseColumnType, type Rows } from '@weir/columns';
import { createJsonDecoder } from '@weir/formats';
import {
  Fetcher,
  type FetchPosition,
  KafkaClient,
  loadCodecs,
  offsetOf,
  partitionsOf,
  type RecordSlice,
  readRecords,
  Security,
} from '@weir/kafka';
import { encodeParquet } from '@weir/parquet';
import { systemClock, systemRandom } from '@weir/runtime';

const ROW_GROUP_ROWS = 16_384;

const [brokers, topic, structType, records] = process.argv.slice(2) as [string, string, string, string];

async function cpuSecondsOf(work: () => unknown): Promise<number> {
  const before = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1e6;
}

/** Checks each batch's CRC, and looks at no record. Keeps the first slices of each partition. */
async function fetchAll(kept: RecordSlice[]): Promise<void> {
  const security = new Security(() => ({ ssl: undefined, sasl: undefined }));
  const kafka = new KafkaClient({ brokers: [brokers], security, clock: systemClock, random: systemRandom });
  const [info] = await kafka.describeTopics([topic]);
  const unread = new Map<number, FetchPosition>(
    partitionsOf(info!).map((each) => [each.partition, { ...each, topicId: info!.id, offset: 0n }]),
  );
  let wake = (): void => {};
  const fetcher = new Fetcher(kafka, systemClock, () => wake());
  while (unread.size > 0) {
    fetcher.request([...unread.values()], { minBytes: 1, maxWaitMs: 500 });
    await new Promise<void>((resolve) => {
      wake = resolve;
    });
    for (const result of fetcher.take()) {
      if (result.kind !== 'records') throw new Error(`A fetch gave ${result.kind}`);
      const { position, slice, highWatermark } = result;
      if (slice === undefined) continue;
      if (position.offset < ROW_GROUP_ROWS) kept.push(slice);
      unread.set(position.partition, { ...position, offset: slice.lastOffset + 1n });
      if (slice.lastOffset + 1n === highWatermark) unread.delete(position.partition);
    }
  }
  kafka.close();
}

function rowGroupOf(slices: readonly RecordSlice[]): Rows {
  const { fields } = parseColumnType(structType) as Extract<ColumnType, { kind: 'struct' }>;
  const inputs = fields.map(({ name, type }) => ({ path: [name], type, nullable: true }));
  const decoder = createJsonDecoder({ inputs, unknownFields: 'ignore', timeZone: 'UTC' });
  const place = ['string', 'int', 'long', 'timestamp'].map((name) => createBuilder(parseColumnType(name)));
  for (const slice of slices.toSorted((a, b) => a.partition - b.partition)) {
    readRecords(slice, (record) => {
      if (place[0]!.length === ROW_GROUP_ROWS) return;
      const fault = decoder.decode(record.bytes, record.valueStart, record.valueEnd);
      if (fault) throw new Error(fault.message);
      const values = [topic, slice.partition, offsetOf(record), BigInt(record.timestampMs) * 1000n];
      for (const [index, builder] of place.entries()) builder.appendValue(values[index]!);
    });
  }
  const { columns, length } = decoder.finish();
  return {
    fields: [...fields, ...place.map(({ type }, index) => ({ name: `place${index}`, type, nullable: true }))],
    columns: [...columns, ...place.map((builder) => builder.finish())],
    length,
  };
}

const slices: RecordSlice[] = [];
const fetchSeconds = await cpuSecondsOf(() => fetchAll(slices));
await loadCodecs();
const rows = rowGroupOf(slices);
const encodeSeconds = await cpuSecondsOf(() => {
  for (let done = 0; done < Number(records); done += rows.length) encodeParquet(rows, 'snappy');
});
console.log(JSON.stringify({ fetchSeconds, encodeSeconds }));
process.exit();
