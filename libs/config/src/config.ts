/**
 * The config as the rest of Weir sees it: defaults applied, units in names, paths absolute. Values are
 * plain data, so they can be sent to a worker. `undefined` always means "not stated".
 */

import type { CatalogConfig } from './catalog-settings.ts';
import type { FilesConfig } from './file-settings.ts';
import type { IcebergConfig } from './iceberg-settings.ts';
import type { SchemaRegistryConfig } from './registry-settings.ts';
import type { Secrets } from './secret-keys.ts';
import type { StorageConfig } from './storage-settings.ts';
import type { TlsConfig } from './tls-settings.ts';

/** A column type or an expression, for a parser above this lib. `origin` reads like `weir.yaml:12`. */
export interface SourceText {
  readonly text: string;
  readonly origin: string;
  /** The keys of `hmac_sha256`, which `text` only names. */
  readonly secrets?: Secrets;
  /** Set if `text` holds the values of references: the text as it was written, which is what a message may quote. */
  readonly template?: string;
}

export interface WeirConfig {
  /** The file as the user named it, or `the command line`. */
  readonly origin: string;
  readonly kafka: KafkaConfig | undefined;
  readonly schemaRegistry: SchemaRegistryConfig | undefined;
  readonly storage: StorageConfig;
  readonly memoryLimitBytes: number | undefined;
  readonly pipelines: readonly PipelineConfig[];
}

export interface PasswordConfig {
  readonly mechanism: 'plain' | 'scram-sha-256' | 'scram-sha-512';
  readonly username: string;
  readonly password: string;
}

export interface OAuthClientConfig {
  readonly tokenUrl: string;
  readonly clientId: string;
  readonly clientSecret: string;
  readonly scope: string | undefined;
}

export interface OAuthConfig {
  readonly mechanism: 'oauthbearer';
  readonly source: { readonly token: string } | OAuthClientConfig;
  readonly extensions: Readonly<Record<string, string>>;
}

export interface MskIamConfig {
  readonly mechanism: 'aws-msk-iam';
  readonly region: string | undefined;
}

export type SaslConfig = PasswordConfig | OAuthConfig | MskIamConfig;

export interface KafkaConfig {
  /** Each is `host:port`. */
  readonly brokers: readonly string[];
  readonly clientId: string;
  readonly sessionTimeoutMs: number;
  /** Undefined for plain TCP. */
  readonly ssl: TlsConfig | undefined;
  readonly sasl: SaslConfig | undefined;
}

export interface PipelineConfig {
  readonly name: string;
  readonly origin: string;
  /** Set when this is one table of a pipeline whose location holds `{topic}`. */
  readonly tableTopic?: string;
  readonly source: SourceConfig | undefined;
  readonly files: FilesConfig;
  readonly table: TableConfig;
  readonly transform?: TransformConfig | undefined;
  /** Never empty. */
  readonly drop?: readonly SourceText[] | undefined;
  readonly filter: SourceText | undefined;
  readonly checks: readonly CheckConfig[];
  readonly onBadRecord: 'dead-letter' | 'stop';
  readonly deadLetters: { readonly retentionMs: number | undefined };
  readonly write: WriteConfig;
  readonly flush: FlushConfig;
  readonly commit: CommitConfig;
  readonly compaction: CompactionConfig | false;
  /** When not stated, it depends on whether Weir created the table. */
  readonly vacuum: VacuumConfig | false | undefined;
  readonly iceberg: IcebergConfig | false;
  /** Read them through `pipelineForTopic`. */
  readonly overrides?: readonly TopicOverride[];
}

export interface TransformConfig {
  readonly path: string;
  readonly origin: string;
}

export interface TopicOverride {
  readonly topic: string;
  /** The whole pipeline, with the topic's settings laid over it. */
  readonly pipeline: PipelineConfig;
}

export type StartFrom = 'earliest' | 'latest' | { readonly timeMs: number };

export interface SchemaFileConfig {
  readonly path: string;
  /** Which of a .proto file's messages. */
  readonly messageName: string | undefined;
}

export interface SourceConfig {
  /** Empty with a `pattern`, and for a pipeline that only loads files. */
  readonly topics: readonly string[];
  /** A regular expression that must match a whole topic name, as must each of `exclude`. */
  readonly pattern: string | undefined;
  readonly exclude: readonly string[];
  readonly groupId: string;
  readonly format: 'json' | 'avro' | 'protobuf' | 'raw' | 'csv' | 'parquet';
  readonly envelope: 'none' | 'debezium' | 'connect';
  readonly explode?: SourceText | undefined;
  readonly keyFormat: 'json' | 'avro' | 'protobuf' | 'raw' | undefined;
  readonly schemaFile: SchemaFileConfig | undefined;
  readonly keySchemaFile: SchemaFileConfig | undefined;
  /** The file's `schemaRegistry`. */
  readonly registry: SchemaRegistryConfig | undefined;
  readonly startFrom: StartFrom | undefined;
}

export interface ColumnConfig {
  readonly name: string;
  readonly type: SourceText;
  readonly from: SourceText | undefined;
}

export type UnknownFields = 'rescue' | 'add' | 'ignore' | 'reject';

export interface TableConfig {
  readonly format: 'delta' | 'iceberg';
  /** `s3://bucket/prefix` or an absolute path, with no trailing slash. */
  readonly location: string;
  /** In `catalog`: the two come together. It may hold `{topic}`, until `pipelineForTopic` fills that in. */
  readonly name: string | undefined;
  readonly catalog: CatalogConfig | undefined;
  /** In the order written. */
  readonly columns: readonly ColumnConfig[] | undefined;
  /** Empty if not stated. */
  readonly partitionBy: readonly string[];
  readonly timeZone: string;
  readonly timePartition: string | undefined;
  readonly sealAfterMs: number;
  readonly unknownFields: UnknownFields | undefined;
  readonly maxColumns: number;
  /** The most data that is rewritten to widen a column. */
  readonly widenUpToBytes: number;
  readonly properties: Readonly<Record<string, string>>;
  readonly compression: 'snappy' | 'zstd';
  /** Without it, compaction chooses for itself. */
  readonly statedCompression: 'snappy' | 'zstd' | undefined;
  readonly expire: ExpireConfig | undefined;
}

export interface ExpireConfig {
  readonly afterMs: number;
  /** A date or timestamp column. */
  readonly by: string;
}

export interface CheckConfig {
  readonly name: string;
  readonly condition: SourceText;
}

export interface WriteConfig {
  readonly mode: 'append' | 'dedupe' | 'upsert';
  readonly key: readonly string[] | undefined;
  readonly orderBy: readonly string[];
  readonly deleteWhen: SourceText | undefined;
  /** How long a deleted key refuses changes that are older than its delete. */
  readonly rememberDeletesForMs: number;
  /** What becomes of the rows that a repeated snapshot did not send. */
  readonly afterSnapshot: 'stop' | 'remove' | 'keep';
}

export interface FlushConfig {
  readonly intervalMs: number;
  readonly maxSizeBytes: number;
  readonly maxRecords: number | undefined;
}

export interface CommitConfig {
  readonly retries: number;
  readonly minWaitMs: number;
  readonly maxWaitMs: number;
}

export interface CompactionConfig {
  readonly everyMs: number;
  readonly idleForMs: number;
  readonly targetFileSizeBytes: number;
  readonly zOrderBy: readonly string[];
}

export interface VacuumConfig {
  readonly everyMs: number;
}

export type Environment = Readonly<Record<string, string | undefined>>;
