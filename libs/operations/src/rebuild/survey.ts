/** Where the records of a span of Kafka time stand in one version of a table, and those records as Kafka has them. */
import { type Rows, valueAt } from '@weir/columns';
import { readsTopic } from '@weir/config';
import {
  ABSENT,
  type KafkaCluster,
  type OffsetQuery,
  type OffsetSpan,
  offsetOf,
  type RecordCursor,
  type RecordSlice,
  readRecords,
  readSpan,
  type TopicPartition,
} from '@weir/kafka';
import {
  assertLogsContinue,
  correctionCount,
  epochEntry,
  formerNames,
  isTopicReplaced,
  operatorRanges,
  partitionEntry,
  type RegisteredPartition,
  registeredPartitions,
} from '@weir/ledger';
import { RowCondition, type RowTest, rowTest } from '@weir/maintenance';
import { findColumn } from '@weir/merge';
import { type ForEachRecord, filterProbe, itemProbe, type Selection } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import { type PipelineTable, rowsWhere, type TableState, withSchemas } from '@weir/sink';
import { type DataFile, type Definition, type Retry, readFileRows, type Snapshot } from '@weir/table';
import { assertNotAborted } from '../system.ts';
import { OffsetSet } from '../verify/offset-set.ts';
import { within } from '../verify/partition-audit.ts';
import { itemColumnsOf, Placements, POSITION_COLUMNS } from '../verify/placed-offsets.ts';

const COLUMNS = [...POSITION_COLUMNS, '_kafka_timestamp'];
const MAX_BATCH_RECORDS = 100_000;

export interface Range {
  readonly cluster: KafkaCluster;
  /** Wraps each request to Kafka. */
  readonly retry: Retry;
  readonly fromMs: number;
  /** The first time that is left out. */
  readonly toMs: number;
  readonly addsMissing: boolean;
  readonly maxBatchBytes: number;
  readonly signal: AbortSignal | undefined;
}

/** Where a record is. One that is `missing` may also have been filtered, or have given way to another of its key. */
export type Place = 'row' | 'dead letter' | 'missing';

/** Some records of one partition. The slices hold others too. */
export interface Batch {
  readonly at: TopicPartition;
  readonly slices: readonly RecordSlice[];
  readonly offsets: ReadonlySet<bigint>;
}

/** Records of the range that no rebuild may touch. */
export interface Unread {
  /** They have a row or a dead letter, and Kafka no longer has them. */
  notInKafka: number;
  /** Their offsets were read twice, or used for two records, so a row cannot be matched with its record. */
  repeated: number;
  /** Another writer stored them: they precede the pipeline's start, or it has skipped their offsets. */
  otherWriter: number;
}

export function recordsOf(
  { slices, offsets }: Batch,
  selectionAt?: (offset: bigint) => Selection | undefined,
): ForEachRecord {
  return (visit) => {
    for (const slice of slices)
      readRecords(
        slice,
        (record) =>
          void (
            offsets.has(offsetOf(record)) &&
            visit(slice, selectionAt ? { ...record, selection: selectionAt(offsetOf(record)) } : record)
          ),
      );
  };
}

export class Survey {
  /** Counted as `batches` reads. */
  readonly unread: Unread = { notInKafka: 0, repeated: 0, otherWriter: 0 };
  /** Those that the filter keeps. */
  missing = 0;
  /** Of the range. */
  readonly rows: Placements = new Placements();
  readonly letters: Placements = new Placements();
  /** Whatever their times. */
  readonly allLetters: Placements = new Placements();
  readonly partitions: readonly RegisteredPartition[];
  /** Rows from other times. Only a missing record that is to be added needs to know of them. */
  private readonly otherRows: Placements = new Placements();
  private readonly readable: RegisteredPartition[] = [];

  private constructor(
    readonly table: PipelineTable,
    readonly state: TableState,
    readonly range: Range,
  ) {
    const { name, source } = table.config;
    const registered = registeredPartitions(state.snapshot.txns, name);
    this.partitions = registered.filter(({ topic }) => readsTopic(source!, topic));
  }

