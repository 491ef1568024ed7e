export { AwsConnection } from './aws-connection.ts';
export { nameOf, refusesCredentials } from './aws-errors.ts';
export { readInto } from './local-store.ts';
export { commitKey, conditionalPutLogStore, LOG_FOLDER, type LogStore, versionPrefix } from './log-store.ts';
export { openLogStore } from './log-stores/open-log-store.ts';
export { assertAtomicCreate } from './log-stores/probe.ts';
export {
  type ByteRange,
  type DeleteFailure,
  type ObjectInfo,
  type ObjectStore,
  PART_BYTES,
  type PartUpload,
} from './object-store.ts';
export { isStoreScheme, openStore, type StoreOptions } from './open-store.ts';
export type { S3Options } from './s3-client.ts';
export { statusOf } from './sdk-errors.ts';
export { keyOfUrl, urlOf } from './urls.ts';
export { writeOnce } from './write-once.ts';
