/** The newest few records of some topics, read outside any group. */
import { type KafkaCluster, partitionsOf, type RecordSlice, readSpan, type TopicInfo } from '@weir/kafka';
import type { Retry } from '@weir/table';

const MAX_SAMPLE_RECORDS = 1000;
const MAX_SAMPLE_BYTES = 32 * 1024 * 1024;
const MAX_PARTITIONS = 16;

export interface Sample {
  /** Offsets that the topics hold in all. */
  readonly offsets: bigint;
  readonly slices: readonly RecordSlice[];
}

export async function sampleTopics(
  cluster: KafkaCluster,
  topics: readonly TopicInfo[],
  retry: Retry,
): Promise<Sample> {
  const partitions = topics.flatMap((topic) =>
    partitionsOf(topic).map((at) => ({ ...at, topicId: topic.id })),
  );
  const starts = await retry(() => cluster.listOffsets(partitions, 'earliest'));
  const ends = await retry(() => cluster.listOffsets(partitions, 'last-stable'));
  const spans = partitions.map((at, index) => ({ at, start: starts[index]!, end: ends[index]! }));
  const sampled = spans.filter(({ start, end }) => start < end).slice(0, MAX_PARTITIONS);
  const share = BigInt(Math.ceil(MAX_SAMPLE_RECORDS / Math.max(sampled.length, 1)));

  const slices: RecordSlice[] = [];
  let sizeBytes = 0;
  for (const { at, start, end } of sampled) {
    const offset = end - share > start ? end - share : start;
    for await (const slice of readSpan(cluster, { ...at, offset }, end, retry)) {
      slices.push(slice);
      sizeBytes += slice.batches.length;
      if (sizeBytes > MAX_SAMPLE_BYTES) break;
    }
    if (sizeBytes > MAX_SAMPLE_BYTES) break;
  }
  return { offsets: spans.reduce((sum, { start, end }) => sum + end - start, 0n), slices };
}
