/** Keeps the intake filled from the partitions that the group has assigned, starting where the table ends. */

import {
  Fetcher,
  type FetchLimits,
  type FetchResult,
  type KafkaCluster,
  partitionName,
  type TopicPartition,
} from '@weir/kafka';
import { epochEntry, isTopicReplaced, type Ledger, leaderRunOf, nextOffsetOf } from '@weir/ledger';
import { isTransient, WeirError } from '@weir/runtime';
import type { PipelineTable } from '@weir/sink';
import type { CatchUpGoal } from './catch-up-goal.ts';
import type { Flusher } from './flusher.ts';
import type { Intake } from './intake.ts';
import type { TopicWatch } from './topic-watch.ts';
import type { Troubles } from './troubles.ts';
import type { Watchdog } from './watchdog.ts';

/** A trickle is left to gather at the broker, since each fetch costs far more than a record. */
const GATHER_BYTES = 1024 * 1024;
const MAX_FETCH_WAIT_MS = 1000;

export interface FeedParts {
  readonly table: PipelineTable;
  readonly cluster: KafkaCluster;
  readonly intake: Intake;
  readonly flusher: Flusher;
  readonly watch: TopicWatch;
  readonly troubles: Troubles;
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
    const { goal, intake } = this.parts;
    if (this.isBlocked) return true;
    return (
      goal !== undefined &&
      !intake.partitions.some((position) => goal.wantsMore(position, position.nextOffset))
    );
  }

  assign(partitions: readonly TopicPartition[]): void {
    const next = new Map(partitions.map((partition) => [partitionName(partition), partition]));
    for (const [name, partition] of this.assigned) {
      if (next.has(name)) continue;
      this.parts.intake.release(partition);
      this.parts.troubles.clear(name);
      this.parts.watchdog.done(name);
    }
    this.assigned = next;
  }

  /** The only seek there is: with no batch of it in flight, a partition's records must continue the table's. */
  alignWith(txns: Ledger): void {
    const { table, intake, flusher } = this.parts;
    const epoch = txns.get(epochEntry(table.config.name));
    // After a reset the same offset may mean another record: the topic may be a new one.
    if (epoch !== this.epoch) for (const partition of intake.partitions) intake.release(partition);
    this.epoch = epoch;
    for (const partition of this.assigned.values()) {
      const nextOffset = nextOffsetOf(txns, table.config.name, partition);
      if (nextOffset !== undefined && !flusher.holds(partition))
        intake.seek(partition, nextOffset, leaderRunOf(txns, table.config.name, partition));
    }
  }

  /** Throws what stops the pipeline. */
  receive(txns: Ledger): void {
    const { table, intake, watchdog } = this.parts;
    if (intake.waitingSinceMs === undefined) this.isBlocked = false;
    for (const result of this.fetcher.take()) {
      const { position } = result;
      const isStarved =
        result.kind === 'records' && !result.slice && position.offset < result.lastStableOffset;
      if (!isStarved) watchdog.done(partitionName(position));
      const current = intake.positionOf(position);
      if (current?.nextOffset !== position.offset || current.lastRun !== position.lastRun) continue;
      if (!isTopicReplaced(txns, table.config.name, { name: position.topic, id: position.topicId }))
        this.accept(result);
    }
  }

  /** While fetching is held back, nothing is owed. */
  pause(): void {
    for (const name of this.assigned.keys()) this.parts.watchdog.done(name);
  }

  request(): void {
    const { intake, watch, watchdog, goal } = this.parts;
    const positions = intake.partitions.flatMap(({ topic, partition, nextOffset, lastRun }) => {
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
    const { table, intake, watch, troubles, goal } = this.parts;
    const { position } = result;
    const name = partitionName(position);
    const endsHere =
      result.kind === 'out-of-range' || (result.kind === 'error' && !isTransient(result.error));
    // What is already read goes into the table first: only then does the table say what would be given up.
    if (endsHere && this.hasUnflushed(position)) {
      this.isBlocked = true;
    } else if (result.kind === 'out-of-range') {
      const message = `Kafka has no offset ${position.offset} of ${name}`;
      troubles.report(name, new WeirError('transient', 'kafka_out_of_range', message));
      watch.explainOutOfRange(position);
    } else if (result.kind === 'error') {
      if (!isTransient(result.error)) throw result.error;
      troubles.report(name, result.error);
      watch.lookAgain();
    } else if (result.slice !== undefined) {
      troubles.clear(name);
      intake.accept(result.slice, table.env.clock.nowMs());
    } else if (goal !== undefined && result.lastStableOffset < result.highWatermark) {
      const message = `${name} has a transaction open since offset ${result.lastStableOffset}`;
      troubles.report(name, new WeirError('transient', 'kafka_open_transaction', message));
    } else {
      troubles.clear(name);
    }
  }

  private hasUnflushed(partition: TopicPartition): boolean {
    const { startOffset, nextOffset } = this.parts.intake.positionOf(partition)!;
    return startOffset !== nextOffset || this.parts.flusher.holds(partition);
  }
}
