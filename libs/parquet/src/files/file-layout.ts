import type { Field } from '@weir/columns';

/** How a table's rows are laid out in its data files. All names are physical ones. */
export interface FileLayout {
  /** In table order, partition columns included. `delta.columnMapping.id` becomes the Parquet field id. */
  readonly fields: readonly Field[];
  readonly partitionColumns: readonly string[];
  /** Paths of the leaf columns that get statistics. */
  readonly statsColumns: readonly (readonly string[])[];
}
