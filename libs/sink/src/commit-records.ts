/** Takes uploaded records into the table, appended or merged, in one commit that holds them and their claim. */
import assert from 'node:assert';
import { type AddFile, type Change, isOutdatedRead, parseSchema, type Snapshot } from '@weir/delta';
import { countRescued, type LedgerChange, takeSlot } from '@weir/ledger';
import type { Deletion } from '@weir/maintenance';
import { Merge, type MergeCounts, type MergeState, readMergeState, swapMergeState } from '@weir/merge';
import type { RecordCounts, SchemaChange, TableSchema, Truncate } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import { GENERATION, generationOf } from '@weir/table';
import { hasSameDefinition, type PipelineTable } from './pipeline-table.ts';
import { identitiesOf, withEchoes, withEvents } from './replica/event-state.ts';
import { formerKeys } from './replica/former-keys.ts';
import { repayMovedValues, withoutOldMoves } from './replica/moved-values.ts';
import { removeRows } from './replica/remove-rows.ts';
import { assertApplicable, deletionFor, isApplied } from './replica/truncates.ts';
import { type UploadedRecords, uploadAgain } from './upload-records.ts';

/** What a commit does to the rows that are there already. */
export type Replacement = Omit<Change, 'operation' | 'parameters' | 'notes' | 'protocol' | 'metadata'>;

/** What makes a set of records exactly-once: the `txn` entries that only one commit of them can swap. */
export interface RecordsClaim extends Pick<Change, 'operation' | 'parameters' | 'notes'> {
  readonly outboxSlot: string;
  /** Undefined if the table has moved so that these records must not be added. */
  ledgerFor(snapshot: Snapshot): LedgerChange | undefined;
  /**
   * For an overwrite: the whole change, with `adds` among its own. It is asked again for each attempt.
   * `definition` has any columns that the commit adds.
   */
  replaces?(snapshot: Snapshot, adds: readonly AddFile[], definition: TableSchema): Promise<Replacement>;
}

export interface CommittedRecords {
  readonly kind: 'committed';
  readonly version: number;
  /** How often another writer's commit came first. */
  readonly lostRaces: number;
  /** How often such a commit changed what a merge had to do. */
  readonly recomputes: number;
  /** Over all pieces. `rows` are those that were written. */
  readonly counts: RecordCounts;
  /** What became of keyed records. */
  readonly merged: MergeCounts | undefined;
}

/** After `superseded` the table says where things stand; it may even hold these very records. */
export type RecordsOutcome = CommittedRecords | { readonly kind: 'superseded' };

/** Later pieces hold later records. All are shaped for one version, and at most one has dead letters. */
export async function commitRecords(
  table: PipelineTable,
  pieces: UploadedRecords | readonly UploadedRecords[],
  claim: RecordsClaim,
): Promise<RecordsOutcome> {
  const outcome = await new RecordsCommit(table, [pieces].flat(), claim).run();
  if (outcome.kind === 'committed' && [pieces].flat().some(({ records }) => records.changes?.moves)) {
    // The records are in the table whatever happens now. An ingester comes back to this.
    await repayMovedValues(table).catch((error: unknown) => {
      if (!(error instanceof WeirError)) throw error;
      table.logger.warn(`Rows with a new primary key are yet to get their large values: ${error.message}`);
    });
  }
  return outcome;
}

/** As the table has it, and with what the records' events add. */
interface MergeStates {
  readonly before: MergeState;
  readonly after: MergeState;
}

interface RowsChange {
  readonly change: Replacement;
  readonly merged?: MergeCounts | undefined;
}

class RecordsCommit {
  private readonly definition: TableSchema;
  private readonly schemaChange: SchemaChange | undefined;
  private merge: Merge | undefined;
  private truncation: { readonly truncate: Truncate; readonly deletion: Deletion } | undefined;
  private conflicts = 0;

