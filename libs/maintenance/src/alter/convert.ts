/** Gives a column of stored values another type, exactly or not at all. */
import {
  type Column,
  type ColumnBuilder,
  type ColumnType,
  canonicalNumber,
  createBuilder,
  createTextAppender,
  DateTimeText,
  formatColumnType,
  formatValue,
  isCanonicalNumber,
  isExactDouble,
  isNullAt,
  isNumeric,
  type ListColumn,
  type MapColumn,
  nullColumn,
  parseValue,
  sourceNames,
  type Value,
  valueAt,
  withInnermostType,
} from '@weir/columns';
import { type AlteredField, withFields } from './alteration.ts';

/** It never quotes the value, since errors end up in logs. */
export class Misfit extends Error {
  constructor(
    readonly row: number,
    readonly reason: string,
    readonly path: readonly string[] = [],
  ) {
    super(reason);
  }
}

/** Each field's values come from the column that has its earlier name. A new field has none. */
export function convertFields(
  stored: {
    readonly fields: readonly AlteredField[];
    readonly columns: readonly Column[];
    readonly length: number;
  },
  fields: readonly AlteredField[],
): Column[] {
  return fields.map(({ was, type, isUtf8 }) => {
    const column = stored.columns[stored.fields.findIndex(({ name }) => name === was)];
    try {
      return column ? convert(isUtf8 ? asBytes(column) : column, type) : nullColumn(type, stored.length);
    } catch (error) {
      throw error instanceof Misfit ? new Misfit(error.row, error.reason, [was!, ...error.path]) : error;
    }
  });
}

function asBytes(column: Column): Column {
  const type = withInnermostType(column.type, { kind: 'binary' });
  if (column.layout === 'list') return { ...column, type, elements: asBytes(column.elements) };
  if (column.layout === 'map') return { ...column, type, values: asBytes(column.values) };
  return column.layout === 'bytes' ? { ...column, type } : column;
}

function convert(column: Column, type: ColumnType): Column {
  if (column.layout === 'struct' && column.type.kind === 'struct' && type.kind === 'struct') {
    const stored = { fields: column.type.fields, columns: column.children, length: column.length };
    return { ...column, type, children: convertFields(stored, type.fields) };
  }
  if (column.layout === 'list' && type.kind === 'array')
    return {
      ...column,
      type,
      elements: convertRuns(column, column.elements, type.element, type.containsNull),
    };
  if (column.layout === 'map' && type.kind === 'map' && keepsKeysApart(column.keys.type, type.key))
    return {
      ...column,
      type,
      keys: convertRuns(column, column.keys, type.key, false),
      values: convertRuns(column, column.values, type.value, type.valueContainsNull),
    };
  if (formatColumnType(column.type) === formatColumnType(type)) return column;
  const builder = createBuilder(type);
  const append = appenderOf(column.type, builder);
  for (let row = 0; row < column.length; row++) {
    if (isNullAt(column, row)) builder.appendNull();
    else if (!append(valueAt(column, row)))
      throw new Misfit(row, `would change as ${formatColumnType(type)}`);
  }
  return builder.finish();
}

/** Two texts can be one instant, but two numbers that convert exactly stay two. */
function keepsKeysApart(from: ColumnType, to: ColumnType): boolean {
  return formatColumnType(from) === formatColumnType(to) || (isNumeric(from) && isNumeric(to));
}

function convertRuns(
  { offsets }: ListColumn | MapColumn,
  items: Column,
  type: ColumnType,
  nullable: boolean,
): Column {
  try {
    for (let item = 0; !nullable && items.nullCount > 0 && item < items.length; item++)
      if (isNullAt(items, item)) throw new Misfit(item, 'holds a null, which the new type forbids');
    return convert(items, type);
  } catch (error) {
    if (!(error instanceof Misfit)) throw error;
    throw new Misfit(offsets.findIndex((offset) => offset > error.row) - 1, error.reason, error.path);
  }
}

/** A float counts as the double that it is exactly. */
export function numberText(type: ColumnType, value: Value): string {
  return type.kind === 'decimal' ? formatValue(type, value) : String(value);
}

/** It appends the same value in the builder's type, or returns false. */
function appenderOf(from: ColumnType, builder: ColumnBuilder): (value: Value) => boolean {
  const to = builder.type;
  const append = (value: Value | undefined): boolean => {
    if (value !== undefined) builder.appendValue(value);
    return value !== undefined;
  };
  if (to.kind === 'string') {
    const asSent = withSourceNames(from);
    return (value) => {
      const text = formatValue(asSent, value);
      return append(isNumeric(from) ? (canonicalNumber(text) ?? text) : text);
    };
  }
  if (!isNumeric(to)) return (value) => from.kind === 'string' && append(valueOfText(to, value as string));

  const appendText = createTextAppender(builder);
  const appendNumber = (text: string, isDouble: boolean): boolean => {
    if (to.kind !== 'double' && to.kind !== 'float') {
      const bytes = Buffer.from(canonicalNumber(text) ?? '');
      return appendText(bytes, 0, bytes.length) === undefined;
    }
    const value = Number(text);
    const fits = to.kind === 'double' || Object.is(Math.fround(value), value);
    return fits && (isDouble || isExactDouble(text)) && append(value);
  };
  if (from.kind === 'string')
    return (value) => isCanonicalNumber(value as string) && appendNumber(value as string, false);
  if (from.kind === 'float' && to.kind === 'double') return append;
  return (value) => isNumeric(from) && appendNumber(numberText(from, value), from.kind === 'double');
}

/** JSON text names each field as messages do. */
function withSourceNames(type: ColumnType): ColumnType {
  return withFields(type, (fields) =>
    fields.map((field) => ({ ...field, name: sourceNames(field)[0]!, type: withSourceNames(field.type) })),
  );
}

const dateTime = new DateTimeText();

function valueOfText(type: ColumnType, text: string): Value | undefined {
  // That is how a message with no fields is kept.
  if (type.kind === 'struct') return text === '{}' ? type.fields.map(() => null) : undefined;
  if (type.kind === 'timestamp' || type.kind === 'timestamp_ntz') {
    const bytes = Buffer.from(text);
    const isTime = dateTime.scan(bytes, 0, bytes.length) && dateTime.hasTime;
    return isTime && dateTime.hasOffset === (type.kind === 'timestamp') ? parseValue(type, text) : undefined;
  }
  const value = type.kind === 'binary' ? Buffer.from(text, 'base64') : parseValue(type, text);
  return value !== undefined && formatValue(type, value) === text ? value : undefined;
}
