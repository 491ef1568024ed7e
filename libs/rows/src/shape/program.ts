/** A program decodes a chunk into numbered slots, then runs steps that fill further slots or check rows. */

import { isUtf8 } from 'node:buffer';
import {
  type BitColumn,
  type BytesColumn,
  bitAt,
  type Column,
  columnFromValues,
  type Field,
  isNullAt,
  type RowFault,
  takeRows,
} from '@weir/columns';
import type { MessageList, RecordDecoder } from '@weir/formats';
import type { BadRecord } from '../batch/dead-letters.ts';
import type { Messages, RecordChunk } from '../records/record-chunk.ts';

export type FaultReport = (row: number, fault: RowFault) => void;

/** What a step works on: the rows that every decoder accepted. */
export interface Frame {
  readonly chunk: RecordChunk;
  /** The record behind each row. */
  readonly records: Int32Array;
  /** By slot. */
  readonly columns: Column[];
  /** Only a row's first fault is kept. */
  readonly onFault: FaultReport;
}

/** Fills a slot from earlier ones, or checks them. */
export type Step = (frame: Frame) => void;

/** A decoder, and the slots for its columns. */
export interface Feed {
  /** `messages` are the values, or the rows inside them. A number is a place in the items' `scopes`. */
  readonly part: 'keys' | 'values' | 'messages' | number;
  /** Set if it reads dropped fields. */
  readonly isOriginal: boolean;
  readonly decoder: RecordDecoder;
  readonly slots: readonly number[];
  readonly rescuedSlot: number | undefined;
  readonly countsIgnoredFields: boolean;
}

export interface Program {
  readonly feeds: readonly Feed[];
  readonly steps: readonly Step[];
  readonly filterSlot: number | undefined;
  /** Where it is true, the record is no row, but is listed as `deleted`. */
  readonly deleteSlot?: number | undefined;
}

export interface ProgramResult {
  /** By slot. They still hold the rows that were dropped after decoding. */
  readonly columns: readonly Column[];
  /** The record behind each row of the columns. */
  readonly records: Int32Array;
  /** The rows to keep. Undefined for all of them. */
  readonly keptRows: Int32Array | undefined;
  readonly keptCount: number;
  readonly bad: BadRecord[];
  readonly filtered: number[];
  readonly deleted: number[];
  readonly rowsWithIgnoredFields: number;
}

