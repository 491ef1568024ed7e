import type { EncodedRecords } from '@weir/rows';
import {
  type DataFile,
  generationOf,
  keyOfPath,
  type Snapshot,
  type Upload,
  uploadDataFiles,
} from '@weir/table';
import type { PipelineTable } from './pipeline-table.ts';

export interface RecordsToCommit {
  readonly batchId: string;
  readonly records: EncodedRecords;
  /** The version whose plan shaped the records. */
  readonly shapedFor: Snapshot;
}

export interface UploadedRecords extends RecordsToCommit {
  readonly generation: bigint;
  readonly adds: readonly DataFile[];
  readonly outboxFileId: bigint | undefined;
}

export async function uploadRecords(
  table: PipelineTable,
  toCommit: RecordsToCommit,
): Promise<UploadedRecords> {
  const { records } = toCommit;
  const upload = uploadOf(table, toCommit);
  const [adds, outboxFileId] = await Promise.all([
    uploadDataFiles(table.main.store, records.files, upload),
    records.deadLetters && table.outbox.stage(records.deadLetters.bytes, upload),
  ]);
  return { ...toCommit, generation: upload.generation, adds, outboxFileId };
}

/** For a commit of more than fits in memory. */
export function withoutBytes(uploaded: UploadedRecords): UploadedRecords {
  return { ...uploaded, records: { ...uploaded.records, files: [] } };
}

/**
 * Under the table's newest generation, since a VACUUM that has started may be deleting the old names.
 * Undefined if it has already taken a file whose bytes were let go.
 */
export async function uploadAgain(
  table: PipelineTable,
  earlier: UploadedRecords,
): Promise<UploadedRecords | undefined> {
  const uploaded = await uploadRecords(table, earlier);
  if (uploaded.adds.length === earlier.adds.length) return uploaded;
  const { store } = table.main;
  const upload = { ...uploadOf(table, earlier), generation: uploaded.generation };
  const adds: DataFile[] = [];
  for (const [index, { path, partitionValues, stats }] of earlier.adds.entries()) {
    const bytes = await table.retry(() => store.get(keyOfPath(store, path)));
    if (bytes === undefined) return undefined;
    const file = { bytes, partitionValues, stats: stats! };
    adds.push(
      ...(await uploadDataFiles(store, [file], { ...upload, batchId: `${upload.batchId}-${index}` })),
    );
  }
  return { ...uploaded, adds };
}

function uploadOf(table: PipelineTable, { batchId, shapedFor }: RecordsToCommit): Upload {
  return {
    batchId,
    generation: generationOf(table.snapshot ?? shapedFor),
    nowMs: table.env.clock.nowMs(),
    partitionColumns: shapedFor.layout.partitionColumns,
    retry: table.retry,
  };
}
