/** A restore takes rows away on the promise that Kafka will send them again. This checks the promise. */

import { type KafkaCluster, partitionName } from '@weir/kafka';
import {
  CLEARED,
  findDivergences,
  isTopicReplaced,
  type Ledger,
  partitionEntry,
  registeredPartitions,
} from '@weir/ledger';
import { WeirError } from '@weir/runtime';
import type { Retry } from '@weir/table';
import type { RewoundPartition } from './restore.ts';

const MAX_GAPS_SHOWN = 10;

export interface RefillSource {
  /** Undefined if nothing says where Kafka is. */
  readonly cluster: KafkaCluster | undefined;
  /** Pipelines that keep only each key's newest record, which compaction spares. */
  readonly upserting: readonly string[];
}

/** `restored` is the ledger as the restore would leave it. */
export async function assertRefillable(
  { cluster, upserting }: RefillSource,
  moves: readonly RewoundPartition[],
  { now, restored }: { readonly now: Ledger; readonly restored: Ledger },
  retry: Retry,
): Promise<void> {
  const rewound = moves.filter(({ from, to }) => (to ?? 0n) < from);
  if (cluster === undefined) {
    if (rewound.length === 0) return;
    const message =
      'The restore takes away rows from Kafka, and there is no Kafka to ask whether it can send them again';
    throw new WeirError('stop', 'restore_unchecked', message, {
      hint: "Give the pipeline's config with -c FILE, or --brokers HOST:PORT. To restore unchecked, add --force.",
    });
  }
  // After such a reset the offsets agree with Kafka again, but the rows from before it are still the only copy.
  const gaps = registeredPartitions(now).flatMap((at) => {
    const entry = partitionEntry(at.pipeline, at, 'rejoined');
    return (now.get(entry) ?? CLEARED) > (restored.get(entry) ?? CLEARED)
      ? `Since that version ${partitionName(at)} was reset for a new leader, which lacks records that were read`
      : [];
  });
  for (const name of new Set(moves.map(({ topic }) => topic))) {
    const own = rewound.filter(({ topic }) => topic === name);
    const [topic] = await retry(() => cluster.describeTopics([name]));
    if (!topic || own.some(({ partition }) => partition >= topic.partitionCount)) {
      if (own.length > 0) gaps.push(`Topic ${name}, or a partition of it, does not exist`);
    } else if (moves.some((at) => at.topic === name && isTopicReplaced(restored, at.pipeline, topic))) {
      gaps.push(`Topic ${name} is not the one that the version has offsets for`);
    } else {
      gaps.push(...(await retry(() => missingOffsets(cluster, own))));
      for (const at of own.filter(({ pipeline }) => !isTopicReplaced(now, pipeline, topic))) {
        const [divergence] = await retry(() => findDivergences(cluster, now, at.pipeline, [at]));
        if (divergence)
          gaps.push(
            `A new leader of ${partitionName(at)} lacks the records from offset ${divergence.offset}`,
          );
      }
      const needsEveryRecord = own.some(({ pipeline }) => !upserting.includes(pipeline));
      if (needsEveryRecord && (await isKnownCompacted(cluster, name)))
        gaps.push(`Topic ${name} is compacted, so it may have dropped records`);
    }
  }
  if (gaps.length === 0) return;
  const more = gaps.length > MAX_GAPS_SHOWN ? [`and ${gaps.length - MAX_GAPS_SHOWN} more`] : [];
  const lines = [
    'Kafka cannot refill what the restore takes away:',
    ...gaps.slice(0, MAX_GAPS_SHOWN),
    ...more,
  ];
  throw new WeirError('stop', 'restore_not_refillable', lines.join('\n  '), {
    hint: 'Choose a later version, or add --force to lose those rows.',
  });
}

async function missingOffsets(
  cluster: KafkaCluster,
  rewound: readonly RewoundPartition[],
): Promise<string[]> {
  const starts = await cluster.listOffsets(rewound, 'earliest');
  const ends = await cluster.listOffsets(rewound, 'high-watermark');
  return rewound.flatMap((at, index) => {
    const [start, end, to] = [starts[index]!, ends[index]!, at.to ?? 0n];
    const gone = (first: bigint, next: bigint): string =>
      `Kafka no longer has ${partitionName(at)} offsets ${first}-${next - 1n}`;
    if (start > to) return gone(to, start < at.from ? start : at.from);
    return end < at.from ? gone(end > to ? end : to, at.from) : [];
  });
}

/** Reading a topic's settings takes a permission that Weir does not require. */
async function isKnownCompacted(cluster: KafkaCluster, topic: string): Promise<boolean> {
  try {
    return (await cluster.isCompacted?.(topic)) ?? false;
  } catch (error) {
    if (error instanceof WeirError && error.kind === 'failed') return false;
    throw error;
  }
}
