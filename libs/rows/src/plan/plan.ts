/** What a `RowPlan` holds, and the columns that Weir fills itself. */

import type { Field, RowFault } from '@weir/columns';
import type { CheckConfig, SourceText, UnknownFields } from '@weir/config';
import type { Ledger } from '@weir/ledger';
import type { SourceHistory } from '@weir/maintenance';
import type { Definition } from '@weir/table';
import type { KnownSchemas } from '../records/record-chunk.ts';
import type { Reshaping } from '../reshape/reshaping.ts';
import type { Encodings } from './encodings.ts';

/** A version of a table, or a definition that no table has yet. */
export type TableSchema = Definition & { readonly txns?: Ledger | undefined };

export interface DeclaredColumn extends Field {
  readonly from: SourceText | undefined;
  readonly origin: string;
}

/** A rule that the table itself holds. Unlike a configured check, it is broken by null. */
export interface TableRule {
  /** Such as `CHECK constraint positive`. */
  readonly label: string;
  readonly sql: string;
  /** In place of the usual fault, for a rule that is not the table's own. */
  readonly fault?: RowFault;
}

/** How a keyed pipeline tells rows apart. Under `add`, the names need not be columns yet. */
export interface WriteRules {
  readonly mode: 'dedupe' | 'upsert';
  /** Undefined until a record has shown which fields the Kafka key has. */
  readonly key: readonly string[] | undefined;
  /** Whether the key is the Kafka key's fields, so that their values come from there. */
  readonly isKafkaKey: boolean;
  readonly orderBy: readonly string[];
  readonly deleteWhen: SourceText | undefined;
  /** Set for records that may be older than rows already written. */
  readonly isOutOfTurn: boolean;
  readonly origin: string;
}

/** What decides how a record becomes a row. */
export interface RowRules {
  readonly encodings: Encodings;
  /** Set if the pipeline explodes, transforms or drops. */
  readonly reshaping?: Reshaping | undefined;
  readonly timeZone: string;
  readonly unknownFields: UnknownFields;
  /** The table's columns, with any that are about to be added. Those that a message fills have a `decoding`. */
  readonly fields: readonly Field[];
  /** Those that files leave out, so that their values must survive as text. */
  readonly partitionColumns: readonly string[];
  /** In the order written, which decides what the names in `from` mean. */
  readonly declared: readonly DeclaredColumn[];
  readonly filter: SourceText | undefined;
  readonly checks: readonly CheckConfig[];
  /** Undefined for an append. */
  readonly write: WriteRules | undefined;
  /** Set for a table that version 0.1 created: all columns count as inferred that the config does not declare. */
  readonly lacksInferredFlags?: boolean | undefined;
  readonly constraints: readonly TableRule[];
  /** The SQL of each generated column. */
  readonly generated: readonly { readonly name: string; readonly sql: string }[];
}

/** A pipeline's config reconciled with its table. All but its definitions are plain data, for a worker thread. */
export interface RowPlan extends RowRules {
  /** Equal plans have equal ids, so that a worker compiles each plan once. */
  readonly id: string;
  readonly pipeline: string;
  /** For messages. */
  readonly location: string;
  readonly compression: 'snappy' | 'zstd';
  readonly maxColumns: number;
  /** As `Decoding.isTyped`, for every record. */
  readonly isTyped: boolean;
  readonly maxBufferedBytes: number;
  /** The table as it will be once the rows are committed. */
  readonly table: Definition;
  /** The same, if that is not how it stands. */
  readonly schemaChange: Definition | undefined;
  readonly warnings: string[];
  /** Set for a replica. It follows from the table's properties. */
  readonly sourceHistory?: SourceHistory | undefined;
  /** Set if a replica's events come in turn, so that they may change its columns or stop it. */
  readonly followsSource?: boolean | undefined;
  /** What the registry has said so far. It is no part of `id`. */
  readonly schemas?: KnownSchemas | undefined;
}

export const RESCUED_FIELD: Field = { name: '_rescued', type: { kind: 'string' }, nullable: true };

/** `_kafka_topic` holds `$topic`, and so on. */
export const KAFKA_FIELDS: readonly Field[] = [
  { name: '_kafka_topic', type: { kind: 'string' }, nullable: true },
  { name: '_kafka_partition', type: { kind: 'integer' }, nullable: true },
  { name: '_kafka_offset', type: { kind: 'long' }, nullable: true },
  { name: '_kafka_timestamp', type: { kind: 'timestamp' }, nullable: true },
];

/** Which of its record's rows a row is, from 0. */
export const ITEM_FIELD: Field = { name: '_kafka_item', type: { kind: 'integer' }, nullable: true };

/** Under the default key, a Kafka key that has no fields. */
export const PLAIN_KEY_FIELD: Field = { name: '_kafka_key', type: { kind: 'string' }, nullable: true };

export const POSITION_FIELD: Field = { name: '_position', type: { kind: 'string' }, nullable: true };

/** What happened to the row of a change event, and where in the database's log. */
export const EVENT_FIELDS: readonly Field[] = [{ ...POSITION_FIELD, name: '_op' }, POSITION_FIELD];

export const SYSTEM_FIELDS: readonly Field[] = [RESCUED_FIELD, ...KAFKA_FIELDS, ITEM_FIELD];

/** Delta compares column names without regard to case. */
export function named<T extends { readonly name: string }>(items: readonly T[], name: string): T | undefined {
  const wanted = name.toLowerCase();
  return items.find((item) => item.name.toLowerCase() === wanted);
}
