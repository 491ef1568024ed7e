/** Holds an alteration against the config of the pipeline that writes the table. */

import {
  type FieldPath,
  fieldsAlong,
  formatColumnType,
  formatFieldPath,
  innermostType,
  parseColumnDeclaration,
} from '@weir/columns';
import type { PipelineConfig } from '@weir/config';
import { type Alteration, alteredDefinition, isWithin } from '@weir/maintenance';
import { planRows } from '@weir/rows';
import { WeirError } from '@weir/runtime';
import type { Snapshot } from '@weir/table';

/** What must change in the config afterwards. Throws for what must change first, as the config would undo it. */
export function configChanges(config: PipelineConfig, snapshot: Snapshot, alteration: Alteration): string[] {
  const { types = [], renames = [], drops = [] } = alteration;
  const { table, write, compaction, origin } = config;
  const after = alteredDefinition(snapshot, alteration);
  const declared = (table.columns ?? []).map(({ name, type }) => ({
    name,
    ...parseColumnDeclaration(type.text),
  }));
  const names = (list: readonly string[] | undefined, path: FieldPath): boolean =>
    list?.some((name) => isWithin([name], path) || isWithin(name.split('.'), path)) ?? false;

  const changes: string[] = [];
  for (const { path, name } of [...renames, ...drops.map((path) => ({ path, name: undefined }))]) {
    if (fieldsAlong(after.fields, path)) continue;
    const column = formatFieldPath(path);
    const remedy = name === undefined ? `remove ${column}` : `rename ${column} to ${name}`;
    const refuse = (setting: string, effect: string): WeirError =>
      new WeirError('usage', 'config_contradicts', `${origin}: ${setting} names ${column}, so ${effect}`, {
        hint: `Stop the pipeline and ${remedy} there. Then alter the table, and start the pipeline again.`,
      });
    if (fieldsAlong(declared, path)) throw refuse('table.columns', 'the pipeline would add it again');
    if (names(write.key, path)) throw refuse('write.key', 'the pipeline needs it');
    if (names(write.orderBy, path)) throw refuse('write.orderBy', 'the pipeline needs it');
    if (compaction && names(compaction.zOrderBy, path))
      changes.push(`${origin}: in compaction.zOrderBy, ${remedy}.`);
  }

  for (const { path, type, from } of types) {
    const column = formatFieldPath(path);
    if (from && names(write.orderBy, path) && (from.kind === 'string') !== (type.kind === 'string')) {
      const message = `${origin}: write.orderBy names ${column}, and text is not ordered as other values are`;
      throw new WeirError('usage', 'config_contradicts', message, { hint: 'Order by another column first.' });
    }
    const stated = fieldsAlong(declared, path)?.at(-1)?.type;
    if (
      stated &&
      innermostType(type).kind !== 'struct' &&
      formatColumnType(stated) !== formatColumnType(type)
    )
      changes.push(`${origin}: in table.columns, declare ${column} as ${formatColumnType(type)}.`);
  }

  if (alteration.key && write.key)
    changes.push(`${origin}: set write.key to [${alteration.key.join(', ')}], or remove it.`);

  const partitioning = after.partitionBy.join(', ');
  if (
    table.partitionBy.length > 0 &&
    table.partitionBy.join(', ').toLowerCase() !== partitioning.toLowerCase()
  )
    changes.push(`${origin}: set table.partitionBy to [${partitioning}].`);
  if (
    table.timePartition !== undefined &&
    !names(
      after.partitionSources.map(([top]) => top!),
      [table.timePartition],
    )
  )
    changes.push(`${origin}: table.timePartition must name a partition column, or be removed.`);
  if (changes.length > 0) return changes;
  try {
    planRows(config, after);
    return [];
  } catch (error) {
    if (error instanceof WeirError) return [error.message];
    throw error;
  }
}
