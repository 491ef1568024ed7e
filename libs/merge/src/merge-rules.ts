/** Which columns identify a row and which say how new it is, and how to find them among a table's. */
import {
  type Column,
  type ColumnType,
  type Field,
  formatColumnType,
  parseValue,
  type StructColumn,
  type Value,
} from '@weir/columns';
import { orderingOf } from '@weir/expressions';
import { WeirError } from '@weir/runtime';

/** A column, or a field inside a struct column. */
export interface ColumnPath {
  /** Dotted, as the table spells it. */
  readonly name: string;
  /** From the top-level column down. */
  readonly fields: readonly Field[];
  /** The column's place in the table, then each field's in its struct. */
  readonly indexes: readonly number[];
  readonly type: ColumnType;
}

/** Plain data, so that it crosses from a worker thread. */
export interface MergeRules {
  readonly mode: 'dedupe' | 'upsert';
  readonly key: readonly ColumnPath[];
  readonly orderBy: readonly ColumnPath[];
  /**
   * Set if the first rank is a change event's stamp. A change that has none has no order, as a tombstone has none.
   * A stored null is still the oldest.
   */
  readonly isByPosition?: boolean | undefined;
  /** For stamps with no time, which version 0.1 wrote: the column of the Kafka timestamp, or none. */
  readonly arrival?: readonly ColumnPath[] | undefined;
  /**
   * For records that come out of turn: the columns of topic, partition, offset and any item, or none. Within a Kafka
   * partition, a tie then goes to the later offset rather than to the later arrival.
   */
  readonly position: readonly ColumnPath[];
}

/** Equal floats can differ in their bits, and nested values have no one spelling. */
const UNFIT_FOR_KEYS: readonly ColumnType['kind'][] = ['float', 'double', 'struct', 'array', 'map'];

export function isFitForKey({ type }: ColumnPath): boolean {
  return !UNFIT_FOR_KEYS.includes(type.kind);
}

/** In any letter case. A column with a dot in its name comes before a path. */
export function findColumn(tableFields: readonly Field[], name: string): ColumnPath | undefined {
  const follow = (steps: readonly string[]): ColumnPath | undefined => {
    let type: ColumnType = { kind: 'struct', fields: tableFields };
    const fields: Field[] = [];
    const indexes: number[] = [];
    for (const step of steps) {
      const inner: readonly Field[] = type.kind === 'struct' ? type.fields : [];
      const field = inner.find((each) => each.name.toLowerCase() === step.toLowerCase());
      if (!field) return undefined;
      fields.push(field);
      indexes.push(inner.indexOf(field));
      type = field.type;
    }
    return { name: fields.map((field) => field.name).join('.'), fields, indexes, type };
  };
  return follow([name]) ?? follow(name.split('.'));
}

/** `top` is the top-level column in which the path starts. */
export function columnAt(top: Column, { indexes }: ColumnPath): Column {
  return indexes.slice(1).reduce((column, index) => (column as StructColumn).children[index]!, top);
}

/** What a merge reads beside the key, in the order in which it keeps them. */
export function rankColumns({ orderBy, arrival = [], position }: MergeRules): ColumnPath[] {
  return [...orderBy, ...arrival, ...position];
}

export function assertFitForMerge({ key, orderBy }: MergeRules): void {
  const refuse = (use: string, { name, type }: ColumnPath, hint: string): WeirError =>
    new WeirError('usage', 'bad_key', `${name} cannot be ${use}: its type is ${formatColumnType(type)}`, {
      hint,
    });
  const badKey = key.find((path) => !isFitForKey(path));
  if (badKey)
    throw refuse('part of the key', badKey, 'Use whole numbers, decimals, strings, bytes, dates or times.');
  const badOrder = orderBy.find(({ type }) => orderingOf(type) === undefined);
  if (badOrder) throw refuse('in orderBy', badOrder, 'Use a version number or a time.');
}

/** Reads back what `formatValue` wrote of a key or an order. Undefined if the column's type has since ruled it out. */
export function keyValueOf(type: ColumnType, text: string): Value | undefined {
  return type.kind === 'binary' ? Buffer.from(text, 'base64') : parseValue(type, text);
}
