/**
 * Shapes records again, and puts the outcome in place of their rows and dead letters:
 *
 * 1. New rows are uploaded and new dead letters staged, batch by batch. They count for nothing yet.
 * 2. One commit adds those rows, removes the records' present ones, and names the correction of the dead letters.
 *    It expects the pipeline's epoch and the correction number that the survey saw, so no reset, restore, replay or
 *    other rebuild has given a record another place.
 * 3. A row may still have gone meanwhile, to a delete or to a newer record of its key. Each attempt at the commit
 *    looks for such rows, and leaves out their replacements.
 */
import { formatFieldPath, valueAt } from '@weir/columns';
import { partitionName, type TopicPartition } from '@weir/kafka';
import {
  CORRECTION_SLOT,
  type CorrectionId,
  claimCorrection,
  correctionCount,
  correctionKey,
  emptyLedgerChange,
  epochEntry,
  type LedgerChange,
  noteOfRanges,
  noteReplayShaping,
  type OffsetRange,
  rescuedValues,
  trackDeadLetterRun,
} from '@weir/ledger';
import { Deletion, RowFinder } from '@weir/maintenance';
import { readParquet, sourceOfBytes } from '@weir/parquet';
import {
  DEAD_LETTER_FIELDS,
  type EncodedRecords,
  encodeRecords,
  type RowPlan,
  shapingHash,
  withColumns,
} from '@weir/rows';
import { WeirError } from '@weir/runtime';
import {
  type CopiedFile,
  commitRecords,
  type LetterSpans,
  type PipelineTable,
  type Replacement,
  stageCorrection,
  type UploadedRecords,
  uploadRecords,
  wideningsFor,
  withoutBytes,
  withSchemas,
} from '@weir/sink';
import {
  assertRowsCanBeRemoved,
  type DataFile,
  type Definition,
  generationOf,
  type Removal,
  RowEdit,
  RowRemover,
  type Snapshot,
} from '@weir/table';
import { correctionAfter } from '../attempts.ts';
import { noteFilterInForce } from '../dead-letters/recover-batch.ts';
import { Placements } from '../verify/placed-offsets.ts';
import { keepingTheirRows } from './keyed.ts';
import type { RebuildCounts } from './report.ts';
import { type Batch, recordsOf, type Survey } from './survey.ts';

/** Each follows a commit that changed one of the range's files. */
const MAX_ATTEMPTS = 50;

/** A row that went meanwhile must not come back as a dead letter, and those are staged already. Nor may one item of several. */
class RejectedRowGone extends Error {}

export class Swap {
  private readonly table: PipelineTable;
  private readonly id: CorrectionId;
  private readonly deletion: Deletion;
  private plan: RowPlan;
  /** The records that were shaped again. `rejected` are those that are dead letters now. */
  private readonly taken: Placements = new Placements();
  private readonly ranges: Map<string, OffsetRange> = new Map();
  private readonly pieces: UploadedRecords[] = [];
  private readonly newLetters: CopiedFile[] = [];
  private attempts = 0;

  constructor(
    private readonly survey: Survey,
    private readonly counts: RebuildCounts,
    private readonly dryRun: boolean,
  ) {
    const { table, state } = survey;
    assertRowsCanBeRemoved(state.snapshot, 'A rebuild');
    this.table = table;
    this.plan = state.plan;
    this.id = correctionAfter(correctionCount(state.snapshot.txns), table.env.random);
    this.deletion = new Deletion(table.mergeContext, (definition) => survey.rowTest(definition, this.taken));
  }

  /** False if the table has moved so that the records must be read again. */
  async add(whole: Batch): Promise<boolean> {
    const { table, counts } = this;
    let batch = this.plan.write ? await keepingTheirRows(this.survey, whole, counts) : whole;
    let records = await this.shape(batch);
    const borrowing = borrowingOffsets(records);
    if (borrowing.size > 0) {
      counts.left.keptValue += borrowing.size;
      batch = { ...batch, offsets: new Set([...batch.offsets].filter((offset) => !borrowing.has(offset))) };
      records = await this.shape(batch);
    }
    if (batch.offsets.size === 0) return true;
    const { snapshot } = this.survey.state;
    if (!this.dryRun && (await table.widener.widen(wideningsFor(snapshot, records)))) return false;
    await this.note(batch, records);
    if (records.schemaChange) this.plan = withColumns(this.plan, records.schemaChange.fields);
    if (!this.dryRun) await this.upload(records);
    return true;
  }

