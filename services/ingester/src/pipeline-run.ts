/** One pipeline, from start to stop. A single loop decides; fetches, surveys and flushes only wake it. */
import { type Clock, Wakeup } from '@weir/clock';
import type { PipelineConfig } from '@weir/config';
import { isTransient, WeirError } from '@weir/errors';
import { type GroupMember, type KafkaCluster, partitionName, type TopicPartition } from '@weir/kafka';
import { nextOffsetOf, type Txns } from '@weir/ledger';
import { type Environment, PipelineTable, type Workers } from '@weir/pipeline';
import type { Logger } from '@weir/telemetry';
import { CatchUpGoal } from './catch-up-goal.ts';
import { Feed } from './feed.ts';
import { FlushPace } from './flush-pace.ts';
import { type CommittedBatch, Flusher } from './flusher.ts';
import { Intake } from './intake.ts';
import { type PipelineProgress, ProgressTally } from './progress.ts';
import type { Survey } from './survey.ts';
import { TimeKeeper } from './time-keeper.ts';
import { TopicWatch } from './topic-watch.ts';
import { Troubles } from './troubles.ts';

const MIN_SURVEY_INTERVAL_MS = 1000;
const MAX_SURVEY_INTERVAL_MS = 10_000;
/** Inside the 30 s that Kubernetes allows by default. */
const SHUTDOWN_GRACE_MS = 25_000;
/** How long a run that must end waits for Kafka: briefly if it has never answered, as the address may be wrong. */
const FIRST_CONTACT_PATIENCE_MS = 20_000;
const OUTAGE_PATIENCE_MS = 5 * 60_000;

export interface IngestEnvironment extends Environment {
  readonly workers: Workers;
  /** Each pipeline gets connections of its own, so that one cannot hold up another. */
  connectKafka(): KafkaCluster;
}

export interface RunOptions {
  readonly sessionTimeoutMs: number;
  readonly untilCaughtUp: boolean;
  /** Asks for a last flush and a clean end. */
  readonly signal: AbortSignal;
}

export class PipelineRun {
  private readonly clock: Clock;
  private readonly logger: Logger;
  private readonly wakeup: Wakeup;
  private readonly ended: AbortController = new AbortController();
  private readonly cluster: KafkaCluster;
  private readonly table: PipelineTable;
  private readonly troubles: Troubles;
  private readonly goal: CatchUpGoal | undefined;
  private readonly times: TimeKeeper;
  private readonly tally: ProgressTally;
  private readonly pace: FlushPace;
  private readonly intake: Intake;
  private readonly flusher: Flusher;
  private readonly watch: TopicWatch;
  private readonly feed: Feed;
  private readonly member: GroupMember;
  private failure: { readonly error: unknown } | undefined;
  private hasReachedKafka = false;
  private stopDeadlineMs: number | undefined;

  constructor(
    readonly config: PipelineConfig,
    env: IngestEnvironment,
    private readonly options: RunOptions,
  ) {
    const { name, source, flush, commit } = config;
    const { signal } = this.ended;
    this.clock = env.clock;
    this.logger = env.logger.child({ pipeline: name });
    this.wakeup = new Wakeup(env.clock);
    this.cluster = env.connectKafka();
    const retry = options.untilCaughtUp ? commit : { ...commit, retries: Infinity };
    this.table = new PipelineTable(config, env, { retry, signal, logger: this.logger });
    this.troubles = new Troubles(env.clock, this.logger);
    this.goal = options.untilCaughtUp ? new CatchUpGoal(name, source!.topics) : undefined;
    this.times = new TimeKeeper(name);
    this.tally = new ProgressTally(name);
    this.pace = new FlushPace(flush.intervalMs, env.random);
    this.intake = new Intake(flush);
    this.flusher = new Flusher(this.table, env.workers, {
      timesFor: (txns) => this.times.newTimes(txns, this.timedPartitions(txns)),
      onEncoded: (stored, decompressedBytes) => {
        this.intake.learnExpansion(stored, decompressedBytes);
        this.wakeup.notify();
      },
      onCommitted: (batch) => this.noteCommit(batch),
      onSettled: this.wakeup.notify,
      onFailure: this.fail,
    });
    const { table, cluster, troubles, intake, flusher, goal } = this;
    const wantedMs = goal === undefined ? flush.intervalMs : 0;
    const intervalMs = Math.min(MAX_SURVEY_INTERVAL_MS, Math.max(MIN_SURVEY_INTERVAL_MS, wantedMs));
    this.watch = new TopicWatch({
      table,
      cluster,
      troubles,
      intervalMs,
      signal,
      onSurvey: (survey) => this.noteSurvey(survey),
    });
    this.feed = new Feed({
      table,
      cluster,
      intake,
      flusher,
      troubles,
      goal,
      watch: this.watch,
      onProgress: this.wakeup.notify,
    });
    this.member = cluster.joinGroup({
      groupId: source!.groupId,
      sessionTimeoutMs: options.sessionTimeoutMs,
      onAssignment: (partitions) => this.noteAssignment(partitions),
      onHealthy: () => troubles.clear('group'),
      onError: (error) => (isTransient(error) ? troubles.report('group', error) : this.fail(error)),
    });
  }

  get progress(): PipelineProgress {
    return this.tally.report(this.table.snapshot, this.troubles.oldest);
  }

