/** Each partition's leader, by the newest metadata from any broker. A broker that is cut off answers with stale metadata. */
import type { TopicPartition } from '../cluster.ts';
import type { BrokerAddress, Leadership, Metadata, TopicMetadata } from './metadata-request.ts';

export class Leaders {
  private readonly topics: Map<string, TopicMetadata> = new Map();
  private known: ReadonlyMap<number, BrokerAddress> = new Map();

  get brokers(): ReadonlyMap<number, BrokerAddress> {
    return this.known;
  }

  get topicNames(): Iterable<string> {
    return this.topics.keys();
  }

  topic(name: string): TopicMetadata | undefined {
    return this.topics.get(name);
  }

  of({ topic, partition }: TopicPartition): Leadership | undefined {
    return this.topics.get(topic)?.leaders.get(partition);
  }

  forget(topic: string): void {
    this.topics.delete(topic);
  }

  /** False if some of it was older than what is known. */
  learn({ brokers, topics }: Metadata): boolean {
    let isCurrent = true;
    for (const topic of topics.filter(({ errorCode }) => errorCode === 0)) {
      const earlier = this.topics.get(topic.name);
      const leaders = new Map(topic.leaders);
      for (const [partition, known] of topic.id !== undefined && topic.id === earlier?.id
        ? earlier.leaders
        : []) {
        const told = leaders.get(partition);
        if (told && !isOlder(told, known)) continue;
        leaders.set(partition, known);
        isCurrent = false;
      }
      this.topics.set(topic.name, { ...topic, leaders });
    }
    this.known = isCurrent ? brokers : new Map([...brokers, ...this.known]);
    return isCurrent;
  }

  /**
   * The brokers to ask next, so that most of each partition's in-sync replicas will have said who leads it. A leader
   * cannot shrink that set by itself, and its successor takes no write without the others. Empty once that holds.
   * `lacking` is a partition for which too few are left.
   */
  witnesses(
    names: readonly string[],
    heard: (topic: string, broker: number) => boolean,
    asked: ReadonlySet<number>,
  ): { readonly next: ReadonlySet<number>; readonly lacking?: TopicPartition } {
    const next = new Set<number>();
    for (const topic of names) {
      for (const [partition, { leader, leaderEpoch, inSync }] of this.topics.get(topic)?.leaders ?? []) {
        if (leaderEpoch === undefined || leader < 0) continue;
        const others = inSync.filter((broker) => broker !== leader);
        const coming = others.filter((broker) => heard(topic, broker) || next.has(broker));
        const wanted = Math.floor(inSync.length / 2) - coming.length;
        const spare = others.filter(
          (each) => !coming.includes(each) && !asked.has(each) && this.known.has(each),
        );
        if (spare.length < wanted) return { next, lacking: { topic, partition } };
        for (const broker of spare.slice(0, Math.max(0, wanted))) next.add(broker);
      }
    }
    return { next };
  }
}

function isOlder(told: Leadership, known: Leadership): boolean {
  return (told.leaderEpoch ?? Infinity) < (known.leaderEpoch ?? 0);
}
