/** What an alteration must not do to a table, each refused by name. Pure. */
import { type FieldPath, formatFieldPath, isSameName } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { assertRowIdsCanBeKept, assertRowsCanBeRemoved, type Definition } from '@weir/table';
import { type Alteration, cannotAlter, isSamePath, isWithin, type NewType } from './alteration.ts';
import { KEY_PROPERTY } from './new-key.ts';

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
