/** Checks that columns can be a table's key, by every stored row. */
import { hash } from 'node:crypto';
import { formatValue, valueAt } from '@weir/columns';
import { assertFitForMerge, type ColumnPath, columnAt, findColumn } from '@weir/merge';
import { WeirError } from '@weir/runtime';
import { type FileReader, liveRowsOf, readFileRows, type Snapshot } from '@weir/table';

/** Holds the columns of the Kafka key's fields once they are known, so that the key never changes with the records. */
export const KEY_PROPERTY = 'weir.key';

/** A table with more rows is read once for each so many. */
const MAX_KEYS_AT_ONCE = 2 << 20;
const HINT = 'The table is unchanged. If the source has such a key, fill a new table from a new snapshot.';

export function keyColumns({ fields }: Pick<Snapshot, 'fields'>, names: readonly string[]): ColumnPath[] {
  const key = names.map((name) => {
    const column = findColumn(fields, name);
    if (column) return column;
    throw new WeirError('usage', 'unknown_column', `The table has no column ${name}`, { hint: HINT });
  });
  assertFitForMerge({ mode: 'upsert', key, orderBy: [], position: [] });
  return key;
}

export async function assertUniqueKey(
  reader: FileReader,
  snapshot: Snapshot,
  key: readonly ColumnPath[],
): Promise<void> {
  const refuse = (problem: string): WeirError =>
    new WeirError('failed', 'not_a_key', `${key.map(({ name }) => name).join(', ')} is no key: ${problem}`, {
      hint: HINT,
    });
  let rowCount = 0;
  for await (const file of snapshot.liveFiles()) rowCount += liveRowsOf(file) ?? file.size;
  const passes = Math.ceil(rowCount / MAX_KEYS_AT_ONCE);
  const tops = [...new Set(key.map(({ fields }) => fields[0]!.name))];
  for (let pass = 0; pass < passes; pass++) {
    const seen = new Set<string>();
    for await (const file of snapshot.liveFiles()) {
      for await (const { columns, length } of readFileRows(reader, snapshot, file, tops)) {
        const leaves = key.map((path) => columnAt(columns[tops.indexOf(path.fields[0]!.name)]!, path));
        for (let row = 0; row < length; row++) {
          const texts = leaves.map((leaf, index) => {
            const value = valueAt(leaf, row);
            if (value === null) throw refuse(`a stored row has no ${key[index]!.name}`);
            return formatValue(leaf.type, value);
          });
          const digest = hash('sha256', JSON.stringify(texts), 'buffer');
          if (digest.readUInt32BE(16) % passes !== pass) continue;
          if (seen.size === seen.add(digest.toString('latin1', 0, 16)).size)
            throw refuse('two stored rows have the same values');
        }
      }
    }
  }
}