/** Decodes these records into the feed's slots, and returns those that it accepted. */
function runFeed(
  feed: Feed,
  stored: RecordChunk,
  records: Int32Array,
  columns: Column[],
  bad: BadRecord[],
): FeedResult {
  const { decoder, part } = feed;
  const chunk = (feed.isOriginal && stored.original) || stored;
  const spans = part === 'keys' ? chunk.keys : chunk.values;
  const bodies =
    typeof part === 'number' ? chunk.scope(part) : part === 'messages' ? chunk.messages : chunk.bodies(part);
  // What encloses several items is decoded once for them all.
  const isShared = chunk.items.length > 0 && part !== 'keys' && part !== 'messages';
  let sharedBytes: Uint8Array | undefined;
  let fault: RowFault | undefined;
  const accepted = new Int32Array(records.length);
  const decodedRows = new Int32Array(records.length);
  let acceptedCount = 0;
  let decodedCount = 0;
  const messages = bodies
    ? plainItems(chunk, part, bodies)
    : { bytes: chunk.bytes, starts: spans.starts, ends: spans.ends };
  for (let row = 0; row < records.length; row++) {
    const runEnd = messages ? row + (decoder.decodeRun?.(messages, records, row) ?? 0) : row;
    for (; row < runEnd; row++) {
      accepted[acceptedCount] = row;
      decodedRows[acceptedCount++] = decodedCount++;
    }
    if (row === records.length) break;
    const record = records[row]!;
    const isAbsent = spans.isAbsent(record);
    const isRepeat = isShared && bodies!.bytes[record] === sharedBytes && !isAbsent;
    if (isShared) sharedBytes = isAbsent || bodies!.ends[record] === 0 ? undefined : bodies!.bytes[record];
    if (isRepeat && !fault) {
      accepted[acceptedCount] = row;
      decodedRows[acceptedCount++] = decodedCount - 1;
      continue;
    }
    if (isAbsent) fault = undefined;
    else if (bodies && !isRepeat) fault = decodeBody(decoder, bodies, record);
    else if (!bodies)
      fault = decoder.decode(chunk.bytes[record]!, spans.starts[record]!, spans.ends[record]!);
    if (fault) {
      bad.push({ record, fault: part === 'keys' ? { ...fault, message: `$key: ${fault.message}` } : fault });
      continue;
    }
    accepted[acceptedCount] = row;
    decodedRows[acceptedCount++] = isAbsent ? -1 : decodedCount++;
  }
  const rows = accepted.subarray(0, acceptedCount);
  // What an earlier feed took from a record that this one refused must go too.
  if (acceptedCount < records.length) {
    columns.forEach((column, slot) => {
      columns[slot] = takeRows(column, rows);
    });
  }
  const decoded = decoder.finish();
  for (const [input, slot] of feed.slots.entries()) {
    const column = decoded.columns[input]!;
    columns[slot] =
      decodedCount < acceptedCount ? takeRows(column, decodedRows.subarray(0, acceptedCount)) : column;
  }
  if (feed.rescuedSlot !== undefined) columns[feed.rescuedSlot] = decoded.rescued!;
  return {
    records: acceptedCount < records.length ? rows.map((row) => records[row]!) : records,
    rowsWithIgnoredFields: feed.countsIgnoredFields ? decoded.rowsWithIgnoredFields : 0,
  };
}

/** Items that are all plain JSON can be decoded in runs, as records are. */
function plainItems(
  chunk: RecordChunk,
  part: Feed['part'],
  { schemas, bytes, starts, ends }: Messages,
): MessageList | undefined {
  if (chunk.items.length === 0 || part !== 'messages' || schemas.some(Boolean)) return undefined;
  const present = Int32Array.from(starts, (start, record) => (chunk.values.isAbsent(record) ? -1 : start));
  return { bytes, starts: present, ends: Int32Array.from(ends) };
}

function decodeBody(decoder: RecordDecoder, bodies: Messages, record: number): RowFault | undefined {
  const schema = bodies.schemas[record];
  if (schema && 'code' in schema) return schema;
  return decoder.decode(bodies.bytes[record]!, bodies.starts[record]!, bodies.ends[record]!, schema);
}

interface FeedResult {
  readonly records: Int32Array;
  readonly rowsWithIgnoredFields: number;
}

/** Each of the given records ends up in exactly one of the kept rows, `bad`, `filtered` and `deleted`. */
export function runProgram(program: Program, chunk: RecordChunk, given: Int32Array): ProgramResult {
  const columns: Column[] = [];
  const bad: BadRecord[] = [];
  const filtered: number[] = [];
  let records = given;
  let rowsWithIgnoredFields = 0;
  for (const feed of program.feeds) {
    const result = runFeed(feed, chunk, records, columns, bad);
    records = result.records;
    rowsWithIgnoredFields += result.rowsWithIgnoredFields;
  }

  const isFaulty = new Uint8Array(records.length);
  const onFault: FaultReport = (row, fault) => {
    if (!isFaulty[row]) bad.push({ record: records[row]!, fault });
    isFaulty[row] = 1;
  };
  for (const step of program.steps) step({ chunk, records, columns, onFault });

  const filter = program.filterSlot === undefined ? undefined : columns[program.filterSlot];
  const deletes = program.deleteSlot === undefined ? undefined : columns[program.deleteSlot];
  const deleted: number[] = [];
  const kept = new Int32Array(records.length);
  let keptCount = 0;
  for (let row = 0; row < records.length; row++) {
    if (isFaulty[row]) continue;
    if (deletes && isTrueAt(deletes, row)) deleted.push(records[row]!);
    else if (filter && !isTrueAt(filter, row)) filtered.push(records[row]!);
    else kept[keptCount++] = row;
  }
  const keptRows = keptCount < records.length ? kept.subarray(0, keptCount) : undefined;
  return { columns, records, keptRows, keptCount, bad, filtered, deleted, rowsWithIgnoredFields };
}

