import { WeirError } from '@weir/runtime';
import { type FetchLimits, type FetchPosition, type KafkaCluster, partitionName } from './cluster.ts';
import { extendRun } from './leader-runs.ts';
import { committedSlice } from './records/committed.ts';
import { type RecordSlice, subSlice } from './records/slice.ts';

const LIMITS: FetchLimits = { minBytes: 1, maxWaitMs: 500 };

/**
 * Reads one partition from a position up to `endOffset`, outside any group. Where Kafka no longer has the next
 * offset it goes on from the log's start, so a slice may begin beyond the end of the one before.
 */
export async function* readSpan(
  cluster: KafkaCluster,
  from: FetchPosition,
  endOffset: bigint,
  retry: <T>(request: () => Promise<T>) => Promise<T>,
): AsyncGenerator<RecordSlice> {
  for (let { offset, lastRun } = from; offset < endOffset; ) {
    const next = await retry(() => readNext(cluster, { ...from, offset, lastRun }));
    if (typeof next === 'bigint') {
      offset = next;
      continue;
    }
    offset = next.lastOffset + 1n;
    lastRun = next.leaderRuns.reduce(extendRun, lastRun);
    yield offset > endOffset ? subSlice(next, next.firstOffset, endOffset - 1n) : next;
  }
}

/** The next slice, or the log's start if the position has expired. */
async function readNext(cluster: KafkaCluster, position: FetchPosition): Promise<RecordSlice | bigint> {
  const [result] = await cluster.fetch([position], LIMITS);
  if (result?.kind === 'error') throw result.error;
  if (result?.kind === 'out-of-range') {
    const [logStart] = await cluster.listOffsets([position], 'earliest');
    if (logStart! > position.offset) return logStart!;
  }
  const slice = result?.kind === 'records' ? committedSlice(result) : undefined;
  if (slice !== undefined) return slice;
  const message = `Kafka returned nothing for ${partitionName(position)} at offset ${position.offset}`;
  throw new WeirError('transient', 'kafka_empty_fetch', message);
}
