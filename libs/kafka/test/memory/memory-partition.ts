import type { AbortedTransaction, FetchPosition, OffsetQuery, RawFetch } from '../../src/cluster.ts';
import { divergingOffset, type LeaderRun } from '../../src/leader-runs.ts';
import { type NewBatch, type NewRecord, writeBatch } from './write-batch.ts';

interface StoredBatch extends NewBatch {
  readonly endOffset: bigint;
  readonly bytes: Uint8Array;
}

/** One partition's log, with transactions, retention, compaction and leader epochs. */
export class MemoryPartition {
  private batches: StoredBatch[] = [];
  private readonly openTransactions: Map<bigint, bigint> = new Map();
  private aborted: (AbortedTransaction & { readonly markerOffset: bigint })[] = [];
  private logStart = 0n;
  private logEnd = 0n;
  /** Where each epoch that the log knows began. The last is the leader's. */
  private epochs: { readonly leaderEpoch: number; readonly firstOffset: bigint }[] = [
    { leaderEpoch: 0, firstOffset: 0n },
  ];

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

  get leaderEpoch(): number {
    return this.epochs.at(-1)!.leaderEpoch;
  }

  /** An unclean election chooses a replica whose log ends early, between two batches and outside any transaction. */
  electLeader(logEnd: bigint = this.logEnd): void {
    const leaderEpoch = this.leaderEpoch + 1;
    this.logEnd = logEnd;
    this.batches = this.batches.filter((batch) => batch.endOffset <= logEnd);
    this.aborted = this.aborted.filter(({ markerOffset }) => markerOffset < logEnd);
    for (const [producerId, firstOffset] of this.openTransactions)
      if (firstOffset >= logEnd) this.openTransactions.delete(producerId);
    this.epochs = this.epochs.filter(({ firstOffset }) => firstOffset < logEnd);
    this.epochs.push({ leaderEpoch, firstOffset: logEnd });
    this.onAppend();
  }

  divergingOffsetFrom(run: LeaderRun | undefined): bigint | undefined {
    const next = this.epochs.findIndex(({ leaderEpoch }) => leaderEpoch > (run?.leaderEpoch ?? Infinity));
    if (!run || next < 0) return undefined;
    const { leaderEpoch } = this.epochs[next - 1] ?? run;
    return divergingOffset(run, { leaderEpoch, endOffset: this.epochs[next]!.firstOffset });
  }

  /** Changes the bytes of the batch that holds an offset, as a faulty disk or producer would. */
  damage(offset: bigint, change: (bytes: Uint8Array) => void): void {
    change(this.batches.find(({ endOffset }) => endOffset > offset)!.bytes);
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
    if (
      offset < this.logStart ||
      offset > this.logEnd ||
      this.divergingOffsetFrom(position.lastRun) !== undefined
    )
      return { kind: 'out-of-range', position };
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
    const batch = {
      ...content,
      baseOffset: this.logEnd,
      leaderEpoch: this.leaderEpoch,
      timestampMs: this.nowMs(),
    };
    this.logEnd += BigInt(batch.records.length);
    this.batches.push({ ...batch, endOffset: this.logEnd, bytes: writeBatch(batch) });
    this.onAppend();
    return batch.baseOffset;
  }
}
