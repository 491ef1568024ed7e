export type { AddFile, Metadata } from './actions.ts';
export { readDeletedRows } from './deletion-vector.ts';
export { DeltaDefinition, delta } from './delta-definition.ts';
export { DeltaTable, type DeltaTableOptions } from './delta-table.ts';
export { type CommitActions, readCommitFiles } from './log/history.ts';
export { LogSnapshot } from './log/log-snapshot.ts';
export { columnMappingMode, integerProperty } from './properties.ts';
export { withFields } from './schema/redefine.ts';
export { type JsonField, type JsonType, toJsonStruct } from './schema/schema-json.ts';
