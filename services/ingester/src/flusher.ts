/** Micro-batches on their way to the table. They encode and upload side by side, and commit in order. */
import { isLockedError, type Snapshot } from '@weir/delta';
import { partitionName, type RecordSlice, type TopicPartition } from '@weir/kafka';
import {
  advanceTimes,
  type BatchClaim,
  batchIdOf,
  claimHolds,
  claimOffsets,
  emptyLedgerChange,
  epochEntry,
  type LedgerChange,
  mirrorAdoptedOffsets,
  nextOffsetOf,
  noteFilter,
  noteLeaderRuns,
  noteOfRanges,
  noteShaping,
  type OffsetRange,
  type PartitionTime,
  partitionEntry,
  type Txns,
  trackDeadLetterRun,
} from '@weir/ledger';
import { type BadRecord, type EncodedBatch, rangesOf, shapingHash, type Workers } from '@weir/rows';
import {
  type CommittedRecords,
  commitRecords,
  mayRepartition,
  type PipelineTable,
  type RecordsClaim,
  type UploadedRecords,
  uploadRecords,
  withSchemas,
} from '@weir/sink';
import type { BatchTimeline } from './batch-timeline.ts';
import { type StoredSizes, storedSizes } from './intake.ts';
import { badRecord } from './kafka-stops.ts';

/** A batch is cut by an estimate of its size, which may be this far out before the worker ends the batch itself. */
const ESTIMATE_SLACK = 1.25;

export interface CommittedBatch extends CommittedRecords {
  readonly ranges: readonly OffsetRange[];
}

export interface FlusherEvents {
  /** The complete-through times that would hold with these offsets in the table. */
  timesFor(txns: Txns): PartitionTime[];
  recordsBeforeKeyChange(stop: BadRecord): Promise<RecordSlice[]>;
  onEncoded(stored: StoredSizes, decompressedBytes: number): void;
  onCommitted(batch: CommittedBatch): void;
  /** A batch has left, whatever became of it. */
  onSettled(): void;
  onFailure(error: unknown): void;
}

interface PreparedBatch {
  readonly encoded: EncodedBatch;
  readonly claim: BatchClaim;
  readonly uploaded: UploadedRecords;
  readonly shaping: bigint;
}

export class Flusher {
  /** Oldest first. */
  private readonly inFlight: { readonly partitions: ReadonlySet<string>; readonly sizeBytes: number }[] = [];
  private lastCommit: Promise<void> = Promise.resolve();
  private encoding = 0;
  /** Set when a batch did not commit. Those behind it may continue its offsets, so they are dropped too. */
  private isDraining = false;
  private isClosed = false;

  constructor(
    private readonly table: PipelineTable,
    private readonly workers: Workers,
    private readonly maxBatchBytes: number,
    private readonly events: FlusherEvents,
  ) {}

  get isIdle(): boolean {
    return this.inFlight.length === 0;
  }

  get inFlightBytes(): number {
    return this.inFlight.reduce((sum, batch) => sum + batch.sizeBytes, 0);
  }

  /** One batch for each worker, and one more that uploads meanwhile. */
  get hasRoom(): boolean {
    return (
      !this.isDraining && this.encoding < this.workers.count && this.inFlight.length <= this.workers.count
    );
  }

  holds(partition: TopicPartition): boolean {
    const name = partitionName(partition);
    return this.inFlight.some(({ partitions }) => partitions.has(name));
  }

  flush(slices: readonly RecordSlice[], sizeBytes: number, timeline: BatchTimeline): void {
    const partitions = rangesOf(slices).map(partitionName);
    const prepared = this.prepare(slices, timeline);
    // Its failure is reported when its turn to commit comes.
    prepared.catch(() => {});
    this.enqueue(partitions, sizeBytes, async () => {
      try {
        await this.commit(await prepared, timeline);
        timeline.end({ kind: 'dropped' });
      } catch (error) {
        timeline.fail(error);
        throw error;
      }
    });
  }

  /** Commits complete-through times alone, for partitions that have no new records. */
  flushTimes(): void {
    this.enqueue([], 0, async () => {
      const { snapshot } = await this.table.state();
      const { name } = this.table.config;
      const ledger = emptyLedgerChange();
      advanceTimes(ledger, snapshot.txns, name, this.events.timesFor(snapshot.txns));
      if (ledger.txns.size === 0) return;
      ledger.expects.set(epochEntry(name), snapshot.txns.get(epochEntry(name)));
      await this.table.commit(snapshot, { operation: 'ADVANCE TIME', notes: { pipeline: name }, ...ledger });
    });
  }

  /** Batches that have not begun to commit never will. */
  close(): void {
    this.isClosed = true;
  }

  private enqueue(partitions: readonly string[], sizeBytes: number, commit: () => Promise<void>): void {
    this.inFlight.push({ partitions: new Set(partitions), sizeBytes });
    this.lastCommit = this.lastCommit
      .then(commit)
      .catch((error: unknown) => {
        this.isDraining = true;
        // The run pauses on seeing the lock, and reads these records again afterwards.
        if (!isLockedError(error)) this.events.onFailure(error);
      })
      .then(() => {
        this.inFlight.shift();
        if (this.isIdle) this.isDraining = false;
        this.events.onSettled();
      });
  }

