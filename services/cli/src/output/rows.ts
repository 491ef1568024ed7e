import { type Field, formatValue, type Value } from '@weir/columns';
import { formatTable } from './text-table.ts';

const MAX_CELL_CHARACTERS = 60;

/** Rows of a table for a terminal, with long values cut short. */
export function formatRows(fields: readonly Field[], rows: readonly (readonly Value[])[]): string {
  const cells = rows.map((row) =>
    row.map((value, index) => (value === null ? null : shortened(formatValue(fields[index]!.type, value)))),
  );
  return formatTable(
    fields.map(({ name }) => name),
    cells,
  );
}

function shortened(text: string): string {
  const characters = [...text.slice(0, 2 * MAX_CELL_CHARACTERS + 1)];
  return characters.length > MAX_CELL_CHARACTERS
    ? `${characters.slice(0, MAX_CELL_CHARACTERS - 1).join('')}…`
    : text;
}