  /** Undefined if a correction came between the reads of the two tables. */
  static async take(table: PipelineTable, range: Range): Promise<Survey | undefined> {
    await table.refresh();
    const survey = new Survey(table, await table.state(), range);
    const { snapshot } = survey.state;
    survey.assertRowsCanBeTold(snapshot);
    // From here on the dead-letter table has all that this version has committed.
    await table.outbox.publish();
    const published = await table.deadLetters.load();
    if (correctionCount(published?.txns) !== correctionCount(snapshot.txns)) return undefined;
    await survey.place(published);
    const hasItems = survey.partitions.some((at) =>
      [survey.rows, survey.letters].some((each) => !each.of(at).items.isEmpty),
    );
    if (survey.state.plan.write && (hasItems || survey.state.plan.reshaping?.splitBy)) {
      const message = 'A keyed table cannot be rebuilt where source.explode or a transform makes its rows';
      throw new WeirError('stop', 'cannot_rebuild', message, {
        hint: 'weir table restore takes the table back, and ingesters then fill it again.',
      });
    }
    return survey;
  }

  /** Whether each record still has the place that it had, unless a delete or a newer record has taken its row. */
  holdsIn(snapshot: Snapshot): boolean {
    const epoch = epochEntry(this.table.config.name);
    this.assertRowsCanBeTold(snapshot);
    return snapshot.txns.get(epoch) === this.state.snapshot.txns.get(epoch);
  }

  placeOf(at: TopicPartition, offset: bigint): Place {
    if (this.rows.of(at).once.has(offset)) return 'row';
    return this.letters.of(at).once.has(offset) ? 'dead letter' : 'missing';
  }

  /** An item with neither a row nor a dead letter may have been erased on purpose, as a record may. */
  selectionAt(at: TopicPartition, offset: bigint): Selection | undefined {
    const placed = [this.rows, this.letters].map((each) => each.of(at).items);
    if (this.range.addsMissing || !placed.some((items) => items.hasAny(offset))) return undefined;
    return { has: (item) => placed.some((items) => items.has(offset, item)) };
  }

  /** Picks the rows of the range that have these positions. */
  rowTest(definition: Definition, positions: Placements): RowTest {
    const times = this.timesIn(definition);
    const test = rowTest(definition, COLUMNS, ([topic, partition, offset, micros]) => {
      if (topic === null || partition === null || offset === null || !this.isInRange(micros)) return false;
      return positions
        .of({ topic: String(topic), partition: Number(partition) })
        .once.has(BigInt(offset as bigint));
    });
    return { ...test, coverageOf: (file) => (times.coverageOf(file) === 'none' ? 'none' : 'some') };
  }

  /** The positions of the range's rows in a later version. */
  async rowsIn(snapshot: Snapshot): Promise<Placements> {
    const placements = new Placements();
    const times = this.timesIn(snapshot);
    for await (const rows of this.scan(
      this.table.main,
      snapshot,
      (file) => times.coverageOf(file) !== 'none',
    ))
      this.sort(rows, placements);
    return placements;
  }

  /** The range's records that are in one of these places, partition by partition and in order. */
  async *batches(places: readonly Place[]): AsyncGenerator<Batch> {
    const { maxBatchBytes } = this.range;
    for (const at of this.partitions) {
      const seen = new OffsetSet();
      let [slices, offsets, bytes] = [[] as RecordSlice[], new Set<bigint>(), 0];
      const cut = (): Batch => {
        const batch = { at, slices, offsets };
        [slices, offsets, bytes] = [[], new Set(), 0];
        return batch;
      };
      for await (const slice of this.read(at, await this.endOf(at))) {
        for (const [offset, size] of await this.pick(slice, places, seen)) {
          if (slices.at(-1) !== slice) slices.push(slice);
          offsets.add(offset);
          bytes += size;
          if (bytes >= maxBatchBytes || offsets.size >= MAX_BATCH_RECORDS) yield cut();
        }
        // A few wanted records can keep many slices in memory.
        if (slices.reduce((sum, { batches }) => sum + batches.length, 0) >= maxBatchBytes) yield cut();
      }
      if (offsets.size > 0) yield cut();
      this.countUnseen(at, seen);
    }
  }