  private async prepare(
    slices: readonly RecordSlice[],
    timeline: BatchTimeline,
  ): Promise<PreparedBatch | undefined> {
    const { name, onBadRecord } = this.table.config;
    const stored = storedSizes(slices);
    this.encoding++;
    const { snapshot, plan } = await this.table.state();
    const encoded = await withSchemas(this.table, plan, (known) =>
      this.workers.encodeBatch({
        plan: known,
        slices,
        stopAtBadRecord: onBadRecord === 'stop',
        maxBytes: this.maxBatchBytes * ESTIMATE_SLACK,
      }),
    );
    this.encoding--;
    timeline.noteEncoded(encoded);
    this.events.onEncoded(stored, encoded.decompressedBytes / (encoded.readShare ?? 1));
    if (this.isDraining || this.isClosed) return undefined;
    const claim = { pipeline: name, epoch: snapshot.txns.get(epochEntry(name)), ranges: encoded.ranges };
    const toCommit = { batchId: batchIdOf(claim), records: encoded.records, shapedFor: snapshot };
    const uploaded = await timeline.time('upload', () => uploadRecords(this.table, toCommit));
    return { encoded, claim, uploaded, shaping: shapingHash(plan) };
  }

  private async commit(
    prepared: PreparedBatch | undefined,
    timeline: BatchTimeline,
    mayReadAhead: boolean = true,
  ): Promise<void> {
    if (prepared === undefined || this.isDraining || this.isClosed) return;
    const { encoded, claim, uploaded } = prepared;
    const [firstRange] = claim.ranges;
    const { mode } = this.table.config.write;
    if (firstRange !== undefined) {
      const recordsClaim: RecordsClaim = {
        operation: mode === 'append' ? 'STREAMING UPDATE' : 'MERGE',
        parameters: { outputMode: mode === 'upsert' ? 'Update' : 'Append', queryId: claim.pipeline },
        notes: {
          pipeline: claim.pipeline,
          offsets: noteOfRanges(claim.ranges),
          ...timeline.notes,
        },
        outboxSlot: partitionEntry(claim.pipeline, firstRange, 'outbox'),
        ledgerFor: (snapshot) => this.ledgerFor(snapshot, prepared),
      };
      const outcome = await timeline.time('commit', () => commitRecords(this.table, uploaded, recordsClaim));
      timeline.end(outcome);
      if (outcome.kind === 'superseded') {
        this.isDraining = true;
        this.table.logger.info(
          'The table has moved on, so a batch is dropped and reading resumes from the table',
        );
        return;
      }
      this.events.onCommitted({ ...outcome, ranges: claim.ranges });
      this.workers.release?.(encoded);
      if (uploaded.outboxFileId !== undefined) await this.table.outbox.publish();
    }
    const { stoppedAt, records } = encoded;
    if (stoppedAt === undefined) {
      // The rest is fetched again, and cut by what this batch has shown of its size.
      if (encoded.readShare !== undefined) this.isDraining = true;
      return;
    }
    const { plan } = await this.table.state();
    // The partition that waits could fill every batch, so those that are behind get one of their own.
    const isEarly = async (): Promise<boolean> => {
      const slices = await this.events.recordsBeforeKeyChange(stoppedAt);
      if (slices.length > 0 && mayReadAhead)
        await this.commit(await this.prepare(slices, timeline), timeline, false);
      return slices.length > 0;
    };
    const goesOn =
      (mayRepartition(plan, stoppedAt) && (await isEarly())) ||
      (await this.table.widener.makeWayFor(stoppedAt, records.widenings)) ||
      (stoppedAt.key !== undefined && (await isEarly()));
    if (!goesOn) await this.stopAt(stoppedAt);
    this.isDraining = true;
  }

  /** Unless the table has moved meanwhile: an operator may have just skipped the record. */
  private async stopAt(bad: BadRecord): Promise<void> {
    const { txns } = (await this.table.refresh())!;
    if (nextOffsetOf(txns, this.table.config.name, bad) === bad.offset)
      throw badRecord(this.table.config, bad);
  }

  private ledgerFor(
    { txns }: Snapshot,
    { claim, encoded, shaping }: PreparedBatch,
  ): LedgerChange | undefined {
    if (!claimHolds(txns, claim)) return undefined;
    const ledger = emptyLedgerChange();
    claimOffsets(ledger, claim);
    noteLeaderRuns(ledger, txns, claim);
    mirrorAdoptedOffsets(ledger, txns, claim);
    noteFilter(ledger, txns, claim, this.table.config.filter?.text);
    noteShaping(ledger, txns, claim, shaping);
    trackDeadLetterRun(ledger, txns, claim.pipeline, encoded.records.counts);
    advanceTimes(ledger, txns, claim.pipeline, this.events.timesFor(new Map([...txns, ...ledger.txns])));
    return ledger;
  }
}
