/** One pipeline, from start to stop. A single loop decides; fetches, metadata refreshes and flushes only wake it. */

import { selectorOf } from '@weir/config';
import type { KafkaCluster, TopicPartition } from '@weir/kafka';
import type { Ledger } from '@weir/ledger';
import { RELOAD } from '@weir/operations';
import { type Clock, isTransient, Wakeup, WeirError } from '@weir/runtime';
import { PipelineTable } from '@weir/sink';
import { isLockedError, type Snapshot } from '@weir/table';
import { CompleteThroughTracker } from './complete-through.ts';
import { recordsBeforeKeyChange } from './diagnosis.ts';
import { CatchUpGoal, Feed } from './feed.ts';
import { FetchBuffer } from './fetch-buffer.ts';
import { type CommittedBatch, Flusher, FlushPace } from './flusher.ts';
import { Outages, Watchdog } from './health.ts';
import { Membership } from './membership.ts';
import { flushWithin, type MemoryUser } from './memory-budget.ts';
import type { Condition, PipelineState } from './progress.ts';
import type { RunContext } from './run-context.ts';
import { SnapshotWatch } from './snapshot-watch.ts';
import { type TopicMetadata, TopicWatch } from './topic-watch.ts';

const MAX_WAIT_MS = 1000;
const MIN_REFRESH_INTERVAL_MS = 1000;
const MAX_REFRESH_INTERVAL_MS = 10_000;
/** Inside the 30 s that Kubernetes allows by default. */
const SHUTDOWN_GRACE_MS = 25_000;
/** After a signal, batches are cut only for so long: a tiny `flush.maxRecords` can make thousands of a buffer. */
const LAST_FLUSHES_MS = 5000;
/** How long `--until-caught-up` waits out an outage: briefly if nothing has worked yet, as an address may be wrong. */
const FIRST_CONTACT_PATIENCE_MS = 20_000;
const OUTAGE_PATIENCE_MS = 5 * 60_000;
/** Time enough for a topic that was just created to become known to every broker. */
const MISSING_TOPIC_PATIENCE_MS = 3000;

export type RunEnd = { readonly kind: 'finished' } | { readonly kind: 'stalled'; readonly activity: string };

export class PipelineRun implements MemoryUser {
  private readonly clock: Clock;
  private readonly wakeup: Wakeup;
  private readonly ended: AbortController = new AbortController();
  private readonly cluster: KafkaCluster;
  private readonly watchdog: Watchdog;
  private readonly outages: Outages;
  private readonly table: PipelineTable;
  private readonly goal: CatchUpGoal | undefined;
  private readonly times: CompleteThroughTracker;
  private readonly pace: FlushPace;
  private readonly buffer: FetchBuffer;
  private readonly flusher: Flusher;
  private readonly watch: TopicWatch;
  private readonly snapshots: SnapshotWatch;
  private readonly feed: Feed;
  private readonly membership: Membership;
  private failure: { readonly error: unknown } | undefined;
  private hasMetadata = false;
  private stopDeadlineMs: number | undefined;

  constructor(private readonly context: RunContext) {
    const { config, env, options, memory } = context;
    const { name, source, flush, commit } = config;
    const { signal } = this.ended;
    const logger = env.logger.child({ pipeline: selectorOf(config) });
    this.clock = env.clock;
    this.wakeup = new Wakeup(env.clock);
    this.cluster = env.connectKafka();
    this.watchdog = new Watchdog(env.clock);
    this.outages = new Outages(env.clock, logger, (error) => {
      this.watchdog.extendDeadlines();
      if (isTransient(error) && !isLockedError(error)) context.tally.totals.addRetry(error);
    });
    const retry = options.untilCaughtUp ? commit : { ...commit, retries: Infinity };
    const onRetry = (error: WeirError): void => this.outages.report('store', error);
    const onMergeProgress = (): void => this.watchdog.extendDeadlines();
    this.table = new PipelineTable(config, env, { retry, signal, logger, onRetry, onMergeProgress });
    this.goal = options.untilCaughtUp ? new CatchUpGoal(name, source!.topics) : undefined;
    this.times = new CompleteThroughTracker(config);
    this.pace = new FlushPace(flush.intervalMs, env.random);
    this.buffer = new FetchBuffer(flushWithin(memory.plan, config));
    this.flusher = new Flusher(this.table, env.workers, memory, {
      timesFor: (txns) => this.times.newTimes(txns, this.timedPartitions(txns)),
      recordsBeforeKeyChange: (stop) => recordsBeforeKeyChange(this.table, this.cluster, stop),
      onEncoded: (stored, encoded) => {
        this.buffer.learnFrom(stored, encoded);
        this.wake();
      },
      onCommitted: (batch) => this.noteCommit(batch),
      onSettled: () => this.noteSettled(),
      onFailure: this.fail,
    });
    const { table, cluster, outages, watchdog, buffer, flusher, goal } = this;
    const parts = { table, cluster, outages, watchdog };
    const wantedMs = goal === undefined ? flush.intervalMs : 0;
    const intervalMs = (): number =>
      Math.max(
        Math.min(MAX_REFRESH_INTERVAL_MS, wantedMs),
        MIN_REFRESH_INTERVAL_MS,
        options.minRefreshIntervalMs?.() ?? 0,
      );
    this.watch = new TopicWatch({
      ...parts,
      intervalMs,
      signal,
      onMetadata: (metadata) => this.noteMetadata(metadata),
    });
    this.snapshots = new SnapshotWatch(table, cluster, this.fail);
    this.feed = new Feed({
      ...parts,
      buffer,
      flusher,
      goal,
      watch: this.watch,
      onProgress: this.wakeup.notify,
    });
    this.membership = new Membership({
      ...parts,
      sessionTimeoutMs: options.sessionTimeoutMs,
      onAssignment: (partitions) => this.noteAssignment(partitions),
      onFailure: this.fail,
    });
  }

