/** A table's columns, partitioning and properties, and what its format makes of them. */
import { type Column, type Field, isSameName, type PartitionValues } from '@weir/columns';
import type { FieldMatching, FileLayout } from '@weir/parquet';
import { WeirError } from '@weir/runtime';
import type { DataFile, DeletionVector } from './data-file.ts';
import type { FileReader } from './read-files.ts';
import type { Snapshot } from './table.ts';

/**
 * A definition never changes: each `with...` gives another, for a change to commit. Reading a property that has
 * a bad value throws, so that it stops only the work that depends on it.
 */
export interface Definition {
  readonly format: TableFormat;
  readonly id: string;
  /** Partition columns included, under the names that users see. */
  readonly fields: readonly Field[];
  readonly partitionColumns: readonly string[];
  readonly properties: Readonly<Record<string, string>>;
  /** What readers and writers must understand, in the format's own terms, and as a line of text. */
  readonly protocol: object;
  readonly protocolText: string;

  /** How to write a data file. */
  readonly layout: FileLayout;
  /** How to find the columns in one. */
  readonly matching: FieldMatching;
  /** The name that a field has in files, statistics and partition values. */
  storedName(field: Field): string;
  /** The columns that the table asks statistics for. Undefined if it names none. */
  readonly statsPaths: string[][] | undefined;
  readonly highestColumnId: number;
  /** Whether it has columns that are always null and that `fields` leaves out. */
  readonly hasVoidColumns: boolean;

  readonly rowRules: readonly RowRule[];
  readonly isAppendOnly: boolean;
  readonly hasChangeFeed: boolean;
  readonly usesDeletionVectors: boolean;
  /** Whether a commit gives its new files row ids. */
  readonly assignsRowIds: boolean;
  /** Whether a row must keep its id when it is copied into another file. */
  readonly keepsRowIds: boolean;
  /** The hidden columns in which a copy keeps them. */
  readonly rowIdFields: readonly Field[];
  /** How long removed files are kept, by default and as the table states it. */
  readonly fileRetentionMs: number;
  readonly statedFileRetentionMs: number | undefined;
  readonly logRetentionMs: number;

  /** Stops at a feature that Weir cannot honour. A change that adds rows must also deal with `rowRules`. */
  assertWritable(): void;
  /** Whether files that were shaped for one suit the other. */
  equals(other: Definition): boolean;
  /** Plain data for another thread, which gives it to `TableFormat.revive`. */
  toJSON(): PlainDefinition;

  /**
   * Adds whichever of `fields` the table lacks, at any depth, as nullable and last in their struct. Names match
   * in any letter case. What the table has already stays exactly as it is.
   */
  withFields(fields: readonly Field[]): Definition;
  /** Replaces the schema and the partitioning. The same commit must replace every file that no longer fits. */
  withSchema(schema: NewSchema): Definition;
  /** Sets properties, and unsets those given as undefined. */
  withProperties(changes: Readonly<Record<string, string | undefined>>): Definition;
  /** As it was `then`, but for what coordinates today's writers or must never be used twice. */
  rewoundTo(then: Definition): Definition;
}

export interface PlainDefinition {
  readonly format: string;
}

export interface NewTable {
  readonly fields: readonly Field[];
  readonly partitionColumns: readonly string[];
  readonly properties: Readonly<Record<string, string>>;
  /** Whether rows are to be deleted without copying their files, unless `properties` say otherwise. */
  readonly prefersDeletionVectors?: boolean | undefined;
  readonly id: string;
  readonly nowMs: number;
}

export interface NewSchema extends Pick<NewTable, 'fields' | 'partitionColumns'> {
  /** Where columns have ids, new ones get greater ones than this. */
  readonly aboveColumnId: number;
}

/** SQL that a table holds its rows to. */
export interface RowRule {
  /** A constraint or invariant must be true, not null. A generated column must null-safely equal its SQL. */
  readonly kind: 'constraint' | 'invariant' | 'generated column';
  /** The constraint's name, or the column's dotted path. */
  readonly name: string;
  readonly sql: string;
}

/** What all tables of one format share. It holds no state. */
export interface TableFormat {
  readonly name: string;
  /** What users call the properties that Weir's messages and commands mention. */
  readonly propertyNames: Readonly<
    Record<
      | 'appendOnly'
      | 'changeFeed'
      | 'rowIds'
      | 'rowIdColumns'
      | 'fileRetention'
      | 'ledgerRetention'
      | 'statsColumns',
      string
    >
  >;
  /** The folder by which a table is known. */
  readonly logFolder: string;
  /** Matches the name of a data file or of a deletion vector's file. */
  readonly fileNames: RegExp;

  /** A table that does not exist yet, so that its first commit can bring rows too. */
  draft(table: NewTable): Snapshot;
  revive(plain: PlainDefinition): Definition;
  /** The field as a new column, with no id or history of its own. */
  asNewField(field: Field): Field;

  /** The path of the file that holds a vector. Undefined if it needs none. */
  pathOf(vector: DeletionVector): string | undefined;
  /** The hidden positions of each file, ascending. The files' vectors must all be in one place. */
  readVectors(reader: FileReader, files: readonly DataFile[]): Promise<Uint32Array[]>;
  /** A vector that needs no file, for reading without these rows. */
  inlineVector(rows: Uint32Array): DeletionVector;
  /** Gathers the vectors of one commit into one file, which is named after sixteen bytes. */
  newVectorFile(id: Uint8Array): VectorFile;
  /** Fills the nulls of the column at `index` in `rowIdFields`, for a chunk of a file that starts at `position`. */
  withRowIds(stored: Column, index: number, file: DataFile, position: number): Column;
}

export interface VectorFile {
  readonly key: string;
  add(rows: Uint32Array): DeletionVector;
  finish(): Uint8Array;
}

export function partitionFieldsOf({ partitionColumns, fields }: Definition): Field[] {
  return partitionColumns.flatMap((column) => fields.filter((field) => isSameName(field.name, column)));
}

/** Under the names that users see, with null for the empty string, which means the same. */
export function logicalPartitionValues(table: Definition, stored: PartitionValues): PartitionValues {
  const entries = Object.entries(stored);
  return Object.fromEntries(
    partitionFieldsOf(table).map((field) => {
      const wanted = table.storedName(field).toLowerCase();
      return [field.name, entries.find(([name]) => name.toLowerCase() === wanted)?.[1] || null];
    }),
  );
}

export function assertRowsCanBeRemoved(table: Definition, operation: string): void {
  if (!table.isAppendOnly) return;
  throw new WeirError('stop', 'append_only', `${operation} removes rows, and the table is append-only`, {
    hint: `Set the table property ${table.format.propertyNames.appendOnly} to false first.`,
  });
}

export function assertRowIdsCanBeKept(table: Definition): void {
  if (!table.keepsRowIds || table.rowIdFields.length > 0) return;
  const message =
    'Rewriting files would change row ids: the table has the feature rowTracking but no columns to keep them in';
  throw new WeirError('stop', 'unsupported_table', message, {
    hint: `Set ${table.format.propertyNames.rowIdColumns}.`,
  });
}