  constructor(
    private readonly table: PipelineTable,
    private readonly pieces: UploadedRecords[],
    private readonly claim: RecordsClaim,
  ) {
    assert(pieces.filter(({ records }) => records.deadLetters).length <= 1, 'a slot holds one staged file');
    const { shapedFor } = pieces[0]!;
    this.schemaChange = pieces.findLast(({ records }) => records.schemaChange)?.records.schemaChange;
    const { protocol = shapedFor.protocol, metadata } = this.schemaChange ?? shapedFor;
    const fields = this.schemaChange ? parseSchema(metadata.schemaString) : shapedFor.fields;
    this.definition = { protocol, metadata, fields };
    assert(!(claim.replaces && this.isKeyed), 'an overwrite has no keys');
  }

  /** Each further turn of the loop follows another writer's commit, so some writer always progresses. */
  async run(): Promise<RecordsOutcome> {
    const { table } = this;
    // A merge that is planned on an old version is likely to be planned twice.
    if (this.isKeyed) await table.refresh();
    for (;;) {
      const { snapshot } = await table.stateOrDraft();
      try {
        const outcome = await this.attempt(snapshot);
        if (outcome) return outcome;
      } catch (error) {
        if (!(await isOutdatedRead(error, snapshot, async () => (await table.refresh()) ?? snapshot)))
          throw error;
      }
    }
  }

  private get isKeyed(): boolean {
    return this.pieces.some(({ records }) => records.changes?.kinds.length || records.events);
  }

  private get keyedPieces(): UploadedRecords[] {
    return this.pieces.filter(({ records }) => records.changes?.kinds.length);
  }

  private async attempt(snapshot: Snapshot): Promise<RecordsOutcome | undefined> {
    const { table, pieces, claim } = this;
    const ledger = claim.ledgerFor(snapshot);
    if (ledger === undefined || !pieces.every(({ shapedFor }) => hasSameDefinition(shapedFor, snapshot)))
      return { kind: 'superseded' };

    if (await table.widener.widen(pieces.flatMap(({ records }) => records.widenings)))
      return { kind: 'superseded' };

    const states = this.isKeyed ? await this.mergeStates(snapshot) : undefined;
    if (states && (await this.truncates(snapshot, states))) return undefined;

    const generation = generationOf(snapshot);
    const outdated = pieces.findIndex((piece) => hasFiles(piece) && piece.generation !== generation);
    if (outdated >= 0) {
      const uploaded = await uploadAgain(table, pieces[outdated]!);
      if (uploaded === undefined) return { kind: 'superseded' };
      pieces[outdated] = uploaded;
      return undefined;
    }
    if (this.isKeyed || claim.replaces || pieces.some(hasFiles)) ledger.expects.set(GENERATION, generation);
    const outboxFileId = pieces.find((piece) => piece.outboxFileId !== undefined)?.outboxFileId;
    if (outboxFileId !== undefined) {
      await table.outbox.publishPending(snapshot, claim.outboxSlot);
      takeSlot(ledger, snapshot.txns, claim.outboxSlot, outboxFileId);
    }

    const rescued = pieces.flatMap(({ records }) => records.rescued);
    countRescued(
      ledger,
      snapshot.txns,
      rescued.map((each) => table.widener.remedyFor(each, this.definition.fields)),
    );

    const { change, merged } = await (states
      ? this.mergeChange(snapshot, states)
      : this.appendChange(snapshot));
    const counts = countsOf(pieces, merged);
    const outcome = await table.commit(snapshot, {
      ...this.described(change, counts),
      txns: new Map([...(change.txns ?? []), ...ledger.txns]),
      expects: new Map([...(change.expects ?? []), ...ledger.expects]),
    });
    if (outcome.kind === 'conflict') this.conflicts++;
    if (outcome.kind !== 'committed') return undefined;
    const races = { lostRaces: this.conflicts + outcome.lostRaces, recomputes: this.merge?.recomputes ?? 0 };
    return { kind: 'committed', version: outcome.version, ...races, counts, merged };
  }

  private async mergeStates(snapshot: Snapshot): Promise<MergeStates> {
    const before = await readMergeState(this.table.mergeContext, snapshot);
    const events = this.pieces.flatMap(({ records }) => records.events ?? []);
    return { before, after: events.reduce(withEvents, withoutOldMoves(before, snapshot)) };
  }

