/** Moves values from `_rescued` into columns that now hold them. The JSON decoder decides what fits. */
import {
  type ColumnType,
  columnFromValues,
  type Field,
  type FieldPath,
  fieldsAlong,
  formatColumnType,
  innermostType,
  isNullAt,
  isSameName,
  parseFieldPath,
  type Rows,
  sourceNames,
  type Value,
  valueAt,
} from '@weir/columns';
import { createJsonDecoder, type RecordDecoder, withDecodings } from '@weir/formats';
import { rescuedValues } from '@weir/ledger';
import type { Snapshot } from '@weir/table';
import { isSamePath, withFields } from './alteration.ts';

export const RESCUED = '_rescued';

export interface RescuedTally {
  /** Rows in which a column took a value. */
  moved: number;
  /** For each column, the rows that still have a rescued value of it. */
  readonly left: number[];
}

interface Target {
  /** The fields on the way to the column. */
  readonly along: readonly Field[];
  /** The top one, with nothing in it but the way. */
  readonly sought: Field;
  readonly decoder: RecordDecoder;
}

export class RescuedMover {
  private readonly targets: readonly Target[];

  constructor(fields: readonly Field[], paths: readonly FieldPath[], dropped: readonly FieldPath[]) {
    // Decodings are made with all siblings in view, so that a key which is another column's is left alone.
    const read = withDecodings(fields, (_, path) => ({
      isExact: true,
      rescues: true,
      ...(dropped.some((each) => isSamePath(each, path)) && { isSpelledExactly: true }),
    }));
    this.targets = paths.map((path) => {
      const along = fieldsAlong(read, path)!;
      const sought = wayTo(along);
      const inputs = [{ ...sought, path: [sourceNames(sought)[0]!] }];
      return {
        along,
        sought,
        decoder: createJsonDecoder({ inputs, unknownFields: 'rescue', rescuesVacant: true, timeZone: 'UTC' }),
      };
    });
  }

  newTally(): RescuedTally {
    return { moved: 0, left: this.targets.map(() => 0) };
  }

  move(rows: Rows, tally: RescuedTally): Rows {
    const indexOf = (name: string): number => rows.fields.findIndex((field) => isSameName(field.name, name));
    const columns = [...rows.columns];
    const rescued = columns[indexOf(RESCUED)];
    if (rescued?.type.kind !== 'string' || rescued.nullCount === rows.length) return rows;
    const valuesOf = (index: number): Value[] =>
      Array.from({ length: rows.length }, (_, row) => valueAt(columns[index]!, row));
    const texts = valuesOf(indexOf(RESCUED)) as (string | null)[];

    for (const [at, target] of this.targets.entries()) {
      const index = indexOf(target.sought.name);
      const { type } = rows.fields[index]!;
      let cells: Value[] | undefined;
      for (let row = 0; row < rows.length; row++) {
        if (isNullAt(rescued, row) || !holdsValue(parsed(texts[row]!), target.along)) continue;
        const taken = take(target, texts[row]!);
        const cell = taken && filled(type, valueAt(columns[index]!, row), target.sought.type, taken.value);
        if (cell !== undefined) {
          cells ??= valuesOf(index);
          [cells[row], texts[row]] = [cell, taken!.rest];
          tally.moved++;
        }
        if (holdsValue(parsed(texts[row]!), target.along, true)) tally.left[at]!++;
      }
      if (cells) columns[index] = columnFromValues(type, cells);
    }
    columns[indexOf(RESCUED)] = columnFromValues(rescued.type, texts);
    return { ...rows, columns };
  }
}

function wayTo([field, ...deeper]: readonly Field[]): Field {
  const type = deeper.length === 0 ? field!.type : withFields(field!.type, () => [wayTo(deeper)]);
  return { ...field!, type, nullable: true };
}

function isSourceOf({ decoding }: Field, key: string): boolean {
  return decoding!.names!.some((name) => (decoding!.isSpelledExactly ? name === key : isSameName(name, key)));
}

/** Only for looking at keys: numbers lose digits here. */
function parsed(text: string | null): unknown {
  try {
    return JSON.parse(text ?? 'null');
  } catch {
    return null;
  }
}

/** With `onlyMisfits`, the unknown fields of a struct do not count. */
function holdsValue(json: unknown, [field, ...deeper]: readonly Field[], onlyMisfits = false): boolean {
  if (typeof json !== 'object' || json === null) return false;
  const holds = (value: unknown, type: ColumnType): boolean => {
    if (value === null) return false;
    if (deeper.length === 0 && !(onlyMisfits && innermostType(type).kind === 'struct')) return true;
    if (typeof value !== 'object') return deeper.length === 0;
    if (type.kind === 'struct') return deeper.length > 0 && holdsValue(value, deeper, onlyMisfits);
    const inner = type.kind === 'array' ? type.element : type.kind === 'map' ? type.value : undefined;
    return inner !== undefined && Object.values(value).some((item) => holds(item, inner));
  };
  return Object.entries(json).some(([key, value]) => isSourceOf(field!, key) && holds(value, field!.type));
}

