/** Puts a record's parts together again, so that it takes the same way as one that Kafka sent. */
import { ABSENT, type RecordCursor, type RecordHeader } from '../record-cursor.ts';

const NO_BYTES = new Uint8Array(0);

export interface RecordParts {
  readonly offset: bigint;
  readonly timestampMs: number | null;
  readonly key: Uint8Array | null;
  readonly value: Uint8Array | null;
  readonly headers: readonly RecordHeader[];
}

export function cursorOf({ offset, timestampMs, key, value, headers }: RecordParts): RecordCursor {
  const joined = Buffer.concat([key ?? NO_BYTES, value ?? NO_BYTES, ...encodeHeaders(headers)]);
  const keyEnd = key?.length ?? 0;
  const valueEnd = keyEnd + (value?.length ?? 0);
  return {
    bytes: new Uint8Array(joined.buffer, joined.byteOffset, joined.length),
    baseOffset: offset,
    offsetDelta: 0,
    timestampMs: timestampMs ?? -1,
    keyStart: key === null ? ABSENT : 0,
    keyEnd: key === null ? ABSENT : keyEnd,
    valueStart: value === null ? ABSENT : keyEnd,
    valueEnd: value === null ? ABSENT : valueEnd,
    headersStart: valueEnd,
    headersEnd: joined.length,
  };
}

/** As a record holds them: a count, then each key and value behind its length. */
function encodeHeaders(headers: readonly RecordHeader[]): Uint8Array[] {
  const parts = headers.flatMap(({ key, value }) => [Buffer.from(key), value]);
  return [
    encodeLength(headers.length),
    ...parts.flatMap((part) => [encodeLength(part?.length ?? ABSENT), part ?? NO_BYTES]),
  ];
}

/** A zigzag varint. */
function encodeLength(length: number): Uint8Array {
  const groups: number[] = [];
  let rest = length === ABSENT ? 1 : 2 * length;
  for (; rest > 0x7f; rest >>>= 7) groups.push(0x80 | (rest & 0x7f));
  return Uint8Array.of(...groups, rest);
}
