/** The one place that knows the formats. Everything above it sees a `Table` and a `Definition`. */
import { DeltaTable, type DeltaTableOptions, delta } from '@weir/delta';
import type { Definition, PlainDefinition, Table, TableFormat } from '@weir/table';
import type { Publishing } from './publishing.ts';

const FORMATS: readonly TableFormat[] = [delta];

/** That of a table which Weir creates. */
export const defaultFormat: TableFormat = delta;

export function openTable(
  options: Omit<DeltaTableOptions, 'iceberg' | 'onSnapshot'>,
  publishing: Publishing,
): Table {
  return new DeltaTable(publishing.registering.applyTo({ ...options, ...publishing.optionsFor(options) }));
}

/** For a definition that has crossed from another thread. */
export function reviveDefinition(plain: PlainDefinition): Definition {
  return FORMATS.find(({ name }) => name === plain.format)!.revive(plain);
}
