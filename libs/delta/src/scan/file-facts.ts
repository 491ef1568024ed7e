/** What the log alone says about a data file. */
import type { Field } from '@weir/columns';
import type { AddFile, PartitionValues } from '../actions.ts';
import { physicalName } from '../schema/column-mapping.ts';
import type { Snapshot } from '../snapshot.ts';
import { parseStats } from '../stats.ts';

type Schema = Pick<Snapshot, 'metadata' | 'fields'>;

/** Writers put the count first, which saves parsing the bounds. */
const LEADING_COUNT = /^\{\s*"numRecords"\s*:\s*(\d+)\s*[,}]/;

/** Rows that are not deleted. Undefined if the file has no statistics. */
export function liveRowsOf(add: AddFile): number | undefined {
  const count = LEADING_COUNT.exec(add.stats ?? '')?.[1] ?? parseStats(add)?.numRecords;
  return count === undefined ? undefined : Number(count) - (add.deletionVector?.cardinality ?? 0);
}

export function partitionFieldsOf({ metadata, fields }: Schema): Field[] {
  return metadata.partitionColumns.flatMap((column) =>
    fields.filter((field) => field.name.toLowerCase() === column.toLowerCase()),
  );
}

/** Under logical names, with null for the empty string, which means the same. */
export function logicalPartitionValues(table: Schema, stored: PartitionValues): PartitionValues {
  const entries = Object.entries(stored);
  return Object.fromEntries(
    partitionFieldsOf(table).map((field) => {
      const wanted = physicalName(table.metadata, field).toLowerCase();
      return [field.name, entries.find(([name]) => name.toLowerCase() === wanted)?.[1] || null];
    }),
  );
}
