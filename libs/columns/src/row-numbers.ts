import { bitAt } from './buffers.ts';
import type { Column } from './column.ts';

let counting = new Int32Array(0);

/** 0, 1, 2 and so on. Shared, so never write to it. */
export function rowNumbers(length: number): Int32Array {
  if (length > counting.length) {
    const longer = new Int32Array(Math.max(length, 2 * counting.length));
    for (let row = 0; row < longer.length; row++) longer[row] = row;
    counting = longer;
  }
  return counting.subarray(0, length);
}

export function rowsWithValues({ length, validity }: Column): Int32Array {
  return validity ? rowNumbers(length).filter((row) => bitAt(validity, row)) : rowNumbers(length);
}

export function nullsAmong({ validity }: Column, rows: Int32Array): number {
  if (!validity) return 0;
  let count = rows.length;
  for (let i = 0; i < rows.length; i++) count -= +bitAt(validity, rows[i]!);
  return count;
}
