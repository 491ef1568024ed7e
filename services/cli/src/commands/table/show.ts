import { formatColumnType } from '@weir/columns';
import { countFileRows, liveRowsOf, retryingReader, retryOf } from '@weir/table';
import { formatCount, formatSize } from '../../output/amounts.ts';
import { formatFields, formatTable } from '../../output/text-table.ts';
import type { Shell } from '../../shell.ts';
import { openTarget } from './target.ts';

export async function show(shell: Shell, location: string | undefined): Promise<void> {
  const { table, snapshot, maintenance } = await openTarget(shell, location, 'read');
  const reader = retryingReader(table.store, retryOf(maintenance));
  const totals = { files: 0, rows: 0n, sizeBytes: 0n };
  for await (const file of snapshot.liveFiles()) {
    totals.files++;
    totals.rows += BigInt(liveRowsOf(file) ?? (await countFileRows(reader, snapshot, file)));
    totals.sizeBytes += BigInt(file.size);
  }

  const { id, partitionColumns, properties, protocol } = snapshot;
  const summary = {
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
  };
  shell.report(summary, ({ columns }) => {
    const overview = formatFields([
      ['Location', summary.location],
      ['Version', snapshot.version],
      ['Rows', formatCount(totals.rows)],
      ['Files', formatCount(totals.files)],
      ['Size', formatSize(totals.sizeBytes)],
      ['Partitioned by', partitionColumns.join(', ') || undefined],
      ['Protocol', snapshot.protocolText],
    ]);
    const types = columns.map(({ name, type, nullable }) => [name, nullable ? type : `${type} not null`]);
    const sections = [overview, formatTable(['COLUMN', 'TYPE'], types)];
    const settings = Object.entries(properties);
    if (settings.length > 0) sections.push(formatTable(['PROPERTY', 'VALUE'], settings));
    return sections.join('\n\n');
  });
}
