/** Keeps the fetch buffer filled from the partitions that the group has assigned, starting where the table ends. */
import {
  Fetcher,
  type FetchLimits,
  type FetchResult,
  type KafkaCluster,
  partitionName,
  partitionsOf,
  type TopicPartition,
} from '@weir/kafka';
import { epochEntry, isTopicReplaced, type Ledger, leaderRunOf, nextOffsetOf } from '@weir/ledger';
import { isTransient, WeirError } from '@weir/runtime';
import type { PipelineTable } from '@weir/sink';
import type { FetchBuffer } from './fetch-buffer.ts';
import type { Flusher } from './flusher.ts';
import type { Outages, Watchdog } from './health.ts';
import type { TopicMetadata, TopicWatch } from './topic-watch.ts';

/** The broker waits for this much, since each fetch costs far more than a record. */
const GATHER_BYTES = 1024 * 1024;
const MAX_FETCH_WAIT_MS = 1000;

export interface FeedParts {
  readonly table: PipelineTable;
  readonly cluster: KafkaCluster;
  readonly buffer: FetchBuffer;
  readonly flusher: Flusher;
  readonly watch: TopicWatch;
  readonly outages: Outages;
  readonly watchdog: Watchdog;
  readonly goal: CatchUpGoal | undefined;
  readonly onProgress: () => void;
}

export class Feed {
  private readonly fetcher: Fetcher;
  private readonly limits: FetchLimits;
  private assigned: ReadonlyMap<string, TopicPartition> = new Map();
  /** Set while a partition cannot be read further, and what came before is not yet in the table. */
  private isBlocked = false;
  private epoch: bigint | undefined;

  constructor(private readonly parts: FeedParts) {
    this.fetcher = new Fetcher(parts.cluster, parts.table.env.clock, parts.onProgress);
    const maxWaitMs = Math.ceil(
      Math.min(MAX_FETCH_WAIT_MS, Math.max(50, parts.table.config.flush.intervalMs / 5)),
    );
    this.limits = { minBytes: parts.goal === undefined ? GATHER_BYTES : 1, maxWaitMs };
  }

  get partitions(): TopicPartition[] {
    return [...this.assigned.values()];
  }

  /** Whether waiting for the flush interval would gain nothing. */
  get needsFlush(): boolean {
    const { goal, buffer } = this.parts;
    if (this.isBlocked) return true;
    return (
      goal !== undefined &&
      !buffer.partitions.some((position) => goal.wantsMore(position, position.nextOffset))
    );
  }

  assign(partitions: readonly TopicPartition[]): void {
    const next = new Map(partitions.map((partition) => [partitionName(partition), partition]));
    for (const [name, partition] of this.assigned) {
      if (next.has(name)) continue;
      this.parts.buffer.release(partition);
      this.parts.outages.clear(name);
      this.parts.watchdog.done(name);
    }
    this.assigned = next;
  }

  /** The only seek there is: with no batch of it in flight, a partition's records must continue the table's. */
  alignWith(txns: Ledger): void {
    const { table, buffer, flusher } = this.parts;
    const epoch = txns.get(epochEntry(table.config.name));
    // After a reset the same offset may mean another record: the topic may be a new one.
    if (epoch !== this.epoch) for (const partition of buffer.partitions) buffer.release(partition);
    this.epoch = epoch;
    for (const partition of this.assigned.values()) {
      const nextOffset = nextOffsetOf(txns, table.config.name, partition);
      if (nextOffset !== undefined && !flusher.holds(partition))
        buffer.seek(partition, nextOffset, leaderRunOf(txns, table.config.name, partition));
    }
  }

  /** Throws what stops the pipeline. */
  receive(txns: Ledger): void {
    const { table, buffer, watchdog } = this.parts;
    if (buffer.waitingSinceMs === undefined) this.isBlocked = false;
    for (const result of this.fetcher.take()) {
      const { position } = result;
      const isStarved =
        result.kind === 'records' && !result.slice && position.offset < result.lastStableOffset;
      if (!isStarved) watchdog.done(partitionName(position));
      const current = buffer.positionOf(position);
      if (current?.nextOffset !== position.offset || current.lastRun !== position.lastRun) continue;
      if (!isTopicReplaced(txns, table.config.name, { name: position.topic, id: position.topicId }))
        this.accept(result);
    }
  }

