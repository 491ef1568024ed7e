/** Types and fields, the paths that name them, and what Weir records in their metadata. */
import { WeirError } from '@weir/runtime';

/** Named as Delta's schema JSON names them. */
export type PrimitiveKind =
  | 'boolean'
  | 'byte'
  | 'short'
  | 'integer'
  | 'long'
  | 'float'
  | 'double'
  | 'string'
  | 'binary'
  | 'date'
  | 'timestamp'
  | 'timestamp_ntz';

export interface PrimitiveType {
  readonly kind: PrimitiveKind;
}

export interface DecimalType {
  readonly kind: 'decimal';
  readonly precision: number;
  readonly scale: number;
}

export interface StructType {
  readonly kind: 'struct';
  readonly fields: readonly Field[];
}

export interface ArrayType {
  readonly kind: 'array';
  readonly element: ColumnType;
  readonly containsNull: boolean;
}

export interface MapType {
  readonly kind: 'map';
  readonly key: ColumnType;
  readonly value: ColumnType;
  readonly valueContainsNull: boolean;
}

/** Plain data, so that it crosses to a worker thread unchanged. */
export type ColumnType = PrimitiveType | DecimalType | StructType | ArrayType | MapType;

export interface Field {
  readonly name: string;
  readonly type: ColumnType;
  readonly nullable: boolean;
  /** Delta's field metadata, kept as found. */
  readonly metadata?: Readonly<Record<string, unknown>>;
  /** Worked out from the table and the config, and never stored. */
  readonly decoding?: Decoding | undefined;
}

/** How a message fills a column. With none, its name matches in any letter case, and values are converted. */
export interface Decoding {
  /** The names of its field, the best first. In `_rescued`, what belongs to it is under the first. */
  readonly names?: readonly string[] | undefined;
  /** Set once a field that differs only by case has a column of its own. */
  readonly isSpelledExactly?: boolean | undefined;
  /** Its type was inferred, so a value is stored only if it can be had back. */
  readonly isExact?: boolean | undefined;
  /** The values' types were stated with them, so their JSON is only a way of writing them. */
  readonly isTyped?: boolean | undefined;
  readonly takesAnyText?: boolean | undefined;
  /** The Avro record that its struct was made for. */
  readonly recordName?: string | undefined;
  /** A value that does not fit leaves a null and goes to `_rescued`. Otherwise its record is a bad one. */
  readonly rescues?: boolean | undefined;
  /** Its place in the table. */
  readonly column?: readonly string[] | undefined;
}

// A column or a field inside one, by its names from the top. An array or a map on the way adds no name.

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

// What Weir records about a column in its field's metadata. Tables store these names, so they never change.

const INFERRED = 'weir.inferred';
const SOURCES = 'weir.fields';
const ANY_TEXT = 'weir.anyText';
const RECORD = 'weir.record';

/** The values are all text, which every engine reads. */
function withEntry(field: Field, key: string, text: string): Field {
  return { ...field, metadata: { ...field.metadata, [key]: text } };
}

/** Weir chose its type, from data or from a schema. That holds for all that is inside it too. */
export function isMarkedInferred({ metadata }: Field): boolean {
  return metadata?.[INFERRED] === 'true';
}

export function markInferred(field: Field): Field {
  return withEntry(field, INFERRED, 'true');
}

/** The column was altered to text, so it stores any JSON value as text, as a declared string column does. */
export function takesAnyText({ metadata }: Field): boolean {
  return metadata?.[ANY_TEXT] === 'true';
}

export function markAnyText(field: Field): Field {
  return withEntry(field, ANY_TEXT, 'true');
}

/** Every name that the column's message field has had, oldest first. For most columns that is the column's name. */
export function sourceNames({ name, metadata }: Field): readonly string[] {
  const text = metadata?.[SOURCES];
  return typeof text === 'string' ? (JSON.parse(text) as string[]) : [name];
}

export function withSourceNames(field: Field, names: readonly string[]): Field {
  const distinct = [...new Set(names)];
  const isPlain = distinct.length === 1 && distinct[0] === field.name && !field.metadata?.[SOURCES];
  return isPlain ? field : withEntry(field, SOURCES, JSON.stringify(distinct));
}

/** For a struct that holds an Avro record: the record's name, by which it is found if its field becomes a union. */
export function recordNameOf({ metadata }: Field): string | undefined {
  return metadata?.[RECORD] as string | undefined;
}

export function withRecordName(field: Field, name: string): Field {
  return withEntry(field, RECORD, name);
}
