/** Takes uploaded records into the table, appended or merged, in one commit that holds them and their claim. */
import assert from 'node:assert';
import {
  countRescued,
  countTransformSkips,
  joinLedgerChanges,
  type LedgerChange,
  type LedgerKey,
  takeSlot,
} from '@weir/ledger';
import type { MergeCounts } from '@weir/merge';
import type { RecordCounts } from '@weir/rows';
import {
  type Change,
  type CommitOutcome,
  type DataFile,
  type Definition,
  generationOf,
  isOutdatedRead,
  type Snapshot,
} from '@weir/table';
import { KeyedWrite } from './keyed-write.ts';
import type { PipelineTable } from './pipeline-table.ts';
import { wideningsFor } from './schema/widener.ts';
import { type UploadedRecords, uploadAgain } from './upload-records.ts';

/** What a commit does to the rows that are there already. */
export type Replacement = Omit<Change, 'operation' | 'parameters' | 'notes' | 'definition'>;

/** What makes a set of records exactly-once: the ledger entries that only one commit of them can swap. */
export interface RecordsClaim extends Pick<Change, 'operation' | 'parameters' | 'notes'> {
  readonly outboxSlot: LedgerKey;
  /** Undefined if the table has moved so that these records must not be added. */
  ledgerFor(snapshot: Snapshot): LedgerChange | undefined;
  /**
   * For an overwrite: the whole change, with `adds` among its own. It is asked again for each attempt.
   * `definition` has any columns that the commit adds.
   */
  replaces?(snapshot: Snapshot, adds: readonly DataFile[], definition: Definition): Promise<Replacement>;
}

export interface RowsChange {
  readonly change: Replacement;
  readonly merged?: MergeCounts | undefined;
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

/** After any but `committed`, the table says where things stand. */
export type RecordsOutcome =
  | CommittedRecords
  /** Another commit has taken the claim. These records have not landed and never will. */
  | { readonly kind: 'fenced' }
  /** They no longer suit the table, or VACUUM took a file. They have not landed, and must be shaped again. */
  | { readonly kind: 'conflict' }
  /** The claim is taken, and log clean-up hides whether by these very records. They cannot land later. */
  | { readonly kind: 'unknown' };

/** Later pieces hold later records. All are shaped for one version, and at most one has dead letters. */
export function commitRecords(
  table: PipelineTable,
  pieces: UploadedRecords | readonly UploadedRecords[],
  claim: RecordsClaim,
): Promise<RecordsOutcome> {
  return new RecordsCommit(table, [pieces].flat(), claim).run();
}

class RecordsCommit {
  private readonly schemaChange: Definition | undefined;
  private readonly definition: Definition;
  /** Undefined for an append or an overwrite. */
  private readonly keyed: KeyedWrite | undefined;
  private conflicts = 0;
  private lastOutcome: CommitOutcome['kind'] | undefined;

  constructor(
    private readonly table: PipelineTable,
    private readonly pieces: UploadedRecords[],
    private readonly claim: RecordsClaim,
  ) {
    assert(pieces.filter(({ records }) => records.deadLetters).length <= 1, 'a slot holds one staged file');
    this.schemaChange = pieces.findLast(({ records }) => records.schemaChange)?.records.schemaChange;
    this.definition = this.schemaChange ?? pieces[0]!.shapedFor;
    const isKeyed = pieces.some(({ records }) => records.changes?.kinds.length || records.events);
    assert(!(claim.replaces && isKeyed), 'an overwrite has no keys');
    this.keyed = isKeyed ? new KeyedWrite(table, this.definition, pieces) : undefined;
  }

  /** Each further turn of the loop follows another writer's commit, so some writer always progresses. */
  async run(): Promise<RecordsOutcome> {
    const { table, keyed } = this;
    // A merge that is planned on an old version is likely to be planned twice.
    if (keyed) await table.refresh();
    for (;;) {
      const { snapshot } = await table.stateOrDraft();
      const outcome = await this.attempt(snapshot).catch(async (error: unknown) => {
        if (await isOutdatedRead(error, snapshot, async () => (await table.refresh()) ?? snapshot))
          return undefined;
        throw error;
      });
      if (outcome?.kind === 'committed') await keyed?.afterCommit();
      if (outcome) return outcome;
    }
  }

  /** Undefined if it is worth another try on the newest version. */
  private async attempt(snapshot: Snapshot): Promise<RecordsOutcome | undefined> {
    const { table, pieces, claim, keyed } = this;
    const ledger = claim.ledgerFor(snapshot);
    if (ledger === undefined) return { kind: this.lastOutcome === 'unknown' ? 'unknown' : 'fenced' };
    // The claim holds, so no earlier attempt has landed.
    this.lastOutcome = undefined;
    if (!pieces.every(({ shapedFor }) => shapedFor.equals(snapshot))) return { kind: 'conflict' };
    if (await table.widener.widen(pieces.flatMap(({ records }) => wideningsFor(snapshot, records))))
      return { kind: 'conflict' };
    if (await keyed?.triesTruncate(snapshot)) return undefined;

    // A VACUUM that began after the upload may be deleting the files.
    const outdated = pieces.findIndex(
      (piece) => hasFiles(piece) && piece.generation !== generationOf(snapshot),
    );
    if (outdated >= 0) {
      const uploaded = await uploadAgain(table, pieces[outdated]!);
      if (uploaded === undefined) return { kind: 'conflict' };
      pieces[outdated] = uploaded;
      return undefined;
    }

    const outboxFileId = pieces.find((piece) => piece.outboxFileId !== undefined)?.outboxFileId;
    if (outboxFileId !== undefined) {
      await table.outbox.publishPending(snapshot, claim.outboxSlot);
      takeSlot(ledger, snapshot.txns, claim.outboxSlot, outboxFileId);
    }
    const skips = pieces.flatMap(({ records }) => records.transformSkips ?? []);
    countTransformSkips(ledger, snapshot.txns, table.config.name, skips);
    const rescued = pieces.flatMap(({ records }) => records.rescued);
    countRescued(
      ledger,
      snapshot.txns,
      rescued.map((each) => table.widener.remedyFor(each, this.definition.fields)),
    );

    const { change, merged } = (await keyed?.plan(snapshot)) ?? (await this.append(snapshot));
    const counts = countsOf(pieces, merged);
    // A commit that throws may have landed.
    this.lastOutcome = 'unknown';
    const outcome = await table.commit(snapshot, {
      ...this.described(change, counts),
      ...joinLedgerChanges(change, ledger),
    });
    this.lastOutcome = outcome.kind;
    if (outcome.kind === 'conflict') this.conflicts++;
    if (outcome.kind !== 'committed') return undefined;
    const races = { lostRaces: this.conflicts + outcome.lostRaces, recomputes: keyed?.recomputes ?? 0 };
    return { kind: 'committed', version: outcome.version, ...races, counts, merged };
  }

  private async append(snapshot: Snapshot): Promise<RowsChange> {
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
      definition: this.schemaChange,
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
