/** A column or a field inside one, by its names from the top. An array or a map on the way adds no name. */
import { WeirError } from '@weir/runtime';
import type { ColumnType, Field } from './column-type.ts';

export type FieldPath = readonly string[];

/** `items.qty`, with backticks around a name that is more than letters, digits and `_`. */
export function formatFieldPath(path: FieldPath): string {
  return path.map((name) => (/^\w+$/.test(name) ? name : `\`${name.replaceAll('`', '``')}\``)).join('.');
}

const STEP = /(?:`((?:[^`]|``)+)`|([^.`]+))(?:\.(?!$)|$)/gy;

export function parseFieldPath(text: string): FieldPath {
  const steps = [...text.matchAll(STEP)];
  if (text === '' || steps.map(([all]) => all).join('') !== text) {
    throw new WeirError('usage', 'invalid_column', `"${text}" is not the name of a column`, {
      hint: 'Write a nested field as a.b, and a name that holds a dot in backticks.',
    });
  }
  return steps.map(([, quoted, plain]) => quoted?.replaceAll('``', '`') ?? plain!);
}

/** What is left of a type inside its arrays and maps. */
export function innermostType(type: ColumnType): ColumnType {
  if (type.kind === 'array') return innermostType(type.element);
  return type.kind === 'map' ? innermostType(type.value) : type;
}

export function withInnermostType(type: ColumnType, inner: ColumnType): ColumnType {
  if (type.kind === 'array') return { ...type, element: withInnermostType(type.element, inner) };
  return type.kind === 'map' ? { ...type, value: withInnermostType(type.value, inner) } : inner;
}

/** The fields on the way, the named one last. Names match in any letter case. Undefined if there is none. */
export function fieldsAlong(fields: readonly Field[], [name, ...rest]: FieldPath): Field[] | undefined {
  const field = fields.find((each) => each.name.toLowerCase() === name?.toLowerCase());
  if (!field || rest.length === 0) return field && [field];
  const inner = innermostType(field.type);
  const deeper = inner.kind === 'struct' ? fieldsAlong(inner.fields, rest) : undefined;
  return deeper && [field, ...deeper];
}

/** The fields, with the one at `path` replaced by what `change` makes of it: none, to drop it. */
export function changeFieldAt(
  fields: readonly Field[],
  [name, ...rest]: FieldPath,
  change: (field: Field) => Field | undefined,
): Field[] {
  return fields.flatMap((field) => {
    if (field.name.toLowerCase() !== name?.toLowerCase()) return field;
    if (rest.length === 0) return change(field) ?? [];
    const inner = innermostType(field.type);
    if (inner.kind !== 'struct') return field;
    const changed = { ...inner, fields: changeFieldAt(inner.fields, rest, change) };
    return { ...field, type: withInnermostType(field.type, changed) };
  });
}

/** Delta's column names ignore case. */
export function isSameName(a: string, b: string | undefined): boolean {
  return a.toLowerCase() === b?.toLowerCase();
}
