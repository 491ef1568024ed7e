/** A pipeline's dealings with its consumer group: which partitions are ours, and the copy of our offsets. */

import {
  type GroupMember,
  type KafkaCluster,
  partitionName,
  type TopicInfo,
  type TopicPartition,
} from '@weir/kafka';
import { nextOffsetOf } from '@weir/ledger';
import { isTransient } from '@weir/runtime';
import type { PipelineTable } from '@weir/sink';
import { tableIdentity } from './table-identity.ts';
import type { Troubles } from './troubles.ts';
import type { Watchdog } from './watchdog.ts';

export interface MembershipParts {
  readonly table: PipelineTable;
  readonly cluster: KafkaCluster;
  readonly troubles: Troubles;
  readonly watchdog: Watchdog;
  readonly sessionTimeoutMs: number;
  readonly onAssignment: (partitions: readonly TopicPartition[]) => void;
  readonly onFailure: (error: unknown) => void;
}

export class Membership {
  private readonly member: GroupMember;
  private readonly mirrored: Map<string, bigint> = new Map();
  private lastLogged: string | undefined;

  constructor(private readonly parts: MembershipParts) {
    const { table, cluster, troubles, sessionTimeoutMs, onFailure } = parts;
    this.member = cluster.joinGroup({
      groupId: table.config.source!.groupId,
      sessionTimeoutMs,
      onAssignment: (partitions) => this.noteAssignment(partitions),
      onHealthy: () => troubles.clear('group'),
      onError: (error) => (isTransient(error) ? troubles.report('group', error) : onFailure(error)),
    });
  }

  get hasJoined(): boolean {
    return this.lastLogged !== undefined;
  }

  subscribe(topics: readonly TopicInfo[]): void {
    if (topics.length === 0) return;
    if (!this.hasJoined) this.parts.watchdog.expect('group');
    const table = tableIdentity(this.parts.table);
    this.member.subscribe(topics.map((topic) => ({ ...topic, table })));
  }

  /** Copies the table's offsets of these partitions to the group, where they have changed. */
  mirror(partitions: readonly TopicPartition[]): void {
    const { snapshot, config } = this.parts.table;
    const changed = partitions.flatMap(({ topic, partition }) => {
      const nextOffset = nextOffsetOf(snapshot!.txns, config.name, { topic, partition });
      const isNew =
        nextOffset !== undefined && nextOffset !== this.mirrored.get(partitionName({ topic, partition }));
      return isNew ? [{ topic, partition, nextOffset }] : [];
    });
    for (const offset of changed) this.mirrored.set(partitionName(offset), offset.nextOffset);
    if (changed.length > 0) this.member.mirror(changed);
  }

  leave(): Promise<void> {
    return this.member.leave();
  }

  private noteAssignment(partitions: readonly TopicPartition[]): void {
    const names = partitions.map(partitionName).join(' ') || 'none';
    if (names !== this.lastLogged) this.parts.table.logger.info('Assigned partitions', { partitions: names });
    this.lastLogged = names;
    this.mirrored.clear();
    this.parts.watchdog.done('group');
    this.parts.onAssignment(partitions);
  }
}
