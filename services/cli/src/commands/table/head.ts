import { type Field, formatValueAsJson, type Value, valueAt } from '@weir/columns';
import {
  type FileReader,
  fieldNamed,
  readFileRows,
  retryingReader,
  retryOf,
  type Snapshot,
} from '@weir/table';
import { formatRows } from '../../output/rows.ts';
import type { Shell } from '../../shell.ts';
import { openTarget } from './target.ts';

export interface HeadOptions {
  readonly limit: number;
  readonly columns?: readonly string[];
}

export async function head(shell: Shell, location: string | undefined, options: HeadOptions): Promise<void> {
  const { table, snapshot, maintenance } = await openTarget(shell, location, 'read');
  const fields = options.columns?.map((name) => fieldNamed(snapshot.fields, name)) ?? snapshot.fields;
  const rows = await firstRows(
    retryingReader(table.store, retryOf(maintenance)),
    snapshot,
    fields,
    options.limit,
  );

  if (shell.options.json) {
    shell.print(`[${rows.map((row) => formatValueAsJson({ kind: 'struct', fields }, row)).join(',')}]`);
    return;
  }
  shell.print(formatRows(fields, rows));
  if (rows.length === 0) shell.print('(no rows)');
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
