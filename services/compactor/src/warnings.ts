/** Says why a table's partitions may never seal, and what to do about it. */
import { isRetired, type Ledger, registeredPartitions, timeOf } from '@weir/ledger';
import type { JudgedPartition, SealJudge } from './census.ts';
import type { Warning } from './reports.ts';

/** A healthy ingester moves complete-through every five minutes. */
const OVERDUE_MS = 15 * 60_000;

export function sealingWarnings(judge: SealJudge, partitions: readonly JudgedPartition[]): Warning[] {
  const open = partitions.filter(({ state }) => state === 'open');
  const hasTime = partitions.some(({ sealsAtMs }) => sealsAtMs !== undefined);
  const { location, compacts } = judge.settings;
  if (!hasTime) {
    const isPilingUp = compacts && open.some(({ needsRewrite }) => needsRewrite);
    return isPilingUp ? [noTimePartition(location)] : [];
  }
  const isOverdue = open.some(({ sealsAtMs = Infinity }) => sealsAtMs + OVERDUE_MS <= judge.nowMs);
  const isStuck = isOverdue || judge.completeThroughMs === undefined;
  return isStuck ? [heldBackWarning(judge.snapshot.txns, location)] : [];
}

/** Names what keeps complete-through where it is. */
export function heldBackWarning(txns: Ledger, location: string): Warning {
  const [slowest] = registeredPartitions(txns)
    .filter(({ pipeline, topic }) => !isRetired(txns, pipeline, topic))
    .map((partition) => ({ ...partition, timeMs: timeOf(txns, partition.pipeline, partition) }))
    .sort((a, b) => (a.timeMs ?? 0) - (b.timeMs ?? 0));
  if (!slowest) {
    return {
      code: 'no_offsets',
      message: `The time partitions of ${location} can never seal: no pipeline ingests a topic into it`,
      hint: 'Run weir ingest, or compact finished partitions with weir table optimize --where.',
    };
  }
  const { pipeline, topic, partition, timeMs } = slowest;
  const progress =
    timeMs === undefined
      ? 'has never caught up'
      : `is complete only through ${new Date(timeMs).toISOString()}`;
  return {
    code: 'sealing_held_back',
    message: `Sealing of ${location} is held back: partition ${partition} of topic ${topic} ${progress}`,
    hint: `See that weir ingest runs pipeline ${pipeline}. If the topic was removed, run weir offsets retire -p ${pipeline} --topic ${topic}.`,
  };
}

function noTimePartition(location: string): Warning {
  return {
    code: 'no_time_partition',
    message: `${location} has no time partition, so it can never seal while data arrives more often than compaction.idleFor`,
    hint: 'Partition by a day or an hour (table.timePartition names the column), or run weir table optimize on a schedule.',
  };
}