  /** A truncate has a commit of its own, which is right whether or not the batch follows. True if one was tried. */
  private async truncates(snapshot: Snapshot, { before, after }: MergeStates): Promise<boolean> {
    const { table } = this;
    const all = this.pieces.flatMap(({ records }) => records.events?.truncates ?? []);
    const truncate = all.findLast((each) => !isApplied(each, before));
    if (!truncate) return false;
    assertApplicable(truncate, snapshot, (await table.stateOrDraft()).plan, after);
    if (this.truncation?.truncate !== truncate)
      this.truncation = { truncate, deletion: deletionFor(table, truncate) };
    const cause = `from before a truncate of ${truncate.source}`;
    await removeRows(table, snapshot, this.truncation.deletion, {
      before,
      after: { ...before, truncate: truncate.stamp },
      cause,
    });
    return true;
  }

  private async mergeChange(snapshot: Snapshot, { before, after }: MergeStates): Promise<RowsChange> {
    const { mergeContext } = this.table;
    const { keyedPieces } = this;
    // While the claim holds, so does what the table says of the batch's own partitions.
    if (!this.merge) {
      const changes = keyedPieces.map(({ records }) => withEchoes(records.changes!, records.events, before));
      const identities = identitiesOf(
        this.pieces.flatMap(({ records }) => records.events ?? []),
        before,
      );
      const former = identities && (await formerKeys(mergeContext, snapshot, identities));
      if (former) changes.push(former);
      if (changes.length > 0) this.merge = new Merge(mergeContext, this.definition, changes);
    }
    const plan = await this.merge?.plan(
      snapshot,
      keyedPieces.map(({ adds }) => adds),
      after,
    );
    const ledger = await swapMergeState(mergeContext, snapshot, before, plan?.state ?? after);
    return { change: { ...plan?.change, ...ledger }, merged: plan?.counts };
  }

  private async appendChange(snapshot: Snapshot): Promise<RowsChange> {
    const adds = this.pieces.flatMap((piece) => piece.adds);
    return { change: (await this.claim.replaces?.(snapshot, adds, this.definition)) ?? { adds } };
  }

  private described(change: Replacement, counts: RecordCounts): Change {
    const { operation, parameters, notes } = this.claim;
    const removed = new Set(change.removes?.map(({ path }) => path));
    // A file that only gets a new deletion vector is not written again.
    const written = (change.adds ?? []).filter(({ path }) => !removed.has(path));
    return {
      ...change,
      operation,
      parameters,
      notes: { ...notes, batchId: this.pieces[0]!.batchId },
      metrics: {
        numAddedFiles: written.length,
        numOutputRows: counts.rows,
        numOutputBytes: written.reduce((sum, add) => sum + add.size, 0),
        numDeadLetters: counts.deadLetters,
        numSkippedTombstones: counts.tombstones,
        numSkippedByFilter: counts.filtered,
        numRowsWithIgnoredFields: counts.rowsWithIgnoredFields,
        ...change.metrics,
      },
      ...this.schemaChange,
      enforcesRowRules: true,
    };
  }
}

function hasFiles({ adds, outboxFileId }: UploadedRecords): boolean {
  return adds.length > 0 || outboxFileId !== undefined;
}

function countsOf(pieces: readonly UploadedRecords[], merged: MergeCounts | undefined): RecordCounts {
  const { deadLettersByCode, ...counts } = structuredClone(pieces[0]!.records.counts);
  for (const { records } of pieces.slice(1)) {
    for (const name of Object.keys(counts) as (keyof typeof counts)[]) counts[name] += records.counts[name];
    for (const [code, count] of Object.entries(records.counts.deadLettersByCode))
      deadLettersByCode[code] = (deadLettersByCode[code] ?? 0) + count;
  }
  return { ...counts, deadLettersByCode, ...(merged && { rows: merged.inserted + merged.updated }) };
}
