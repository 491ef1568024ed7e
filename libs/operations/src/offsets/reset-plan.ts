/** What moving a pipeline's offsets writes to its table. Takes values and returns values. */
import type { OffsetSpan, TopicInfo, TopicPartition } from '@weir/kafka';
import {
  CLEARED,
  clearPartition,
  type Divergence,
  emptyLedgerChange,
  epochEntry,
  hashAsEntryValue,
  isTopicReplaced,
  type Ledger,
  type LedgerChange,
  type LedgerKey,
  mirroredAppIds,
  mirrorOffset,
  nextOffsetOf,
  noteStartLeader,
  offsetEntry,
  type PartitionFact,
  type PartitionStart,
  partitionEntry,
  raiseEpoch,
  recordOperatorRange,
  registeredPartitions,
  swapEntry,
  topicEntry,
  UNREGISTERED,
} from '@weir/ledger';

export interface TopicTargets {
  readonly topic: TopicInfo;
  /** For a replaced topic, one for each of its partitions. */
  readonly targets: readonly PartitionStart[];
  readonly divergences?: readonly Divergence[];
}

export interface OffsetMove extends TopicPartition {
  /**
   * `rejoin`: a new leader has other records at these offsets. `replace`: the topic is a new one. `drop`: the new
   * topic has no such partition.
   */
  readonly kind: 'skip' | 'repeat' | 'rejoin' | 'replace' | 'drop';
  /** Next offsets to read. */
  readonly from: bigint;
  readonly to: bigint | null;
}

export interface ResetPlan {
  readonly moves: readonly OffsetMove[];
  readonly change: LedgerChange;
}

export function planReset(txns: Ledger, pipeline: string, topics: readonly TopicTargets[]): ResetPlan {
  const planner = new ResetPlanner(txns, pipeline);
  const moves = topics.flatMap(({ topic, targets, divergences = [] }) =>
    isTopicReplaced(txns, pipeline, topic)
      ? planner.replaceTopic(topic, targets)
      : targets.flatMap(
          (target) =>
            planner.move(
              target,
              divergences.find(({ partition }) => partition === target.partition)?.offset,
            ) ?? [],
        ),
  );
  if (moves.length > 0) raiseEpoch(planner.change, txns, pipeline);
  return { moves, change: planner.change };
}

class ResetPlanner {
  readonly change: LedgerChange = emptyLedgerChange();

  constructor(
    private readonly txns: Ledger,
    private readonly pipeline: string,
  ) {}

  move(
    { topic, partition, nextOffset: to, leaderEpoch }: PartitionStart,
    divergence: bigint | undefined,
  ): OffsetMove | undefined {
    const at = { topic, partition };
    const registered = nextOffsetOf(this.txns, this.pipeline, at);
    // A partition that was added to the topic later is answered for from 0.
    const from = registered ?? 0n;
    if (to === from && divergence === undefined) return undefined;
    this.setOffset(at, to - 1n, leaderEpoch);
    if (divergence !== undefined)
      this.setFact(at, 'rejoined', this.txns.get(epochEntry(this.pipeline)) ?? 0n);
    // Of the log as it is now, the table has read up to here.
    const read = divergence ?? from;
    if (to > read) {
      if (registered === undefined) this.setFact(at, 'start', 0n);
      this.record(at, 'skip', { firstOffset: read, lastOffset: to - 1n });
    }
    const again = to < read ? to : read;
    if (again === from) return { ...at, kind: 'skip', from, to };
    this.record(at, 'repeat', { firstOffset: again, lastOffset: from - 1n });
    this.setFact(at, 'time', CLEARED);
    if (again < (this.txns.get(partitionEntry(this.pipeline, at, 'start')) ?? 0n))
      this.setFact(at, 'start', again);
    return { ...at, kind: to < read ? 'repeat' : 'rejoin', from, to };
  }

  replaceTopic({ name, id }: TopicInfo, targets: readonly PartitionStart[]): OffsetMove[] {
    this.set(topicEntry(this.pipeline, name, 'id'), hashAsEntryValue(id!));
    const moves = new Map<number, OffsetMove>();
    for (const { topic, partition, nextOffset: from } of registeredPartitions(this.txns, this.pipeline)) {
      if (topic !== name) continue;
      this.forgetRecords({ topic, partition }, from);
      this.setOffset({ topic, partition }, UNREGISTERED);
      moves.set(partition, { topic, partition, kind: 'drop', from, to: null });
    }
    for (const { topic, partition, nextOffset: to, leaderEpoch } of targets) {
      this.setOffset({ topic, partition }, to - 1n, leaderEpoch);
      this.setFact({ topic, partition }, 'start', to);
      moves.set(partition, { topic, partition, kind: 'replace', from: moves.get(partition)?.from ?? 0n, to });
    }
    return [...moves.values()];
  }

  /** The old topic's rows stay, under offsets that the new one will use again. Nothing else of it holds. */
  private forgetRecords(at: TopicPartition, nextOffset: bigint): void {
    this.record(at, 'repeat', { firstOffset: 0n, lastOffset: nextOffset - 1n });
    clearPartition(this.change, this.txns, this.pipeline, at);
  }

  private setOffset(at: TopicPartition, lastOffset: bigint, leaderEpoch?: number): void {
    const { change, txns, pipeline } = this;
    this.set(offsetEntry(pipeline, at), lastOffset);
    noteStartLeader(change, txns, pipeline, { ...at, nextOffset: lastOffset + 1n, leaderEpoch });
    const mirrored = lastOffset === UNREGISTERED ? -1n : lastOffset;
    for (const appId of mirroredAppIds(txns, pipeline, at.topic))
      mirrorOffset(change, txns, { ...at, pipeline, appId, lastOffset: mirrored });
  }

  private record(at: TopicPartition, decision: 'skip' | 'repeat', span: OffsetSpan): void {
    recordOperatorRange(this.change, this.txns, this.pipeline, { ...at, ...span }, decision);
  }

  private setFact(at: TopicPartition, fact: PartitionFact, value: bigint): void {
    this.set(partitionEntry(this.pipeline, at, fact), value);
  }

  private set(key: LedgerKey, value: bigint): void {
    swapEntry(this.change, this.txns, key, value);
  }
}
