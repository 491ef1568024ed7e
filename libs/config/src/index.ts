export type {
  CheckConfig,
  ColumnConfig,
  CommitConfig,
  CompactionConfig,
  Environment,
  FlushConfig,
  KafkaConfig,
  MskIamConfig,
  OAuthClientConfig,
  OAuthConfig,
  PipelineConfig,
  SaslConfig,
  SchemaFileConfig,
  SchemaRegistryConfig,
  SourceConfig,
  SourceText,
  StartFrom,
  StorageConfig,
  TableConfig,
  TlsConfig,
  UnknownFields,
  VacuumConfig,
  WeirConfig,
} from './config.ts';
export { type CsvConfig, type FilesConfig, parseEncoding, type SftpConfig } from './file-settings.ts';
export type { IcebergCatalogConfig, IcebergConfig, OAuth2Config, SigV4Config } from './iceberg-settings.ts';
export { configFromFlags, kafkaFromFlag, loadConfig, type PipelineFlags, parseConfig } from './load.ts';
export { didYouMean } from './mistake.ts';
export { editorSchema } from './schema.ts';
export { readsKafka, requireKafka, requireSource, selectPipelines, topicPipelines } from './select.ts';
export { encodingOfBom, readTextFile } from './text-file.ts';
export {
  aimedAtTable,
  hasTablePerTopic,
  pipelineForTopic,
  readsTopic,
  selectorOf,
  TOPIC_PLACEHOLDER,
  tableFoldersOf,
  variantsOf,
} from './topics.ts';
export { parseDurationMs, parseSizeBytes, parseTimeMs } from './units.ts';
