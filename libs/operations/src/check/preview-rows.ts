/** Runs records through a pipeline exactly as ingestion would, into memory instead of the table. */
import { type Field, type Value, valueAt } from '@weir/columns';
import type { PipelineConfig } from '@weir/config';
import { loadCodecs, type RecordSlice } from '@weir/kafka';
import { defaultFormat } from '@weir/opener';
import { type EncodedRecords, encodeBatch, planRows, type TableSchema } from '@weir/rows';
import { draftTable, type SchemaAccess, withSchemas } from '@weir/sink';
import type { ByteRange } from '@weir/store';
import { readFileRows, type Snapshot } from '@weir/table';

export interface Preview extends Pick<EncodedRecords, 'counts' | 'firstBadRecord'> {
  /** The table's columns once these records are in it. */
  readonly fields: readonly Field[];
  readonly rows: readonly (readonly Value[])[];
  readonly warnings: readonly string[];
}

export async function previewRows(
  access: SchemaAccess,
  table: TableSchema,
  slices: readonly RecordSlice[],
  maxRows: number,
): Promise<Preview> {
  await loadCodecs();
  const planned = planRows(access.config, table);
  const { records } = await withSchemas(access, planned, (plan) =>
    encodeBatch({ plan, slices, stopAtBadRecord: false, isSample: true }),
  );
  const after = records.schemaChange ?? planned.table;
  const rows: Value[][] = [];
  for (const { bytes, partitionValues } of records.files) {
    if (rows.length === maxRows) break;
    const add = {
      path: 'preview.parquet',
      partitionValues,
      size: bytes.length,
      modificationTime: 0,
    };
    const store = {
      location: 'preview',
      get: async (_: string, range?: ByteRange): Promise<Uint8Array> => bytes.slice(range?.start, range?.end),
    };
    for await (const { columns, length } of readFileRows(store, after, add)) {
      for (let row = 0; row < length && rows.length < maxRows; row++)
        rows.push(columns.map((column) => valueAt(column, row)));
    }
  }
  return {
    fields: after.fields,
    rows,
    counts: records.counts,
    firstBadRecord: records.firstBadRecord,
    warnings: planned.warnings,
  };
}

export function tableToCreate(config: PipelineConfig): Snapshot {
  return draftTable(config, defaultFormat, { id: 'preview', nowMs: 0 });
}