  /** From the range's first record up to an offset, by default the table's. Skipped offsets may be unreadable. */
  async *read(at: RegisteredPartition, endOffset: bigint = at.nextOffset): AsyncGenerator<RecordSlice> {
    const { cluster, retry, fromMs, signal } = this.range;
    const { txns } = this.state.snapshot;
    const [topic] = await retry(() => cluster.describeTopics([at.topic]));
    if (!topic || at.partition >= topic.partitionCount || isTopicReplaced(txns, at.pipeline, topic)) return;
    this.readable.push(at);
    await this.assertLogsContinue([at]);
    const start = txns.get(partitionEntry(at.pipeline, at, 'start')) ?? 0n;
    const first = await this.offsetOf(at, { timeMs: fromMs });
    let offset = first > start ? first : start;
    const skips = this.operatorRanges(at, 'skip').sort((a, b) => Number(a.firstOffset - b.firstOffset));
    for (const { firstOffset, lastOffset } of [...skips, { firstOffset: endOffset, lastOffset: endOffset }]) {
      const from = { topic: at.topic, partition: at.partition, topicId: topic.id, offset };
      for await (const slice of readSpan(
        cluster,
        from,
        firstOffset < endOffset ? firstOffset : endOffset,
        retry,
      )) {
        assertNotAborted(signal);
        yield slice;
      }
      if (lastOffset >= offset) offset = lastOffset + 1n;
    }
  }

  /** After an unclean election, what was read under an offset may not be the record that the table has there. */
  async assertLogsContinue(partitions: readonly RegisteredPartition[] = this.readable): Promise<void> {
    const { cluster, retry } = this.range;
    await retry(() =>
      assertLogsContinue(cluster, this.state.snapshot.txns, this.table.config.name, partitions),
    );
    for (const at of partitions) {
      if ((await this.offsetOf(at, 'high-watermark')) >= at.nextOffset) continue;
      const message = `Kafka's log of ${at.topic}-${at.partition} ends before the table's offset ${at.nextOffset}`;
      throw new WeirError('stop', 'kafka_log_truncated', message, { hint: 'weir status names the way out.' });
    }
  }

  private assertRowsCanBeTold({ fields, txns }: Snapshot): void {
    const { name, table } = this.table.config;
    const refuse = (why: string): WeirError =>
      new WeirError(
        'stop',
        'cannot_rebuild',
        `Cannot tell which rows of ${table.location} to replace: ${why}`,
        {
          hint: 'weir table restore takes the table back, and ingesters then fill it again.',
        },
      );
    const lacking = COLUMNS.filter((column) => !findColumn(fields, column));
    if (lacking.length > 0) throw refuse(`it has no column ${lacking.join(', ')}`);
    const own = [name, ...formerNames(txns, name)];
    const rival = registeredPartitions(txns).find(
      ({ pipeline, topic }) => !own.includes(pipeline) && this.partitions.some((at) => at.topic === topic),
    );
    if (rival) throw refuse(`pipeline ${rival.pipeline} has also written topic ${rival.topic} there`);
  }

  private async place(published: Snapshot | undefined): Promise<void> {
    const { snapshot } = this.state;
    const times = this.timesIn(snapshot);
    const isWanted = (file: DataFile): boolean => this.range.addsMissing || times.coverageOf(file) !== 'none';
    for await (const rows of this.scan(this.table.main, snapshot, isWanted))
      this.sort(rows, this.rows, this.range.addsMissing ? this.otherRows : undefined);
    if (!published) return;
    for await (const rows of this.scan(this.table.deadLetters, published, () => true)) {
      this.sort(rows, this.letters);
      this.allLetters.add(rows, () => true);
    }
  }

  private async *scan(
    { reader }: PipelineTable['main'],
    snapshot: Snapshot,
    isWanted: (file: DataFile) => boolean,
  ): AsyncGenerator<Rows> {
    for await (const file of snapshot.liveFiles()) {
      assertNotAborted(this.range.signal);
      if (isWanted(file))
        yield* readFileRows(reader, snapshot, file, [...COLUMNS, ...itemColumnsOf(snapshot)]);
    }
  }

  private sort(rows: Rows, inRange: Placements, others?: Placements): void {
    const isInRange = (row: number): boolean => this.isInRange(valueAt(rows.columns[3]!, row));
    inRange.add(rowsWhere(rows, isInRange), () => true);
    others?.add(
      rowsWhere(rows, (row) => !isInRange(row)),
      () => true,
    );
  }

  private isInRange(micros: unknown): boolean {
    return typeof micros === 'bigint' && this.holdsTime(Number(micros / 1000n));
  }

  holdsTime(timeMs: number): boolean {
    return this.range.fromMs <= timeMs && timeMs < this.range.toMs;
  }

