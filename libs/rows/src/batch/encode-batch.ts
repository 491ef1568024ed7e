/** The work of one micro-batch, from record batches to Parquet bytes. It does no I/O and runs on a worker. */

import type { RowFault } from '@weir/columns';
import {
  extendRun,
  offsetOf,
  partitionName,
  type RecordCursor,
  type RecordSlice,
  readHeaders,
  readRecords,
  subSlice,
  UnreadableBatch,
} from '@weir/kafka';
import type { OffsetRange } from '@weir/ledger';
import { OutOfMemory } from '@weir/runtime';
import {
  earliestOf,
  firstOfEachPartition,
  isBefore,
  isReplica,
  type ReplicaStop,
  SourceChanged,
} from '../cdc/replica-stops.ts';
import type { RowPlan } from '../plan/plan.ts';
import type { ForEachRecord } from '../records/record-chunk.ts';
import { TransformStopped } from '../reshape/function-rows.ts';
import { BatchEncoder, type EncodedRecords } from './batch-encoder.ts';
import { encodeRecords } from './encode-records.ts';

export interface BatchTask {
  readonly plan: RowPlan;
  /** Each partition's slices are in order and without gaps. Their buffers pass to the worker. */
  readonly slices: readonly RecordSlice[];
  readonly stopAtBadRecord: boolean;
  /** Of keys, values and headers, decompressed. The batch ends before a record that would pass it, unless that is its first. */
  readonly maxBytes?: number | undefined;
  /** For `fitBatch`, which sets the next two. */
  readonly memoryBytes?: number | undefined;
  readonly maxRecords?: number | undefined;
  /** Makes each record a dead letter for this reason. */
  readonly refusal?: RowFault | undefined;
  /** Set for a look at records that are not the table's next ones, which then neither change nor stop a replica. */
  readonly isSample?: boolean | undefined;
}

export type BadRecord = ReplicaStop & {
  /** Set if it stops a replica whatever `onBadRecord` says. */
  readonly stopsReplica?: boolean | undefined;
  /** Set if it stops the pipeline for a reason of its own, not for its contents: the way past that. */
  readonly hint?: string | undefined;
};

type Place = Pick<BadRecord, 'topic' | 'partition' | 'offset'>;

/** For telemetry: the first record of a slice. */
export interface SliceHead {
  readonly topic: string;
  readonly partition: number;
  readonly timestampMs: number;
  readonly traceparent: string | undefined;
}

const TRACEPARENT_BYTES = 55;

export interface EncodedBatch {
  readonly records: EncodedRecords;
  /** What `records` covers: all of the task, or all that came before `stoppedAt` or the cut. */
  readonly ranges: readonly OffsetRange[];
  readonly stoppedAt: BadRecord | undefined;
  readonly decompressedBytes: number;
  /** Set if the batch was cut short: the share of its stored bytes that was read. */
  readonly readShare?: number | undefined;
  /** Set if that was for want of memory: the bytes of the records that did fit. */
  readonly fittedBytes?: number | undefined;
  readonly heads: readonly SliceHead[];
  /** Reading and shaping records, with the row groups that fill meanwhile; then finishing the files. */
  readonly decodeMs: number;
  readonly encodeMs: number;
}

/** Runs batch tasks, on threads or inline. */
export interface Workers {
  readonly count: number;
  encodeBatch(task: BatchTask): Promise<EncodedBatch>;
  /** Frees a committed batch's files at once, where they would otherwise pile up until a garbage collection. */
  release?(batch: EncodedBatch): void;
}

/** Thrown where the thread's allowance ran out. */
export class BatchTooLarge extends Error {
  constructor(
    readonly recordsRead: number,
    /** Of other records, that had to be decompressed with the first. */
    readonly neighbourBytes: number,
    /** The start of the slice that was being read, and the slices before it. */
    readonly place: Place,
    readonly before: readonly RecordSlice[],
  ) {
    super('The batch needs more memory than it may have');
  }
}

