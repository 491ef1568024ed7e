/** Gives a table the columns that a schema has and it lacks. */
import {
  type ColumnType,
  type Field,
  type FieldPath,
  formatColumnType,
  innermostType,
  isNumeric,
  MAX_DECIMAL_PRECISION,
  sourceNames,
  takesAnyText,
  widerNumber,
  withInnermostType,
  withSourceNames,
} from '@weir/columns';
import { foldCase, NameIndex } from '../field-matching.ts';
import type { InferOptions } from '../json/infer-fields.ts';
import { adjustedName, columnFor, countLeaves, isUsableName } from '../json/infer-types.ts';

/** For each of a schema's fields, the column that holds it: by its name, or else by one that it had before. */
function columnsOfFields(columns: readonly Field[], wanted: readonly Field[]): Map<Field, Field> {
  const byName = new Map(wanted.map((field) => [field.name, field]));
  const chosen = new NameIndex(columns).choose(byName.keys());
  const found = new Map([...chosen].map(([column, name]) => [byName.get(name)!, column]));
  for (const field of wanted.filter((each) => !found.has(each))) {
    const [, ...aliases] = sourceNames(field);
    const isItsOwn = (column: Field): boolean =>
      !chosen.has(column) && sourceNames(column).some((name) => aliases.includes(name));
    const column = aliases.length > 0 ? columns.find(isItsOwn) : undefined;
    if (!column) continue;
    chosen.set(column, field.name);
    found.set(field, column);
  }
  return found;
}

/**
 * `fields`, with those of `wanted` that it lacks at any depth, while there is room, and with the new names of
 * renamed ones. A field that gains nothing stays the same object. Names follow the rules for inferred columns.
 */
export function addSchemaFields(
  fields: readonly Field[],
  wanted: readonly Field[],
  { maxColumns, mayAdd, isFilled }: InferOptions,
): readonly Field[] {
  let room = maxColumns - countLeaves({ kind: 'struct', fields });

  const extendFields = (
    existing: readonly Field[],
    more: readonly Field[],
    path: FieldPath,
  ): readonly Field[] => {
    const columns = columnsOfFields(existing, more);
    const taken = new Set([...existing.flatMap(sourceNames), ...more.map(({ name }) => name)].map(foldCase));
    const extended = [...existing];
    for (const field of more) {
      const own = columns.get(field);
      const aliases = sourceNames(field).filter((name) => !taken.has(foldCase(name)));
      if (own && path.length === 0 && isFilled?.(own) === false) continue;
      if (own) extended[existing.indexOf(own)] = withNames(extendField(own, field, path), field, aliases);
      else if (
        isUsableName(adjustedName(field.name), path.length) &&
        mayAdd?.([...path, field.name]) !== false
      ) {
        const type = newType(field.type, [...path, field.name]);
        // An adjusted name gives way to a field that is really called so.
        const others = adjustedName(field.name) === field.name ? extended : [...extended, ...more];
        const column = type && { ...field, name: columnFor(field.name, type, others).name, type };
        if (column) extended.push(withSourceNames(column, [field.name, ...aliases]));
      }
    }
    return extended.every((field, index) => field === existing[index]) ? existing : extended;
  };

  const extendField = (own: Field, field: Field, path: FieldPath): Field => {
    const [before, written] = [innermostType(own.type), innermostType(field.type)];
    if (before.kind !== 'struct' || written.kind !== 'struct' || own.type.kind !== field.type.kind)
      return own;
    const after = extendFields(before.fields, written.fields, [...path, own.name]);
    return after === before.fields
      ? own
      : { ...own, type: withInnermostType(own.type, { ...before, fields: after }) };
  };

  const newType = (type: ColumnType, path: FieldPath): ColumnType | undefined => {
    const inner = innermostType(type);
    if (inner.kind === 'struct' && inner.fields.length > 0) {
      const added = extendFields([], inner.fields, path);
      return added.length > 0 ? withInnermostType(type, { ...inner, fields: added }) : undefined;
    }
    if (room-- <= 0) return undefined;
    // No file can hold a struct with no fields, yet that a message has one may be all that it says.
    return inner.kind === 'struct' ? withInnermostType(type, { kind: 'string' }) : type;
  };

  return extendFields(fields, wanted, []);
}

/** The newest name goes first, so that it keeps the column if a later field takes an old one. */
function withNames(column: Field, field: Field, aliases: readonly string[]): Field {
  const known = sourceNames(column);
  const isRenamed = sourceNames(field).length > 1 && !known.map(foldCase).includes(foldCase(field.name));
  if (!isRenamed && aliases.length === 0) return column;
  return withSourceNames(column, [...(isRenamed ? [field.name] : []), ...known, ...aliases]);
}

