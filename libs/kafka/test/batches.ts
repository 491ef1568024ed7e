import { crc32c } from '@node-rs/crc32';
import { ABSENT } from '../src/record-cursor.ts';
import { CHECKSUMMED_FROM, HEADER_BYTES, PREFIX_BYTES } from '../src/records/batch-header.ts';
import { committedSlice } from '../src/records/committed.ts';
import { offsetOf, readRecords } from '../src/records/read-records.ts';
import { writeBatch } from './memory/write-batch.ts';

export function recordsIn(slice) {
  const records = [];
  readRecords(slice, (record) => {
    const text = (start, end) =>
      start === ABSENT ? null : Buffer.from(record.bytes.subarray(start, end)).toString();
    const key = text(record.keyStart, record.keyEnd);
    records.push({ offset: Number(offsetOf(record)), key, value: text(record.valueStart, record.valueEnd) });
  });
  return records;
}

export const offsetsIn = (slice) => recordsIn(slice).map(({ offset }) => offset);

/** Each record's value is its offset. `keeps` leaves holes, as compaction does. */
export function batchAt(baseOffset, count, keeps = (_offset) => true) {
  const records = Array.from({ length: count }, (_, delta) =>
    keeps(baseOffset + delta) ? { value: String(baseOffset + delta) } : undefined,
  );
  return Buffer.from(writeBatch({ baseOffset: BigInt(baseOffset), timestampMs: 0, records }));
}

/** The batch with another body, under a length and checksum that are right for it. */
export function withBody(batch, body, codec = 0) {
  const changed = Buffer.concat([batch.subarray(0, HEADER_BYTES), body]);
  changed.writeInt32BE(changed.length - PREFIX_BYTES, 8);
  changed.writeInt16BE(codec, 21);
  changed.writeUInt32BE(crc32c(changed.subarray(CHECKSUMMED_FROM)), 17);
  return changed;
}

export const bodyOf = (batch) => batch.subarray(HEADER_BYTES);

export function sliceOf(batches, { offset = 0, partition = 0, lastStableOffset = 1_000_000 } = {}) {
  return committedSlice({
    position: { topic: 't', partition, topicId: undefined, offset: BigInt(offset) },
    batches: Buffer.concat(batches),
    aborted: [],
    lastStableOffset: BigInt(lastStableOffset),
  });
}
