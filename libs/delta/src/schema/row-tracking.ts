/**
 * With row tracking, a row's id and commit version follow from its file's add action, until a rewrite moves the
 * row. The rewrite must then store both in hidden columns.
 */
import { type Column, columnFromValues, type Field, valueAt } from '@weir/columns';
import { WeirError } from '@weir/runtime';
import { parseStats } from '@weir/table';
import type { AddFile, DomainMetadata, LogDefinition, Metadata } from '../actions.ts';
import type { LogChange } from '../commit/log-change.ts';
import { featuresOf } from '../features.ts';
import { booleanProperty, textProperty } from '../properties.ts';

export const ROW_ID_PROPERTIES = [
  'delta.rowTracking.materializedRowIdColumnName',
  'delta.rowTracking.materializedRowCommitVersionColumnName',
];

/** The hidden columns for row id and row commit version. Empty unless the table keeps row ids and names both. */
export function rowTrackingFields(metadata: Metadata): Field[] {
  const names = ROW_ID_PROPERTIES.flatMap((property) => textProperty(metadata, property) ?? []);
  if (names.length < ROW_ID_PROPERTIES.length || !booleanProperty(metadata, 'delta.enableRowTracking'))
    return [];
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

export const ROW_TRACKING_DOMAIN = 'delta.rowTracking';

export function tracksRows({ protocol, metadata }: LogDefinition): boolean {
  return (
    featuresOf(protocol).includes('rowTracking') && !booleanProperty(metadata, 'delta.rowTrackingSuspended')
  );
}

/** A change that only moves rows stores their ids in the hidden columns, if the table keeps ids. No other does. */
export function preservesRowIds(change: LogChange, { metadata }: LogDefinition): boolean {
  const { adds = [], removes = [], copiesRowIds } = change;
  if (removes.length === 0 || adds.every((add) => add.baseRowId !== undefined)) return true;
  const onlyMoves = [...adds, ...removes].every((file) => !file.dataChange);
  return (copiesRowIds || onlyMoves) && rowTrackingFields(metadata).length > 0;
}

/** Gives each new file the next run of row ids. A file that is added again keeps its own. */
export function assignRowIds(
  files: readonly AddFile[],
  version: number,
  domain: DomainMetadata | undefined,
): { adds: AddFile[]; domainMetadata: DomainMetadata | undefined } {
  const markBefore = highWaterMarkOf(domain);
  let mark = markBefore;
  const adds = files.map((add) => {
    if (add.baseRowId !== undefined)
      return { ...add, defaultRowCommitVersion: add.defaultRowCommitVersion ?? version };
    const rowCount = parseStats(add)?.numRecords;
    if (rowCount === undefined) {
      const message = `The feature rowTracking needs the row count of ${add.path}`;
      throw new WeirError('stop', 'unsupported_table', message);
    }
    const baseRowId = mark + 1n;
    mark += BigInt(rowCount);
    return { ...add, baseRowId, defaultRowCommitVersion: version };
  });
  const configuration = `{"rowIdHighWaterMark":${mark}}`;
  return {
    adds,
    domainMetadata:
      mark === markBefore ? undefined : { domain: ROW_TRACKING_DOMAIN, configuration, removed: false },
  };
}

function highWaterMarkOf(domain: DomainMetadata | undefined): bigint {
  if (domain === undefined) return -1n;
  const mark = /"rowIdHighWaterMark"\s*:\s*(-?\d+)/.exec(domain.configuration)?.[1];
  if (mark !== undefined) return BigInt(mark);
  throw new WeirError('stop', 'damaged_log', `The domain ${ROW_TRACKING_DOMAIN} has no rowIdHighWaterMark`);
}
