import { type Field, formatValue, printable, type Value } from '@weir/weir';

export type Cell = string | number | bigint | boolean | null | undefined;

const GAP = '  ';
const NUMERIC = /^-?\d[\d,]*(\.\d+)?( ([KMGTP]i)?B)?$/;
const ZERO_WIDTH = /[\p{Mn}\p{Me}\p{Cf}]/gu;
const DOUBLE_WIDTH = /[\p{sc=Han}\p{sc=Hangul}\p{Emoji_Presentation}\u3000-\u30ff\uff01-\uff60]/gu;

/** Aligned columns under a heading, numbers and sizes to the right. A missing cell shows as `-`. */
export function formatTable(headings: readonly string[], rows: readonly (readonly Cell[])[]): string {
  const columns = headings.map((heading, index) => {
    const cells = rows.map((row) => cellText(row[index]));
    const isNumeric = cells.length > 0 && cells.every((cell) => cell === '-' || NUMERIC.test(cell));
    return padded([printable(heading), ...cells], isNumeric ? 'right' : 'left');
  });
  return joined(columns);
}

/** One `label  value` line for each pair, the values aligned. */
export function formatFields(pairs: readonly (readonly [string, Cell])[]): string {
  const labels = pairs.map(([label]) => printable(label));
  return joined([padded(labels, 'left'), pairs.map(([, value]) => cellText(value))]);
}

function cellText(cell: Cell): string {
  return printable(String(cell ?? '-'));
}

function padded(cells: readonly string[], side: 'left' | 'right'): string[] {
  const width = cells.reduce((widest, cell) => Math.max(widest, widthOf(cell)), 0);
  return cells.map((cell) => {
    const padding = ' '.repeat(width - widthOf(cell));
    return side === 'left' ? cell + padding : padding + cell;
  });
}

function joined(columns: readonly (readonly string[])[]): string {
  const lines = (columns[0] ?? []).map((_, row) => columns.map((column) => column[row]).join(GAP));
  return lines.map((line) => line.trimEnd()).join('\n');
}

function widthOf(text: string): number {
  return [...text.replace(ZERO_WIDTH, '').replace(DOUBLE_WIDTH, '..')].length;
}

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
