/** A keyed table equals a plain map to which each commit's records are applied one by one. */
import type { PipelineConfig } from '@weir/config';
import type { ProducedRecord } from '../../world/producer.ts';
import { REPLAY } from '../entries.ts';
import type { Model, Rule } from '../model.ts';
import { isBatch, placeOf, recordsPassed, replayedBy } from '../records.ts';
import type { ObservedCommit, TableVersion } from '../table-model.ts';
import { Violation } from '../violation.ts';

/** What the map holds under a key. */
type Entry = ProducedRecord | undefined;
type Write = PipelineConfig['write'];

const CHANGE_COUNTS = ['numTargetRowsInserted', 'numTargetRowsUpdated', 'numDeletes', 'numSkippedSuperseded'];

export class OneRowPerKey implements Rule {
  constructor(private readonly model: Model) {}

  afterCommit(commit: ObservedCommit): void {
    const { table, writer, operation, parameters, before, after } = commit;
    if (table !== this.model.main || writer.config.write.mode === 'append') return;
    const start = this.mapOf(operation === 'RESTORE' ? table.versions[Number(parameters.version)]! : before);
    if (operation === 'DELETE') start.delete(Number(/k = (\d+)/.exec(parameters.predicate!)![1]));
    const changes = this.changesOf(commit);
    const found = this.mapOf(after);
    for (const key of new Set([...start.keys(), ...found.keys(), ...changes.map((change) => change.key)])) {
      let possible = new Set([start.get(key)]);
      for (const change of changes.filter((each) => each.key === key)) {
        const apply = operation === REPLAY ? applyOutOfTurn : applyInTurn;
        possible = new Set([...possible].flatMap((entry) => apply(entry, change, writer.config.write)));
      }
      if (possible.has(found.get(key))) continue;
      const expected = [...possible].map(nameOf).join(' or ');
      throw broken(after, `(${operation}) has ${nameOf(found.get(key))} for key ${key}, not ${expected}`);
    }
    this.checkCounts(commit, changes);
    this.checkChangeData(commit);
    if (Number(commit.metrics.numRecomputes) > 0) this.model.world.count('merge: recomputed');
    if (operation === 'OPTIMIZE' && commit.added.some((key) => after.vectors.has(key)))
      this.model.world.count('OPTIMIZE: carried deletes');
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

  private changesOf(commit: ObservedCommit): ProducedRecord[] {
    const replayed = commit.operation === REPLAY ? replayedBy(commit) : [];
    const records = isBatch(commit)
      ? recordsPassed(commit, this.model.world.producer)
      : replayed.map((name) => this.recordAt(...(name.split('@').map(Number) as [number, number])));
    return records.filter((record) => placeOf(record, commit.writer.config) === 'change');
  }

  private checkCounts({ metrics, after }: ObservedCommit, changes: readonly ProducedRecord[]): void {
    const counted = CHANGE_COUNTS.reduce((sum, name) => sum + Number(metrics[name] ?? 0), 0);
    const least = changes.filter(({ isCompacted }) => !isCompacted).length;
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

function applied(entry: Entry, change: ProducedRecord, { mode, orderBy }: Write): Entry {
  if (mode === 'dedupe') return entry ?? change;
  if (change.kind === 'tombstone') return undefined;
  if (entry && orderBy?.length && entry.rank > change.rank) return entry;
  return change.kind === 'closure' ? undefined : change;
}

/** Kafka's compaction may have removed the record before it was read. */
function applyInTurn(entry: Entry, change: ProducedRecord, write: Write): Entry[] {
  return [applied(entry, change, write), ...(change.isCompacted ? [entry] : [])];
}

/** A tie goes to the later offset, and between partitions to either. */
function applyOutOfTurn(entry: Entry, change: ProducedRecord, write: Write): Entry[] {
  const isTie = entry && write.mode === 'upsert' && (!write.orderBy?.length || entry.rank === change.rank);
  if (!isTie) return [applied(entry, change, write)];
  if (entry.partition !== change.partition) return [entry, change];
  return [entry.offset > change.offset ? entry : change];
}

function nameOf(entry: Entry): string {
  return entry ? `${entry.partition}@${entry.offset}` : 'no row';
}

function broken({ version }: TableVersion, problem: string): Violation {
  return new Violation('one row per key', `version ${version} ${problem}`);
}
