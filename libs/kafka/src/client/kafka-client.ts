/** A real Kafka cluster: knows who leads what, and keeps a connection to each broker for each purpose. */
import { isTransient, type Random, WeirError } from '@weir/runtime';
import {
  type FetchLimits,
  type FetchPosition,
  type GroupMember,
  type GroupOptions,
  type KafkaCluster,
  type OffsetQuery,
  partitionName,
  type RawFetch,
  type ReadPartition,
  type TopicInfo,
  type TopicPartition,
} from '../cluster.ts';
import { divergingOffset, type EpochEnd } from '../leader-runs.ts';
import {
  BrokerConnection,
  type CallOptions,
  type ConnectionSettings,
  REQUEST_TIMEOUT_MS,
} from './broker-connection.ts';
import { BrokerError, UNKNOWN_TOPIC } from './client-errors.ts';
import { BY_TOPIC_NAME, FETCH_API, fetchRequest, OLDEST_FETCH_VERSION } from './fetch-request.ts';
import { ConsumerGroupMember } from './group-member.ts';
import type { BrokerHandle } from './kafkajs-internals.ts';
import { Leaders } from './leaders.ts';
import {
  type BrokerAddress,
  METADATA_API,
  type Metadata,
  metadataRequest,
  type TopicMetadata,
} from './metadata-request.ts';
import {
  type Answers,
  EPOCH_END_API,
  EPOCH_END_VERSION,
  type EpochOf,
  epochEndsRequest,
  LIST_OFFSETS_API,
  listOffsetsRequest,
} from './offset-requests.ts';

export interface KafkaClientOptions extends ConnectionSettings {
  /** Each is `host:port`. */
  readonly brokers: readonly string[];
  readonly random: Random;
  /** Speaks the versions from before topic ids, as it does to a broker that lacks them. */
  readonly withoutTopicIds?: boolean;
}

/** A broker answers each connection in order, so a waiting fetch must not share one. */
type Purpose = 'fetch' | 'control';

const DESCRIBE_CONFIGS_API = 32;
const TOPIC_RESOURCE = 2;
const EARLIEST = -2;
const LATEST = -1;
/** Short, since another replica may answer instead. */
const WITNESS_TIMEOUT_MS = 5000;

export class KafkaClient implements KafkaCluster {
  private readonly connections: Map<string, BrokerConnection> = new Map();
  private readonly leaders: Leaders = new Leaders();
  /** By partition: the last answer, which holds for as long as the question is the same. */
  private readonly epochEnds: Map<string, { readonly question: string; readonly end: EpochEnd }> = new Map();
  /** Topics whose leaders may have moved. */
  private readonly stale: Set<string> = new Set();
  private nextBroker = 0;
  private isClosed = false;

  constructor(private readonly options: KafkaClientOptions) {}

  async describeTopics(names: readonly string[]): Promise<TopicInfo[]> {
    const found = (await this.learnLeaders(names)).filter(({ errorCode }) => errorCode !== UNKNOWN_TOPIC);
    for (const { errorCode, name } of found)
      if (errorCode !== 0) throw new BrokerError(errorCode, `topic ${name}`);
    await this.confirmLeaders(found.map(({ name }) => name));
    return found
      .map((told) => this.leaders.topic(told.name) ?? told)
      .map(({ name, id, leaders }) => ({ name, id, partitionCount: leaders.size }));
  }

  async listTopicNames(): Promise<string[]> {
    const { topics } = await this.metadata('all');
    return topics.flatMap(({ name, isInternal }) => (isInternal ? [] : [name])).sort();
  }

  async retentionMs(topic: string): Promise<number | undefined> {
    const settings = await this.cleanUpSettings(topic);
    const retentionMs = Number(settings.get('retention.ms'));
    return retentionMs >= 0 && settings.get('cleanup.policy')?.includes('delete') ? retentionMs : undefined;
  }

  async isCompacted(topic: string): Promise<boolean> {
    return (await this.cleanUpSettings(topic)).get('cleanup.policy')?.includes('compact') ?? false;
  }

  private async cleanUpSettings(topic: string): Promise<Map<string, string | null>> {
    const asked = { type: TOPIC_RESOURCE, name: topic, configNames: ['retention.ms', 'cleanup.policy'] };
    const { resources } = await this.callAnyBroker(
      { subject: `the settings of ${topic}` },
      async ({ broker }) =>
        // Not every service that speaks Kafka's protocol has this request.
        broker.versions[DESCRIBE_CONFIGS_API]
          ? broker.describeConfigs({ resources: [asked], includeSynonyms: false })
          : { resources: [] },
    );
    return new Map(resources[0]?.configEntries.map((entry) => [entry.configName, entry.configValue]));
  }

