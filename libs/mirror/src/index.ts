export { MAX_VERSIONS_BEHIND } from './publish/changes.ts';
export { Follower, type PublishingLag } from './publish/follower.ts';
export { Publisher } from './publish/publisher.ts';
export { type Retention, readRetention } from './retention.ts';
export { type IcebergStatus, icebergStatus } from './status.ts';
