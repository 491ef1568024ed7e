/** Subscriptions and assignments in Kafka's consumer format, so that lag tools can show who reads what. */
import kafkajs from 'kafkajs';
import { assignPartitions, type Subscription } from '../assignment.ts';
import type { TopicInfo, TopicPartition } from '../cluster.ts';
import type { JoinResponse } from './kafkajs-internals.ts';
import { partitionsByTopic } from './partitions-by-topic.ts';
import { WireReader } from './wire.ts';

const { MemberAssignment, MemberMetadata } = kafkajs.AssignerProtocol;

/** No other client offers it, so a stranger in the group is refused instead of taking partitions. */
export const ASSIGNOR = 'weir';

/** Holds the partition counts: a broker rebalances for a follower only when these bytes change. */
export function encodeSubscription(topics: readonly TopicInfo[]): Buffer {
  const sorted = topics.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const userData = Buffer.from(JSON.stringify(sorted.map((topic) => topic.partitionCount)));
  return MemberMetadata.encode({ version: 0, topics: sorted.map((topic) => topic.name), userData });
}

function decodeSubscription(metadata: Buffer): Subscription {
  const { topics, userData } = MemberMetadata.decode(metadata)!;
  const partitionCounts = JSON.parse(userData.toString()) as number[];
  return new Map(topics.map((topic, index) => [topic, partitionCounts[index]!]));
}

export function encodeAssignments(
  members: JoinResponse['members'],
): { memberId: string; memberAssignment: Buffer }[] {
  const subscriptions = new Map(
    members.map((member) => [member.memberId, decodeSubscription(member.memberMetadata)]),
  );
  return [...assignPartitions(subscriptions)].map(([memberId, partitions]) => {
    const topics = partitionsByTopic(partitions, ({ partition }) => partition);
    const assignment = Object.fromEntries(topics.map((entry) => [entry.topic, entry.partitions]));
    return {
      memberId,
      memberAssignment: MemberAssignment.encode({ version: 0, assignment, userData: Buffer.alloc(0) }),
    };
  });
}

/** Not with kafkajs, whose decoder loses a topic named `__proto__`. */
export function decodeAssignment(bytes: Buffer): TopicPartition[] {
  if (bytes.length === 0) return [];
  const reader = new WireReader(bytes, false);
  reader.skip(2); // Version.
  const topics = reader.structs(() => {
    const topic = reader.string();
    return reader.structs(() => ({ topic, partition: reader.int32() }));
  });
  return topics.flat();
}