  leaderOf(partition: TopicPartition): number | undefined {
    const leader = this.leaders.of(partition)?.leader;
    return leader !== undefined && this.leaders.brokers.has(leader) ? leader : undefined;
  }

  leaderEpochOf(partition: TopicPartition): number | undefined {
    return this.leaders.of(partition)?.leaderEpoch;
  }

  async divergingOffsets(partitions: readonly ReadPartition[]): Promise<(bigint | undefined)[]> {
    await this.refreshLeaders(partitions.filter(({ lastRun }) => lastRun));
    return (await this.findDivergingOffsets(partitions, this.epochsNow(partitions))).map(orThrow);
  }

  async listOffsets(partitions: readonly TopicPartition[], query: OffsetQuery): Promise<bigint[]> {
    if (typeof query === 'string') {
      return this.askLeaders(
        partitions,
        query === 'earliest' ? EARLIEST : LATEST,
        query !== 'high-watermark',
      );
    }
    // The ends first: a record that arrives between the two requests is then found by the second.
    const ends = await this.askLeaders(partitions, LATEST, true);
    const found = await this.askLeaders(partitions, Math.max(query.timeMs, 0), true);
    return found.map((offset, index) => (offset < 0n ? ends[index]! : offset));
  }

  async fetch(positions: readonly FetchPosition[], limits: FetchLimits): Promise<RawFetch[]> {
    await this.refreshLeaders(positions);
    const leader = this.leaderOf(positions[0]!);
    const led = positions.filter((position) => this.leaderOf(position) === leader);
    if (leader === undefined)
      return led.map((position) => ({ kind: 'error', position, error: noLeader(position) }));
    // The fetch states the very epochs under which the positions were checked.
    const epochOf = this.epochsNow(led);
    const refused = (await this.findDivergingOffsets(led, epochOf)).flatMap((found, index): RawFetch[] => {
      const position = led[index]!;
      if (found instanceof WeirError) return [{ kind: 'error', position, error: found }];
      return found === undefined ? [] : [{ kind: 'out-of-range', position }];
    });
    if (refused.length > 0) return refused;
    const call = { subject: 'a fetch', timeoutMs: limits.maxWaitMs + REQUEST_TIMEOUT_MS };
    const results = await this.callBroker(leader, 'fetch', call, (handle) => {
      const maxVersion = this.maxVersion(handle, FETCH_API);
      if (maxVersion < OLDEST_FETCH_VERSION)
        throw new WeirError('usage', 'kafka_too_old', 'Weir needs Kafka 1.0 or later');
      return handle.send(fetchRequest(led, limits, maxVersion, epochOf));
    });
    for (const { kind, position } of results) if (kind === 'error') this.doubt(position.topic);
    return results;
  }

  joinGroup(group: GroupOptions): GroupMember {
    return new ConsumerGroupMember(group, this.options, async () => {
      const { coordinator } = await this.callAnyBroker({ subject: `group ${group.groupId}` }, ({ broker }) =>
        broker.findGroupCoordinator({ groupId: group.groupId, coordinatorType: 0 }),
      );
      return new BrokerConnection(coordinator, this.options);
    });
  }

  close(): void {
    this.isClosed = true;
    for (const connection of this.connections.values()) connection.close();
  }

  private metadata(topics: readonly string[] | 'all'): Promise<Metadata> {
    return this.callAnyBroker({ subject: 'a metadata request' }, (handle) => this.metadataOf(handle, topics));
  }

  private metadataOf(handle: BrokerHandle, topics: readonly string[] | 'all'): Promise<Metadata> {
    return handle.send(metadataRequest(topics, this.maxVersion(handle, METADATA_API)));
  }

  private maxVersion({ broker }: BrokerHandle, apiKey: number): number {
    if (this.options.withoutTopicIds) return apiKey === FETCH_API ? BY_TOPIC_NAME : 0;
    return broker.versions[apiKey]?.maxVersion ?? 0;
  }

