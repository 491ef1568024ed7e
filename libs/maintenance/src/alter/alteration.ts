/** What an alteration does to a table's columns. Pure. */
import {
  type ColumnType,
  changeFieldAt,
  type Field,
  type FieldPath,
  fieldsAlong,
  formatColumnType,
  formatFieldPath,
  innermostType,
  isSameName,
  markAnyText,
  markInferred,
  sourceNames,
  withInnermostType,
  withSourceNames,
} from '@weir/columns';
import { WeirError } from '@weir/runtime';
import type { Definition, TableFormat } from '@weir/table';
import * as z from 'zod';

export interface NewType {
  readonly path: FieldPath;
  /** The field's whole type. A struct keeps the fields that this does not list. */
  readonly type: ColumnType;
  /** If the column has neither this type nor the new one, nothing at all is altered. */
  readonly from?: ColumnType | undefined;
  /** Whether a column of strings takes the JSON of any value from now on. True unless stated. */
  readonly takesAnyText?: boolean | undefined;
  /** Text that becomes binary is its own UTF-8, as Avro and Protobuf have it. In JSON it is base64. */
  readonly isUtf8?: boolean | undefined;
}

export interface NewName {
  readonly path: FieldPath;
  readonly name: string;
  /** Set if the messages' field was renamed too. The column then takes only this one. */
  readonly field?: string | undefined;
}

/** Paths name the columns as they are before. `partitionBy` names them as they are after. */
export interface Alteration {
  readonly types?: readonly NewType[] | undefined;
  readonly renames?: readonly NewName[] | undefined;
  readonly drops?: readonly FieldPath[] | undefined;
  readonly partitionBy?: readonly string[] | undefined;
  /** The columns that identify a row from now on. They must do so in the stored rows. */
  readonly key?: readonly string[] | undefined;
  /** Top-level columns that become null in some rows. One that is dropped too must have no value in any other. */
  readonly clears?:
    | { readonly paths: readonly FieldPath[]; isCleared(position: string | null): boolean }
    | undefined;
  /**
   * Set if a replica follows its source: the recorded history before and after. If the table has another, nothing
   * is altered. The history says which events have a dropped field, so its name stays free for a new column.
   */
  readonly source?: { readonly from: string | undefined; readonly to: string } | undefined;
}

export interface AlteredField extends Field {
  /** Its name before, or undefined if it is new. */
  readonly was?: string | undefined;
  readonly isUtf8?: boolean | undefined;
}

export interface Columns {
  readonly fields: readonly AlteredField[];
  readonly dropped: readonly FieldPath[];
}

/** Whether it is `outer`, or a field inside that. */
export function isWithin(path: FieldPath, outer: FieldPath): boolean {
  return outer.every((name, depth) => isSameName(name, path[depth]));
}

export function isSamePath(a: FieldPath, b: FieldPath): boolean {
  return a.length === b.length && isWithin(a, b);
}

/** The same but for the fields of a struct. */
export function isSameShape(a: ColumnType, b: ColumnType): boolean {
  const outline = (type: ColumnType): string => formatColumnType(withFields(type, () => []));
  return outline(a) === outline(b);
}

export function innerFields(type: ColumnType): readonly AlteredField[] {
  const inner = innermostType(type);
  return inner.kind === 'struct' ? inner.fields : [];
}

/**
 * Whether the values of a map in this type gain a field, at any depth. delta-rs cannot read older files that lack
 * one, so they must be rewritten as for a new type.
 */
export function growsMap(before: ColumnType, after: ColumnType): boolean {
  const hasMap = (type: ColumnType): boolean =>
    type.kind === 'map' || (type.kind === 'array' && hasMap(type.element));
  const grows = (from: ColumnType, to: ColumnType): boolean =>
    innerFields(to).some(({ name, was = name, type }) => {
      const known = innerFields(from).find((each) => each.name === was);
      return !known || grows(known.type, type);
    });
  return hasMap(after) && grows(before, after);
}

export function withFields(
  type: ColumnType,
  change: (fields: readonly Field[]) => AlteredField[],
): ColumnType {
  const inner = innermostType(type);
  return inner.kind === 'struct' ? withInnermostType(type, { ...inner, fields: change(inner.fields) }) : type;
}

export function renamedPath(path: FieldPath, renames: readonly NewName[] = []): FieldPath {
  return path.map(
    (name, depth) => renames.find((each) => isSamePath(each.path, path.slice(0, depth + 1)))?.name ?? name,
  );
}

export function cannotAlter(path: FieldPath, reason: string, hint?: string): WeirError {
  return new WeirError('usage', 'cannot_alter', `Cannot alter ${formatFieldPath(path)}: ${reason}`, { hint });
}

export function alterColumns(
  before: Columns,
  { types = [], renames = [], drops = [], source }: Alteration,
  format: TableFormat,
): Columns {
  const remembered = (fields: readonly Field[]): AlteredField[] =>
    fields.map((field) => ({ ...field, was: field.name, type: withFields(field.type, remembered) }));
  let columns: Columns = { ...before, fields: remembered(before.fields) };
  for (const newType of types) columns = withType(columns, newType, format);
  for (const path of drops) columns = without(columns, path);
  return withNames(source ? { ...columns, dropped: before.dropped } : columns, renames);
}