export function encodeBatch(task: BatchTask): EncodedBatch {
  const plan = isReplica(task.plan) && !task.isSample ? { ...task.plan, followsSource: true } : task.plan;
  let { slices } = task;
  let stoppedAt: BadRecord | undefined;
  let readShare: number | undefined;
  let widenings: EncodedRecords['widenings'] | undefined;
  // Each turn leaves out at least the record that it stopped at.
  for (;;) {
    let batch: EncodedBatch;
    try {
      batch = encodeSlices(plan, slices, task);
      readShare ??= batch.readShare;
    } catch (error) {
      if (error instanceof UnreadableBatch && !task.isSample) {
        const { span, code, message, hint } = error;
        const { topic, partition, firstOffset: offset } = span;
        stoppedAt = { topic, partition, offset, fault: { code, message }, hint };
        [widenings, slices] = [undefined, slicesBefore(slices, stoppedAt)];
        continue;
      }
      if (error instanceof TransformStopped && !task.isSample) {
        const { source, offset, code, message, hint } = error;
        stoppedAt = {
          topic: source.topic,
          partition: source.partition,
          offset,
          fault: { code, message },
          hint,
        };
        [widenings, slices] = [undefined, slicesBefore(slices, stoppedAt)];
        continue;
      }
      if (!(error instanceof SourceChanged)) throw error;
      [stoppedAt, widenings, slices] = [error.earliest, undefined, slicesUpTo(slices, error.stops)];
      continue;
    }
    const { records } = batch;
    const stop = earliestStop(records.stops ?? []);
    const bad = stop ? { ...stop, stopsReplica: true } : task.stopAtBadRecord && records.firstBadRecord;
    if (!bad)
      return {
        ...batch,
        records: { ...records, widenings: widenings ?? records.widenings },
        stoppedAt,
        readShare,
      };
    // The record may be bad only for want of a wider column. New columns are followed while a new key waits.
    if (!stoppedAt?.change || !stop?.key) [stoppedAt, widenings] = [bad, records.widenings];
    slices = stop?.key ? slicesBeforeKeyChange(slices, stop, records) : slicesBefore(slices, bad);
  }
}

/** Of changes of the key, the first in the database's log. Any other stop comes before those. */
function earliestStop(stops: readonly ReplicaStop[]): ReplicaStop | undefined {
  if (stops.length === 0) return undefined;
  return firstOfEachPartition(stops).find(({ key }) => !key) ?? earliestOf(stops);
}

/** Events under the old key cannot be applied under the new one, so every partition goes right up to the change. */
function slicesBeforeKeyChange(
  slices: readonly RecordSlice[],
  stop: ReplicaStop,
  { stops = [], changes }: EncodedRecords,
): RecordSlice[] {
  const { partitions = [], offsets, stamps } = changes?.origins ?? {};
  const others = rangesOf(slices).filter((range) => partitionName(range) !== partitionName(stop));
  const ahead = others.flatMap(({ topic, partition }) => {
    const name = `${topic}:${partition}`;
    const change = partitions.findIndex((each, at) => each === name && isBefore(stop.stamp, stamps?.[at]));
    return change < 0 ? [] : { topic, partition, offset: offsets![change]! };
  });
  return slicesUpTo(slices, [...stops, ...ahead]);
}

/** Each partition ends before the first of these records that it has. */
function slicesUpTo(slices: readonly RecordSlice[], records: readonly Place[]): RecordSlice[] {
  const ends = new Map<string, bigint>();
  for (const record of records) {
    const name = partitionName(record);
    if (record.offset <= (ends.get(name) ?? record.offset)) ends.set(name, record.offset);
  }
  return slices.flatMap((slice) => {
    const end = ends.get(partitionName(slice));
    if (end === undefined || end > slice.lastOffset) return slice;
    return end > slice.firstOffset ? subSlice(slice, slice.firstOffset, end - 1n) : [];
  });
}

/** One range for each partition. */
export function rangesOf(slices: readonly RecordSlice[]): OffsetRange[] {
  const ranges = new Map<string, OffsetRange>();
  for (const { topic, partition, firstOffset, lastOffset, leaderRuns } of slices) {
    const name = partitionName({ topic, partition });
    const earlier = ranges.get(name);
    if (earlier !== undefined && earlier.lastOffset + 1n !== firstOffset) {
      throw new Error(`A batch's slices of ${name} do not meet at offset ${firstOffset}`);
    }
    const lastRun = leaderRuns.reduce(extendRun, earlier?.lastRun);
    ranges.set(name, {
      topic,
      partition,
      firstOffset: earlier?.firstOffset ?? firstOffset,
      lastOffset,
      lastRun,
    });
  }
  return [...ranges.values()];
}

