/** Micro-batches on their way to the table. They encode and upload side by side, and commit in order. */
import { partitionName, type RecordSlice, type TopicPartition } from '@weir/kafka';
import { nextOffsetOf, type OffsetRange } from '@weir/ledger';
import { type BadRecord, type EncodedBatch, rangesOf, type Workers } from '@weir/rows';
import type { Random } from '@weir/runtime';
import {
  type CommittedRecords,
  commitBatch,
  commitTimes,
  mayRepartition,
  type PipelineTable,
  type TimesFor,
  type UploadedBatch,
  uploadBatch,
  withSchemas,
} from '@weir/sink';
import { isLockedError } from '@weir/table';
import { type StoredSizes, storedSizes } from './fetch-buffer.ts';
import { badRecord } from './kafka-stops.ts';
import type { MemoryBudget } from './memory-budget.ts';
import type { BatchTimeline } from './observer.ts';

/** A batch is cut by an estimate of its size, which may be this far out before the worker ends the batch itself. */
const ESTIMATE_SLACK = 1.25;

export interface CommittedBatch extends CommittedRecords {
  readonly ranges: readonly OffsetRange[];
}

export interface FlusherEvents {
  readonly timesFor: TimesFor;
  recordsBeforeKeyChange(stop: BadRecord): Promise<RecordSlice[]>;
  onEncoded(stored: StoredSizes, encoded: EncodedBatch): void;
  onCommitted(batch: CommittedBatch): void;
  /** A batch has left, whatever became of it. */
  onSettled(): void;
  onFailure(error: unknown): void;
}

interface PreparedBatch extends UploadedBatch {
  readonly encoded: EncodedBatch;
}

export class Flusher {
  /** Oldest first. */
  private readonly inFlight: { readonly partitions: ReadonlySet<string>; readonly sizeBytes: number }[] = [];
  private lastCommit: Promise<void> = Promise.resolve();
  private encoding = 0;
  /** Set when a batch did not commit. Those behind it may continue its offsets, so they are dropped too. */
  private isDraining = false;
  /** Set while a batch that changes the columns is on its way. One that was shaped meanwhile could not commit. */
  private awaitsColumns = false;
  private isClosed = false;

  constructor(
    private readonly table: PipelineTable,
    private readonly workers: Workers,
    private readonly memory: MemoryBudget,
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
    if (this.isDraining || this.awaitsColumns) return false;
    return this.encoding < this.workers.count && this.inFlight.length <= this.workers.count;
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
    this.enqueue([], 0, () => commitTimes(this.table, this.events.timesFor));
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
        if (this.isIdle) this.isDraining = this.awaitsColumns = false;
        this.events.onSettled();
      });
  }

  private async prepare(
    slices: readonly RecordSlice[],
    timeline: BatchTimeline,
  ): Promise<PreparedBatch | undefined> {
    const { onBadRecord } = this.table.config;
    const stored = storedSizes(slices);
    this.encoding++;
    const state = await this.table.state();
    const encoded = await withSchemas(this.table, state.plan, (known) =>
      this.workers.encodeBatch({
        plan: known,
        slices,
        stopAtBadRecord: onBadRecord === 'stop',
        maxBytes: this.memory.plan.maxBatchBytes * ESTIMATE_SLACK,
        memoryBytes: this.memory.plan.workerBytes,
      }),
    );
    this.encoding--;
    if (encoded.records.schemaChange) this.awaitsColumns = true;
    timeline.noteEncoded(encoded);
    this.events.onEncoded(stored, encoded);
    if (this.isDraining || this.isClosed) return undefined;
    return { encoded, ...(await timeline.time('upload', () => uploadBatch(this.table, state, encoded))) };
  }

  private async commit(
    prepared: PreparedBatch | undefined,
    timeline: BatchTimeline,
    mayReadAhead: boolean = true,
  ): Promise<void> {
    if (prepared === undefined || this.isDraining || this.isClosed) return;
    const { encoded, claim, uploaded } = prepared;
    if (claim.ranges.length > 0) {
      const outcome = await timeline.time('commit', () =>
        commitBatch(this.table, prepared, this.events.timesFor, timeline.notes),
      );
      timeline.end(outcome.kind === 'committed' ? outcome : { kind: 'overtaken' });
      if (outcome.kind !== 'committed') {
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
}

// A log takes only a few commits a second. A writer that loses races counts the commits between two of its own,
// which is about the number of writers, and flushes as seldom as it takes for each of them to have a turn.

/** At S3's latency a log takes a commit every 200 ms at best. The slack keeps the races few. */
const TURN_MS = 350;
/** Past about 200 writers, retrying more serves freshness better than waiting longer. */
const MAX_STRETCHED_MS = 68_000;
const CROWDED_AT_LOST_RACES = 2;
const RECOVERY = 0.8;
const JITTER = 0.15;

export class FlushPace {
  private stretchedMs = 0;
  private jitter = 1;
  private lastVersion: number | undefined;

  constructor(
    private readonly configuredMs: number,
    private readonly random: Random,
  ) {}

  get intervalMs(): number {
    return Math.max(this.configuredMs, this.stretchedMs * this.jitter);
  }

  observeCommit({ version, lostRaces }: { readonly version: number; readonly lostRaces: number }): void {
    // Before a second commit, the races that were lost are all there is to go by.
    const writers = this.lastVersion === undefined ? 10 * lostRaces : version - this.lastVersion;
    this.lastVersion = version;
    const neededMs = Math.min(MAX_STRETCHED_MS, writers * TURN_MS);
    const wantedMs = lostRaces >= CROWDED_AT_LOST_RACES ? neededMs : Math.min(neededMs, this.stretchedMs);
    this.stretchedMs = Math.max(wantedMs, this.stretchedMs * RECOVERY);
    // Writers that collided should not come back together.
    this.jitter = 1 - JITTER * this.random.fraction();
  }
}