function withType(
  { fields, dropped }: Columns,
  { path, type, takesAnyText = true, isUtf8 }: NewType,
  format: TableFormat,
): Columns {
  const marked = (field: Field): Field =>
    takesAnyText && innermostType(type).kind === 'string' ? markAnyText(field) : field;
  const change = (siblings: readonly Field[], depth: number): AlteredField[] => {
    const name = path[depth]!;
    const isLast = depth === path.length - 1;
    const found = siblings.find((each) => isSameName(each.name, name));
    if (!found) {
      const holder = siblings.find((each) => sourceNames(each).includes(name));
      if (holder) throw cannotAlter(path, `the field ${name} goes into the column ${holder.name}`);
      dropped = dropped.filter((each) => !isSamePath(each, path.slice(0, depth + 1)));
    }
    const field =
      found ?? markInferred({ name, type: isLast ? type : { kind: 'struct', fields: [] }, nullable: true });
    if (!isLast && innermostType(field.type).kind !== 'struct')
      throw cannotAlter(path, `${field.name} is a ${formatColumnType(field.type)}, which has no fields`);
    const changed = isLast
      ? { ...marked(retyped(field, type, format)), isUtf8: isUtf8 && innermostType(type).kind === 'binary' }
      : { ...field, type: withFields(field.type, (inner) => change(inner, depth + 1)) };
    return found ? siblings.map((each) => (each === found ? changed : each)) : [...siblings, changed];
  };
  return { fields: change(fields, 0), dropped };
}

function retyped(field: Field, type: ColumnType, format: TableFormat): Field {
  const wanted = innerFields(type);
  const merged = (fields: readonly Field[]): Field[] => [
    ...fields.map((each) =>
      retyped(each, wanted.find(({ name }) => isSameName(name, each.name))?.type ?? each.type, format),
    ),
    ...wanted
      .filter(({ name }) => !fields.some((each) => isSameName(name, each.name)))
      .map((each) => ({ ...each, nullable: true })),
  ];
  if (isSameShape(field.type, type)) return { ...field, type: withFields(field.type, merged) };
  // Iceberg's readers need a new id for a type that they cannot read the old files as.
  const { metadata = {} } = format.promotes(field.type, type) ? field : format.asNewField(field);
  return { ...field, type: withFields(type, () => merged(innerFields(field.type))), metadata };
}

function without({ fields, dropped }: Columns, path: FieldPath): Columns {
  const along = fieldsAlong(fields, path);
  if (!along) {
    if (dropped.some((each) => isSamePath(each, path))) return { fields, dropped };
    throw noColumn(fields, path);
  }
  const parents = along.slice(0, -1).map(({ name }) => name);
  return {
    fields: changeFieldAt(fields, path, () => undefined),
    dropped: [
      ...dropped.filter((each) => each.length <= path.length || !isWithin(each, path)),
      ...sourceNames(along.at(-1)!).map((name) => [...parents, name]),
    ],
  };
}

/** All at once, so that two columns can swap names. */
function withNames({ fields, dropped }: Columns, renames: readonly NewName[]): Columns {
  for (const { path, name } of renames.filter((each) => !fieldsAlong(fields, each.path))) {
    const renamed = fieldsAlong(fields, renamedPath(path, renames))?.at(-1);
    const isDone =
      renamed?.name === name && sourceNames(renamed).some((each) => isSameName(each, path.at(-1)));
    if (!isDone) throw noColumn(fields, path);
  }
  const change = (siblings: readonly Field[], parent: FieldPath): Field[] =>
    siblings.map((field) => {
      const path = [...parent, field.name];
      const type = withFields(field.type, (inner) => change(inner, path));
      const rename = renames.find((each) => isSamePath(each.path, path));
      const name = rename?.name ?? field.name;
      if (rename?.field !== undefined) return withSourceNames({ ...field, name, type }, [rename.field]);
      if (name === field.name) return { ...field, type };
      // Another field of that name must not start to land in this column.
      const isTaken =
        siblings.some((each) => sourceNames(each).includes(name)) ||
        dropped.some((each) => isSamePath(each, [...parent, name]));
      return withSourceNames({ ...field, name, type }, [...sourceNames(field), ...(isTaken ? [] : [name])]);
    });
  return {
    fields: change(fields, []),
    dropped: dropped.map((each) => [...renamedPath(each.slice(0, -1), renames), each.at(-1)!]),
  };
}

function noColumn(fields: readonly Field[], path: FieldPath): WeirError {
  return new WeirError('usage', 'unknown_column', `The table has no column ${formatFieldPath(path)}`, {
    hint: `Its columns: ${fields.map(({ name }) => formatFieldPath([name])).join(', ')}.`,
  });
}

/** The fields whose columns an operator dropped, so that no ingester adds them again. */
export const DROPPED_PROPERTY = 'weir.dropped';

const PATHS = z.array(z.array(z.string()).min(1));

/** Each is the column names of its parents, and then one name that the field has in messages. */
export function droppedFields({ properties }: Definition): FieldPath[] {
  try {
    return PATHS.parse(JSON.parse(properties[DROPPED_PROPERTY] ?? '[]'));
  } catch (cause) {
    const message = `The table property ${DROPPED_PROPERTY} is not a JSON list of lists of names`;
    throw new WeirError('stop', 'bad_property', message, { hint: 'Correct it, or unset it.', cause });
  }
}
