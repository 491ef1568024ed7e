/** Takes encoded records into the table: files first, then one commit that holds them and their claim. */
import { type AddFile, type Change, fileLayout, type Snapshot } from '@weir/delta';
import { type LedgerChange, takeSlot } from '@weir/ledger';
import { GENERATION, generationOf, uploadDataFiles } from '@weir/writes';
import { hasSameDefinition, type PipelineTable } from './pipeline-table.ts';
import type { EncodedRecords } from './rows/index.ts';

export interface RecordsToCommit {
  readonly batchId: string;
  readonly records: EncodedRecords;
  /** The version whose plan shaped the records. */
  readonly shapedFor: Snapshot;
}

export interface UploadedRecords extends RecordsToCommit {
  readonly generation: bigint | undefined;
  readonly adds: readonly AddFile[];
  readonly outboxFileId: bigint | undefined;
}

/** What makes a set of records exactly-once: the `txn` entries that only one commit of them can swap. */
export interface RecordsClaim extends Pick<Change, 'operation' | 'parameters' | 'notes'> {
  readonly outboxSlot: string;
  /** Undefined if the table has moved so that these records must not be added. */
  ledgerFor(snapshot: Snapshot): LedgerChange | undefined;
}

export type RecordsOutcome =
  | { readonly kind: 'committed'; readonly version: number; readonly lostRaces: number }
  /** The table says where things stand; it may even hold these very records. */
  | { readonly kind: 'superseded' };

export async function uploadRecords(
  table: PipelineTable,
  toCommit: RecordsToCommit,
): Promise<UploadedRecords> {
  const { batchId, records, shapedFor } = toCommit;
  const naming = { generation: generationOf(table.snapshot ?? shapedFor), nowMs: table.env.clock.nowMs() };
  const { partitionColumns } = fileLayout(shapedFor.metadata);
  const upload = { ...naming, batchId, partitionColumns, dataChange: true, retry: table.retry };
  const [adds, outboxFileId] = await Promise.all([
    uploadDataFiles(table.delta.store, records.files, upload),
    records.deadLetters && table.outbox.stage(records.deadLetters.bytes, naming),
  ]);
  return { ...toCommit, generation: naming.generation, adds, outboxFileId };
}

/** Each further turn of the loop follows another writer's commit, so some writer always progresses. */
export async function commitRecords(
  table: PipelineTable,
  first: UploadedRecords,
  claim: RecordsClaim,
): Promise<RecordsOutcome> {
  for (let uploaded = first; ; ) {
    const { snapshot } = await table.state();
    const ledger = claim.ledgerFor(snapshot);
    if (ledger === undefined || !hasSameDefinition(uploaded.shapedFor, snapshot))
      return { kind: 'superseded' };

    if (uploaded.adds.length > 0 || uploaded.outboxFileId !== undefined) {
      if (uploaded.generation !== generationOf(snapshot)) {
        // A VACUUM has started since the upload, and may be deleting those names.
        uploaded = await uploadRecords(table, uploaded);
        continue;
      }
      ledger.expects.set(GENERATION, uploaded.generation);
    }
    if (uploaded.outboxFileId !== undefined) {
      await table.outbox.publishPending(snapshot, claim.outboxSlot);
      takeSlot(ledger, snapshot.txns, claim.outboxSlot, uploaded.outboxFileId);
    }

    const outcome = await table.commit(snapshot, changeOf(uploaded, claim, ledger));
    if (outcome.kind === 'committed')
      return { kind: 'committed', version: outcome.version, lostRaces: outcome.lostRaces };
  }
}

function changeOf(
  { batchId, records, adds }: UploadedRecords,
  claim: RecordsClaim,
  ledger: LedgerChange,
): Change {
  const { counts } = records;
  return {
    operation: claim.operation,
    parameters: claim.parameters,
    notes: { ...claim.notes, batchId },
    metrics: {
      numAddedFiles: adds.length,
      numOutputRows: counts.rows,
      numOutputBytes: adds.reduce((sum, add) => sum + add.size, 0),
      numDeadLetters: counts.deadLetters,
      numSkippedTombstones: counts.tombstones,
      numSkippedByFilter: counts.filtered,
      numRowsWithIgnoredFields: counts.rowsWithIgnoredFields,
    },
    ...records.schemaChange,
    adds,
    enforcesRowRules: true,
    ...ledger,
  };
}
