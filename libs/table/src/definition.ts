/** A table's columns, partitioning and properties, and what its format makes of them. */
import {
  type Column,
  type ColumnType,
  type Field,
  type FieldPath,
  isSameName,
  type PartitionValues,
} from '@weir/columns';
import type { DerivedPartition, FieldLookup, FileLayout } from '@weir/parquet';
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
  /** The columns whose one value every live file has among its partition values. */
  readonly partitionColumns: readonly string[];
  /** How new files are partitioned, as a config says it. */
  readonly partitionBy: readonly string[];
  /** Set where files store all columns, and their partition values are worked out from those. */
  readonly derivedPartitions: readonly TablePartition[] | undefined;
  /** The fields on which any file's partition values depend. */
  readonly partitionSources: readonly FieldPath[];
  readonly properties: Readonly<Record<string, string>>;
  /** What readers and writers must understand, in the format's own terms, and as a line of text. */
  readonly protocol: object;
  readonly protocolText: string;

  /** How to write a data file. */
  readonly layout: FileLayout;
  /** How to find the columns in one. */
  readonly matching: FieldMatching;
  readonly lookup: FieldLookup;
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

/** What files know a column by: the name that users see, one that outlasts a rename, or an id. */
export type FieldMatching = 'name' | 'physical-name' | 'id';

export interface TablePartition extends DerivedPartition {
  /** The same for as long as a file's value stays right, whatever the source is called. */
  readonly id: string;
  readonly source: Field;
  /** Set if the value is the source's time rounded down to this, in UTC if it is an instant. */
  readonly unit: 'year' | 'month' | 'day' | 'hour' | undefined;
}

export interface PlainDefinition {
  readonly format: string;
}

export interface NewTable {
  readonly fields: readonly Field[];
  /** As `partitionBy` has them. */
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
  /** The partitioning stays, so `partitionColumns` need name only those that are columns. */
  readonly keepsPartitioning?: boolean | undefined;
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
  /** What users call the properties that Weir's messages and commands mention. A format has those of its features. */
  readonly propertyNames: { readonly fileRetention: string } & Readonly<
    Partial<
      Record<
        'appendOnly' | 'changeFeed' | 'rowIds' | 'rowIdColumns' | 'ledgerRetention' | 'statsColumns',
        string
      >
    >
  >;
  /** The folder by which a table is known. */
  readonly logFolder: string;
  /** Matches the name of a data file or of a deletion vector's file. */
  readonly fileNames: RegExp;

  /** Whether a snapshot's ledger shows every restore by another engine, so that nobody need search its history. */
  readonly marksRestores: boolean;
  /** Whether files that hold a column of the one type can stay once it has the other. A struct's fields do not count. */
  promotes(from: ColumnType, to: ColumnType): boolean;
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
  /**
   * Gathers the vectors of one commit into one file, which is named after sixteen bytes. Without it, a change brings
   * inline vectors and its commit stores them.
   */
  newVectorFile?(id: Uint8Array): VectorFile;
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

/** The partition columns that files leave out. Their values are kept as text, where an empty one means null. */
export function unstoredFieldsOf(table: Definition): Field[] {
  return table.derivedPartitions ? [] : partitionFieldsOf(table);
}

/** Under the names that users see. Two files are of one partition only if these are equal. */
export function logicalPartitionValues(table: Definition, stored: PartitionValues): PartitionValues {
  if (table.derivedPartitions) return stored;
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