  /** False if it has not landed, or if that is unknown: a second rebuild of the same records changes nothing. */
  async commit(): Promise<boolean> {
    const { table, survey, pieces, id } = this;
    if (pieces.length === 0) return true;
    if (this.corrects) {
      const removed = survey.partitions.map((at) => this.lettersReplacedIn(at));
      await table.retry(() =>
        stageCorrection(table.main.store, id, { kind: 'swap', removed, added: this.newLetters }),
      );
    }
    await survey.assertLogsContinue();
    await table.refresh();
    const [from, to] = [survey.range.fromMs, survey.range.toMs].map((ms) => new Date(ms).toISOString());
    const outcome = await commitRecords(table, pieces, {
      operation: 'REBUILD',
      parameters: { from: from!, to: to!, addMissing: String(survey.range.addsMissing) },
      notes: { pipeline: table.config.name, offsets: noteOfRanges([...this.ranges.values()]) },
      outboxSlot: CORRECTION_SLOT,
      ledgerFor: (snapshot) => this.ledgerFor(snapshot),
      replaces: (snapshot, adds, definition) => this.replacement(snapshot, adds, definition),
    }).catch((error: unknown) => {
      if (!(error instanceof RejectedRowGone)) throw error;
    });
    if (outcome?.kind !== 'committed') return false;
    this.counts.version = outcome.version;
    await table.outbox.publish();
    return true;
  }

  /** A rebuild that only swaps rows for rows needs no correction: a rival finds its rows, and swaps those. */
  private get corrects(): boolean {
    const { before, after } = this.counts;
    return before.deadLetters + before.missing + after.deadLetters > 0;
  }

  private shape(batch: Batch): Promise<EncodedRecords> {
    const records = recordsOf(
      batch,
      this.plan.reshaping && ((offset) => this.survey.selectionAt(batch.at, offset)),
    );
    return withSchemas(this.table, this.plan, (known) => encodeRecords(known, records));
  }

  private async note({ at, offsets }: Batch, records: EncodedRecords): Promise<void> {
    const { counts, survey } = this;
    const { once, rejected } = this.taken.of(at);
    const name = partitionName(at);
    let { firstOffset, lastOffset } = this.ranges.get(name) ?? {};
    for (lastOffset of offsets) {
      firstOffset ??= lastOffset;
      once.add(lastOffset);
      const [rows, letters] = [survey.rows, survey.letters].map(
        (placed) => placed.of(at).items.of(lastOffset!).length,
      );
      if (rows! + letters! === 0) counts.before[COUNTED_AS[survey.placeOf(at, lastOffset)]]++;
      counts.before.rows += rows!;
      counts.before.deadLetters += letters!;
    }
    this.ranges.set(name, {
      topic: at.topic,
      partition: at.partition,
      firstOffset: firstOffset!,
      lastOffset: lastOffset!,
    });
    counts.after.rows += records.counts.rows;
    counts.after.deadLetters += records.counts.deadLetters;
    counts.after.skipped += records.counts.filtered + records.counts.tombstones;
    counts.firstFailure ??= records.firstBadRecord ?? null;
    if (!records.deadLetters) return;

    const source = sourceOfBytes('the new dead letters', records.deadLetters.bytes);
    const offsetField = DEAD_LETTER_FIELDS.filter((field) => field.name === '_kafka_offset');
    for await (const { columns, length } of readParquet(source, offsetField)) {
      for (let row = 0; row < length; row++) {
        const offset = valueAt(columns[0]!, row) as bigint;
        rejected.add(offset);
        if (this.table.config.onBadRecord !== 'stop' || survey.letters.of(at).once.has(offset)) continue;
        const message = `Today's config makes a bad record of ${name} offset ${offset}, and onBadRecord is stop`;
        throw new WeirError('stop', 'bad_record', message, {
          hint: `Nothing was changed. The first bad record's fault: ${records.firstBadRecord!.fault.message}`,
        });
      }
    }
  }

  private async upload({ deadLetters, ...shaped }: EncodedRecords): Promise<void> {
    const { table, id } = this;
    const { snapshot } = this.survey.state;
    if (deadLetters) {
      const copy = `${this.newLetters.length}.parquet`;
      await table.retry(() => table.main.store.put(correctionKey(id, copy), deadLetters.bytes));
      const modificationTime = Math.floor(table.env.clock.nowMs());
      this.newLetters.push({
        copy,
        path: undefined,
        numRecords: deadLetters.numRecords,
        partitionValues: {},
        modificationTime,
      });
    }
    // The rows that go have counted theirs, so only a column that had no rescued value gains a count.
    const counted = rescuedValues(snapshot.txns).map(({ column }) => column);
    const rescued = shaped.rescued.filter(({ column }) => !counted.includes(formatFieldPath(column)));
    // A keyed row takes the place of its own record's row, so there is nothing to merge.
    const records = { ...shaped, rescued, deadLetters: undefined, changes: undefined, events: undefined };
    const batchId = `${id.fileId.toString(16)}-${this.pieces.length}`;
    this.pieces.push(withoutBytes(await uploadRecords(table, { batchId, records, shapedFor: snapshot })));
  }

