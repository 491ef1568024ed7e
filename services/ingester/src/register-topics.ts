/** Creates the table if need be, and gives every partition an offset in it before any is read. */
import type { StartFrom } from '@weir/config';
import { type KafkaCluster, type OffsetQuery, partitionsOf, type TopicInfo } from '@weir/kafka';
import {
  isTopicRegistered,
  isTopicReplaced,
  type Ledger,
  nextOffsetOf,
  type PartitionStart,
  register,
  registeredPartitions,
} from '@weir/ledger';
import { assertNoReingestion, type PipelineTable, tableCreation } from '@weir/sink';
import { isDraft, type Snapshot } from '@weir/table';
import { topicReplaced } from './kafka-stops.ts';

/** `loaded` is the table as last checked. On return the table has all of the topics' partitions. */
export async function registerTopics(
  table: PipelineTable,
  loaded: Snapshot | undefined,
  cluster: KafkaCluster,
  topics: readonly TopicInfo[],
): Promise<void> {
  const { name, source } = table.config;
  for (let snapshot = loaded; ; snapshot = (await table.state()).snapshot) {
    const txns: Ledger = snapshot?.txns ?? new Map();
    // A topic that joins a running pipeline is read whole.
    const startFrom = registeredPartitions(txns, name).length === 0 ? source?.startFrom : 'earliest';
    const starts: PartitionStart[] = [];
    for (const topic of topics) {
      if (isTopicReplaced(txns, name, topic)) throw topicReplaced(table.config, topic.name);
      starts.push(...(await startsOfNewPartitions(cluster, txns, name, topic, startFrom)));
    }
    const ledger = register(txns, name, topics, starts);
    if (ledger.txns.size === 0) return;

    if (snapshot !== undefined) await assertNoReingestion(snapshot, table.config);
    const base = snapshot ?? table.newDraft();
    const purpose = isDraft(base) ? tableCreation(base) : { operation: 'REGISTER PARTITIONS' };
    const outcome = await table.commit(base, { ...purpose, notes: { pipeline: name }, ...ledger });
    if (outcome.kind === 'committed') return;
  }
}

async function startsOfNewPartitions(
  cluster: KafkaCluster,
  txns: Ledger,
  pipeline: string,
  topic: TopicInfo,
  startFrom: StartFrom = 'earliest',
): Promise<PartitionStart[]> {
  const unregistered = partitionsOf(topic).filter(
    (partition) => nextOffsetOf(txns, pipeline, partition) === undefined,
  );
  // A partition added later starts at 0, not at Kafka's earliest: if its first records expired, we must stop.
  if (isTopicRegistered(txns, pipeline, topic.name))
    return unregistered.map((partition) => ({ ...partition, nextOffset: 0n }));
  const query: OffsetQuery = startFrom === 'latest' ? 'last-stable' : startFrom;
  const offsets = await cluster.listOffsets(unregistered, query);
  return unregistered.map((partition, index) => ({
    ...partition,
    nextOffset: offsets[index]!,
    leaderEpoch: cluster.leaderEpochOf(partition),
  }));
}