  /** Resolves when caught up or asked to stop; rejects with what stopped the pipeline. */
  async run(): Promise<void> {
    this.options.signal.addEventListener('abort', this.wakeup.notify);
    void this.table.outbox
      .publish()
      .then(() => this.watch.run())
      .catch(this.fail);
    try {
      while (!this.step()) await this.wakeup.wait(this.nextWaitMs());
      if (this.goal !== undefined && !this.options.signal.aborted) {
        await this.table.outbox.publishPending(this.table.snapshot!);
      }
      await this.table.idle();
    } finally {
      this.options.signal.removeEventListener('abort', this.wakeup.notify);
      this.ended.abort();
      this.feed.close();
      await this.member.leave();
      this.cluster.close();
    }
  }

  private readonly fail = (error: unknown): void => {
    this.failure ??= { error };
    this.wakeup.notify();
  };

  /** Does all that can be done without waiting. True when the run is over. */
  private step(): boolean {
    if (this.failure !== undefined) throw this.failure.error;
    const txns = this.table.snapshot?.txns;
    if (txns !== undefined) this.feed.alignWith(txns);
    if (this.options.signal.aborted) return this.drain();
    this.assertPatience();
    if (txns === undefined) return false;

    this.feed.receive();
    while (this.flusher.hasRoom && this.isFlushDue()) this.flusher.flush(this.intake.cut());
    this.feed.request();
    if (!this.flusher.isIdle) return false;

    if (this.goal === undefined) {
      if (this.times.isCommitDue(txns, this.feed.partitions)) this.flusher.flushTimes();
      return false;
    }
    if (!this.goal.isMet(txns)) return false;
    if (this.times.newTimes(txns, this.goal.partitions).length === 0) return true;
    this.flusher.flushTimes();
    return false;
  }

  private drain(): boolean {
    this.stopDeadlineMs ??= this.clock.nowMs() + SHUTDOWN_GRACE_MS;
    while (this.flusher.hasRoom && this.intake.waitingSinceMs !== undefined)
      this.flusher.flush(this.intake.cut());
    if (this.flusher.isIdle) return true;
    if (this.clock.nowMs() < this.stopDeadlineMs) return false;
    throw new WeirError('failed', 'shutdown_unflushed', 'The last batch could not be committed in time', {
      hint: 'Nothing is lost: the next run goes on from what the table holds.',
    });
  }

  private isFlushDue(): boolean {
    const { waitingSinceMs } = this.intake;
    if (waitingSinceMs === undefined) return false;
    if (this.intake.isFull || this.feed.needsFlush) return true;
    // While the store is slow, one larger batch serves better than a queue of small ones.
    return this.flusher.isIdle && this.clock.nowMs() >= waitingSinceMs + this.pace.intervalMs;
  }

  private nextWaitMs(): number {
    const { waitingSinceMs } = this.intake;
    if (waitingSinceMs === undefined || !this.flusher.isIdle) return MIN_SURVEY_INTERVAL_MS;
    return Math.min(MIN_SURVEY_INTERVAL_MS, waitingSinceMs + this.pace.intervalMs - this.clock.nowMs());
  }

  private assertPatience(): void {
    const trouble = this.troubles.oldest;
    if (this.goal === undefined || trouble === undefined) return;
    const patienceMs = this.hasReachedKafka ? OUTAGE_PATIENCE_MS : FIRST_CONTACT_PATIENCE_MS;
    if (this.clock.nowMs() - trouble.sinceMs > patienceMs) throw trouble.error;
  }

  /** An instance keeps the time of its own partitions; a run that has caught up vouches for all. */
  private timedPartitions(txns: Txns): readonly TopicPartition[] {
    return this.goal?.isMet(txns) ? this.goal.partitions : this.feed.partitions;
  }

  private noteSurvey(survey: Survey): void {
    this.hasReachedKafka = true;
    const txns = this.table.snapshot?.txns;
    if (txns === undefined) return;
    if (this.goal?.observe(survey) ?? true) {
      this.times.addMark(survey.mark, txns);
      this.tally.noteMark(survey.mark);
    }
    // With nothing to read, joining would only disturb the group.
    if (survey.topics.length > 0 && !this.goal?.isMet(txns)) this.member.subscribe(survey.topics);
    this.wakeup.notify();
  }

  private noteAssignment(partitions: readonly TopicPartition[]): void {
    if (partitions.length > 0 || this.feed.partitions.length > 0) {
      this.logger.info('Assigned partitions', {
        partitions: partitions.map(partitionName).join(' ') || 'none',
      });
    }
    this.feed.assign(partitions);
    this.mirror(partitions);
    // Their last owner has probably committed since we looked.
    this.watch.lookAgain();
    this.wakeup.notify();
  }

  private noteCommit(batch: CommittedBatch): void {
    const { version, counts } = batch;
    this.pace.observeCommit(batch.lostRaces);
    this.tally.noteCommit(batch);
    this.mirror(batch.ranges);
    const skipped = counts.tombstones + counts.filtered;
    this.logger.info('Committed', { version, rows: counts.rows, deadLetters: counts.deadLetters, skipped });
  }

  private mirror(partitions: readonly TopicPartition[]): void {
    const { txns } = this.table.snapshot!;
    this.member.mirror(
      partitions.flatMap(({ topic, partition }) => {
        const nextOffset = nextOffsetOf(txns, this.config.name, { topic, partition });
        return nextOffset === undefined ? [] : [{ topic, partition, nextOffset }];
      }),
    );
  }
}