// Steps that check rows, and report a fault for each that fails.

export function isTrueAt(column: Column, row: number): boolean {
  return !isNullAt(column, row) && bitAt((column as BitColumn).bits, row);
}

export function requireValue(slot: number, fault: RowFault): Step {
  return ({ columns, onFault }) => {
    const column = columns[slot]!;
    if (column.nullCount === 0) return;
    for (let row = 0; row < column.length; row++) if (isNullAt(column, row)) onFault(row, fault);
  };
}

export function requireContent(slot: number, fault: RowFault): Step {
  return ({ columns, onFault }) => {
    const column = columns[slot]!;
    if (column.layout !== 'bytes') return;
    for (let row = 0; row < column.length; row++) {
      if (column.offsets[row] === column.offsets[row + 1] && !isNullAt(column, row)) onFault(row, fault);
    }
  };
}

export function requireTrue(slot: number, fault: RowFault, options: { nullPasses: boolean }): Step {
  return ({ columns, onFault }) => {
    const column = columns[slot]!;
    for (let row = 0; row < column.length; row++) {
      if (!isTrueAt(column, row) && !(options.nullPasses && isNullAt(column, row))) onFault(row, fault);
    }
  };
}

/** Fills a slot with whether `required`, if given, is true and none of the conditions is false. */
export function allowUnlessFalse(
  slot: number,
  required: number | undefined,
  conditions: readonly number[],
): Step {
  return ({ columns, records }) => {
    const isAllowed = (_: number, row: number): boolean =>
      (required === undefined || isTrueAt(columns[required]!, row)) &&
      conditions.every((each) => isNullAt(columns[each]!, row) || isTrueAt(columns[each]!, row));
    columns[slot] = columnFromValues({ kind: 'boolean' }, Array.from(records, isAllowed));
  };
}

/** Delta keeps a partition value as text, and reads an empty one back as null. */
export function requirePartitionText(slot: number, { name, type, nullable }: Field): Step {
  const code = 'invalid_partition_value';
  const empty = {
    code,
    message: `column ${name} is empty, and Delta would read that partition value as null`,
  };
  const notText = { code, message: `column ${name} is a partition column, so its bytes must be valid UTF-8` };
  return ({ columns, onFault }) => {
    const column = columns[slot] as BytesColumn;
    const { offsets, bytes } = column;
    for (let row = 0; row < column.length; row++) {
      const start = offsets[row]!;
      const end = offsets[row + 1]!;
      if (start === end && !nullable) onFault(row, empty);
      else if (type.kind === 'binary' && !isUtf8(bytes.subarray(start, end))) onFault(row, notText);
    }
  };
}

/** A key that is not text asks for its column to hold bytes. One that has a schema is written as JSON. */
export function requireTextKey(column: string): Step {
  const misfit = { column: [column], type: { kind: 'binary' } } as const;
  const fault = {
    code: 'invalid_utf8',
    message: `column ${column} is text, but the key is not UTF-8`,
    misfit,
  };
  return ({ chunk, records, onFault }) => {
    const { starts, ends } = chunk.keys;
    const schemas = chunk.bodies('keys')?.schemas;
    for (const [row, record] of records.entries()) {
      if (chunk.keys.isAbsent(record) || schemas?.[record]) continue;
      if (!isUtf8(chunk.bytes[record]!.subarray(starts[record], ends[record]))) onFault(row, fault);
    }
  };
}
