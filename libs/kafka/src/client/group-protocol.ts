/** How a group's partitions are assigned. Messages are in Kafka's consumer format, so lag tools can show who reads what. */
import type { AssignerProtocol } from 'kafkajs';
// @ts-expect-error It has no types of its own. The package's entry would load the whole client.
import assignerProtocol from 'kafkajs/src/consumer/assignerProtocol.js';
import { partitionsByTopic, type SubscribedTopic, type TopicPartition } from '../cluster.ts';
import type { JoinResponse } from './kafkajs-internals.ts';
import { WireReader } from './wire.ts';

const { MemberAssignment, MemberMetadata }: typeof AssignerProtocol = assignerProtocol;

export interface GroupProtocol {
  readonly name: string;
  readonly metadata: Buffer;
}

export interface Assignment {
  readonly partitions: readonly TopicPartition[];
  /** The group's feeds whose topic also goes to another table. */
  readonly rivalFeeds: readonly string[];
}

/**
 * No other client offers either, so a stranger in the group is refused instead of taking partitions. The broker
 * picks the second while an instance of the first release is in the group. That one knows no tables, so it is shown
 * feeds as if they were topics: it then neither takes a table's partitions nor gives up its own.
 */
export function protocolsFor(topics: readonly SubscribedTopic[]): GroupProtocol[] {
  const sorted = topics.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  // The partition counts are here because a broker rebalances for a follower only when these bytes change.
  const counts = sorted.map((topic) => topic.partitionCount);
  const feeds = sorted.map(feedName);
  const names = sorted.map((topic) => topic.name);
  return [
    { name: 'weir-by-table', metadata: encodeSubscription(names, [...counts, ...feeds]) },
    { name: 'weir', metadata: encodeSubscription(feeds, counts) },
  ];
}

function encodeSubscription(topics: string[], userData: unknown[]): Buffer {
  return MemberMetadata.encode({ version: 0, topics, userData: Buffer.from(JSON.stringify(userData)) });
}

function decodeSubscription(metadata: Buffer): Subscription {
  const { topics, userData } = MemberMetadata.decode(metadata)!;
  const values = JSON.parse(userData.toString()) as (number | string)[];
  const feeds = values.slice(topics.length);
  return new Map(topics.map((topic, index) => [String(feeds[index] ?? topic), Number(values[index])]));
}

export function encodeAssignments(
  members: JoinResponse['members'],
): { memberId: string; memberAssignment: Buffer }[] {
  const subscriptions = new Map(
    members.map((member) => [member.memberId, decodeSubscription(member.memberMetadata)]),
  );
  const userData = Buffer.from(rivalFeeds(subscriptions).join());
  return [...assignPartitions(subscriptions)].map(([memberId, partitions]) => {
    const topics = partitionsByTopic(partitions, ({ partition }) => partition);
    const assignment = Object.fromEntries(topics.map((entry) => [entry.topic, entry.partitions]));
    return { memberId, memberAssignment: MemberAssignment.encode({ version: 0, assignment, userData }) };
  });
}

/** Not with kafkajs, whose decoder loses a topic named `__proto__`. */
export function decodeAssignment(bytes: Buffer): Assignment {
  if (bytes.length === 0) return { partitions: [], rivalFeeds: [] };
  const reader = new WireReader(bytes, false);
  reader.skip(2); // Version.
  const topics = reader.structs(() => {
    const topic = topicOfFeed(reader.string());
    return reader.structs(() => ({ topic, partition: reader.int32() }));
  });
  const feeds = Buffer.from(reader.bytes()).toString();
  return { partitions: topics.flat(), rivalFeeds: feeds === '' ? [] : feeds.split(',') };
}

/** A member's feeds, each with the number of partitions that it has seen. A feed is one topic to one table. */
export type Subscription = ReadonlyMap<string, number>;

/** No topic's name holds a colon. */
export function feedName({ name, table }: Pick<SubscribedTopic, 'name' | 'table'>): string {
  return `${name}:${table}`;
}

export function topicOfFeed(feed: string): string {
  return feed.split(':')[0]!;
}

/**
 * Gives each partition of each feed to the least loaded member that has the feed, so every table gets all of its
 * topic, whoever else is in the group. Members' feeds differ during a roll-out.
 */
export function assignPartitions(members: ReadonlyMap<string, Subscription>): Map<string, TopicPartition[]> {
  const memberIds = [...members.keys()].sort();
  const assigned = new Map(memberIds.map((id): [string, TopicPartition[]] => [id, []]));
  for (const feed of feedsOf(members)) {
    const readers = memberIds.filter((id) => members.get(id)!.has(feed));
    const shares = readers.map((id) => assigned.get(id)!);
    const partitionCount = Math.max(...readers.map((id) => members.get(id)!.get(feed)!));
    for (let partition = 0; partition < partitionCount; partition++) {
      shares
        .reduce((least, share) => (share.length < least.length ? share : least))
        .push({ topic: topicOfFeed(feed), partition });
    }
  }
  return assigned;
}

/** The feeds whose topic also goes to another table. */
export function rivalFeeds(members: ReadonlyMap<string, Subscription>): string[] {
  const feeds = feedsOf(members);
  const counts = new Map<string, number>();
  for (const topic of feeds.map(topicOfFeed)) counts.set(topic, (counts.get(topic) ?? 0) + 1);
  return feeds.filter((feed) => counts.get(topicOfFeed(feed))! > 1);
}

function feedsOf(members: ReadonlyMap<string, Subscription>): string[] {
  return [...new Set([...members.values()].flatMap((subscription) => [...subscription.keys()]))].sort();
}