  private async askLeaders(
    partitions: readonly TopicPartition[],
    timestamp: number,
    committed: boolean,
  ): Promise<bigint[]> {
    await this.refreshLeaders(partitions);
    const answers = await this.askEachLeader(partitions, (handle, led) =>
      handle.send(
        listOffsetsRequest(led, { timestamp, committed }, this.maxVersion(handle, LIST_OFFSETS_API), (at) =>
          this.leaderEpochOf(at),
        ),
      ),
    );
    return answers.map((answer) => orThrow(answer)!);
  }

  /** In the order asked. */
  private async askEachLeader<Partition extends TopicPartition, Answer>(
    partitions: readonly Partition[],
    ask: (handle: BrokerHandle, led: Partition[]) => Promise<Answers<Answer>>,
  ): Promise<(Answer | WeirError | undefined)[]> {
    const leaders = partitions.map((partition) => this.leaderOf(partition));
    const answers = new Map<string, Answer | WeirError>();
    const askLeader = async (leader: number | undefined): Promise<void> => {
      const led = partitions.filter((_, index) => leaders[index] === leader);
      const call = { subject: `the offsets of ${led[0]!.topic}` };
      const told =
        leader === undefined
          ? led.map((at) => [partitionName(at), noLeader(at)] as const)
          : await this.callBroker(leader, 'control', call, (handle) => ask(handle, led));
      for (const [name, answer] of told) answers.set(name, answer);
    };
    await Promise.all([...new Set(leaders)].map(askLeader));
    return partitions.map((at) => {
      const answer = answers.get(partitionName(at));
      if (answer instanceof WeirError) this.doubt(at.topic);
      return answer;
    });
  }

  /** Other readers of this client may learn of a new leader at any time. */
  private epochsNow(partitions: readonly TopicPartition[]): EpochOf {
    const epochs = new Map(partitions.map((at) => [partitionName(at), this.leaderEpochOf(at)]));
    return (at) => epochs.get(partitionName(at));
  }

  private async findDivergingOffsets(
    partitions: readonly ReadPartition[],
    epochOf: EpochOf,
  ): Promise<(bigint | WeirError | undefined)[]> {
    const questionOf = (at: ReadPartition): string =>
      `${this.leaders.topic(at.topic)?.id} ${epochOf(at)} ${at.lastRun!.leaderEpoch}`;
    // If the leader's epoch is that of the last records read, its log cannot have diverged.
    const doubtful = partitions.filter((at) => at.lastRun && at.lastRun.leaderEpoch < (epochOf(at) ?? 0));
    const ends = new Map<ReadPartition, EpochEnd | WeirError | undefined>();
    for (const at of doubtful) {
      const known = this.epochEnds.get(partitionName(at));
      if (known?.question === questionOf(at)) ends.set(at, known.end);
    }
    const unknown = doubtful.filter((at) => !ends.has(at));
    const questions = unknown.map(questionOf);
    const answers = await this.askEachLeader(unknown, async (handle, led) =>
      this.maxVersion(handle, EPOCH_END_API) < EPOCH_END_VERSION
        ? new Map<string, EpochEnd>()
        : handle.send(epochEndsRequest(led, epochOf)),
    );
    for (const [index, at] of unknown.entries()) {
      const end = answers[index] ?? { leaderEpoch: -1, endOffset: -1n };
      ends.set(at, end);
      if (!(end instanceof WeirError))
        this.epochEnds.set(partitionName(at), { question: questions[index]!, end });
    }
    return partitions.map((at) => {
      const end = ends.get(at);
      if (end instanceof WeirError) return end;
      // Some services that speak Kafka's protocol keep no history of epochs.
      if (end) return end.endOffset < 0n ? undefined : divergingOffset(at.lastRun!, end);
      if ((at.lastRun?.leaderEpoch ?? 0) <= (epochOf(at) ?? Infinity)) return undefined;
      this.doubt(at.topic);
      return staleLeader(at, epochOf(at)!);
    });
  }

  /** The next look at its leaders goes to another broker, as the last may be behind. */
  private doubt(topic: string): void {
    if (this.stale.size === 0) this.nextBroker++;
    this.stale.add(topic);
  }

  /** Readers may share a client, so a topic that the broker refuses is here only one without leaders. */
  private async refreshLeaders(partitions: readonly TopicPartition[]): Promise<void> {
    const doubtful = partitions.filter((at) => this.stale.has(at.topic) || this.leaderOf(at) === undefined);
    if (doubtful.length > 0) await this.learnLeaders([...new Set(doubtful.map(({ topic }) => topic))]);
  }

