/** Membership of a consumer group, in a loop and on a connection of its own, so that it never waits for a flush. */
import { isDeepStrictEqual } from 'node:util';
import { backoffMs, type Clock, isTransient, type Random, type RetryPolicy, Wakeup } from '@weir/runtime';
import {
  type GroupMember,
  type GroupOffset,
  type GroupOptions,
  partitionName,
  partitionsByTopic,
  type SubscribedTopic,
} from '../cluster.ts';
import { type BrokerConnection, REQUEST_TIMEOUT_MS } from './broker-connection.ts';
import {
  BrokerError,
  ILLEGAL_GENERATION,
  REBALANCE_IN_PROGRESS,
  UNKNOWN_MEMBER,
  UNKNOWN_TOPIC,
} from './client-errors.ts';
import { decodeAssignment, encodeAssignments, protocolsFor } from './group-protocol.ts';
import type { KafkajsBroker } from './kafkajs-internals.ts';
import { type OffsetCommit, OffsetMirror } from './offset-mirror.ts';

const RECONNECT: RetryPolicy = { retries: Infinity, minWaitMs: 100, maxWaitMs: 3000 };
const MAX_HEARTBEAT_INTERVAL_MS = 2000;
const LEAVE_TIMEOUT_MS = 2000;

export class ConsumerGroupMember implements GroupMember {
  private readonly wakeup: Wakeup;
  private readonly leaving: AbortController = new AbortController();
  private readonly offsets: OffsetMirror = new OffsetMirror();
  private running: Promise<void> | undefined;
  private coordinator: BrokerConnection | undefined;
  private subscription: readonly SubscribedTopic[] | undefined;
  private memberId = '';
  /** The current generation and the subscription that it was joined with; undefined when a join is due. */
  private joined:
    | { readonly generation: number; readonly subscription: readonly SubscribedTopic[] }
    | undefined;
  /** Until the first join there is no session to lapse. */
  private lastHeardMs = Infinity;

  constructor(
    private readonly group: GroupOptions,
    private readonly env: { readonly clock: Clock; readonly random: Random },
    private readonly findCoordinator: () => Promise<BrokerConnection>,
  ) {
    this.wakeup = new Wakeup(env.clock);
  }

  subscribe(topics: readonly SubscribedTopic[]): void {
    if (this.subscription && isDeepStrictEqual(protocolsFor(topics), protocolsFor(this.subscription))) return;
    this.subscription = topics;
    this.wakeup.notify();
    this.running ??= this.run();
  }

  mirror(offsets: readonly GroupOffset[]): void {
    this.offsets.note(offsets);
    this.wakeup.notify();
  }

  async leave(): Promise<void> {
    this.leaving.abort();
    this.wakeup.notify();
    const left = new AbortController();
    await Promise.race([this.running, this.env.clock.sleep(LEAVE_TIMEOUT_MS, left.signal)]);
    left.abort();
    this.coordinator?.close();
  }

  private async run(): Promise<void> {
    const heartbeatIntervalMs = Math.min(MAX_HEARTBEAT_INTERVAL_MS, this.group.sessionTimeoutMs / 4);
    for (let failures = 0; !this.leaving.signal.aborted; ) {
      try {
        if (this.coordinator === undefined || this.coordinator.isClosed)
          this.coordinator = await this.findCoordinator();
        if (this.joined && this.joined.subscription === this.subscription)
          await this.heartbeat(this.joined.generation);
        else await this.join();
        this.lastHeardMs = this.env.clock.nowMs();
        await this.commitOffsets();
        failures = 0;
        this.group.onHealthy();
        await this.wakeup.wait(heartbeatIntervalMs);
      } catch (error) {
        if (this.needsOnlyRejoin(error) || this.leaving.signal.aborted) continue;
        this.group.onError(error);
        if (!isTransient(error)) break;
        this.coordinator?.close();
        if (this.env.clock.nowMs() - this.lastHeardMs > this.group.sessionTimeoutMs) this.giveUpPartitions();
        await this.env.clock.sleep(backoffMs(RECONNECT, failures++, this.env.random), this.leaving.signal);
      }
    }
    await this.sayGoodbye();
  }