  private timesIn(definition: Definition): RowCondition {
    const [from, to] = [this.range.fromMs, this.range.toMs].map((ms) => new Date(ms).toISOString());
    const where = `_kafka_timestamp >= TIMESTAMP '${from}' AND _kafka_timestamp < TIMESTAMP '${to}'`;
    return new RowCondition({ where }, definition);
  }

  /** Producers choose the times, so a record of the range may lie anywhere after the first. The table shows how far. */
  private async endOf(at: RegisteredPartition): Promise<bigint> {
    if (this.range.addsMissing) return at.nextOffset;
    const ends = [this.rows, this.letters].map((placed) => (placed.of(at).once.span?.lastOffset ?? -1n) + 1n);
    const [topic] = await this.range.retry(() => this.range.cluster.describeTopics([at.topic]));
    if (topic && at.partition < topic.partitionCount)
      ends.push(await this.offsetOf(at, { timeMs: this.range.toMs }));
    const end = ends.reduce((a, b) => (a > b ? a : b));
    return end < at.nextOffset ? end : at.nextOffset;
  }

  private async offsetOf(at: TopicPartition, query: OffsetQuery): Promise<bigint> {
    return (await this.range.retry(() => this.range.cluster.listOffsets([at], query)))[0]!;
  }

  private operatorRanges(at: TopicPartition, decision: 'skip' | 'repeat'): OffsetSpan[] {
    return operatorRanges(this.state.snapshot.txns, this.table.config.name, at, decision);
  }

  /** The sizes of the wanted records, by their offsets. */
  private async pick(
    slice: RecordSlice,
    places: readonly Place[],
    seen: OffsetSet,
  ): Promise<Map<bigint, number>> {
    const { plan } = this.state;
    const repeats = this.operatorRanges(slice, 'repeat');
    const others = [this.otherRows, this.allLetters].map((placed) => placed.of(slice).once);
    const picked = new Map<bigint, number>();
    const missing = new Set<bigint>();
    readRecords(slice, (record) => {
      if (!this.holdsTime(record.timestampMs)) return;
      const offset = offsetOf(record);
      const place = this.placeOf(slice, offset);
      const isTombstone = record.valueStart === ABSENT;
      seen.add(offset);
      if (within(repeats, offset) || (place === 'missing' && others.some((each) => each.has(offset)))) {
        this.unread.repeated++;
        return;
      }
      if (place === 'missing' && !isTombstone) missing.add(offset);
      if (place === 'missing' && isTombstone && plan.write?.mode !== 'upsert') return;
      if (places.includes(place)) picked.set(offset, sizeOf(record));
    });
    if (plan.reshaping?.splitBy) await this.countMissingItems(slice, picked.keys());
    if (missing.size === 0) return picked;
    const filtered = await withSchemas(this.table, plan, ({ schemas }) =>
      filterProbe(plan)(slice, missing, schemas),
    );
    for (const offset of filtered) picked.delete(offset);
    this.missing += missing.size - filtered.size;
    return picked;
  }

  private async countMissingItems(slice: RecordSlice, picked: Iterable<bigint>): Promise<void> {
    const { plan } = this.state;
    const offsets = new Set([...picked].filter((offset) => this.selectionAt(slice, offset)));
    const wanted = await withSchemas(this.table, plan, ({ schemas }) =>
      itemProbe(plan)(slice, offsets, schemas),
    );
    for (const [offset, items] of wanted) {
      const selection = this.selectionAt(slice, offset)!;
      this.missing += items.filter((item) => item !== undefined && !selection.has(item)).length;
    }
  }

  private countUnseen(at: RegisteredPartition, seen: OffsetSet): void {
    const repeats = this.operatorRanges(at, 'repeat');
    const skips = this.operatorRanges(at, 'skip');
    const start = this.state.snapshot.txns.get(partitionEntry(at.pipeline, at, 'start')) ?? 0n;
    for (const placed of [this.rows, this.letters]) {
      for (const offset of placed.of(at).once) {
        if (!seen.add(offset)) continue;
        if (within(repeats, offset)) this.unread.repeated++;
        else if (offset < start || within(skips, offset)) this.unread.otherWriter++;
        else if (offset < at.nextOffset) this.unread.notInKafka++;
      }
    }
  }
}

function sizeOf({ keyStart, keyEnd, valueStart, valueEnd, headersStart, headersEnd }: RecordCursor): number {
  return keyEnd - keyStart + (valueEnd - valueStart) + (headersEnd - headersStart);
}
