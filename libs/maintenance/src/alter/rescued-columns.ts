/** What to tell an operator of the values that are in `_rescued`. */
import { fieldsAlong, formatColumnType, parseFieldPath } from '@weir/columns';
import { rescuedValues } from '@weir/ledger';
import type { Snapshot } from '@weir/table';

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
