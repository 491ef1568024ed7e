export { isCatalogLocation, isManagedCatalog } from './catalog-settings.ts';
export type {
  CheckConfig,
  ColumnConfig,
  CommitConfig,
  CompactionConfig,
  Environment,
  ExpireConfig,
  FlushConfig,
  KafkaConfig,
  MskIamConfig,
  OAuthClientConfig,
  OAuthConfig,
  PipelineConfig,
  SaslConfig,
  SchemaFileConfig,
  SourceConfig,
  SourceText,
  StartFrom,
  TableConfig,
  TransformConfig,
  UnknownFields,
  VacuumConfig,
  WeirConfig,
} from './config.ts';
export { ConfigVersion } from './config-version.ts';
export { withoutExpansions } from './expand.ts';
export { type CsvConfig, type FilesConfig, parseEncoding, type SftpConfig } from './file-settings.ts';
export type { IcebergCatalogConfig, IcebergConfig, OAuth2Config, SigV4Config } from './iceberg-settings.ts';
export {
  configFromFlags,
  currentSasl,
  kafkaFromFlag,
  loadConfig,
  type PipelineFlags,
  parseConfig,
} from './load.ts';
export { didYouMean } from './mistake.ts';
export {
  formatPartitionTerm,
  parsePartitionTerm,
  partitionTermsOf,
  TRANSFORM_FORMS,
} from './partition-terms.ts';
export type { ConfluentRegistryConfig, SchemaRegistryConfig } from './registry-settings.ts';
export { editorSchema } from './schema.ts';
export { concealKeys, type Secrets } from './secret-keys.ts';
export { readsKafka, requireKafka, requireSource, selectPipelines, topicPipelines } from './select.ts';
export { encodingOfBom, readTextFile } from './text-file.ts';
export type { TlsConfig } from './tls-settings.ts';
export {
  aimedAtTable,
  hasTablePerTopic,
  nameForTopic,
  pipelineForTopic,
  readsTopic,
  selectorOf,
  TOPIC_PLACEHOLDER,
  tableFoldersOf,
  variantsOf,
} from './topics.ts';
export { parseDurationMs, parseSizeBytes, parseTimeMs } from './units.ts';