/** Undefined if nothing fits. */
function take({ decoder, along }: Target, text: string): { value: Value; rest: string | null } | undefined {
  const bytes = Buffer.from(text);
  if (decoder.decode(bytes, 0, bytes.length)) return undefined;
  const { columns, rescued } = decoder.finish();
  const value = valueAt(columns[0]!, 0);
  if (!reaches(columns[0]!.type, value, along.length - 1)) return undefined;
  return { value, rest: valueAt(rescued!, 0) as string | null };
}

/** Whether there is a value at the end of the way, `depth` structs further in. */
function reaches(type: ColumnType, value: Value, depth: number): boolean {
  if (value === null) return false;
  const items = value as readonly Value[];
  switch (type.kind) {
    case 'struct':
      if (depth > 0) return reaches(type.fields[0]!.type, items[0]!, depth - 1);
      return type.fields.some((field, index) => reaches(field.type, items[index]!, 0));
    case 'array':
      return (depth === 0 && items.length === 0) || items.some((item) => reaches(type.element, item, depth));
    case 'map':
      return items.some((entry) => reaches(type.value, (entry as Value[])[1]!, depth));
    default:
      return true;
  }
}

/** The cell with the found values in its nulls. Undefined if one of them has no null to go into. */
function filled(type: ColumnType, cell: Value, foundType: ColumnType, found: Value): Value | undefined {
  if (found === null) return cell;
  const [items, foundItems] = [cell, found] as [readonly Value[] | null, readonly Value[]];
  const whole = (values: readonly (Value | undefined)[]): Value | undefined =>
    values.includes(undefined) ? undefined : (values as Value[]);
  if (type.kind === 'struct' && foundType.kind === 'struct') {
    return whole(
      type.fields.map((field, index) => {
        const at = foundType.fields.findIndex(({ name }) => name === field.name);
        const item = items?.[index] ?? null;
        return at < 0 ? item : filled(field.type, item, foundType.fields[at]!.type, foundItems[at]!);
      }),
    );
  }
  if (type.kind === 'array' && foundType.kind === 'array') {
    const elements = items ?? foundItems.map(() => null);
    if (foundItems.length > elements.length) return undefined;
    return whole(
      elements.map((item, at) => filled(type.element, item, foundType.element, foundItems[at] ?? null)),
    );
  }
  if (type.kind === 'map' && foundType.kind === 'map') {
    const entries = new Map<Value, Value | undefined>((items ?? []) as [Value, Value][]);
    for (const [key, item] of foundItems as [Value, Value][])
      entries.set(key, filled(type.value, entries.get(key) ?? null, foundType.value, item));
    return whole([...entries].map(whole));
  }
  return cell === null ? found : undefined;
}

// What operators are told of the values in `_rescued`, with the command that moves them.

export interface RescuedColumn {
  /** Empty for all the columns beyond those that a table counts one by one. */
  readonly column: string;
  readonly count: number;
  readonly reason: string;
  /** Moves the values into the column. Null where there is no column to name. */
  readonly command: string | null;
}

/** The largest count first. */
export function rescuedColumns(
  { txns, fields }: Pick<Snapshot, 'txns' | 'fields'>,
  location: string,
): RescuedColumn[] {
  return rescuedValues(txns).map(({ column, type, count }) => {
    if (column === '')
      return { column, count, reason: 'there are too many columns to count each', command: null };
    const field = fieldsAlong(fields, parseFieldPath(column))?.at(-1);
    const reason = field
      ? `the column is ${formatColumnType(field.type)}`
      : 'the field has no column, as table.maxColumns was reached; raising that gives later values one';
    return { column, count, reason, command: alterCommand(location, column, type) };
  });
}

export function describeRescued({ column, count, reason }: RescuedColumn): string {
  const [values, are] = count === 1 ? ['value', 'is'] : ['values', 'are'];
  return `${count} ${values} of ${column || 'further columns'} ${are} in _rescued: ${reason}`;
}

/** Producers choose the names, and an operator will paste this into a shell. */
export function alterTableCommand(location: string, flags: readonly (readonly [string, string])[]): string {
  const quoted = (text: string): string =>
    /^[\w/-][\w./:=-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
  return [
    'weir table alter',
    quoted(location),
    ...flags.map(([flag, text]) => `${flag} ${quoted(text)}`),
  ].join(' ');
}

export function alterCommand(location: string, column: string, type: string): string {
  return alterTableCommand(location, [['--type', `${column}=${type}`]]);
}
