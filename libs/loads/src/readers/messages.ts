/** Every kind of file is read as JSON messages, so that its rows are shaped just as a topic's are. */
import type { Field, RowFault } from '@weir/columns';
import type { Retype } from './retypes.ts';

export interface Messages {
  readonly bytes: Uint8Array;
  readonly starts: ArrayLike<number>;
  readonly ends: ArrayLike<number>;
  /** The line on which each starts, or for Parquet its row. From 1. */
  readonly lines: ArrayLike<number>;
}

/** A row that could not even be made a message. */
export interface UnreadRow {
  readonly line: number;
  readonly text: string;
  readonly fault: RowFault;
}

export interface Batch {
  readonly messages: Messages;
  readonly unread: readonly UnreadRow[];
}

export interface FileRows {
  /** What `Messages.lines` counts. */
  readonly unit: 'line' | 'row';
  /** Types that the file knows and its JSON cannot tell, for fields that are to get columns. */
  readonly fields: readonly Field[];
  /** For the inferred columns that cannot hold its values. Its rows are then not read. */
  readonly retypes: readonly Retype[];
  /** Whether its values have been found to fit their columns, so that their JSON is only a way of writing them. */
  readonly isTyped: boolean;
  readonly batches: AsyncIterable<Batch>;
  close?(): Promise<void>;
}

/** None of the texts is empty. */
export function messagesOf(texts: readonly string[], lines: ArrayLike<number>): Messages {
  const joined = texts.join('');
  const bytes = Buffer.from(joined);
  const isAscii = bytes.length === joined.length;
  const starts: number[] = [];
  const ends: number[] = [];
  let at = 0;
  for (const text of texts) {
    starts.push(at);
    at += isAscii ? text.length : Buffer.byteLength(text);
    ends.push(at);
  }
  return { bytes, starts, ends, lines };
}

export function textsOf({ bytes, starts, ends }: Messages): string[] {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return Array.from(starts, (start, row) => buffer.toString('utf8', start, ends[row]));
}
