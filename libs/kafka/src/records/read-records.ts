/** Walks the records of a slice with one reused cursor. */
import { messageOf, needMemory, OBJECT_BYTES, OutOfMemory, WeirError } from '@weir/runtime';
import { partitionName, type TopicPartition } from '../cluster.ts';
import { ABSENT, type RecordCursor, type RecordHeader } from '../record-cursor.ts';
import { type BatchHeader, batchHeaders, HEADER_BYTES } from './batch-header.ts';
import { decompress, needPiece } from './codecs.ts';
import type { OffsetSpan, RecordSlice } from './slice.ts';

const MAX_OFFSET_DELTA = 2 ** 31 - 1;

/** A compressed batch is read through a window of about this size, so that a huge one costs no more. */
const WINDOW_BYTES = 2 << 20;
const MAX_VARINT_BYTES = 5;
const OVERRUN = 'a record overruns its bounds';

/** Visits each record within the slice's range, in order, until `visit` returns false. Returns the bytes that it decompressed. */
export function readRecords(slice: RecordSlice, visit: (record: RecordCursor) => unknown): number {
  // A buffer that was freed or transferred reads as empty, and its offsets must not pass for a gap.
  if (slice.batches.length === 0 && slice.recordCount > 0) throw new Error("A slice's bytes are gone");
  const cursor = newCursor(slice.batches);
  let decompressedBytes = 0;
  for (const header of batchHeaders(slice.batches)) {
    const firstDelta = clampDelta(slice.firstOffset - header.baseOffset);
    const lastDelta = clampDelta(slice.lastOffset - header.baseOffset);
    const stored = slice.batches.subarray(header.start + HEADER_BYTES, header.end);
    let left = header.recordCount;
    cursor.baseOffset = header.baseOffset;
    for (const body of header.codec === 0 ? [stored] : windowsOf(slice, header, stored)) {
      const reader = new VarintReader(body, 0);
      decompressedBytes += body.length;
      cursor.bytes = body;
      for (; left > 0 && reader.at < body.length; left--) {
        if (!readRecord(reader, header, cursor)) throw new UnreadableBatch(slice, header, OVERRUN);
        if (cursor.offsetDelta >= firstDelta && cursor.offsetDelta <= lastDelta && visit(cursor) === false)
          return decompressedBytes;
      }
      if (reader.at !== body.length)
        throw new UnreadableBatch(slice, header, 'it holds more than its record count');
    }
    if (left > 0) throw new UnreadableBatch(slice, header, OVERRUN);
  }
  return decompressedBytes;
}

export function offsetOf(record: RecordCursor): bigint {
  return record.baseOffset + BigInt(record.offsetDelta);
}

export function readHeaders(
  record: Pick<RecordCursor, 'bytes' | 'headersStart' | 'headersEnd'>,
): RecordHeader[] {
  const reader = new VarintReader(record.bytes.subarray(0, record.headersEnd), record.headersStart);
  const headers: RecordHeader[] = [];
  for (let left = reader.int32(); left > 0 && reader.at < record.headersEnd; left--) {
    needMemory(4 * OBJECT_BYTES);
    const key = Buffer.from(reader.lengthPrefixed() ?? []).toString();
    headers.push({ key, value: reader.lengthPrefixed() });
  }
  return headers;
}

/** For control batches, which are never compressed. */
export function firstRecordKey(batches: Uint8Array, header: BatchHeader): Uint8Array {
  const cursor = newCursor(batches);
  readRecord(new VarintReader(batches, header.start + HEADER_BYTES), header, cursor);
  return batches.subarray(cursor.keyStart, cursor.keyEnd);
}

export function newCursor(bytes: Uint8Array): RecordCursor {
  return {
    bytes,
    baseOffset: 0n,
    offsetDelta: 0,
    timestampMs: 0,
    keyStart: ABSENT,
    keyEnd: ABSENT,
    valueStart: ABSENT,
    valueEnd: ABSENT,
    headersStart: 0,
    headersEnd: 0,
  };
}

function clampDelta(delta: bigint): number {
  return Math.max(-1, Math.min(Number(delta), MAX_OFFSET_DELTA));
}

