/** Runs records through a pipeline exactly as ingestion would, into memory instead of the table. */
import { type Field, type Value, valueAt } from '@weir/columns';
import type { PipelineConfig } from '@weir/config';
import { newTable, parseSchema, readFileRows } from '@weir/delta';
import { loadCodecs, type RecordSlice } from '@weir/kafka';
import { type EncodedRecords, encodeBatch, newTableFields, planRows, type TableSchema } from '@weir/rows';
import { newTableProperties, type SchemaAccess, withSchemas } from '@weir/sink';
import type { ByteRange } from '@weir/store';

export interface Preview extends Pick<EncodedRecords, 'counts' | 'firstBadRecord'> {
  /** The table's columns once these records are in it. */
  readonly fields: readonly Field[];
  readonly rows: readonly (readonly Value[])[];
  readonly warnings: readonly string[];
}

/** The table that the pipeline would create. */
export function tableToCreate(config: PipelineConfig): TableSchema {
  const { protocol, metadata } = newTable({
    fields: newTableFields(config),
    partitionColumns: config.table.partitionBy,
    properties: newTableProperties(config),
    id: 'preview',
    nowMs: 0,
  });
  return { protocol, metadata, fields: parseSchema(metadata.schemaString) };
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
  const metadata = records.schemaChange?.metadata ?? planned.metadata;
  const fields = parseSchema(metadata.schemaString);

  const rows: Value[][] = [];
  for (const { bytes, partitionValues } of records.files) {
    if (rows.length === maxRows) break;
    const add = {
      path: 'preview.parquet',
      partitionValues,
      size: bytes.length,
      modificationTime: 0,
      dataChange: true,
    };
    const store = {
      location: 'preview',
      get: async (_: string, range?: ByteRange): Promise<Uint8Array> => bytes.slice(range?.start, range?.end),
    };
    for await (const { columns, length } of readFileRows(store, { metadata, fields }, add)) {
      for (let row = 0; row < length && rows.length < maxRows; row++)
        rows.push(columns.map((column) => valueAt(column, row)));
    }
  }
  return {
    fields,
    rows,
    counts: records.counts,
    firstBadRecord: records.firstBadRecord,
    warnings: planned.warnings,
  };
}
