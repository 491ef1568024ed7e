export type * from './config.ts';
export type * from './iceberg-settings.ts';
export * from './load.ts';
export { editorSchema } from './schema.ts';
export * from './select.ts';
export { readTextFile } from './text-file.ts';
export * from './topics.ts';
export { parseDurationMs, parseSizeBytes, parseTimeMs } from './units.ts';