  /** The watchdog expects no reply while fetching is held back. */
  pause(): void {
    for (const name of this.assigned.keys()) this.parts.watchdog.done(name);
  }

  request(): void {
    const { buffer, watch, watchdog, goal } = this.parts;
    const positions = buffer.partitions.flatMap(({ topic, partition, nextOffset, lastRun }) => {
      const known = watch.topics.get(topic);
      const isWanted = known !== undefined && (goal?.wantsMore({ topic, partition }, nextOffset) ?? true);
      return isWanted ? [{ topic, partition, topicId: known.id, offset: nextOffset, lastRun }] : [];
    });
    for (const position of positions) watchdog.expect(partitionName(position));
    this.fetcher.request(positions, this.limits);
  }

  close(): void {
    this.fetcher.close();
  }

  private accept(result: FetchResult): void {
    const { table, buffer, watch, outages, goal } = this.parts;
    const { position } = result;
    const name = partitionName(position);
    const endsHere =
      result.kind === 'out-of-range' || (result.kind === 'error' && !isTransient(result.error));
    // Buffered records are committed first, so that the stop names exactly the offsets that the table lacks.
    if (endsHere && this.hasUnflushed(position)) {
      this.isBlocked = true;
    } else if (result.kind === 'out-of-range') {
      const message = `Kafka has no offset ${position.offset} of ${name}`;
      outages.report(name, new WeirError('transient', 'kafka_out_of_range', message));
      watch.explainOutOfRange(position);
    } else if (result.kind === 'error') {
      if (!isTransient(result.error)) throw result.error;
      outages.report(name, result.error);
      watch.requestRefresh();
    } else if (result.slice !== undefined) {
      outages.clear(name);
      buffer.accept(result.slice, table.env.clock.nowMs());
    } else if (goal !== undefined && result.lastStableOffset < result.highWatermark) {
      const message = `${name} has a transaction open since offset ${result.lastStableOffset}`;
      outages.report(name, new WeirError('transient', 'kafka_open_transaction', message));
    } else {
      outages.clear(name);
    }
  }

  private hasUnflushed(partition: TopicPartition): boolean {
    const { startOffset, nextOffset } = this.parts.buffer.positionOf(partition)!;
    return startOffset !== nextOffset || this.parts.flusher.holds(partition);
  }
}

interface Target extends TopicPartition {
  readonly highWatermark: bigint;
}

/** What `--until-caught-up` waits for: each topic's high watermarks when the run first saw it. */
export class CatchUpGoal {
  private readonly unseenTopics: Set<string>;
  private readonly targets: Map<string, Target> = new Map();

  constructor(
    private readonly pipeline: string,
    topics: readonly string[],
  ) {
    this.unseenTopics = new Set(topics);
  }

  get partitions(): Target[] {
    return [...this.targets.values()];
  }

  /** Whether the refresh set any target. */
  observe({ topics, watermarks }: TopicMetadata): boolean {
    // Of a pattern's topics, only those that the first refresh finds were there at the start.
    const isFirst = this.targets.size === 0;
    const unseen = topics.filter((topic) => this.unseenTopics.delete(topic.name) || isFirst);
    for (const partition of unseen.flatMap(partitionsOf)) {
      const name = partitionName(partition);
      this.targets.set(name, { ...partition, highWatermark: watermarks.highWatermarks.get(name)! });
    }
    // An unclean election can take away the records that a target waits for.
    const shortened = [...this.targets].filter(
      ([name, target]) => watermarks.highWatermarks.get(name)! < target.highWatermark,
    );
    for (const [name, target] of shortened)
      this.targets.set(name, { ...target, highWatermark: watermarks.highWatermarks.get(name)! });
    return unseen.length + shortened.length > 0;
  }

  wantsMore(partition: TopicPartition, nextOffset: bigint): boolean {
    return nextOffset < (this.targets.get(partitionName(partition))?.highWatermark ?? 0n);
  }

  isMet(txns: Ledger): boolean {
    return (
      this.targets.size > 0 &&
      this.unseenTopics.size === 0 &&
      this.partitions.every(
        (target) => !this.wantsMore(target, nextOffsetOf(txns, this.pipeline, target) ?? 0n),
      )
    );
  }
}
