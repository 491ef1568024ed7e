/**
 * The copy of a member's offsets that lag tools read. A group has one offset for a partition, so where several
 * tables read it, each notes its own in the offset's metadata and the group shows the slowest.
 */

import { type GroupOffset, partitionName, type SubscribedTopic } from '../cluster.ts';
import { type Assignment, feedName, topicOfFeed } from './group-protocol.ts';

/** Brokers refuse more than 4 KiB of metadata. */
const MAX_TABLES_NOTED = 64;

export interface OffsetCommit extends GroupOffset {
  readonly metadata?: string;
}

export class OffsetMirror {
  private readonly latest: Map<string, GroupOffset> = new Map();
  private readonly unsent: Set<GroupOffset> = new Set();
  /** By topic, for those that go to several tables: our own table, and all of them. */
  private rivals: Map<string, { readonly own: string; readonly all: readonly string[] }> = new Map();

  note(offsets: readonly GroupOffset[]): void {
    for (const offset of offsets) {
      const earlier = this.latest.get(partitionName(offset));
      if (earlier !== undefined) this.unsent.delete(earlier);
      this.latest.set(partitionName(offset), offset);
      this.unsent.add(offset);
    }
  }

  /** What we keep is sent again: a slower table may have left the group. */
  assign({ partitions, rivalFeeds }: Assignment, topics: readonly SubscribedTopic[]): void {
    const owned = new Set(partitions.map(partitionName));
    for (const [name, offset] of this.latest) {
      if (owned.has(name)) this.unsent.add(offset);
      else this.latest.delete(name);
    }
    this.rivals = new Map();
    for (const topic of topics.filter((each) => rivalFeeds.includes(feedName(each)))) {
      const feeds = rivalFeeds.filter((feed) => topicOfFeed(feed) === topic.name);
      this.rivals.set(topic.name, {
        own: topic.table,
        all: feeds.map((feed) => feed.slice(topic.name.length + 1)),
      });
    }
  }

  /** Offsets that stay unsent if `commit` fails. `fetchMetadata` answers by partition name. */
  async send(
    fetchMetadata: (offsets: readonly GroupOffset[]) => Promise<Map<string, string>>,
    commit: (offsets: readonly OffsetCommit[]) => Promise<void>,
  ): Promise<void> {
    const unsent = [...this.unsent];
    const commits: OffsetCommit[] = unsent.filter(({ topic }) => !this.rivals.has(topic));
    // These are looked at every time, since another table's commit may have crossed ours.
    const shared = [...this.latest.values()].filter(({ topic }) => this.rivals.has(topic));
    const noted = shared.length > 0 ? await fetchMetadata(shared) : undefined;
    for (const offset of shared) {
      const before = noted?.get(partitionName(offset)) ?? '';
      const slowest = this.slowestOf(offset, before);
      if (slowest.metadata !== before) commits.push(slowest);
    }
    if (commits.length > 0) await commit(commits);
    for (const offset of unsent) this.unsent.delete(offset);
  }

  private slowestOf(offset: GroupOffset, metadata: string): OffsetCommit {
    const { own, all } = this.rivals.get(offset.topic)!;
    const tables = [...metadata.matchAll(/([\w-]+)=(\d+)/g)]
      .map(([, table, nextOffset]) => ({ table: table!, nextOffset: BigInt(nextOffset!) }))
      .filter(({ table }) => table !== own && all.includes(table))
      .concat({ table: own, nextOffset: offset.nextOffset })
      .sort((a, b) => Number(a.nextOffset - b.nextOffset) || (a.table < b.table ? -1 : 1))
      .slice(0, MAX_TABLES_NOTED);
    return {
      ...offset,
      nextOffset: tables[0]!.nextOffset,
      metadata: tables.map(({ table, nextOffset }) => `${table}=${nextOffset}`).join(),
    };
  }
}
