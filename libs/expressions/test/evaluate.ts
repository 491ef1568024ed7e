import {
  columnFromValues,
  formatColumnType,
  formatValue,
  parseColumnType,
  parseValue,
  valueAt,
} from '@weir/columns';
import { compileExpression } from '../src/compile.ts';
import { fieldScope } from '../src/scope.ts';

/** Each column is its type, then its values. Text stands for a value of any primitive type. */
export type Table = Record<string, readonly [string, ...unknown[]]>;

export function rowsOf(table: Table) {
  const fields = Object.entries(table).map(([name, [type]]) => ({
    name,
    type: parseColumnType(type),
    nullable: true,
  }));
  const columns = Object.values(table).map(([, ...values], i) => {
    const { type } = fields[i];
    return columnFromValues(
      type,
      values.map((value) => (typeof value === 'string' ? parseValue(type, value) : value)),
    );
  });
  return { fields, columns, length: columns[0]?.length ?? 1 };
}

/** Every row's value as text; `!` and a code for a fault. */
export function evaluate(text: string, table: Table = {}, timeZone = 'UTC') {
  const { fields, columns, length } = rowsOf(table);
  const scope = fieldScope(fields, (field) => fields.indexOf(field));
  const expression = compileExpression(text, scope, { timeZone, label: 'column c' });
  const faults = new Map();
  const column = expression.evaluate(columns, length, (row, fault) => faults.set(row, fault));
  const values = Array.from({ length }, (_, row) => {
    if (faults.has(row)) return `!${faults.get(row).code}`;
    const value = valueAt(column, row);
    return value === null ? null : formatValue(column.type, value);
  });
  return { type: formatColumnType(expression.type), values, faults };
}
