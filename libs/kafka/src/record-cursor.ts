/** The start and end of a key or value that is null. */
export const ABSENT = -1;

/**
 * A view of one Kafka record. The reader moves one cursor from record to record, so that no object is made
 * for each: copy what must outlive the visit. `bytes` itself is never overwritten.
 */
export interface RecordCursor {
  bytes: Uint8Array;
  /** The record's offset is `baseOffset + offsetDelta`. */
  baseOffset: bigint;
  offsetDelta: number;
  /** Negative if the record has no timestamp. */
  timestampMs: number;
  keyStart: number;
  keyEnd: number;
  valueStart: number;
  valueEnd: number;
  /** Where the encoded headers lie, for `readHeaders`. */
  headersStart: number;
  headersEnd: number;
}

export interface RecordHeader {
  readonly key: string;
  readonly value: Uint8Array | null;
}
