/** Every committed record up to the table's offsets is in exactly one place, and nothing else is anywhere. */
import type { ProducedRecord } from '../../world/producer.ts';
import {
  isRecordedAs,
  isSlot,
  nextOffsetAt,
  numberAt,
  partitionEntry,
  REPLAY,
  stagedKey,
} from '../entries.ts';
import { isForeignReplacement } from '../iceberg-model.ts';
import type { Model, Rule } from '../model.ts';
import { REBUILD } from '../rebuilds.ts';
import { isBatch, isExpiry, type Place, placeOf, recordsPassed } from '../records.ts';
import type { ObservedCommit, StoredRecord, TableVersion } from '../table-model.ts';
import { Violation } from '../violation.ts';

export class ExactlyOnce implements Rule {
  /** How often the table's batches have covered each record. A restore takes these back too. */
  private readings: Map<ProducedRecord, number> = new Map();
  private readonly readByVersion: (readonly ProducedRecord[] | TableVersion)[] = [];

  constructor(private readonly model: Model) {}

  afterCommit(commit: ObservedCommit): void {
    if (commit.table !== this.model.main) return;
    const { operation, before, after } = commit;
    if (isBatch(commit) && before.rollback === 'open')
      throw broken(after, 'goes on from offsets whose rows another engine has taken back');
    const moved = this.partitions().filter(
      (each) => nextOffsetAt(before, each) !== nextOffsetAt(after, each),
    );
    for (const partition of isBatch(commit) ? moved : []) this.checkMove(commit, partition);
    const read = isBatch(commit) ? recordsPassed(commit, this.model.world.producer) : [];
    if (operation === 'RESTORE') this.checkRestore(commit);
    else {
      const isJudgedElsewhere =
        operation === REPLAY || operation === REBUILD || isExpiry(commit) || isForeignReplacement(commit);
      if (!isJudgedElsewhere) this.checkPlaces(commit, read);
      this.readByVersion[after.version] = read;
      for (const record of read) this.readings.set(record, (this.readings.get(record) ?? 0) + 1);
    }
    for (const partition of operation === 'RESTORE' ? this.partitions() : moved) {
      this.checkStart(commit, partition);
      this.checkReadings(after, partition);
    }
  }

  awaited(): string | undefined {
    const { producer } = this.model.world;
    for (const partition of this.partitions()) {
      const next = nextOffsetAt(this.model.main.newest, partition);
      const end = Number(producer.log(partition).offset('high-watermark'));
      if (next !== end) return `partition ${partition} is at ${next} of ${end}`;
    }
    return undefined;
  }

  private partitions(): number[] {
    return [...this.model.world.producer.records.keys()];
  }

  private checkMove({ before, after }: ObservedCommit, partition: number): void {
    const [from, to] = [nextOffsetAt(before, partition), nextOffsetAt(after, partition)!];
    const stableEnd = this.model.world.producer.log(partition).offset('last-stable');
    if (from === undefined || to < from || to > stableEnd) {
      throw broken(after, `moves partition ${partition} from ${from} to ${to}, with Kafka at ${stableEnd}`);
    }
  }

