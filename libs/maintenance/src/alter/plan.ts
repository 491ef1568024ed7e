/** What an alteration makes of one version of a table, and which files that outdates. Pure. */
import { isDeepStrictEqual } from 'node:util';
import {
  type ColumnType,
  type Field,
  type FieldPath,
  fieldsAlong,
  formatFieldPath,
  isSameName,
} from '@weir/columns';
import { KEY_PROPERTY } from '@weir/merge';
import { type Definition, partitionFieldsOf } from '@weir/table';
import {
  type Alteration,
  type AlteredField,
  alterColumns,
  DROPPED_PROPERTY,
  droppedFields,
  growsMap,
  innerFields,
  isSameShape,
  isWithin,
  renamedPath,
} from './alteration.ts';
import { assertAlterable, keyColumns } from './checks.ts';
import { SOURCE_HISTORY_PROPERTY } from './source-history.ts';

export interface Plan {
  readonly before: Definition;
  readonly after: Definition;
  /** The fields of `after`, each with the name that it had. */
  readonly fields: readonly AlteredField[];
  /** A file that holds one of these, by stored names, must be rewritten. */
  readonly outdated: readonly FieldPath[];
  /** The log's partition values no longer fit, so every file must be. */
  readonly outdatesAll: boolean;
  readonly repartitions: boolean;
  /** The columns that take in rescued values, under their new names. */
  readonly filled: readonly FieldPath[];
  readonly clears: Alteration['clears'];
}

/** Whether a column has a type that the caller did not expect, and may be another process's widening. */
export function isOvertaken({ fields, properties }: Definition, { types = [], source }: Alteration): boolean {
  if (source && source.from !== properties[SOURCE_HISTORY_PROPERTY]) return true;
  return types.some(({ path, type, from }) => {
    const found = fieldsAlong(fields, path)?.at(-1)?.type;
    return from && !(found && (isSameShape(found, from) || isSameShape(found, type)));
  });
}

/** Where the table maps columns, new ones get ids above `aboveColumnId`. */
export function planAlteration(before: Definition, alteration: Alteration, aboveColumnId: number): Plan {
  assertAlterable(before, alteration);
  const { types = [], renames, drops = [], clears, source } = alteration;
  const { fields, dropped } = alterColumns(
    { fields: before.fields, dropped: droppedFields(before) },
    alteration,
    before.format,
  );
  const partitionColumns =
    alteration.partitionBy ?? before.partitionColumns.flatMap((name) => renamedPath([name], renames));

  const indexed = before.statsPaths;
  const stillIndexed = indexed
    ?.filter((path) => !drops.some((drop) => isWithin(path, drop)))
    .map((path) => renamedPath(path, renames))
    .filter(
      (path) => fieldsAlong(fields, path) && !partitionColumns.some((name) => isSameName(name, path[0])),
    );
  const key = keyAfter(before, alteration);
  const configured = before.withProperties({
    [DROPPED_PROPERTY]: dropped.length > 0 ? JSON.stringify(dropped) : undefined,
    ...(key && { [KEY_PROPERTY]: JSON.stringify(key) }),
    ...(source && { [SOURCE_HISTORY_PROPERTY]: source.to }),
    ...(!isDeepStrictEqual(indexed, stillIndexed) && {
      [before.format.propertyNames.statsColumns!]: stillIndexed!.map(formatFieldPath).join(',') || undefined,
    }),
  });
  const after = configured.withSchema({
    fields,
    partitionColumns,
    keepsPartitioning: !alteration.partitionBy,
    aboveColumnId,
  });
  const filled = types.map(({ path }) => renamedPath(path, renames));
  const isCleared = (name: string): boolean => clears?.paths.some(([top]) => isSameName(name, top)) ?? false;
  const outdatesAll =
    !isDeepStrictEqual(partitioningOf(before), partitioningOf(after)) || partitionColumns.some(isCleared);
  // A file's partition values go by their columns' names and values, so they are worked out again if either changes.
  const touched = [...types, ...(renames ?? [])].map(({ path }) => path).concat(clears?.paths ?? []);
  const touchesPartition = before.partitionSources.some(([top]) =>
    touched.some(([name]) => isSameName(top!, name)),
  );
  const outdated = [
    ...outdatedPaths(before, before.fields, fields),
    ...before.fields.filter(({ name }) => isCleared(name)).map((field) => [before.storedName(field)]),
  ];
  return {
    before,
    after,
    fields,
    outdated,
    outdatesAll,
    repartitions: outdatesAll || touchesPartition,
    filled,
    clears,
  };
}

/** Undefined if the table records none. */
function keyAfter(table: Definition, { key, renames = [] }: Alteration): string[] | undefined {
  const recorded = table.properties[KEY_PROPERTY];
  if (!key && (!recorded || renames.length === 0)) return undefined;
  return keyColumns(table, key ?? JSON.parse(recorded!)).map(({ fields }) =>
    renamedPath(
      fields.map(({ name }) => name),
      renames,
    ).join('.'),
  );
}

/** The table as the alteration would leave it. Throws if it cannot be made. */
export function alteredDefinition(table: Definition, alteration: Alteration): Definition {
  return planAlteration(table, alteration, 0).after;
}

function partitioningOf(table: Definition): unknown {
  if (table.derivedPartitions) return table.derivedPartitions.map(({ id }) => id);
  return partitionFieldsOf(table).map((field) => [table.storedName(field), field.type]);
}

function outdatedPaths(
  table: Definition,
  before: readonly Field[],
  after: readonly AlteredField[],
): FieldPath[] {
  const storesNames = table.matching === 'name';
  return before.flatMap((field) => {
    const name = table.storedName(field);
    const now = after.find(({ was }) => was === field.name);
    const staysReadable = (type: ColumnType): boolean =>
      table.format.promotes(field.type, type) ||
      (isSameShape(field.type, type) && !growsMap(field.type, type));
    if (!now || !staysReadable(now.type) || (storesNames && now.name !== field.name)) return [[name]];
    return outdatedPaths(table, innerFields(field.type), innerFields(now.type)).map((path) => [
      name,
      ...path,
    ]);
  });
}

/** Whether what was written and decided under one plan holds under a later one: only new columns set them apart. */
export function continues(earlier: Plan, later: Plan): boolean {
  const holds = (fields: readonly Field[], wanted: readonly Field[]): boolean =>
    wanted.every(({ name, type, metadata }) => {
      const found = fields.find((each) => each.name === name);
      // The metadata holds the ids that the files were written with.
      return (
        found &&
        isDeepStrictEqual(found.metadata, metadata) &&
        isSameShape(found.type, type) &&
        holds(innerFields(found.type), innerFields(type))
      );
    });
  const [was, is] = [earlier.after.layout, later.after.layout];
  return (
    holds(is.fields, was.fields) &&
    isDeepStrictEqual(
      [is.partitionColumns, later.outdated, later.outdatesAll, later.after.rowIdFields],
      [was.partitionColumns, earlier.outdated, earlier.outdatesAll, earlier.after.rowIdFields],
    )
  );
}
