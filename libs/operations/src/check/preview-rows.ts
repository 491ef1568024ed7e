/** Runs records through a pipeline exactly as ingestion would, into memory instead of the table. */
import { type Field, type Value, valueAt } from '@weir/columns';
import type { PipelineConfig } from '@weir/config';
import { loadCodecs, type RecordSlice } from '@weir/kafka';
import { formatNamed } from '@weir/opener';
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
  return draftTable(config, formatNamed(config.table.format), { id: 'preview', nowMs: 0 });
}

/** Finds in a sample the field that says when each record happened. */

const KAFKA_TIME = '_kafka_timestamp';
const NEARLY_ALL = 0.95;

/**
 * A timestamp that nearly every row has. Of several it is the one nearest to Kafka's time, since a time such as
 * an account's creation would spread each batch over years of partitions.
 */
export function eventTimeField({ fields, rows }: Preview): string | undefined {
  const kafkaTime = fields.findIndex(({ name }) => name === KAFKA_TIME);
  const candidates = fields.flatMap(({ name, type }, index) => {
    if (type.kind !== 'timestamp' || index === kafkaTime) return [];
    const distances = rows
      .filter((row) => typeof row[index] === 'bigint')
      .map((row) => Math.abs(Number(row[index]) - Number(row[kafkaTime])))
      .sort((a, b) => a - b);
    if (distances.length === 0 || distances.length < NEARLY_ALL * rows.length) return [];
    return { name, medianDistance: distances[distances.length >> 1]! };
  });
  return candidates.sort((a, b) => a.medianDistance - b.medianDistance)[0]?.name;
}