// Compares the types that a schema announces with those of the table's columns.

export interface TypeChange {
  readonly path: FieldPath;
  readonly column: ColumnType;
  readonly written: ColumnType;
  /** The type for both, if the column may take it. */
  readonly followed: ColumnType | undefined;
}

export interface TypeRules {
  /** Declaring a column asks for conversions. */
  isDeclared(path: FieldPath): boolean;
  /** As `MessageSchema.isUnchecked`. */
  readonly isUnchecked: boolean;
}

/** Undefined where the column cannot hold what is written, and the column's own type where it does as it is. */
type Rule = (column: ColumnType, written: ColumnType) => ColumnType | undefined;

const STRING: ColumnType = { kind: 'string' };
const INTEGERS = ['byte', 'short', 'integer', 'long'];
const NUMBERS = [...INTEGERS, 'decimal', 'float', 'double'];
const TIMES = ['date', 'timestamp', 'timestamp_ntz'];

/** Each field, at any depth, whose column does not suit what is written. */
export function* typeChanges(
  columns: readonly Field[],
  wanted: readonly Field[],
  rules: TypeRules,
  parent: FieldPath = [],
): Iterable<TypeChange> {
  for (const [{ type: written }, field] of columnsOfFields(columns, wanted)) {
    const path = [...parent, field.name];
    const column = field.type;
    const keeps = rules.isDeclared(path) ? mayHold : holds;
    const rule: Rule = field.decoding?.isExact
      ? (own, other) => follow(own, other, takesAnyText(field), rules.isUnchecked)
      : (own, other) => (keeps(own, other) ? own : undefined);
    const followed = throughContainers(column, written, rule);
    const [own, other] = [innermostType(column), innermostType(written)];
    if (!followed || formatColumnType(followed) !== formatColumnType(column))
      yield { path, column, written, followed };
    else if (own.kind === 'struct' && other.kind === 'struct')
      yield* typeChanges(own.fields, other.fields, rules, path);
  }
}

function throughContainers(column: ColumnType, written: ColumnType, rule: Rule): ColumnType | undefined {
  if (column.kind === 'struct' && written.kind === 'struct') return column;
  if (column.kind === 'array' && written.kind === 'array') {
    const element = throughContainers(column.element, written.element, rule);
    return element && { ...column, element };
  }
  if (column.kind !== 'map' || written.kind !== 'map') return rule(column, written);
  const [key, value] = [rule(column.key, written.key), throughContainers(column.value, written.value, rule)];
  return key && value && { ...column, key, value };
}

/**
 * Records of older schemas may come at any time, so a column only ever moves towards text, which holds them all.
 * Text that has never held anything else may still turn out to be bytes, or a message that had no fields yet.
 */
function follow(
  column: ColumnType,
  written: ColumnType,
  isAnyText: boolean,
  isUnchecked: boolean,
): ColumnType | undefined {
  if (column.kind === 'string') {
    if (isAnyText || isUnchecked) return column;
    return written.kind === 'binary' || (written.kind === 'struct' && written.fields.length > 0)
      ? written
      : column;
  }
  if (isNumeric(column) && isNumeric(written)) {
    // The values themselves have made it so wide, and they go on deciding.
    const isWidest = column.kind === 'decimal' && column.precision === MAX_DECIMAL_PRECISION;
    return isWidest && written.kind !== 'decimal' ? column : widerNumber(column, written);
  }
  if (holds(column, written)) return column;
  if (written.kind === 'string') return STRING;
  // The messages of such a schema are checked value by value, as the column may have been inferred from them.
  return isUnchecked ? column : undefined;
}

/** Whether each value either keeps its meaning in the column or is refused for its size. */
function holds(column: ColumnType, written: ColumnType): boolean {
  if (column.kind === 'decimal' && written.kind === 'decimal') return column.scale >= written.scale;
  if (column.kind === written.kind) return true;
  if (written.kind === 'struct') return column.kind === 'string' && written.fields.length === 0;
  if (column.kind === 'double') return ['byte', 'short', 'integer', 'float'].includes(written.kind);
  if (column.kind === 'timestamp_ntz') return written.kind === 'timestamp';
  return INTEGERS.includes(written.kind) && [...INTEGERS, 'decimal'].includes(column.kind);
}

/** Whether some values convert. Recursive types are called strings too, so a string may be anything. */
function mayHold({ kind }: ColumnType, written: ColumnType): boolean {
  if (kind === written.kind || kind === 'string' || written.kind === 'string') return true;
  if ([kind, written.kind].every((each) => each === 'struct' || each === 'map')) return true;
  return [[...NUMBERS, 'boolean'], TIMES].some(
    (family) => family.includes(kind) && family.includes(written.kind),
  );
}