/** A compressed batch, in runs of whole records. */
function* windowsOf(slice: RecordSlice, header: BatchHeader, stored: Uint8Array): Generator<Uint8Array> {
  let parts: Uint8Array[] = [];
  let sizeBytes = 0;
  let wantedBytes = WINDOW_BYTES;
  try {
    for (const block of decompress(header.codec, stored)) {
      if (sizeBytes >= wantedBytes) {
        const body = joined(parts, sizeBytes);
        const reader = new VarintReader(body, 0);
        let end = 0;
        let nextEnd = 0;
        while (nextEnd + MAX_VARINT_BYTES <= body.length) {
          end = reader.at = nextEnd;
          nextEnd = Math.max(0, reader.int32()) + reader.at;
        }
        [parts, sizeBytes] = [[body.subarray(end)], body.length - end];
        wantedBytes = Math.max(WINDOW_BYTES, nextEnd - end + MAX_VARINT_BYTES);
        yield body.subarray(0, end);
        needPiece(wantedBytes, 2);
      }
      parts.push(block);
      sizeBytes += block.length;
    }
    yield joined(parts.splice(0), sizeBytes);
  } catch (error) {
    throw error instanceof OutOfMemory ? error : new UnreadableBatch(slice, header, messageOf(error));
  }
}

/** Always a plain Uint8Array, never a Buffer, so that the decoders see one kind of array. */
function joined(parts: readonly Uint8Array[], sizeBytes: number): Uint8Array {
  if (parts.length !== 1) needMemory(sizeBytes);
  const body = parts.length === 1 ? parts[0]! : Buffer.concat(parts);
  return new Uint8Array(body.buffer, body.byteOffset, body.length);
}

/** Moves the cursor to the next record. False if that record does not fit its own length or the batch. */
function readRecord(reader: VarintReader, header: BatchHeader, cursor: RecordCursor): boolean {
  const length = reader.int32();
  const end = reader.at + length;
  reader.at++; // The record's attributes are unused.
  const timestampDelta = reader.int64();
  cursor.timestampMs = header.hasLogAppendTime
    ? header.maxTimestampMs
    : header.baseTimestampMs + timestampDelta;
  cursor.offsetDelta = reader.int32();

  const keyLength = reader.int32();
  cursor.keyStart = keyLength < 0 ? ABSENT : reader.at;
  if (keyLength > 0) reader.at += keyLength;
  cursor.keyEnd = keyLength < 0 ? ABSENT : reader.at;

  const valueLength = reader.int32();
  cursor.valueStart = valueLength < 0 ? ABSENT : reader.at;
  if (valueLength > 0) reader.at += valueLength;
  cursor.valueEnd = valueLength < 0 ? ABSENT : reader.at;

  cursor.headersStart = reader.at;
  cursor.headersEnd = end;
  reader.at = end;
  return cursor.headersStart < end && end <= reader.bytes.length;
}

/** A batch whose checksum holds, so that fetching it again would not help. */
export class UnreadableBatch extends WeirError {
  /** Those of its offsets that the slice has. */
  readonly span: TopicPartition & OffsetSpan;

  constructor(
    { topic, partition, firstOffset }: RecordSlice,
    { baseOffset, lastOffset }: BatchHeader,
    why: string,
  ) {
    const at = { topic, partition };
    const message = `Cannot read ${partitionName(at)} offsets ${baseOffset}-${lastOffset}: ${why}`;
    super('stop', 'kafka_unreadable_batch', message, { hint: hintToSkip(at, lastOffset + 1n) });
    this.span = { ...at, firstOffset: baseOffset > firstOffset ? baseOffset : firstOffset, lastOffset };
  }
}

export function hintToSkip({ topic, partition }: TopicPartition, nextOffset: bigint): string {
  return `To give those records up: weir offsets reset --topic ${topic} --to ${partition}=${nextOffset}`;
}

/** Reads the zigzag varints that records are made of. Past the end it reads zeros: callers check `at`. */
export class VarintReader {
  constructor(
    readonly bytes: Uint8Array,
    public at: number,
  ) {}

  int32(): number {
    let zigzag = 0;
    for (let shift = 0; shift < 35; shift += 7) {
      const byte = this.bytes[this.at++] ?? 0;
      zigzag |= (byte & 0x7f) << shift;
      if (byte < 0x80) break;
    }
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }

  /** Exact up to 2^52, which as milliseconds is beyond any timestamp that a table can hold. */
  int64(): number {
    const isNegative = ((this.bytes[this.at] ?? 0) & 1) === 1;
    let zigzag = 0;
    for (let weight = 1; weight < 2 ** 70; weight *= 128) {
      const byte = this.bytes[this.at++] ?? 0;
      zigzag += (byte & 0x7f) * weight;
      if (byte < 0x80) break;
    }
    return isNegative ? -(zigzag + 1) / 2 : zigzag / 2;
  }

  /** A length and that many bytes; a negative length is null. */
  lengthPrefixed(): Uint8Array | null {
    const length = this.int32();
    if (length < 0) return null;
    this.at += length;
    return this.bytes.subarray(this.at - length, this.at);
  }
}
