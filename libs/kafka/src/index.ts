export { KafkaClient } from './client/kafka-client.ts';
export { Security } from './client/security.ts';
export {
  type FetchLimits,
  type FetchPosition,
  type GroupMember,
  type KafkaCluster,
  type OffsetQuery,
  partitionName,
  partitionsOf,
  type ReadPartition,
  type TopicInfo,
  type TopicPartition,
} from './cluster.ts';
export { Fetcher, type FetchResult } from './fetcher.ts';
export { recycleFrame } from './frames.ts';
export { extendRun, type LeaderRun } from './leader-runs.ts';
export { readSpan } from './read-span.ts';
export { ABSENT, type RecordCursor, type RecordHeader } from './record-cursor.ts';
export { loadCodecs } from './records/codecs.ts';
export { cursorOf, type RecordParts } from './records/cursor-of.ts';
export { newCursor, offsetOf, readHeaders, readRecords, UnreadableBatch } from './records/read-records.ts';
export { lastOffsetThatFits, type OffsetSpan, type RecordSlice, subSlice } from './records/slice.ts';
export { SharedCluster } from './shared/shared-cluster.ts';
export { suggestTopic, topicNamesOf } from './source-topics.ts';
