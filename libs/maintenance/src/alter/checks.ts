/** What an alteration must not do to a table, each refused by name. */

import { hash } from 'node:crypto';
import { type FieldPath, formatFieldPath, formatValue, isSameName, valueAt } from '@weir/columns';
import { assertFitForMerge, type ColumnPath, columnAt, findColumn, KEY_PROPERTY } from '@weir/merge';
import { WeirError } from '@weir/runtime';
import {
  assertRowIdsCanBeKept,
  assertRowsCanBeRemoved,
  type Definition,
  type FileReader,
  liveRowsOf,
  readFileRows,
  type Snapshot,
} from '@weir/table';
import { type Alteration, cannotAlter, isSamePath, isWithin, type NewType } from './alteration.ts';

/** Offsets, audits and merges find these by name and type. */
const SYSTEM_COLUMN = /^_(rescued|op|position|kafka_(topic|partition|offset|timestamp|key))$/i;

export function assertAlterable(table: Definition, alteration: Alteration): void {
  const { types = [], renames = [], drops = [], partitionBy } = alteration;
  const [retyped, renamed] = [types.map(({ path }) => path), renames.map(({ path }) => path)];
  if (table.hasVoidColumns)
    throw unsupported('it has a column of the type void', 'Drop that column with the engine that added it.');

  for (const paths of [retyped, renamed]) {
    for (const [index, path] of paths.entries()) {
      if (paths.slice(0, index).some((each) => isSamePath(each, path)))
        throw cannotAlter(path, 'it is named twice');
      if (drops.some((drop) => isWithin(path, drop))) throw cannotAlter(path, 'it is also to be dropped');
    }
  }
  const newNames = renames.map(({ path, name }) => [...path.slice(0, -1), name]);
  // A plain Kafka key is bytes, whether or not its column shows them as text.
  const isKeyAsBytes = ({ path, type, isUtf8 }: NewType): boolean =>
    isSamePath(path, ['_kafka_key']) && type.kind === 'binary' && isUtf8 === true;
  const changed = types.filter((each) => !isKeyAsBytes(each)).map(({ path }) => path);
  for (const path of [...changed, ...renamed, ...drops, ...newNames]) {
    if (SYSTEM_COLUMN.test(path[0]!))
      throw cannotAlter(path, "that name belongs to one of Weir's own columns");
  }
  if (partitionBy?.some((name) => isSameName('_rescued', name)))
    throw cannotAlter(['_rescued'], 'it cannot be a partition column');
  for (const path of [...retyped, ...renamed, ...drops]) assertNotInRules(table, path);
  if (types.length > 0) assertNotInRules(table, ['_rescued']);

  const key = alteration.key ? '' : (table.properties[KEY_PROPERTY]?.toLowerCase() ?? '');
  for (const path of drops) {
    const opening = JSON.stringify(path.join('.').toLowerCase()).slice(0, -1);
    if (key.includes(`${opening}"`) || key.includes(`${opening}.`))
      throw cannotAlter(
        path,
        "it is part of the table's key (weir.key)",
        'Give --key too, with the new one.',
      );
  }
  const partitionColumns = partitionBy ? [] : table.partitionColumns;
  const dropped = drops.find((path) => partitionColumns.some((name) => isSamePath([name], path)));
  if (dropped)
    throw cannotAlter(
      dropped,
      'it is a partition column',
      'Give --partition-by too, with the columns that remain.',
    );
}

/** The SQL is another engine's, so any word in it that is the column's name counts. */
function assertNotInRules(table: Definition, path: FieldPath): void {
  const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}_]+/gu) ?? [];
  const rule = table.rowRules.find(({ kind, name, sql }) => {
    const words = wordsOf(kind === 'constraint' ? sql : `${name} ${sql}`);
    return wordsOf(formatFieldPath(path)).every((word) => words.includes(word));
  });
  if (!rule) return;
  const hint = `Drop the ${rule.kind} with the engine that added it.`;
  throw cannotAlter(path, `the ${rule.kind} ${rule.name} (${rule.sql}) names it`, hint);
}

/** For an alteration that has files to rewrite. */
export function assertRewritable(table: Definition, { types = [], drops = [], clears }: Alteration): void {
  assertRowIdsCanBeKept(table);
  if (types.length + drops.length > 0 || clears?.paths.length)
    assertRowsCanBeRemoved(table, 'Rewriting a column');
  if (table.hasChangeFeed) {
    throw unsupported(
      'it has a change data feed, which cannot be read across the change',
      `Set the table property ${table.format.propertyNames.changeFeed} to false first, and restart its readers afterwards.`,
    );
  }
}

function unsupported(reason: string, hint: string): WeirError {
  return new WeirError('stop', 'unsupported_table', `Cannot alter the table: ${reason}`, { hint });
}

// Checks that columns can be a table's key, by every stored row.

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
