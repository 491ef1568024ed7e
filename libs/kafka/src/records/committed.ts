/** Turns a fetch into a slice: checks each batch, and leaves out markers and aborted transactions. */
import { crc32c } from '@node-rs/crc32';
import { WeirError } from '@weir/runtime';
import { type AbortedTransaction, type FetchPosition, partitionName, type RawFetch } from '../cluster.ts';
import { type LeaderRun, runsWithin } from '../leader-runs.ts';
import {
  type BatchHeader,
  batchEnd,
  CHECKSUM_AT,
  CHECKSUMMED_FROM,
  HEADER_BYTES,
  MAGIC_AT,
  PREFIX_BYTES,
  readBatchHeader,
  viewOf,
} from './batch-header.ts';
import { firstRecordKey, hintToSkip } from './read-records.ts';
import { countWithin, type OffsetSpan, type RecordSlice } from './slice.ts';

const ABORT_MARKER = 0;

type FetchedBatches = Extract<RawFetch, { kind: 'records' }>;

/** Undefined if the fetch holds no whole batch at or after its position. */
export function committedSlice(fetched: FetchedBatches): RecordSlice | undefined {
  const { position, batches } = fetched;
  const aborts = new AbortTracker(fetched.aborted);
  const kept: BatchHeader[] = [];
  const excluded: OffsetSpan[] = [];
  const runs: LeaderRun[] = [];
  let lastOffset = position.offset - 1n;
  for (const header of checkedBatches(fetched)) {
    const isCommittedData = aborts.admits(header, batches);
    if (header.lastOffset < position.offset) continue;
    // The batch's own last offset, not its last record's: compaction may have emptied it.
    lastOffset = header.lastOffset;
    const { leaderEpoch, baseOffset } = header;
    const firstOffset = runs.at(-1)?.leaderEpoch === leaderEpoch ? runs.pop()!.firstOffset : baseOffset;
    if (leaderEpoch >= 0) runs.push({ leaderEpoch, firstOffset, lastOffset });
    if (!isCommittedData) excluded.push({ firstOffset: header.baseOffset, lastOffset });
    else if (header.recordCount > 0) kept.push(header);
  }
  if (lastOffset < position.offset) return undefined;
  return {
    topic: position.topic,
    partition: position.partition,
    firstOffset: position.offset,
    lastOffset,
    batches: inOwnBuffer(fetched, kept),
    excluded,
    leaderRuns: runsWithin(runs, { firstOffset: position.offset, lastOffset }),
    isCompressed: kept.some((header) => header.codec !== 0),
    recordCount: kept.reduce((sum, header) => sum + countWithin(header, position.offset, lastOffset), 0),
  };
}

/** Stops at a batch that the broker's size limit cut short. */
function* checkedBatches({ position, batches, lastStableOffset }: FetchedBatches): Generator<BatchHeader> {
  const view = viewOf(batches);
  let previousOffset = -1n;
  for (let start = 0; start + MAGIC_AT < batches.length; start = batchEnd(view, start)) {
    const end = batchEnd(view, start);
    if (end > batches.length) return;
    const fault = faultOf(position, batches, start, end);
    // What comes before it is good, and the next fetch begins with it.
    if (fault && previousOffset >= position.offset) return;
    if (fault) throw fault;
    const header = readBatchHeader(view, start);
    // The checksum does not cover the base offset.
    const isBeyondStable = header.baseOffset >= lastStableOffset;
    const skipsStableOffsets = isBeyondStable && start === 0 && position.offset < lastStableOffset;
    if (header.baseOffset <= previousOffset || skipsStableOffsets) {
      throw corrupt(position, `the batch at ${header.baseOffset} is out of order`);
    }
    // The broker notes its last stable offset before it reads, so an append in between can come along.
    if (isBeyondStable) return;
    previousOffset = header.lastOffset;
    yield header;
  }
}

function faultOf(
  position: FetchPosition,
  batches: Uint8Array,
  start: number,
  end: number,
): WeirError | undefined {
  const magic = batches[start + MAGIC_AT]!;
  if (magic < 2) return oldFormat(position);
  if (magic > 2 || end - start < HEADER_BYTES) return corrupt(position, 'its header is damaged');
  const view = viewOf(batches);
  if (crc32c(batches.subarray(start + CHECKSUMMED_FROM, end)) === view.getUint32(start + CHECKSUM_AT))
    return undefined;
  const { baseOffset, lastOffset } = readBatchHeader(view, start);
  // Its own last offset may be what is damaged.
  const nextOffset = end + PREFIX_BYTES <= batches.length ? view.getBigInt64(end) : lastOffset + 1n;
  return corrupt(position, `the batch at ${baseOffset} fails its checksum`, hintToSkip(position, nextOffset));
}

/** The broker sends aborted records too, with a list of where each aborted transaction began. */
class AbortTracker {
  private readonly upcoming: AbortedTransaction[];
  private readonly abortingProducers: Set<bigint> = new Set();

  constructor(aborted: readonly AbortedTransaction[]) {
    this.upcoming = aborted.toSorted((a, b) => Number(b.firstOffset - a.firstOffset));
  }

  /** Must see every batch, in order. */
  admits(header: BatchHeader, batches: Uint8Array): boolean {
    while (this.upcoming.length > 0 && this.upcoming.at(-1)!.firstOffset <= header.lastOffset) {
      this.abortingProducers.add(this.upcoming.pop()!.producerId);
    }
    if (!header.isControl) return !(header.isTransactional && this.abortingProducers.has(header.producerId));
    if (header.recordCount > 0 && viewOf(firstRecordKey(batches, header)).getInt16(2) === ABORT_MARKER) {
      this.abortingProducers.delete(header.producerId);
    }
    return false;
  }
}

/** A buffer of its own can move to a worker, and does not pin the whole response. */
function inOwnBuffer({ batches, ownsBuffer }: FetchedBatches, kept: readonly BatchHeader[]): Uint8Array {
  const size = kept.reduce((sum, header) => sum + header.end - header.start, 0);
  if (ownsBuffer && size > 0 && size === batches.length)
    return new Uint8Array(batches.buffer, batches.byteOffset, size);
  const copy = new Uint8Array(Buffer.allocUnsafeSlow(size).buffer, 0, size);
  let at = 0;
  for (const { start, end } of kept) {
    copy.set(batches.subarray(start, end), at);
    at += end - start;
  }
  return copy;
}

function corrupt(position: FetchPosition, why: string, hint?: string): WeirError {
  const message = `Kafka sent damaged data for ${partitionName(position)} from offset ${position.offset}: ${why}`;
  return new WeirError('transient', 'kafka_corrupt_batch', message, { hint });
}

function oldFormat(position: FetchPosition): WeirError {
  const message = `${partitionName(position)} holds records from offset ${position.offset} in the format from before Kafka 0.11`;
  return new WeirError('stop', 'kafka_old_format', message, {
    hint: 'Copy the topic with a current producer, or start after those records.',
  });
}
