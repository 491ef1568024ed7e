/**
 * With row tracking, a row's id and commit version follow from its file's add action, until a rewrite moves the
 * row. The rewrite must then store both in hidden columns.
 */
import { type Column, columnFromValues, type Field, valueAt } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import type { AddFile, Metadata } from '../actions.ts';
import { booleanProperty, textProperty } from '../properties.ts';

export const ROW_ID_PROPERTIES = [
  'delta.rowTracking.materializedRowIdColumnName',
  'delta.rowTracking.materializedRowCommitVersionColumnName',
];

export function keepsRowIds(metadata: Metadata): boolean {
  return booleanProperty(metadata, 'delta.enableRowTracking') === true;
}

/** The hidden columns for row id and row commit version. Empty unless the table keeps row ids and names both. */
export function rowTrackingFields(metadata: Metadata): Field[] {
  const names = ROW_ID_PROPERTIES.flatMap((property) => textProperty(metadata, property) ?? []);
  if (names.length < ROW_ID_PROPERTIES.length || !keepsRowIds(metadata)) return [];
  return names.map((name) => ({ name, type: { kind: 'long' }, nullable: true }));
}

/** Fills the nulls of the hidden column at `index` in `rowTrackingFields`, for a chunk starting at `position`. */
export function withRowTrackingDefaults(
  stored: Column,
  index: number,
  add: Omit<AddFile, 'dataChange'>,
  position: number,
): Column {
  if (stored.nullCount === 0) return stored;
  const { baseRowId, defaultRowCommitVersion } = add;
  if (baseRowId === undefined || defaultRowCommitVersion === undefined) {
    const message = `The table has the feature rowTracking, but the log gives ${add.path} no row ids`;
    throw new WeirError('failed', 'unreadable_file', message);
  }
  const defaultAt = (row: number): bigint =>
    index === 0 ? baseRowId + BigInt(position + row) : BigInt(defaultRowCommitVersion);
  const values = Array.from({ length: stored.length }, (_, row) => valueAt(stored, row) ?? defaultAt(row));
  return columnFromValues(stored.type, values);
}