  get condition(): Condition {
    return {
      state: this.state,
      cause: this.outages.oldest?.error,
      snapshot: this.table.snapshot,
      assignedPartitions: this.ended.signal.aborted ? 0 : this.feed.partitions.length,
      heldBytes: this.bufferedBytes + this.inFlightBytes,
    };
  }

  private get state(): PipelineState {
    if (this.table.lock !== undefined) return 'paused';
    if (this.outages.oldest !== undefined) return 'waiting';
    return this.membership.hasJoined ? 'running' : 'starting';
  }

  get bufferedBytes(): number {
    return this.buffer.sizeBytes;
  }

  get inFlightBytes(): number {
    return this.flusher.inFlightBytes;
  }

  wake(): void {
    this.wakeup.notify();
  }

  /** Rejects with what stopped the pipeline. */
  async run(): Promise<RunEnd> {
    const { options, memory } = this.context;
    options.signal.addEventListener('abort', this.wakeup.notify);
    memory.join(this);
    this.watch.run().catch(this.fail);
    try {
      while (!this.step()) {
        const activity = this.watchdog.stalled();
        if (activity !== undefined && !options.signal.aborted) return { kind: 'stalled', activity };
        await this.wakeup.wait(this.nextWaitMs());
      }
      if (!options.signal.aborted) {
        await this.table.outbox.publishPending(this.table.snapshot!);
        await this.snapshots.finish();
      }
      await this.awaitCheckpoints();
      return { kind: 'finished' };
    } finally {
      options.signal.removeEventListener('abort', this.wakeup.notify);
      memory.leave(this);
      this.ended.abort();
      this.flusher.close();
      this.feed.close();
      await this.membership.leave();
      this.cluster.close();
    }
  }

  private readonly fail = (error: unknown): void => {
    this.failure ??= { error };
    this.wake();
  };

  /** Does all that can be done without waiting. True when the run is over. */
  private step(): boolean {
    if (this.failure !== undefined) throw this.failure.error;
    const { snapshot } = this.table;
    if (snapshot !== undefined) this.feed.alignWith(snapshot.txns);
    const isLocked = this.noteLock();
    if (this.context.options.signal.aborted) return this.drain(isLocked);
    this.giveUpOnLongOutage();
    if (snapshot === undefined || isLocked) return false;

    this.feed.receive(snapshot.txns);
    while (this.flusher.hasRoom && this.isFlushDue()) this.flush();
    if (!this.buffer.isFull && this.context.memory.mayFetch(this)) this.feed.request();
    else this.feed.pause();
    if (this.flusher.isIdle && this.isTimeCommitDue(snapshot)) this.flusher.flushTimes();
    if (!this.flusher.isIdle) this.watchdog.expect('flush');
    return this.flusher.isIdle && (this.goal?.isMet(snapshot.txns) ?? false);
  }

  private flush(): void {
    const sizeBefore = this.buffer.sizeBytes;
    const slices = this.buffer.cut();
    this.flusher.flush(slices, sizeBefore - this.buffer.sizeBytes, this.context.tally.startBatch());
  }

  /** What is not flushed stays in Kafka for the next run. */
  private drain(isLocked: boolean): boolean {
    // The new config may be what ends the outage.
    const isPointless = this.context.options.signal.reason === RELOAD && this.outages.oldest !== undefined;
    this.stopDeadlineMs ??= this.clock.nowMs() + SHUTDOWN_GRACE_MS;
    if (isPointless) {
      this.stopDeadlineMs = this.clock.nowMs();
      return true;
    }
    const mayFlush =
      !isLocked && this.clock.nowMs() < this.stopDeadlineMs - SHUTDOWN_GRACE_MS + LAST_FLUSHES_MS;
    while (mayFlush && this.flusher.hasRoom && this.buffer.waitingSinceMs !== undefined) this.flush();
    if (this.flusher.isIdle) return true;
    if (this.clock.nowMs() < this.stopDeadlineMs) return false;
    throw new WeirError('failed', 'shutdown_unflushed', 'The last batch could not be committed in time', {
      hint: 'Nothing is lost: the next run goes on from what the table holds.',
    });
  }

