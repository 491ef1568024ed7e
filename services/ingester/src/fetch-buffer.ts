/**
 * What has been fetched and not yet flushed, and where each partition is read next. Only a slice that starts
 * exactly at its partition's position gets in, so a fetch that was overtaken by a seek does no harm.
 */
import type { FlushConfig } from '@weir/config';
import {
  extendRun,
  type LeaderRun,
  lastOffsetThatFits,
  partitionName,
  type RecordSlice,
  subSlice,
  type TopicPartition,
} from '@weir/kafka';
import type { EncodedBatch } from '@weir/rows';

/** Assumed of compressed records until a batch has been measured; high for JSON, to be safe. */
const INITIAL_EXPANSION = 10;
/** A slice's own cost, so that a trickle of tiny ones is bounded too. */
const SLICE_OVERHEAD_BYTES = 256;
/** After a batch that a worker had no memory for, batches are smaller, and each that fits lets them grow again. */
const MIN_ROOM_BYTES = 1024 * 1024;
const ROOM_GROWTH = 1.25;

interface Position extends TopicPartition {
  /** The first offset not yet flushed. */
  startOffset: bigint;
  /** The leader epoch of the records before it. */
  startEpoch: number | undefined;
  nextOffset: bigint;
  lastRun: LeaderRun | undefined;
}

export interface StoredSizes {
  readonly plainBytes: number;
  readonly compressedBytes: number;
}

export function storedSizes(slices: readonly RecordSlice[]): StoredSizes {
  let plainBytes = 0;
  let compressedBytes = 0;
  for (const slice of slices) {
    if (slice.isCompressed) compressedBytes += slice.batches.length;
    else plainBytes += slice.batches.length;
  }
  return { plainBytes, compressedBytes };
}

export class FetchBuffer {
  private readonly positions: Map<string, Position> = new Map();
  private slices: RecordSlice[] = [];
  private bytes = 0;
  private records = 0;
  private expansion: number = INITIAL_EXPANSION;
  private firstArrivalMs = 0;
  private roomBytes: number;

  constructor(private readonly limits: FlushConfig) {
    this.roomBytes = limits.maxSizeBytes;
  }

  /** When the oldest buffered slice arrived; undefined if there is none. */
  get waitingSinceMs(): number | undefined {
    return this.slices.length === 0 ? undefined : this.firstArrivalMs;
  }

  /** Estimated, as decompressed. */
  get sizeBytes(): number {
    return this.bytes;
  }

  get isFull(): boolean {
    return this.bytes >= this.roomBytes || this.records >= (this.limits.maxRecords ?? Infinity);
  }

  get partitions(): Readonly<Position>[] {
    return [...this.positions.values()];
  }

  positionOf(partition: TopicPartition): Readonly<Position> | undefined {
    return this.positions.get(partitionName(partition));
  }

  /** Makes the partition's unflushed records start at `offset`, dropping them if they start anywhere else. */
  seek({ topic, partition }: TopicPartition, offset: bigint, lastRun?: LeaderRun): void {
    const position = this.positionOf({ topic, partition });
    // Another instance may have reached the same offset by the log of another leader.
    if (position?.startOffset === offset && position.startEpoch === lastRun?.leaderEpoch) return;
    this.release({ topic, partition });
    this.positions.set(partitionName({ topic, partition }), {
      topic,
      partition,
      startOffset: offset,
      startEpoch: lastRun?.leaderEpoch,
      nextOffset: offset,
      lastRun,
    });
  }

  release(partition: TopicPartition): void {
    const position = this.positionOf(partition);
    this.positions.delete(partitionName(partition));
    if (position === undefined || position.startOffset === position.nextOffset) return;
    this.keep(
      this.slices.filter(
        (slice) => slice.topic !== partition.topic || slice.partition !== partition.partition,
      ),
    );
  }

  accept(slice: RecordSlice, nowMs: number): void {
    const position = this.positions.get(partitionName(slice));
    if (position?.nextOffset !== slice.firstOffset) return;
    position.nextOffset = slice.lastOffset + 1n;
    position.lastRun = slice.leaderRuns.reduce(extendRun, position.lastRun);
    if (this.slices.length === 0) this.firstArrivalMs = nowMs;
    this.add(slice);
  }

  /** Takes the oldest slices, up to the flush limits. */
  cut(): RecordSlice[] {
    const taken: RecordSlice[] = [];
    const left: RecordSlice[] = [];
    let records = this.limits.maxRecords ?? Infinity;
    let bytes = this.roomBytes;
    for (const slice of this.slices) {
      if (records <= 0 || bytes <= 0) {
        left.push(slice);
        continue;
      }
      const lastOffset = lastOffsetThatFits(slice, { records, bytes: bytes / this.expansionOf(slice) });
      const position = this.positions.get(partitionName(slice))!;
      position.startOffset = lastOffset + 1n;
      position.startEpoch =
        slice.leaderRuns.findLast((run) => run.firstOffset <= lastOffset)?.leaderEpoch ?? position.startEpoch;
      if (lastOffset === slice.lastOffset) {
        taken.push(slice);
        records -= slice.recordCount;
        bytes -= this.weightOf(slice);
      } else {
        taken.push(subSlice(slice, slice.firstOffset, lastOffset));
        left.push(subSlice(slice, lastOffset + 1n, slice.lastOffset));
        // The partition's later slices must not pass the part that stays.
        records = 0;
      }
    }
    this.keep(left);
    return taken;
  }

  /** Only workers decompress, so the size of what is buffered is estimated from the last batch. */
  learnFrom(stored: StoredSizes, { decompressedBytes, readShare = 1, fittedBytes }: EncodedBatch): void {
    const roomBytes = Math.max(MIN_ROOM_BYTES, fittedBytes ?? this.roomBytes * ROOM_GROWTH);
    this.roomBytes = Math.min(this.limits.maxSizeBytes, roomBytes);
    if (stored.compressedBytes === 0) return;
    this.expansion = Math.max(
      1,
      (decompressedBytes / readShare - stored.plainBytes) / stored.compressedBytes,
    );
    this.keep(this.slices);
  }

  private keep(slices: readonly RecordSlice[]): void {
    this.slices = [];
    this.bytes = 0;
    this.records = 0;
    for (const slice of slices) this.add(slice);
  }

  private add(slice: RecordSlice): void {
    this.slices.push(slice);
    this.bytes += this.weightOf(slice);
    this.records += slice.recordCount;
  }

  private expansionOf(slice: RecordSlice): number {
    return slice.isCompressed ? this.expansion : 1;
  }

  private weightOf(slice: RecordSlice): number {
    return slice.batches.length * this.expansionOf(slice) + SLICE_OVERHEAD_BYTES;
  }
}
