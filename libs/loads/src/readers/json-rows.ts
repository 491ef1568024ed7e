/** Finds where each record of a JSON file starts and ends. What is inside is the decoder's business. */
import { MAX_RECORD_BYTES } from '@weir/formats';
import { WeirError } from '@weir/runtime';
import { unreadable } from '../sources/file-system.ts';
import type { OnRead } from './content.ts';
import { withIsoDates } from './json-dates.ts';
import type { Batch, FileRows, Messages } from './messages.ts';
import type { Reading } from './open-rows.ts';
import { LINE_END, type Text, textChunks } from './text.ts';
import type { Wanted } from './wanted.ts';

const LF = 0x0a;
const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const OPEN_BRACKET = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE_BRACKET = 0x5d;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;
/** An array, or an object that goes on in an indented line or with its next key. */
const SPANS_LINES = /^\s*(\[|\{[^\n]*(?<=[{[,:])[ \t]*\n+[ \t"}])/;

const DECODER = new TextDecoder();

type OnRecord = (start: number, end: number, line: number) => void;

interface Splitter {
  /** The line at the first byte that has not been taken. */
  readonly line: number;
  /** Returns how many bytes were taken. The rest come again, with more behind them unless these are the last. */
  split(bytes: Buffer, isLast: boolean, onRecord: OnRecord): number;
}

/** One record to a line, so a broken one harms no other. */
class LineSplitter implements Splitter {
  line = 1;

  split(bytes: Buffer, isLast: boolean, onRecord: OnRecord): number {
    let taken = 0;
    while (taken < bytes.length) {
      const lineEnd = bytes.indexOf(LF, taken);
      if (lineEnd < 0 && !isLast) break;
      const end = lineEnd < 0 ? bytes.length : lineEnd;
      let start = taken;
      while (start < end && bytes[start]! <= SPACE) start++;
      if (start < end) onRecord(start, end, this.line);
      this.line++;
      taken = end + 1;
    }
    return taken;
  }
}

/** The elements of an array, or indented objects one after another. */
class ValueSplitter implements Splitter {
  line = 1;
  private isInArray = false;

  constructor(private readonly fileName: string) {}

  split(bytes: Buffer, isLast: boolean, onRecord: OnRecord): number {
    let at = 0;
    while (at < bytes.length) {
      const byte = bytes[at]!;
      if (byte === LF) this.line++;
      if (byte === (this.isInArray ? CLOSE_BRACKET : OPEN_BRACKET)) this.isInArray = !this.isInArray;
      else if (byte > SPACE && byte !== COMMA) {
        const { end, lineEnds } = endOfValue(bytes, at);
        if (end === undefined) break;
        onRecord(at, end, this.line);
        this.line += lineEnds;
        at = end - 1;
      }
      at++;
    }
    if (isLast && (at < bytes.length || this.isInArray)) {
      const what = at < bytes.length ? 'this value' : 'the array';
      const message = `${this.fileName}, line ${this.line}: the file ends before ${what} does`;
      throw new WeirError('failed', 'invalid_json', message, {
        hint: 'It is cut short, or a quote or bracket is not closed.',
      });
    }
    return at;
  }
}

/** `end` is undefined if the bytes end first. */
function endOfValue(bytes: Buffer, start: number): { end: number | undefined; lineEnds: number } {
  let depth = 0;
  let lineEnds = 0;
  let isInString = false;
  for (let at = start; at < bytes.length; at++) {
    const byte = bytes[at]!;
    if (isInString) {
      if (byte === BACKSLASH) at++;
      else if (byte === LF) lineEnds++;
      else isInString = byte !== QUOTE;
    } else if (depth === 0 && at > start && (byte === COMMA || byte === CLOSE_BRACKET || byte === LF)) {
      return { end: at, lineEnds };
    } else if (byte === QUOTE) isInString = true;
    else if (byte === LF) lineEnds++;
    else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) depth++;
    else if ((byte === CLOSE_BRACE || byte === CLOSE_BRACKET) && --depth <= 0)
      return { end: at + 1, lineEnds };
  }
  return { end: undefined, lineEnds };
}

/** Line ends mean nothing to JSON, so they all become LF. */
function bytesOf(chunk: string): Buffer {
  return Buffer.from(chunk.includes('\r') ? chunk.replace(LINE_END, '\n') : chunk);
}

async function* batchesOf(
  text: Text,
  splitter: Splitter,
  loadedBytes: number,
  onRead?: OnRead,
): AsyncGenerator<Batch> {
  let toSkip = 0;
  for await (const chunk of textChunks(text, { end: loadedBytes })) toSkip += bytesOf(chunk).length;
  let waiting: Buffer[] = [];
  let waitingBytes = 0;
  let untakenBytes = 0;
  const split = (isLast: boolean): Batch => {
    const bytes = Buffer.concat(waiting);
    const messages = { bytes, starts: [] as number[], ends: [] as number[], lines: [] as number[] };
    const taken = splitter.split(bytes, isLast, (start, end, line) => {
      if (start < toSkip) return;
      messages.starts.push(start);
      messages.ends.push(end);
      messages.lines.push(line);
    });
    toSkip -= taken;
    waiting = [bytes.subarray(taken)];
    waitingBytes = untakenBytes = waiting[0]!.length;
    return { messages, unread: [] };
  };
  for await (const piece of textChunks(text, { onRead })) {
    const chunk = bytesOf(piece);
    waiting.push(chunk);
    waitingBytes += chunk.length;
    // A long record is scanned again only when there is twice as much of it.
    if (waitingBytes < 2 * untakenBytes) continue;
    yield split(false);
    if (untakenBytes > MAX_RECORD_BYTES) {
      const message = `${text.content.file.name}, line ${splitter.line}: the record is longer than the limit of 16 MiB`;
      throw new WeirError('failed', 'record_too_large', message, {
        hint: 'A JSON file must hold one object to a line, or be an array of objects.',
      });
    }
  }
  yield split(true);
}

export function jsonRows(text: Text, sample: string, reading: Reading): FileRows {
  const { name } = text.content.file;
  const read = (onRead?: OnRead): AsyncIterable<Batch> => {
    const splitter = SPANS_LINES.test(sample) ? new ValueSplitter(name) : new LineSplitter();
    return batchesOf(text, splitter, reading.loadedBytes, onRead);
  };
  return {
    unit: 'line',
    isTyped: false,
    fields: [],
    retypes: [],
    batches: withIsoDates(read, name, reading),
  };
}

/** Undefined for what is no object, which the decoder names as a bad row. */
function membersOf({ bytes, starts, ends }: Messages, row: number): string[] | undefined {
  try {
    const value: unknown = JSON.parse(DECODER.decode(bytes.subarray(starts[row], ends[row])));
    return value && typeof value === 'object' && !Array.isArray(value) ? Object.keys(value) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * A JSON file of another shape, such as a wrapper or a server's error, must not load as rows of nulls. Records are
 * parsed only until one has a field that the pipeline reads.
 */
export function requireKnownFields(rows: FileRows, fileName: string, wanted: Wanted): FileRows {
  async function* batches(): AsyncGenerator<Batch> {
    let isOurs = false;
    let hasObjects = false;
    for await (const batch of rows.batches) {
      for (let row = 0; !isOurs && row < batch.messages.lines.length; row++) {
        const members = membersOf(batch.messages, row);
        hasObjects ||= members !== undefined;
        isOurs = members !== undefined && !wanted.ignoresAll(members);
      }
      yield batch;
    }
    if (isOurs || !hasObjects) return;
    throw unreadable(
      fileName,
      `no record has any of the pipeline's fields (${wanted.summary})`,
      'A JSON file must hold one object to a line, or be an array of objects, with nothing wrapped around them.',
    );
  }
  return { ...rows, batches: batches() };
}
