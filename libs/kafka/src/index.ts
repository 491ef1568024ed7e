export * from './assignment.ts';
export * from './client/kafka-client.ts';
export * from './cluster.ts';
export * from './fetcher.ts';
export * from './record-cursor.ts';
export { loadCodecs } from './records/codecs.ts';
export { offsetOf, readHeaders, readRecords } from './records/read-records.ts';
export { lastOffsetThatFits, type RecordSlice, subSlice } from './records/slice.ts';
