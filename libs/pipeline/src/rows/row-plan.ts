import type { Field } from '@weir/columns';
import type { CheckConfig, SourceText, UnknownFields } from '@weir/config';
import type { Metadata, Protocol } from '@weir/delta';
import type { KnownSchemas } from './bodies.ts';
import type { Encodings } from './encodings.ts';

export interface TableSchema {
  readonly protocol: Protocol;
  readonly metadata: Metadata;
  readonly fields: readonly Field[];
}

export interface SchemaChange {
  readonly metadata: Metadata;
  /** Set only if the new columns need a newer protocol. */
  readonly protocol?: Protocol | undefined;
}

export interface DeclaredColumn extends Field {
  readonly from: SourceText | undefined;
  readonly origin: string;
}

/** A rule that the table itself holds. Unlike a configured check, it is broken by null. */
export interface TableRule {
  /** Such as `CHECK constraint positive`. */
  readonly label: string;
  readonly sql: string;
}

/** What decides how a record becomes a row. */
export interface RowRules {
  readonly encodings: Encodings;
  readonly timeZone: string;
  readonly unknownFields: UnknownFields;
  /** The table's columns, with any that are about to be added. */
  readonly fields: readonly Field[];
  readonly partitionColumns: readonly string[];
  /** In the order written, which decides what the names in `from` mean. */
  readonly declared: readonly DeclaredColumn[];
  readonly filter: SourceText | undefined;
  readonly checks: readonly CheckConfig[];
  readonly constraints: readonly TableRule[];
  /** The SQL of each generated column. */
  readonly generated: readonly { readonly name: string; readonly sql: string }[];
}

/** A pipeline's config reconciled with its table. Plain data, so that it crosses to a worker thread. */
export interface RowPlan extends RowRules {
  /** Equal plans have equal ids, so that a worker compiles each plan once. */
  readonly id: string;
  readonly pipeline: string;
  readonly compression: 'snappy' | 'zstd';
  readonly maxColumns: number;
  readonly maxBufferedBytes: number;
  /** The table as it will be once `schemaChange` is committed. */
  readonly protocol: Protocol;
  readonly metadata: Metadata;
  readonly schemaChange: SchemaChange | undefined;
  readonly warnings: string[];
  /** What the registry has said so far. It is no part of `id`. */
  readonly schemas?: KnownSchemas | undefined;
}
