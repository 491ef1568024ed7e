/** Reads any table: its summary, its first rows and its history. */
import { type Field, formatColumnType, type Value, valueAt } from '@weir/columns';
import type { WeirConfig } from '@weir/config';
import { RowCondition } from '@weir/maintenance';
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
  /** A condition over any of the table's columns. */
  readonly where?: string | undefined;
}

export function showTable(config: WeirConfig | undefined, options: TableOptions = {}): Promise<TableSummary> {
  return withTarget(config, options, 'read', async ({ table, snapshot }) => {
    const totals = { files: 0, rows: 0n, sizeBytes: 0n };
    for await (const file of snapshot.liveFiles()) {
      totals.files++;
      totals.rows += BigInt(liveRowsOf(file) ?? (await countFileRows(table.reader, snapshot, file)));
      totals.sizeBytes += BigInt(file.size);
    }

    const { id, partitionBy: partitionColumns, properties, protocol } = snapshot;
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
  return withTarget(config, options, 'read', async ({ table, snapshot, pipeline }) => {
    const { where, limit = 10 } = options;
    assertCount('limit', options.limit, 1);
    const fields = options.columns?.map((name) => fieldNamed(snapshot.fields, name)) ?? snapshot.fields;
    const timeZone = pipeline?.table.timeZone;
    const condition = where === undefined ? undefined : new RowCondition({ where, timeZone }, snapshot);
    return { fields, rows: await firstRows(table.reader, snapshot, fields, limit, condition) };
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
  condition: RowCondition | undefined,
): Promise<Value[][]> {
  const names = [...new Set([...fields.map(({ name }) => name), ...(condition?.columns ?? [])])];
  const places = fields.map(({ name }) => names.indexOf(name));
  const rows: Value[][] = [];
  for await (const file of snapshot.liveFiles()) {
    if (condition?.coverageOf(file) === 'none') continue;
    for await (const chunk of readFileRows(reader, snapshot, file, names)) {
      const matches = condition?.test(chunk);
      for (let row = 0; row < chunk.length; row++) {
        if (matches && matches[row] !== 1) continue;
        if (rows.push(places.map((place) => valueAt(chunk.columns[place]!, row))) === limit) return rows;
      }
    }
  }
  return rows;
}
