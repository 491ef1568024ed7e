/** A keyed table equals a plain map, of rows and remembered deletes, to which records are applied one by one. */
import type { ProducedRecord } from '../../world/producer.ts';
import { REPLAY } from '../entries.ts';
import {
  applyInTurn,
  applyOutOfTurn,
  type Circumstances,
  type Entry,
  isDelete,
  rowOf,
} from '../key-history.ts';
import type { Model, Rule } from '../model.ts';
import { isBatch, isExpiry, placeOf, recordsPassed, replayedBy } from '../records.ts';
import type { ObservedCommit, TableVersion } from '../table-model.ts';
import { Violation } from '../violation.ts';

/** What a version knows beyond its rows. */
interface Memory {
  /** By key: all that may stand under it. */
  readonly entries: ReadonlyMap<number, ReadonlySet<Entry>>;
  readonly deletes: readonly ProducedRecord[];
  /** By partition. */
  readonly lastRead: ReadonlyMap<number, ProducedRecord>;
  readonly truncateRank: number;
}

const NO_MEMORY: Memory = { entries: new Map(), deletes: [], lastRead: new Map(), truncateRank: -1 };
const CHANGE_COUNTS = ['numTargetRowsInserted', 'numTargetRowsUpdated', 'numDeletes', 'numSkippedSuperseded'];

export class OneRowPerKey implements Rule {
  /** By version. */
  private readonly memories: Memory[] = [];

  constructor(private readonly model: Model) {}

  afterCommit(commit: ObservedCommit): void {
    const { table, writer, operation, parameters, before, after } = commit;
    if (table !== this.model.main || writer.config.write.mode === 'append' || after.rollback) return;
    const start = this.memories[operation === 'RESTORE' ? Number(parameters.version) : before.version];
    const memory = operation === 'DELETE' ? this.afterDelete(commit, start!) : (start ?? NO_MEMORY);
    const read = this.recordsOf(commit);
    const changes = read.filter((record) => placeOf(record, writer.config) === 'change');
    const unapplied = read.find(
      ({ kind, rank, isCompacted }) => kind === 'truncate' && !isCompacted && rank > memory.truncateRank,
    );
    if (unapplied) throw broken(after, `passes the truncate ${nameOf(unapplied)}, and has not applied it`);

    const lastRead = new Map(memory.lastRead);
    const echoes = new Set<ProducedRecord>();
    for (const record of isBatch(commit) ? read : []) {
      if (isEcho(record, lastRead.get(record.partition))) echoes.add(record);
      lastRead.set(record.partition, record);
    }
    const effective = changes.filter((change) => !echoes.has(change));
    const entries = this.entriesAfter(commit, memory, effective);
    const deletes = [...memory.deletes, ...effective.filter((each) => isDelete(each, writer.config.write))];
    this.memories[after.version] = { ...memory, entries, deletes, lastRead };

    if (Number(commit.metrics.numSkippedDeleted) > 0) this.model.world.count('merge: kept a row out');
    this.checkCounts(commit, changes);
    this.checkChangeData(commit);
    if (Number(commit.metrics.numRecomputes) > 0) this.model.world.count('merge: recomputed');
    if (operation === 'OPTIMIZE' && commit.added.some((key) => after.vectors.has(key)))
      this.model.world.count('OPTIMIZE: carried deletes');
  }

  private entriesAfter(commit: ObservedCommit, memory: Memory, changes: ProducedRecord[]): Memory['entries'] {
    const { operation, after } = commit;
    const apply = operation === REPLAY ? applyOutOfTurn : applyInTurn;
    const found = this.mapOf(after);
    const entries = new Map<number, ReadonlySet<Entry>>();
    for (const key of new Set([
      ...memory.entries.keys(),
      ...found.keys(),
      ...changes.map(({ key }) => key),
    ])) {
      const at = this.circumstances(commit, memory, key);
      let possible = [...(memory.entries.get(key) ?? [undefined])];
      for (const change of changes.filter((each) => each.key === key))
        possible = [...new Set(possible.flatMap((entry) => apply(entry, change, at)))];
      entries.set(key, new Set(possible.filter((entry) => rowOf(entry, at.write) === found.get(key))));
      if (entries.get(key)!.size > 0) continue;
      const expected = [...new Set(possible.map((entry) => rowOf(entry, at.write)))].map(nameOf).join(' or ');
      throw broken(after, `(${operation}) has ${nameOf(found.get(key))} for key ${key}, not ${expected}`);
    }
    return entries;
  }

  private circumstances({ writer }: ObservedCommit, memory: Memory, key: number): Circumstances {
    const { scheduler, maxSkewMs, producer } = this.model.world;
    const { write } = writer.config;
    return {
      write,
      isOrdered: write.orderBy.length > 0 || producer.connector !== undefined,
      truncateRank: memory.truncateRank,
      deletes: memory.deletes.filter((each) => each.key === key),
      mayBeForgotten: ({ producedMs }) =>
        scheduler.wallMs + 2 * maxSkewMs - producedMs >= write.rememberDeletesForMs,
    };
  }

