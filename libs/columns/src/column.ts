import type { ColumnType, Field } from './schema.ts';

/** Columns are plain data in Arrow's memory layout. They start at row 0, and buffers may have spare room. */
interface ColumnBase {
  readonly type: ColumnType;
  readonly length: number;
  readonly nullCount: number;
  /** One bit a row, lowest bit first, set where the row has a value. Undefined means no nulls. */
  readonly validity: Uint8Array | undefined;
}

export type FixedValues = Int8Array | Int16Array | Int32Array | BigInt64Array | Float32Array | Float64Array;

/**
 * Numbers; dates as Int32 days; timestamps as BigInt64 microseconds; decimals as two BigInt64 words a row,
 * the low word first.
 */
export interface FixedColumn extends ColumnBase {
  readonly layout: 'fixed';
  readonly values: FixedValues;
}

/** Booleans, packed like `validity`. */
export interface BitColumn extends ColumnBase {
  readonly layout: 'bits';
  readonly bits: Uint8Array;
}

/** Strings (valid UTF-8) and binary. */
export interface BytesColumn extends ColumnBase {
  readonly layout: 'bytes';
  readonly offsets: Int32Array;
  readonly bytes: Uint8Array;
}

export interface StructColumn extends ColumnBase {
  readonly layout: 'struct';
  /** A child is null wherever the struct is. */
  readonly children: readonly Column[];
}

export interface ListColumn extends ColumnBase {
  readonly layout: 'list';
  readonly offsets: Int32Array;
  readonly elements: Column;
}

export interface MapColumn extends ColumnBase {
  readonly layout: 'map';
  readonly offsets: Int32Array;
  readonly keys: Column;
  readonly values: Column;
}

export type Column = FixedColumn | BitColumn | BytesColumn | StructColumn | ListColumn | MapColumn;

/** A run of rows: one column of `length` values for each field. */
export interface Rows {
  readonly fields: readonly Field[];
  readonly columns: readonly Column[];
  readonly length: number;
}

/**
 * One value, for code off the hot path. byte to integer, float, double and date (days) are numbers; long,
 * timestamps (microseconds) and decimal (unscaled) are bigints; a struct is its fields' values in order;
 * an array is its elements; a map is `[key, value]` pairs.
 */
export type Value = null | boolean | number | bigint | string | Uint8Array | readonly Value[];

/** Why one record cannot become a row. */
export interface RowFault {
  /** One of a small fixed set, in snake case: a dead letter's `error_code`. */
  readonly code: string;
  /** Names the field and what was expected: a dead letter's `error`. */
  readonly message: string;
  /** For a value that an inferred column might hold with another type: the number, or that type. */
  readonly misfit?:
    | ({ readonly column: readonly string[] } & ({ readonly number: string } | { readonly type: ColumnType }))
    | undefined;
}