  private needsOnlyRejoin(error: unknown): boolean {
    const code = error instanceof BrokerError ? error.errorCode : undefined;
    if (code === UNKNOWN_MEMBER) {
      this.memberId = '';
      this.giveUpPartitions();
    } else if (code === REBALANCE_IN_PROGRESS || code === ILLEGAL_GENERATION) {
      this.joined = undefined;
    } else {
      return false;
    }
    return true;
  }

  private giveUpPartitions(): void {
    this.joined = undefined;
    this.group.onAssignment([]);
  }

  private async join(): Promise<void> {
    const { groupId, sessionTimeoutMs } = this.group;
    const subscription = this.subscription!;
    // The broker holds these answers until the slowest member has joined or timed out.
    const timeoutMs = sessionTimeoutMs + REQUEST_TIMEOUT_MS;
    const groupProtocols = protocolsFor(subscription);
    const timeouts = { sessionTimeout: sessionTimeoutMs, rebalanceTimeout: sessionTimeoutMs };
    const { memberId, generationId, members } = await this.call(timeoutMs, (broker) =>
      broker.joinGroup({ groupId, memberId: this.memberId, groupProtocols, ...timeouts }),
    );
    this.memberId = memberId;
    const groupAssignment = encodeAssignments(members);
    const { memberAssignment } = await this.call(timeoutMs, (broker) =>
      broker.syncGroup({ groupId, memberId, generationId, groupAssignment }),
    );
    this.joined = { generation: generationId, subscription };
    const assignment = decodeAssignment(memberAssignment);
    this.offsets.assign(assignment, subscription);
    this.group.onAssignment(assignment.partitions);
  }

  private async heartbeat(groupGenerationId: number): Promise<void> {
    const { groupId, sessionTimeoutMs } = this.group;
    await this.call(Math.min(sessionTimeoutMs, REQUEST_TIMEOUT_MS), (broker) =>
      broker.heartbeat({ groupId, memberId: this.memberId, groupGenerationId }),
    );
  }

  private async commitOffsets(): Promise<void> {
    if (this.joined === undefined) return;
    const { generation } = this.joined;
    await this.offsets.send(
      (offsets) => this.fetchMetadata(offsets),
      (offsets) => this.commit(generation, offsets),
    );
  }

  private async fetchMetadata(offsets: readonly GroupOffset[]): Promise<Map<string, string>> {
    const topics = partitionsByTopic(offsets, ({ partition }) => ({ partition }));
    const answer = await this.call(REQUEST_TIMEOUT_MS, (broker) =>
      broker.offsetFetch({ groupId: this.group.groupId, topics }),
    );
    return new Map(
      answer.responses.flatMap(({ topic, partitions }) =>
        partitions.map(({ partition, metadata }) => [partitionName({ topic, partition }), metadata ?? '']),
      ),
    );
  }

  private async commit(groupGenerationId: number, offsets: readonly OffsetCommit[]): Promise<void> {
    const topics = partitionsByTopic(offsets, ({ partition, nextOffset, metadata }) => ({
      partition,
      offset: String(nextOffset),
      metadata,
    }));
    const request = { groupId: this.group.groupId, memberId: this.memberId, groupGenerationId, topics };
    try {
      await this.call(REQUEST_TIMEOUT_MS, (broker) => broker.offsetCommit(request));
    } catch (error) {
      // Any other failure is for the loop to mend, and the offsets go out after it has.
      if (!(error instanceof BrokerError && error.errorCode === UNKNOWN_TOPIC)) throw error;
    }
  }

  /** Best effort: without it the others wait out the session timeout, and lag tools trail by a batch. */
  private async sayGoodbye(): Promise<void> {
    if (this.memberId === '' || this.coordinator === undefined) return;
    const { groupId } = this.group;
    await this.commitOffsets().catch(() => {});
    await this.call(LEAVE_TIMEOUT_MS, (broker) =>
      broker.leaveGroup({ groupId, memberId: this.memberId }),
    ).catch(() => {});
  }

  private call<T>(timeoutMs: number, request: (broker: KafkajsBroker) => Promise<T>): Promise<T> {
    return this.coordinator!.call({ subject: `group ${this.group.groupId}`, timeoutMs }, ({ broker }) =>
      request(broker),
    );
  }
}
