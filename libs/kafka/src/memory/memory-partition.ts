import type { AbortedTransaction, FetchPosition, OffsetQuery, RawFetch } from '../cluster.ts';
import { type NewBatch, type NewRecord, writeBatch } from './write-batch.ts';

interface StoredBatch extends NewBatch {
  readonly endOffset: bigint;
  readonly bytes: Uint8Array;
}

/** One partition's log, with transactions, retention and compaction. */
export class MemoryPartition {
  private batches: StoredBatch[] = [];
  private readonly openTransactions: Map<bigint, bigint> = new Map();
  private readonly aborted: (AbortedTransaction & { readonly markerOffset: bigint })[] = [];
  private logStart = 0n;
  private logEnd = 0n;

  constructor(
    private readonly nowMs: () => number,
    private readonly onAppend: () => void,
  ) {}

  /** Appends one batch and returns its first offset. With a producer id it is part of that producer's transaction. */
  append(records: readonly NewRecord[], producerId?: bigint): bigint {
    if (producerId !== undefined && !this.openTransactions.has(producerId))
      this.openTransactions.set(producerId, this.logEnd);
    return this.store({ records, producerId });
  }

  endTransaction(producerId: bigint, outcome: 'commit' | 'abort'): void {
    const firstOffset = this.openTransactions.get(producerId)!;
    this.openTransactions.delete(producerId);
    if (outcome === 'abort') this.aborted.push({ producerId, firstOffset, markerOffset: this.logEnd });
    const marker = { key: Uint8Array.of(0, 0, 0, outcome === 'commit' ? 1 : 0), value: new Uint8Array(6) };
    this.store({ records: [marker], producerId, isControl: true });
  }

  deleteBefore(offset: bigint): void {
    this.logStart = offset;
    this.batches = this.batches.filter((batch) => batch.endOffset > offset);
  }

  /** Removes records as compaction does: batches keep their offsets, even when nothing is left in them. */
  compact(keeps: (offset: bigint) => boolean): void {
    this.batches = this.batches.map((batch) => {
      if (batch.isControl) return batch;
      const records = batch.records.map((record, delta) =>
        keeps(batch.baseOffset + BigInt(delta)) ? record : undefined,
      );
      return { ...batch, records, bytes: writeBatch({ ...batch, records }) };
    });
  }

  offset(query: OffsetQuery): bigint {
    if (query === 'earliest') return this.logStart;
    if (query === 'high-watermark') return this.logEnd;
    const lastStable = this.openTransactions.values().next().value ?? this.logEnd;
    if (query === 'last-stable') return lastStable;
    const found = this.batches.find(
      (batch) => batch.timestampMs >= query.timeMs && batch.baseOffset < lastStable,
    );
    if (found === undefined) return lastStable;
    return found.baseOffset > this.logStart ? found.baseOffset : this.logStart;
  }

  read(position: FetchPosition, maxBatches: number): RawFetch {
    const { offset } = position;
    if (offset < this.logStart || offset > this.logEnd) return { kind: 'out-of-range', position };
    const lastStableOffset = this.offset('last-stable');
    const readable = this.batches.filter(
      (batch) => batch.endOffset > offset && batch.endOffset <= lastStableOffset,
    );
    return {
      kind: 'records',
      position,
      batches: Buffer.concat(readable.slice(0, maxBatches).map((batch) => batch.bytes)),
      aborted: this.aborted.filter(({ markerOffset }) => markerOffset >= offset),
      highWatermark: this.logEnd,
      lastStableOffset,
    };
  }

  private store(content: Omit<NewBatch, 'baseOffset' | 'timestampMs'>): bigint {
    const batch = { ...content, baseOffset: this.logEnd, timestampMs: this.nowMs() };
    this.logEnd += BigInt(batch.records.length);
    this.batches.push({ ...batch, endOffset: this.logEnd, bytes: writeBatch(batch) });
    this.onAppend();
    return batch.baseOffset;
  }
}
