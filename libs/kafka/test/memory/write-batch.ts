/** Writes uncompressed record batches, as a producer and its broker would between them. */
import { crc32c } from '@node-rs/crc32';
import {
  CHECKSUMMED_FROM,
  HEADER_BYTES,
  LEADER_EPOCH_AT,
  MAGIC_AT,
  PREFIX_BYTES,
} from '../../src/records/batch-header.ts';

type Content = string | Uint8Array | null;

export interface NewRecord {
  readonly key?: Content | undefined;
  readonly value: Content;
  readonly headers?: Readonly<Record<string, Content>> | undefined;
}

export interface NewBatch {
  readonly baseOffset: bigint;
  readonly leaderEpoch?: number | undefined;
  readonly timestampMs: number;
  /** Undefined stands for an offset whose record compaction has removed. */
  readonly records: readonly (NewRecord | undefined)[];
  /** Set for a transaction's batches. */
  readonly producerId?: bigint | undefined;
  readonly isControl?: boolean | undefined;
}

export function writeBatch({
  baseOffset,
  leaderEpoch = 0,
  timestampMs,
  records,
  producerId,
  isControl,
}: NewBatch): Uint8Array {
  const encoded = records.flatMap((record, offsetDelta) =>
    record ? [writeRecord(record, offsetDelta)] : [],
  );
  const batch = Buffer.concat([Buffer.alloc(HEADER_BYTES), ...encoded]);
  batch.writeBigInt64BE(baseOffset, 0);
  batch.writeInt32BE(batch.length - PREFIX_BYTES, 8);
  batch.writeInt32BE(leaderEpoch, LEADER_EPOCH_AT);
  batch.writeInt8(2, MAGIC_AT);
  batch.writeInt16BE((producerId === undefined ? 0 : 0x10) | (isControl ? 0x20 : 0), 21);
  batch.writeInt32BE(records.length - 1, 23);
  batch.writeBigInt64BE(BigInt(Math.floor(timestampMs)), 27);
  batch.writeBigInt64BE(BigInt(Math.floor(timestampMs)), 35);
  batch.writeBigInt64BE(producerId ?? -1n, 43);
  batch.writeInt32BE(encoded.length, 57);
  batch.writeUInt32BE(crc32c(batch.subarray(CHECKSUMMED_FROM)), 17);
  return batch;
}

function writeRecord({ key = null, value, headers = {} }: NewRecord, offsetDelta: number): Buffer {
  const pairs = Object.entries(headers);
  const noAttributesOrTimeDelta = Buffer.alloc(2);
  const body = [
    noAttributesOrTimeDelta,
    varint(offsetDelta),
    prefixed(key),
    prefixed(value),
    varint(pairs.length),
  ];
  return prefixed(Buffer.concat([...body, ...pairs.flat().map(prefixed)]));
}

function prefixed(content: Content): Buffer {
  if (content === null) return varint(-1);
  const bytes = typeof content === 'string' ? Buffer.from(content) : content;
  return Buffer.concat([varint(bytes.length), bytes]);
}

function varint(value: number): Buffer {
  const bytes: number[] = [];
  let zigzag = ((value << 1) ^ (value >> 31)) >>> 0;
  for (; zigzag >= 0x80; zigzag >>>= 7) bytes.push((zigzag & 0x7f) | 0x80);
  return Buffer.from([...bytes, zigzag]);
}
