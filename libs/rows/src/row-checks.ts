/** Steps that judge rows. */

import { isUtf8 } from 'node:buffer';
import {
  type BitColumn,
  type BytesColumn,
  bitAt,
  type Column,
  columnFromValues,
  type Field,
  isNullAt,
  type RowFault,
} from '@weir/columns';
import type { Step } from './program.ts';

export function isTrueAt(column: Column, row: number): boolean {
  return !isNullAt(column, row) && bitAt((column as BitColumn).bits, row);
}

export function requireValue(slot: number, fault: RowFault): Step {
  return ({ columns, onFault }) => {
    const column = columns[slot]!;
    if (column.nullCount === 0) return;
    for (let row = 0; row < column.length; row++) if (isNullAt(column, row)) onFault(row, fault);
  };
}

export function requireContent(slot: number, fault: RowFault): Step {
  return ({ columns, onFault }) => {
    const column = columns[slot]!;
    if (column.layout !== 'bytes') return;
    for (let row = 0; row < column.length; row++) {
      if (column.offsets[row] === column.offsets[row + 1] && !isNullAt(column, row)) onFault(row, fault);
    }
  };
}

export function requireTrue(slot: number, fault: RowFault, options: { nullPasses: boolean }): Step {
  return ({ columns, onFault }) => {
    const column = columns[slot]!;
    for (let row = 0; row < column.length; row++) {
      if (!isTrueAt(column, row) && !(options.nullPasses && isNullAt(column, row))) onFault(row, fault);
    }
  };
}

/** Fills a slot with whether `required`, if given, is true and none of the conditions is false. */
export function allowUnlessFalse(
  slot: number,
  required: number | undefined,
  conditions: readonly number[],
): Step {
  return ({ columns, records }) => {
    const isAllowed = (_: number, row: number): boolean =>
      (required === undefined || isTrueAt(columns[required]!, row)) &&
      conditions.every((each) => isNullAt(columns[each]!, row) || isTrueAt(columns[each]!, row));
    columns[slot] = columnFromValues({ kind: 'boolean' }, Array.from(records, isAllowed));
  };
}

/** Delta keeps a partition value as text, and reads an empty one back as null. */
export function requirePartitionText(slot: number, { name, type, nullable }: Field): Step {
  const code = 'invalid_partition_value';
  const empty = {
    code,
    message: `column ${name} is empty, and Delta would read that partition value as null`,
  };
  const notText = { code, message: `column ${name} is a partition column, so its bytes must be valid UTF-8` };
  return ({ columns, onFault }) => {
    const column = columns[slot] as BytesColumn;
    const { offsets, bytes } = column;
    for (let row = 0; row < column.length; row++) {
      const start = offsets[row]!;
      const end = offsets[row + 1]!;
      if (start === end && !nullable) onFault(row, empty);
      else if (type.kind === 'binary' && !isUtf8(bytes.subarray(start, end))) onFault(row, notText);
    }
  };
}

/** A key that is not text asks for its column to hold bytes. One that has a schema is written as JSON. */
export function requireTextKey(column: string): Step {
  const misfit = { column: [column], type: { kind: 'binary' } } as const;
  const fault = {
    code: 'invalid_utf8',
    message: `column ${column} is text, but the key is not UTF-8`,
    misfit,
  };
  return ({ chunk, records, onFault }) => {
    const { starts, ends } = chunk.keys;
    const schemas = chunk.bodies('keys')?.schemas;
    for (const [row, record] of records.entries()) {
      if (chunk.keys.isAbsent(record) || schemas?.[record]) continue;
      if (!isUtf8(chunk.bytes[record]!.subarray(starts[record], ends[record]))) onFault(row, fault);
    }
  };
}
