export type { FieldMatching } from './matching.ts';
export * from './read-parquet.ts';
export * from './row-group-joiner.ts';
export { type ParquetSource, sourceOfBytes } from './source.ts';
