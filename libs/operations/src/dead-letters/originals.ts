/** A partial dead letter is never replayed as it stands. It gets its record back, from a sibling or from Kafka. */
import {
  ABSENT,
  type KafkaCluster,
  loadCodecs,
  offsetOf,
  partitionName,
  type RecordCursor,
  type RecordParts,
  readHeaders,
  readRecords,
  readSpan,
} from '@weir/kafka';
import { assertLogsContinue, isTopicReplaced, operatorRanges, registeredPartitions } from '@weir/ledger';
import type { PipelineTable } from '@weir/sink';
import { within } from '../verify/partition-audit.ts';
import { type KafkaLetter, recordName } from './as-records.ts';

type Contents = Pick<RecordParts, 'key' | 'value' | 'headers'>;

/** Yields the letters a few at a time, and leaves out those whose records are gone. */
export async function* withOriginals(
  table: PipelineTable,
  letters: readonly KafkaLetter[],
  connect: () => KafkaCluster | undefined,
): AsyncGenerator<KafkaLetter[]> {
  const { txns } = table.snapshot!;
  const whole = new Map(
    letters.filter(({ isPartial }) => !isPartial).map((letter) => [recordName(letter), letter]),
  );
  const ready: KafkaLetter[] = [];
  const byPartition = new Map<string, Map<bigint, KafkaLetter[]>>();
  for (const letter of letters) {
    if (!letter.isPartial) {
      ready.push(letter);
      continue;
    }
    // An offset that was read twice may have held another record the first time.
    if (within(operatorRanges(txns, table.config.name, letter, 'repeat'), letter.offset)) continue;
    const sibling = whole.get(recordName(letter));
    if (sibling) {
      ready.push(restored(letter, sibling));
      continue;
    }
    const wanted = byPartition.get(partitionName(letter)) ?? new Map<bigint, KafkaLetter[]>();
    if (!wanted.get(letter.offset)?.push(letter)) wanted.set(letter.offset, [letter]);
    byPartition.set(partitionName(letter), wanted);
  }
  yield ready;
  const cluster = byPartition.size > 0 ? connect() : undefined;
  if (cluster) for (const wanted of byPartition.values()) yield* fetched(table, cluster, wanted);
}

function restored(letter: KafkaLetter, { key, value, headers }: Contents): KafkaLetter {
  return { ...letter, key, value, headers };
}

function contentsOf(record: RecordCursor): Contents {
  const part = (start: number, end: number): Uint8Array | null =>
    start === ABSENT ? null : new Uint8Array(record.bytes.subarray(start, end));
  const headers = readHeaders(record).map(({ key, value }) => ({
    key,
    value: value && new Uint8Array(value),
  }));
  return {
    key: part(record.keyStart, record.keyEnd),
    value: part(record.valueStart, record.valueEnd),
    headers,
  };
}

async function* fetched(
  { config, retry, snapshot }: PipelineTable,
  cluster: KafkaCluster,
  wanted: ReadonlyMap<bigint, readonly KafkaLetter[]>,
): AsyncGenerator<KafkaLetter[]> {
  const { txns } = snapshot!;
  const offsets = [...wanted.keys()].sort((a, b) => Number(a - b));
  const name = partitionName(wanted.get(offsets[0]!)![0]!);
  const at = registeredPartitions(txns, config.name).find((each) => partitionName(each) === name);
  const [topic] = at ? await retry(() => cluster.describeTopics([at.topic])) : [];
  if (!at || !topic || at.partition >= topic.partitionCount || isTopicReplaced(txns, config.name, topic))
    return;
  await retry(() => assertLogsContinue(cluster, txns, config.name, [at]));
  const [logEnd] = await retry(() => cluster.listOffsets([at], 'high-watermark'));
  if (logEnd! < at.nextOffset) return;
  await loadCodecs();
  let readTo = 0n;
  for (const offset of offsets) {
    if (offset < readTo || offset >= at.nextOffset) continue;
    const found: KafkaLetter[] = [];
    // One fetch, and then on to the next offset that is wanted.
    for await (const slice of readSpan(cluster, { ...at, topicId: topic.id, offset }, at.nextOffset, retry)) {
      readRecords(slice, (record) => {
        const letters = wanted.get(offsetOf(record));
        const contents = letters && contentsOf(record);
        for (const letter of letters ?? [])
          if ((letter.timestampMs ?? record.timestampMs) === record.timestampMs)
            found.push(restored(letter, contents!));
      });
      readTo = slice.lastOffset + 1n;
      break;
    }
    yield found;
  }
}
