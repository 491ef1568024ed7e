/** Writes JSON objects of cells, end to end, without making strings of them. */
import type { Messages } from '../readers/messages.ts';
import type { Cells } from './cells.ts';
import { WORD_BYTES } from './kernel/contract.ts';

const QUOTE = 0x22;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

/** What goes before a string's content: `,"name":"`. */
export interface Key {
  readonly view: DataView;
  readonly size: number;
}

export function keyOf(name: string): Key {
  const text = Buffer.from(`,${JSON.stringify(name)}:"`);
  const padded = new Uint8Array(text.length + WORD_BYTES);
  padded.set(text);
  return { view: new DataView(padded.buffer), size: text.length };
}

/** Copies whole words, so a little beyond `size`. For a few bytes, a call of `Buffer.copy` costs far more. */
function copy(source: DataView, start: number, size: number, target: DataView, at: number): void {
  for (let done = 0; done < size; done += WORD_BYTES) {
    target.setInt32(at + done, source.getInt32(start + done, true), true);
    target.setInt32(at + done + 4, source.getInt32(start + done + 4, true), true);
  }
}

export class MessageWriter {
  private bytes = Buffer.allocUnsafeSlow(1024);
  private view = new DataView(this.bytes.buffer);
  /** Of the open message. */
  private start = 0;
  private end = 0;
  private count = 0;
  /** Where each message starts, and then where the last ends. */
  private offsets = new Int32Array(1);
  private lines = new Float64Array(0);

  /** Starts a batch of at most so many messages. */
  begin(capacity: number): void {
    this.offsets = new Int32Array(capacity + 1);
    this.lines = new Float64Array(capacity);
    this.start = this.end = this.count = 0;
  }

  /** For a cell that needs no escapes. */
  addCell(key: Key, cells: Cells, cell: number): void {
    const size = cells.sizeOf(cell);
    this.reserve(key.size + size);
    const { view, end } = this;
    copy(key.view, 0, key.size, view, end);
    copy(cells.view, cells.startOf(cell), size, view, end + key.size);
    view.setUint8(end + key.size + size, QUOTE);
    this.end = end + key.size + size + 1;
  }

  addJson(key: Key, json: string): void {
    this.reserve(key.size + 3 * json.length);
    copy(key.view, 0, key.size, this.view, this.end);
    // Over the key's last quote.
    const at = this.end + key.size - 1;
    this.end = at + this.bytes.write(json, at);
  }

  endMessage(line: number): void {
    this.reserve(0);
    // The brace takes the place of the first member's comma, if there is one.
    if (this.end === this.start) this.end++;
    this.bytes[this.start] = OPEN_BRACE;
    this.bytes[this.end++] = CLOSE_BRACE;
    this.lines[this.count++] = line;
    this.offsets[this.count] = this.start = this.end;
  }

  dropMessage(): void {
    this.end = this.start;
  }

  finish(): Messages {
    const { offsets, count } = this;
    return {
      bytes: Buffer.from(this.bytes.subarray(0, this.start)),
      starts: offsets.subarray(0, count),
      ends: offsets.subarray(1, count + 1),
      lines: this.lines.subarray(0, count),
    };
  }

  /** With a word to spare. */
  private reserve(size: number): void {
    const needed = this.end + size + WORD_BYTES;
    if (needed <= this.bytes.length) return;
    const larger = Buffer.allocUnsafeSlow(2 * needed);
    larger.set(this.bytes);
    this.bytes = larger;
    this.view = new DataView(larger.buffer);
  }
}
