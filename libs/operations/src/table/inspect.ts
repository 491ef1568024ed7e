/** Reads any table: its summary, its first rows and its history. */
import { type Field, formatColumnType, type Value, valueAt } from '@weir/columns';
import type { WeirConfig } from '@weir/config';
import {
  countFileRows,
  type FileReader,
  fieldNamed,
  type HistoryEntry,
  liveRowsOf,
  readFileRows,
  type Snapshot,
} from '@weir/table';
import { assertCount } from '../system.ts';
import { type TableOptions, withTarget } from './target.ts';

export interface TableSummary
  extends Pick<Snapshot, 'id' | 'version' | 'partitionColumns' | 'properties' | 'protocol' | 'protocolText'> {
  readonly location: string;
  readonly files: number;
  readonly rows: bigint;
  readonly sizeBytes: bigint;
  readonly columns: readonly { readonly name: string; readonly type: string; readonly nullable: boolean }[];
}

export interface HeadOptions extends TableOptions {
  readonly limit?: number | undefined;
  readonly columns?: readonly string[] | undefined;
}

export function showTable(config: WeirConfig | undefined, options: TableOptions = {}): Promise<TableSummary> {
  return withTarget(config, options, 'read', async ({ table, snapshot }) => {
    const totals = { files: 0, rows: 0n, sizeBytes: 0n };
    for await (const file of snapshot.liveFiles()) {
      totals.files++;
      totals.rows += BigInt(liveRowsOf(file) ?? (await countFileRows(table.reader, snapshot, file)));
      totals.sizeBytes += BigInt(file.size);
    }

    const { id, partitionColumns, properties, protocol } = snapshot;
    return {
      location: table.store.location,
      id,
      version: snapshot.version,
      ...totals,
      partitionColumns,
      columns: snapshot.fields.map(({ name, type, nullable }) => ({
        name,
        type: formatColumnType(type),
        nullable,
      })),
      properties,
      protocol,
      protocolText: snapshot.protocolText,
    };
  });
}

export function headTable(
  config: WeirConfig | undefined,
  options: HeadOptions = {},
): Promise<{ readonly fields: readonly Field[]; readonly rows: readonly Value[][] }> {
  return withTarget(config, options, 'read', async ({ table, snapshot }) => {
    assertCount('limit', options.limit, 1);
    const fields = options.columns?.map((name) => fieldNamed(snapshot.fields, name)) ?? snapshot.fields;
    return { fields, rows: await firstRows(table.reader, snapshot, fields, options.limit ?? 10) };
  });
}

/** Newest first. */
export function tableHistory(
  config: WeirConfig | undefined,
  options: TableOptions & { readonly limit?: number | undefined } = {},
): Promise<{ readonly entries: readonly HistoryEntry[]; readonly hasMore: boolean }> {
  return withTarget(config, options, 'read', async ({ table }) => {
    assertCount('limit', options.limit, 1);
    const entries: HistoryEntry[] = [];
    for await (const entry of table.history()) {
      if (entries.length === options.limit) return { entries, hasMore: true };
      entries.push(entry);
    }
    return { entries, hasMore: false };
  });
}

async function firstRows(
  reader: FileReader,
  snapshot: Snapshot,
  fields: readonly Field[],
  limit: number,
): Promise<Value[][]> {
  const names = fields.map(({ name }) => name);
  const rows: Value[][] = [];
  for await (const file of snapshot.liveFiles()) {
    for await (const { columns, length } of readFileRows(reader, snapshot, file, names)) {
      for (let row = 0; row < length; row++) {
        if (rows.push(columns.map((column) => valueAt(column, row))) === limit) return rows;
      }
    }
  }
  return rows;
}
