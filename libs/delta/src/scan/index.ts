export * from './commit-files.ts';
export * from './deletion-vector.ts';
export * from './file-facts.ts';
export * from './file-rows.ts';
export { keepsRowIds, rowTrackingFields } from './row-ids.ts';
export type { FileReader } from './table-file.ts';
