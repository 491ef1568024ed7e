/** Rows that are not plain data: too long, too short, or of units or totals. */
import type { RowFault } from '@weir/columns';
import type { Cells } from './cells.ts';

export interface RowShape {
  readonly columns: readonly { readonly key: string }[];
  /** A row may stop short of columns that have no heading. */
  readonly minCells: number;
}

const TOTAL = /^(grand |sub)?(totals?|sum):?$/i;
const MAX_TOTAL_BYTES = 'grand totals:'.length;
const [LOWER_G, LOWER_S, LOWER_T] = Buffer.from('gst');

/** The first cell of the row, from the one at `index` on, that is not empty. -1 if there is none. */
function firstFilled(cells: Cells, row: number, index: number): number {
  const end = cells.firstOf(row + 1);
  for (let cell = cells.firstOf(row) + index; cell < end; cell++) if (cells.sizeOf(cell) > 0) return cell;
  return -1;
}

export function faultOfShape(
  cells: Cells,
  row: number,
  { columns, minCells }: RowShape,
): RowFault | undefined {
  const width = cells.widthOf(row);
  const isLong = width > columns.length && firstFilled(cells, row, columns.length) >= 0;
  if (!isLong && width >= minCells) return undefined;
  const column = isLong ? `${columns.length + 1} has no name` : `${columns[width]!.key} is missing`;
  return {
    code: 'invalid_csv',
    message: `The row has ${width} cells and the header ${minCells}; column ${column}`,
  };
}

/**
 * A row of units below the header, or of totals. It must not turn columns of numbers into text: left out of the
 * guess, it is a bad row if it does not fit.
 */
export function isAnnotation(cells: Cells, row: number, isFirst: boolean): boolean {
  if (isFirst) {
    const texts = cells.recordOf(row).cells;
    if (texts.includes('') && !texts.some((text) => /\d/.test(text))) return true;
  }
  const cell = firstFilled(cells, row, 0);
  if (cell < 0 || cells.sizeOf(cell) > MAX_TOTAL_BYTES) return false;
  const letter = cells.bytes[cells.startOf(cell)]! | 0x20;
  return (letter === LOWER_G || letter === LOWER_S || letter === LOWER_T) && TOTAL.test(cells.textOf(cell));
}