  /** The commit's net effect on rows and dead letters must be just the records that its offsets pass. */
  private checkPlaces(commit: ObservedCommit, read: readonly ProducedRecord[]): void {
    const { table, before, after, writer, metrics } = commit;
    const surplus = new Map<string, number>();
    const tally = (place: Place, record: StoredRecord, change: number): void => {
      const name = `${place} ${record.partition}@${record.offset}${place === 'row' ? ` (id ${record.id})` : ''}`;
      surplus.set(name, (surplus.get(name) ?? 0) + change);
    };
    const tallyFiles = (place: Place, keys: readonly string[], change: number): void => {
      // The rows of a keyed table have a rule of their own.
      if (place === 'row' && writer.config.write.mode !== 'append') return;
      for (const key of keys) for (const record of table.recordsIn(key)) tally(place, record, change);
    };
    const slots = [...commit.txns.keys()].filter(isSlot);
    tallyFiles(
      'row',
      commit.added.filter((key) => !before.files.has(key)),
      1,
    );
    tallyFiles(
      'row',
      commit.removed.filter((key) => before.files.has(key) && !after.files.has(key)),
      -1,
    );
    tallyFiles(
      'dead letter',
      slots.map((slot) => stagedKey(after, slot)),
      1,
    );

    const stored = new Set([...surplus.keys()].map((name) => /\d+@\d+/.exec(name)![0]));
    for (const record of read) {
      const place = placeOf(record, writer.config);
      const wasNeverSeen = record.isCompacted && !stored.has(`${record.partition}@${record.offset}`);
      if ((place === 'row' || place === 'dead letter') && !wasNeverSeen) tally(place, record, -1);
    }
    for (const [name, count] of surplus) {
      if (count !== 0)
        throw broken(after, `(${commit.operation}) ${count < 0 ? 'loses' : 'has an extra'} ${name}`);
    }

    const counted = { filtered: metrics.numSkippedByFilter, tombstone: metrics.numSkippedTombstones };
    for (const [place, text = '0'] of Object.entries(counted)) {
      const skipped = read.filter((record) => placeOf(record, writer.config) === place);
      const least = skipped.filter((record) => !record.isCompacted).length;
      const echoes = read.filter(({ kind, event }) => kind === place && event).length;
      if (Number(text) < least || Number(text) > skipped.length + echoes) {
        throw broken(after, `counts ${text} records as ${place}, not ${skipped.length}`);
      }
    }
  }

  private checkRestore({ table, parameters, after }: ObservedCommit): void {
    const target = table.versions[Number(parameters.version)]!;
    const [restored, found] = [target, after].map((each) =>
      table
        .rowsOf(each)
        .map(({ id }) => id)
        .sort(),
    );
    if (String(restored) !== String(found))
      throw broken(after, `does not have the rows of version ${target.version}, which it restores`);
    if (String(target.mergeState.files) !== String(after.mergeState.files))
      throw broken(after, `does not have the merge state of version ${target.version}, which it restores`);
    this.readByVersion[after.version] = target;
    this.readings = new Map();
    for (let version = target.version; version >= 0; ) {
      const step = this.readByVersion[version] ?? [];
      if ('version' in step) {
        version = step.version;
        continue;
      }
      for (const record of step) this.readings.set(record, (this.readings.get(record) ?? 0) + 1);
      version--;
    }
  }

  /** `startFrom` is decided once, for the partitions that exist then. Later ones are read whole. */
  private checkStart({ writer, before, after }: ObservedCommit, partition: number): void {
    if (nextOffsetAt(before, partition) !== undefined) return;
    const start = numberAt(after, partitionEntry(partition, 'start')) ?? 0;
    const query = writer.config.source!.startFrom === 'latest' ? 'last-stable' : 'earliest';
    const latest = before.txns.size === 0 ? this.model.world.producer.log(partition).offset(query) : 0;
    if (start > latest) throw broken(after, `starts partition ${partition} at ${start}`);
  }

  /** Once below the offset and never beyond it, unless the log says that an operator chose otherwise. */
  private checkReadings(version: TableVersion, partition: number): void {
    const start = numberAt(version, partitionEntry(partition, 'start')) ?? 0;
    const next = nextOffsetAt(version, partition) ?? 0;
    for (const record of this.model.world.producer.records[partition]!) {
      if (record.state !== 'committed') continue;
      const readings = this.readings.get(record) ?? 0;
      const expected = start <= record.offset && record.offset < next ? 1 : 0;
      if (readings === expected || isRecordedAs(readings < expected ? 'skip' : 'repeat', version, record))
        continue;
      const message = `has read ${partition}@${record.offset} ${readings} times, is at ${next}, and records no reason`;
      throw broken(version, message);
    }
  }
}

function broken({ version }: TableVersion, problem: string): Violation {
  return new Violation('exactly once', `version ${version} ${problem}`);
}
