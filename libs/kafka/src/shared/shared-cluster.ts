/** Lets hundreds of readers, each of its own topics, share one set of connections and one group member. */
import type { Clock } from '@weir/runtime';
import type { KafkaCluster } from '../cluster.ts';
import { SharedFetch } from './shared-fetch.ts';
import { SharedGroup } from './shared-group.ts';

export class SharedCluster {
  private readonly fetches: SharedFetch;
  private readonly group: SharedGroup;

  constructor(
    private readonly cluster: KafkaCluster,
    clock: Clock,
  ) {
    this.fetches = new SharedFetch(cluster, clock);
    this.group = new SharedGroup(cluster, clock);
  }

  /** To its reader it is a cluster like any other. Closing it leaves the others running. */
  open(): KafkaCluster {
    const { cluster } = this;
    const closed = new AbortController();
    return {
      listTopicNames: () => cluster.listTopicNames(),
      describeTopics: (names) => cluster.describeTopics(names),
      retentionMs: async (topic) => cluster.retentionMs?.(topic),
      listOffsets: (partitions, query) => cluster.listOffsets(partitions, query),
      divergingOffsets: (partitions) => cluster.divergingOffsets(partitions),
      leaderEpochOf: (partition) => cluster.leaderEpochOf(partition),
      leaderOf: (partition) => cluster.leaderOf(partition),
      fetch: (positions, limits) => this.fetches.fetch(positions, limits, closed.signal),
      joinGroup: (options) => this.group.join(options),
      close: () => closed.abort(),
    };
  }

  async close(): Promise<void> {
    await this.group.close();
    this.cluster.close();
  }
}
