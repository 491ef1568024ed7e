/**
 * A database fills a new column with its default, and sends no event for that. Weir cannot do the same, since
 * Debezium states a default of `now()` as 1970. So the older rows are counted until the source sends them again.
 */
import { isNullAt, sourceNames, valueAt } from '@weir/columns';
import { isBeforeEvent, parseStamp, type Stamp } from '@weir/formats';
import { newestName, sourceHistory } from '@weir/maintenance';
import { type FileReader, readFileRows, type Snapshot } from '@weir/table';

export interface AddedColumn {
  readonly column: string;
  /** They have no value in it, and were last sent before the source had it. */
  readonly olderRows: number;
}

function additions(snapshot: Snapshot): { column: string; since: Stamp }[] {
  const { fields } = snapshot;
  return sourceHistory(snapshot).tables.flatMap(({ versions }) =>
    versions.slice(1).flatMap(({ names, at }, index) => {
      const previous = versions[index]!;
      const continued = previous.names.map((name) => newestName([previous], name));
      return names
        .filter((name) => !continued.includes(name))
        .map((name) => newestName(versions.slice(index + 1), name))
        .flatMap((name) => fields.find((field) => sourceNames(field)[0] === name) ?? [])
        .map(({ name }) => ({ column: name, since: parseStamp(at) }));
    }),
  );
}

/** Those that have such rows. */
export async function addedColumns(store: FileReader, snapshot: Snapshot): Promise<AddedColumn[]> {
  const added = additions(snapshot);
  if (added.length === 0) return [];
  const names = [...new Set(added.map(({ column }) => column))];
  const counts = names.map(() => 0);
  for await (const file of snapshot.liveFiles()) {
    for await (const { columns, length } of readFileRows(store, snapshot, file, [...names, '_position'])) {
      for (const { column, since } of added) {
        const index = names.indexOf(column);
        for (let row = 0; row < length; row++) {
          if (!isNullAt(columns[index]!, row)) continue;
          const stamp = parseStamp(valueAt(columns.at(-1)!, row) as string | null);
          // Every row of the snapshot that first showed the column has that same position.
          const isSame = stamp.position === since.position && stamp.timeMicros === since.timeMicros;
          if (!isSame && isBeforeEvent(stamp, since)) counts[index]!++;
        }
      }
    }
  }
  return names.flatMap((column, index) => (counts[index] ? { column, olderRows: counts[index] } : []));
}