  /** An operator's delete of one key, an expiry, whose choice of rows another rule judges, or a truncate. */
  private afterDelete(commit: ObservedCommit, memory: Memory): Memory {
    const { writer, parameters, before, after } = commit;
    const named = /k = (\d+)/.exec(parameters.predicate!)?.[1];
    const isTruncate = named === undefined && !isExpiry(commit);
    const truncateRank = isTruncate ? this.truncateOf(after, memory).rank : memory.truncateRank;
    const kept = this.mapOf(after);
    const keys = isExpiry(commit)
      ? [...this.mapOf(before).keys()].filter((key) => !kept.has(key))
      : [Number(named)];
    const afterwards = (entry: Entry): Entry[] => {
      if (!entry || entry.rank < truncateRank) return [undefined];
      if (!keys.includes(entry.key) || isDelete(entry, writer.config.write)) return [entry];
      // Whether a delete from before the row is remembered depends on where batches ended.
      const earlier = memory.deletes.filter((each) => each.key === entry.key && each.kind === 'closure');
      return [undefined, ...earlier];
    };
    const entries = [...memory.entries].map(
      ([at, all]) => [at, new Set([...all].flatMap(afterwards))] as const,
    );
    return { ...memory, entries: new Map(entries), truncateRank };
  }

  private truncateOf(version: TableVersion, { truncateRank }: Memory): ProducedRecord {
    const { world } = this.model;
    const timeMs = Number(/@(\d+)/.exec(version.mergeState.truncate ?? '')?.[1]) / 1000;
    const truncate = world.producer.records
      .flat()
      .find(
        ({ kind, state, event }) => kind === 'truncate' && state === 'committed' && event!.timeMs === timeMs,
      );
    if (!truncate || truncate.rank <= truncateRank) throw broken(version, 'removes rows for no new truncate');
    world.count('truncate');
    return truncate;
  }

  private mapOf(version: TableVersion): Map<number, ProducedRecord> {
    const map = new Map<number, ProducedRecord>();
    for (const { partition, offset, id } of this.model.main.rowsOf(version)) {
      const record = this.recordAt(partition, offset);
      if (record.id !== id) throw broken(version, `has id ${id} at ${nameOf(record)}`);
      if (map.has(record.key)) throw broken(version, `has two rows for key ${record.key}`);
      map.set(record.key, record);
    }
    return map;
  }

  private recordAt(partition: number, offset: number): ProducedRecord {
    return this.model.world.producer.records[partition]!.find((record) => record.offset === offset)!;
  }

  private recordsOf(commit: ObservedCommit): ProducedRecord[] {
    if (isBatch(commit)) return recordsPassed(commit, this.model.world.producer);
    const replayed = commit.operation === REPLAY ? replayedBy(commit) : [];
    return replayed.map((name) => this.recordAt(...(name.split('@').map(Number) as [number, number])));
  }

  private checkCounts(
    { operation, metrics, after }: ObservedCommit,
    changes: readonly ProducedRecord[],
  ): void {
    const counted = CHANGE_COUNTS.reduce((sum, name) => sum + Number(metrics[name] ?? 0), 0);
    // A replay leaves out the dead letters of deleted keys, and an echo may be counted as a skipped tombstone.
    const sure = changes.filter(
      ({ isCompacted, kind, event }) => !isCompacted && !(event && kind === 'tombstone'),
    );
    const least = operation === REPLAY ? 0 : sure.length;
    if (counted < least || counted > changes.length)
      throw broken(after, `counts ${counted} of its ${changes.length} changes`);
  }

  /** A reader of the feed must arrive at the same rows. */
  private checkChangeData({ table, changeFiles, before, after }: ObservedCommit): void {
    if (changeFiles.length === 0) return;
    this.model.world.count('change data');
    const surplus = new Map<number | undefined, number>();
    const tally = (id: number | undefined, change: number): unknown =>
      surplus.set(id, (surplus.get(id) ?? 0) + change);
    for (const { id } of table.rowsOf(before)) tally(id, 1);
    for (const { id } of table.rowsOf(after)) tally(id, -1);
    for (const { id, changeType } of changeFiles.flatMap((key) => table.recordsIn(key)))
      tally(id, changeType === 'insert' || changeType === 'update_postimage' ? 1 : -1);
    for (const [id, count] of surplus)
      if (count !== 0) throw broken(after, `has wrong change data for id ${id}`);
  }
}

/** A connector's tombstone, read right after its delete event. */
function isEcho({ kind, event, offset }: ProducedRecord, previous: ProducedRecord | undefined): boolean {
  return (
    kind === 'tombstone' && event !== undefined && previous?.offset === offset - 1 && !previous.isCompacted
  );
}

function nameOf(entry: Entry): string {
  return entry ? `${entry.partition}@${entry.offset}` : 'no row';
}

function broken({ version }: TableVersion, problem: string): Violation {
  return new Violation('one row per key', `version ${version} ${problem}`);
}