  /** A span runs on over offsets that have no dead letter, so there are few. */
  private lettersReplacedIn(at: TopicPartition): LetterSpans {
    const spans: [string, string][] = [];
    let isOpen = false;
    for (const offset of this.survey.allLetters.of(at).once) {
      const isReplaced = this.taken.of(at).once.has(offset);
      if (isReplaced && isOpen) spans.at(-1)![1] = String(offset);
      else if (isReplaced) spans.push([String(offset), String(offset)]);
      isOpen = isReplaced;
    }
    return { topic: at.topic, partition: at.partition, spans };
  }

  private ledgerFor(snapshot: Snapshot): LedgerChange | undefined {
    const { table, survey, counts } = this;
    const { txns } = snapshot;
    const pipeline = table.config.name;
    if (!survey.holdsIn(snapshot) || correctionCount(txns) + 1n !== this.id.sequence) return undefined;
    const ledger = emptyLedgerChange();
    for (const entry of [epochEntry(pipeline), CORRECTION_SLOT]) ledger.expects.set(entry, txns.get(entry));
    if (this.corrects) claimCorrection(ledger, txns, this.id);
    const shaping = shapingHash(survey.state.plan);
    if (counts.after.skipped > 0) noteFilterInForce(ledger, txns, table, shaping);
    noteReplayShaping(ledger, txns, { pipeline, ranges: [...this.ranges.values()] }, shaping);
    const recovered = counts.before.deadLetters - counts.after.deadLetters;
    trackDeadLetterRun(ledger, txns, pipeline, { rows: recovered, deadLetters: 0 });
    return ledger;
  }

  private async replacement(
    snapshot: Snapshot,
    adds: readonly DataFile[],
    definition: Definition,
  ): Promise<Replacement> {
    if (++this.attempts > MAX_ATTEMPTS) {
      const message = `Other writers changed the range's files under ${MAX_ATTEMPTS} attempts in a row`;
      throw new WeirError('transient', 'commit_contention', message, {
        hint: 'Nothing was changed. Rebuild a shorter range, or under weir table lock with --owner.',
      });
    }
    const gone = await this.rowsGoneIn(snapshot);
    const kept = gone.rows === 0 ? adds : await this.without(gone, adds, snapshot, definition);
    this.counts.left.changedMeanwhile = gone.rows;
    const { change } = await this.deletion.plan(snapshot, kept, definition);
    // The ledger's count of deleted rows would excuse as many lost ones. New files hold later records only.
    const {
      txns,
      expects,
      metrics: { numDeletedRows, ...metrics },
      ...files
    } = change;
    return {
      ...files,
      read: { files: change.removes },
      metrics: { ...metrics, numReplacedRows: numDeletedRows! },
    };
  }

  private async rowsGoneIn(snapshot: Snapshot): Promise<Placements> {
    const { survey } = this;
    const gone = new Placements();
    if (snapshot === survey.state.snapshot) return gone;
    const present = await survey.rowsIn(snapshot);
    for (const at of survey.partitions) {
      const [taken, now] = [this.taken.of(at), present.of(at).once];
      for (const offset of survey.rows.of(at).once) {
        if (!taken.once.has(offset)) continue;
        const items = survey.rows.of(at).items.of(offset);
        if (items.some((item) => !present.of(at).items.has(offset, item))) throw new RejectedRowGone();
        if (now.has(offset)) continue;
        if (taken.rejected.has(offset)) throw new RejectedRowGone();
        gone.of(at).once.add(offset);
        gone.rows++;
      }
    }
    return gone;
  }

  private async without(
    positions: Placements,
    files: readonly DataFile[],
    snapshot: Snapshot,
    definition: Definition,
  ): Promise<DataFile[]> {
    const edit = new RowEdit(this.table.mergeContext, definition, generationOf(snapshot));
    const finder = new RowFinder(this.survey.rowTest(definition, positions));
    const whole: DataFile[] = [];
    const removals: Removal[] = [];
    for (const file of files) {
      const found = await finder.matchesIn(edit, file);
      if (found.positions.length === 0) whole.push(file);
      else removals.push({ file, ...found });
    }
    return [...whole, ...(await new RowRemover(edit).remove(removals)).adds];
  }
}

const COUNTED_AS = { row: 'rows', 'dead letter': 'deadLetters', missing: 'missing' } as const;

/** Change events that did not send a large value. Their rows have it from an earlier event. */
function borrowingOffsets({ changes }: EncodedRecords): Set<bigint> {
  const flags = [...(changes?.keeps.values() ?? [])];
  return new Set(changes?.origins?.offsets.filter((_, change) => flags.some((each) => each[change] === 1)));
}