function encodeSlices(plan: RowPlan, unordered: readonly RecordSlice[], task: BatchTask): EncodedBatch {
  const slices = inPartitionOrder(unordered);
  const { maxBytes = Infinity, refusal } = task;
  let { maxRecords = Infinity } = task;
  const startMs = performance.now();
  let decodeMs = 0;
  let heads: SliceHead[] = [];
  let recordCount = 0;
  let recordBytes = 0;
  let decompressedBytes = 0;
  let current = 0;
  let recordsRead = 0;
  let neighbourBytes = 0;
  /** The first offset that is left out. */
  let cut: Place | undefined;
  const forEachRecord: ForEachRecord = (visit) => {
    const passStartMs = performance.now();
    heads = [];
    recordsRead = Math.max(recordsRead, recordCount);
    recordCount = recordBytes = decompressedBytes = 0;
    for (const [index, slice] of slices.entries()) {
      if (recordCount === maxRecords) break;
      const { topic, partition } = slice;
      const first = recordCount;
      current = index;
      decompressedBytes += readRecords(slice, (record) => {
        const { keyStart, keyEnd, valueStart, valueEnd, headersStart, headersEnd } = record;
        recordBytes += keyEnd - keyStart + (valueEnd - valueStart) + (headersEnd - headersStart);
        if (recordBytes > maxBytes && recordCount > 0) {
          [cut, maxRecords] = [{ topic, partition, offset: offsetOf(record) }, recordCount];
          return false;
        }
        if (recordCount === 0 && slice.isCompressed) neighbourBytes = record.bytes.length - recordBytes;
        if (recordCount++ === first) heads.push(headOf(slice, record));
        visit(slice, record);
        // The next record is not even read: it may begin a record batch that does not fit.
        if (recordCount === maxRecords) cut ??= { topic, partition, offset: offsetOf(record) + 1n };
        return recordCount < maxRecords;
      });
    }
    decodeMs += performance.now() - passStartMs;
  };
  let records: EncodedRecords;
  try {
    records = refusal
      ? new BatchEncoder(plan, undefined, refusal).encode(forEachRecord)
      : encodeRecords(plan, forEachRecord);
  } catch (error) {
    if (!(error instanceof OutOfMemory)) throw error;
    const { topic, partition, firstOffset: offset } = slices[current]!;
    throw new BatchTooLarge(
      Math.max(recordsRead, recordCount),
      neighbourBytes,
      { topic, partition, offset },
      slices.slice(0, current),
    );
  }
  assertAccountedFor(records.itemCount ?? recordCount, records);
  const read = cut ? slicesBefore(slices, cut) : slices;
  const isCut = read.length < slices.length || read.at(-1) !== slices.at(-1);
  return {
    records,
    ranges: rangesOf(read),
    stoppedAt: undefined,
    decompressedBytes,
    readShare: isCut ? storedBytes(read) / storedBytes(slices) : undefined,
    fittedBytes: task.maxRecords && recordBytes,
    heads,
    decodeMs,
    encodeMs: performance.now() - startMs - decodeMs,
  };
}

function storedBytes(slices: readonly RecordSlice[]): number {
  return slices.reduce((sum, { batches }) => sum + batches.length, 0);
}

function headOf({ topic, partition }: RecordSlice, record: RecordCursor): SliceHead {
  const value = readHeaders(record).find(({ key }) => key === 'traceparent')?.value;
  const traceparent = value?.length === TRACEPARENT_BYTES ? Buffer.from(value).toString('latin1') : undefined;
  return { topic, partition, timestampMs: record.timestampMs, traceparent };
}

/** The same offsets then give the same bytes, however the fetches happened to interleave. */
function inPartitionOrder(slices: readonly RecordSlice[]): RecordSlice[] {
  return slices.toSorted((a, b) =>
    a.topic === b.topic ? a.partition - b.partition : a.topic < b.topic ? -1 : 1,
  );
}

/** Of the partitions that come later in the batch, nothing is left. */
function slicesBefore(unordered: readonly RecordSlice[], place: Place): RecordSlice[] {
  const slices = inPartitionOrder(unordered);
  const last = slices.findLastIndex((slice) => partitionName(slice) === partitionName(place));
  return slicesUpTo(slices.slice(0, last + 1), [place]);
}

/** Checks, before anything is written, that each record is a row, a dead letter or counted as skipped. */
function assertAccountedFor(recordCount: number, records: EncodedRecords): void {
  const { files, deadLetters, counts, changes } = records;
  const rows = changes?.kinds.length ?? files.reduce((sum, file) => sum + file.numRecords, 0);
  const placed = rows + (deadLetters?.numRecords ?? 0) + counts.tombstones + counts.filtered;
  if (placed !== recordCount) throw new Error(`A batch read ${recordCount} records and placed ${placed}`);
}