  /** A checkpoint is worth finishing, but not worth hanging for: the next commit would try again. */
  private async awaitCheckpoints(): Promise<void> {
    const deadlineMs = this.stopDeadlineMs ?? this.clock.nowMs() + OUTAGE_PATIENCE_MS;
    await Promise.race([
      this.table.idle(),
      this.clock.sleep(deadlineMs - this.clock.nowMs(), this.ended.signal),
    ]);
  }

  private isFlushDue(): boolean {
    const { waitingSinceMs } = this.buffer;
    if (waitingSinceMs === undefined) return false;
    if (this.context.memory.takeFlushRequest(this) || this.buffer.isFull || this.feed.needsFlush) return true;
    // While the store is slow, one larger batch serves better than a queue of small ones.
    return this.flusher.isIdle && this.clock.nowMs() >= waitingSinceMs + this.pace.intervalMs;
  }

  private isTimeCommitDue(snapshot: Snapshot): boolean {
    const { txns } = snapshot;
    if (this.goal === undefined) return this.times.isCommitDue(snapshot, this.feed.partitions);
    return this.goal.isMet(txns) && this.times.newTimes(txns, this.goal.partitions).length > 0;
  }

  private nextWaitMs(): number {
    const { waitingSinceMs } = this.buffer;
    if (waitingSinceMs === undefined || !this.flusher.isIdle || this.table.lock !== undefined)
      return MAX_WAIT_MS;
    return Math.min(MAX_WAIT_MS, waitingSinceMs + this.pace.intervalMs - this.clock.nowMs());
  }

  private giveUpOnLongOutage(): void {
    const outage = this.outages.oldest;
    if (this.goal === undefined || outage === undefined) return;
    const hasMadeContact = this.hasMetadata || this.table.lock !== undefined;
    const outageMs = hasMadeContact ? OUTAGE_PATIENCE_MS : FIRST_CONTACT_PATIENCE_MS;
    const patienceMs = outage.error.code === 'kafka_topic_missing' ? MISSING_TOPIC_PATIENCE_MS : outageMs;
    if (this.clock.nowMs() - outage.sinceMs > patienceMs) throw outage.error;
  }

  /** An instance keeps the time of its own partitions; a run that has caught up sets it for all. */
  private timedPartitions(txns: Ledger): readonly TopicPartition[] {
    return this.goal?.isMet(txns) ? this.goal.partitions : this.feed.partitions;
  }

  private noteLock(): boolean {
    const { lock } = this.table;
    if (lock === undefined) this.outages.clear('lock');
    else this.outages.report('lock', lock);
    return lock !== undefined;
  }

  private noteMetadata(metadata: TopicMetadata): void {
    this.hasMetadata = true;
    this.context.tally.noteContact();
    if (this.flusher.isIdle) this.outages.clear('store');
    const txns = this.table.snapshot?.txns;
    if (txns === undefined) return;
    this.context.tally.noteTable(this.table.snapshot!);
    if (this.goal?.observe(metadata) ?? true) {
      this.times.addWatermarks(metadata.watermarks, txns);
      this.context.tally.noteMetadata(metadata, this.cluster);
    }
    this.snapshots.noteMetadata(metadata, { isOneShot: this.goal !== undefined });
    this.membership.mirror(this.feed.partitions);
    // With nothing to read, joining would only disturb the group.
    if (!this.goal?.isMet(txns)) this.membership.subscribe(metadata.topics);
    this.wake();
  }

  private noteAssignment(partitions: readonly TopicPartition[]): void {
    this.feed.assign(partitions);
    // Their last owner has probably committed since we looked.
    this.watch.requestRefresh();
    this.wake();
  }

  private noteCommit(batch: CommittedBatch): void {
    const { version, counts, merged } = batch;
    this.pace.observeCommit(batch);
    this.membership.mirror(batch.ranges);
    const skipped = counts.tombstones + counts.filtered + (merged?.superseded ?? 0);
    this.table.logger.info('Committed', {
      version,
      rows: counts.rows,
      deadLetters: counts.deadLetters,
      skipped,
      ...(merged && { updated: merged.updated, deleted: merged.rowsDeleted }),
    });
    this.context.tally.noteTable(this.table.snapshot!);
  }

  private noteSettled(): void {
    this.watchdog.done('flush');
    this.outages.clear('store');
    this.context.memory.noteRelease();
    this.wake();
  }
}
