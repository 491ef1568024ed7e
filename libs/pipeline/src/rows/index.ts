export { SchemasNeeded } from './bodies.ts';
export { DEAD_LETTER_FIELDS } from './dead-letters.ts';
export * from './encode-records.ts';
export { newTableFields, planRows } from './plan-rows.ts';
export type { RecordSource } from './record-chunk.ts';
export type { RowPlan, SchemaChange, TableSchema } from './row-plan.ts';
