export type { IcebergOptions } from './iceberg-table.ts';
export { MAX_VERSIONS_BEHIND } from './publish/changes.ts';
export * from './publish/follower.ts';
export * from './publish/publisher.ts';
export * from './retention.ts';
export * from './status.ts';
