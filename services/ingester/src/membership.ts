/** A pipeline's consumer group membership: it assigns our partitions, and gets a copy of the table's offsets. */

import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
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
import type { Outages, Watchdog } from './health.ts';

export interface MembershipParts {
  readonly table: PipelineTable;
  readonly cluster: KafkaCluster;
  readonly outages: Outages;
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
    const { table, cluster, outages, sessionTimeoutMs, onFailure } = parts;
    this.member = cluster.joinGroup({
      groupId: table.config.source!.groupId,
      sessionTimeoutMs,
      onAssignment: (partitions) => this.noteAssignment(partitions),
      onHealthy: () => outages.clear('group'),
      onError: (error) => (isTransient(error) ? outages.report('group', error) : onFailure(error)),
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

/**
 * The same for all instances that feed one table under one name, on any host. The table's id tells apart tables
 * that have the same path on two hosts. A copy keeps that id, so its place counts too: for a folder that is its
 * inode, which is the same through any link or mount. The table must exist.
 */
function tableIdentity({ config, snapshot }: PipelineTable): string {
  const { location } = config.table;
  const folder = isAbsolute(location)
    ? statSync(location, { bigint: true, throwIfNoEntry: false })
    : undefined;
  const parts = [snapshot!.id, folder?.ino ?? location, config.name];
  return createHash('sha256').update(parts.join('\n')).digest('hex').slice(0, 16);
}