  private async learnLeaders(names: readonly string[]): Promise<readonly TopicMetadata[]> {
    const metadata = await this.metadata(names);
    if (!this.leaders.learn(metadata)) this.nextBroker++;
    for (const { name, errorCode } of metadata.topics) {
      this.stale.delete(name);
      if (errorCode !== 0) this.leaders.forget(name);
    }
    return metadata.topics;
  }

  /** Confirms leaders with other brokers, each asked once: a leader cut off from its cluster would report no new records for ever. */
  private async confirmLeaders(names: readonly string[]): Promise<void> {
    const asked = new Set<number>();
    const heard = new Set<string>();
    const ask = async (broker: number): Promise<void> => {
      asked.add(broker);
      const call = { subject: 'a metadata request', timeoutMs: WITNESS_TIMEOUT_MS };
      const metadata = await this.callBroker(broker, 'control', call, (handle) =>
        this.metadataOf(handle, names),
      );
      this.leaders.learn(metadata);
      for (const { name, errorCode } of metadata.topics) if (errorCode === 0) heard.add(`${broker} ${name}`);
    };
    for (;;) {
      const { next, lacking } = this.leaders.witnesses(
        names,
        (name, id) => heard.has(`${id} ${name}`),
        asked,
      );
      if (lacking) {
        this.doubt(lacking.topic);
        const message = `Too few replicas of ${partitionName(lacking)} answer to confirm its leader`;
        throw new WeirError('transient', 'kafka_leader_unconfirmed', message);
      }
      if (next.size === 0) return;
      for (const outcome of await Promise.allSettled([...next].map(ask)))
        if (outcome.status === 'rejected' && !isTransient(outcome.reason)) throw outcome.reason;
    }
  }

  private async callBroker<T>(
    broker: number,
    purpose: Purpose,
    call: CallOptions,
    request: (handle: BrokerHandle) => Promise<T>,
  ): Promise<T> {
    try {
      const address = this.leaders.brokers.get(broker);
      if (!address)
        throw new WeirError('transient', 'kafka_no_leader', `Broker ${broker} has left the cluster`);
      return await this.connectionTo(address, purpose).call(call, request);
    } catch (error) {
      for (const name of this.leaders.topicNames) this.stale.add(name);
      throw error;
    }
  }

  /** Stays with a broker that answers. The configured ones are always tried, as all others may have moved. */
  private async callAnyBroker<T>(
    call: CallOptions,
    request: (handle: BrokerHandle) => Promise<T>,
  ): Promise<T> {
    const addresses = [...this.options.brokers.map(parseAddress), ...this.leaders.brokers.values()];
    const candidates = [
      ...new Map(addresses.map((address) => [`${address.host}:${address.port}`, address])).values(),
    ];
    for (let tried = 1; ; tried++) {
      const index = this.nextBroker % candidates.length;
      try {
        return await this.connectionTo(candidates[index]!, 'control').call(call, request);
      } catch (error) {
        if (!isTransient(error) || error instanceof BrokerError) throw error;
        this.nextBroker = index + 1;
        if (tried >= candidates.length) throw error;
      }
    }
  }

  private connectionTo(address: BrokerAddress, purpose: Purpose): BrokerConnection {
    const key = `${purpose} ${address.host}:${address.port}`;
    const existing = this.connections.get(key);
    if (existing !== undefined && !existing.isClosed) return existing;
    for (const [oldKey, old] of this.connections) if (old.isClosed) this.connections.delete(oldKey);
    const connection = new BrokerConnection(address, this.options);
    if (this.isClosed) connection.close();
    this.connections.set(key, connection);
    return connection;
  }
}

function parseAddress(text: string): BrokerAddress {
  const colon = text.lastIndexOf(':');
  return { host: text.slice(0, colon).replace(/^\[|\]$/g, ''), port: Number(text.slice(colon + 1)) };
}

function orThrow<Answer>(answer: Answer | WeirError): Answer {
  if (answer instanceof WeirError) throw answer;
  return answer;
}

function noLeader(partition: TopicPartition): WeirError {
  return new WeirError('transient', 'kafka_no_leader', `${partitionName(partition)} has no leader`);
}

function staleLeader({ lastRun, ...at }: ReadPartition, leaderEpoch: number): WeirError {
  const message = `Kafka gives ${partitionName(at)} the leader epoch ${leaderEpoch}, but records of epoch ${lastRun!.leaderEpoch} have been read`;
  return new WeirError('transient', 'kafka_stale_leader', message, {
    hint: 'If the cluster was restored from a backup, choose where to go on with weir offsets reset.',
  });
}
