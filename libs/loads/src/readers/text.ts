/** A file as text: decoded by its byte-order mark, else by the stated encoding, else as UTF-8. */
import { encodingOfBom } from '@weir/config';
import { WeirError } from '@weir/runtime';
import { type Content, chunksBefore, chunksOf, type OnRead } from './content.ts';

/** The first is what a CRLF becomes when it is converted a second time. */
export const LINE_END: RegExp = /\r\r\n|\r\n|\n|\r/g;

export interface Text {
  readonly content: Content;
  readonly encoding: string;
}

export function textOf(content: Content, stated: string | undefined): Text {
  return { content, encoding: encodingOfBom(content.head) ?? stated ?? 'utf-8' };
}

export function countLineEnds(text: string): number {
  return text.match(LINE_END)?.length ?? 0;
}

function isUndecodable(error: unknown): boolean {
  return error instanceof TypeError && 'code' in error && error.code === 'ERR_ENCODING_INVALID_ENCODED_DATA';
}

/** No piece ends inside a line end. */
async function* decoded(chunks: AsyncIterable<Buffer>, encoding: string): AsyncGenerator<string> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  let held = '';
  try {
    for await (const chunk of chunks) {
      // Always as a stream: otherwise some versions of Node read Windows-1252 as Latin-1, and lose the euro sign.
      const text = held + decoder.decode(chunk, { stream: true });
      held = /\r*$/.exec(text.slice(-2))![0];
      yield text.slice(0, text.length - held.length);
    }
    held += decoder.decode();
  } catch (error) {
    if (held) yield held;
    throw error;
  }
  yield held;
}

/** A decoder does not say where it failed, so the text is decoded again, from `nearByte` on a byte at a time. */
async function notText({ content, encoding }: Text, nearByte: number): Promise<WeirError> {
  async function* chunks(): AsyncGenerator<Buffer> {
    let position = 0;
    for await (const chunk of chunksOf(content)) {
      if (position < nearByte) yield chunk;
      else for (const byte of chunk) yield Buffer.of(byte);
      position += chunk.length;
    }
  }
  let line = 1;
  const fault = (problem: string, example: string): WeirError =>
    new WeirError('failed', 'invalid_text', `${content.file.name}, line ${line}: ${problem}`, {
      hint: encodingOfBom(content.head)
        ? `Nothing was loaded. Its byte-order mark says ${encoding}, so the file is damaged there or is not text.`
        : `Nothing was loaded. If the file is in another encoding, name it, as in --encoding ${example}, or as source.encoding.`,
    });
  try {
    for await (const text of decoded(chunks(), encoding)) {
      line += countLineEnds(text);
      if (text.includes('\0'))
        return fault('there is a NUL character', content.head[0] ? 'utf-16le' : 'utf-16be');
    }
  } catch (error) {
    if (!isUndecodable(error)) throw error;
  }
  return fault(`the text is not valid ${encoding}`, encoding === 'utf-8' ? 'windows-1252' : 'utf-8');
}

/** All of the text, or what its bytes before `end` hold. */
export async function* textChunks(
  text: Text,
  { onRead, end }: { onRead?: OnRead | undefined; end?: number } = {},
): AsyncGenerator<string> {
  let chunkStart = 0;
  async function* chunks(): AsyncGenerator<Buffer> {
    let position = 0;
    const { content } = text;
    for await (const chunk of end === undefined ? chunksOf(content, onRead) : chunksBefore(content, end)) {
      chunkStart = position;
      position += chunk.length;
      yield chunk;
    }
  }
  let isFirst = true;
  try {
    for await (const piece of decoded(chunks(), text.encoding)) {
      if (piece.includes('\0')) throw await notText(text, chunkStart);
      // A tool that adds a byte-order mark may find one there already.
      if (piece) yield isFirst ? piece.replace(/^\ufeff+/, '') : piece;
      isFirst &&= !piece;
    }
  } catch (error) {
    throw isUndecodable(error) ? await notText(text, chunkStart) : error;
  }
}

export interface Sample {
  /** Every line of it ends in LF. */
  readonly text: string;
  readonly isWhole: boolean;
}

/** The start of the text. If there is more, its last line may be cut short. */
export async function sampleOf(text: Text, length: number): Promise<Sample> {
  let start = '';
  for await (const chunk of textChunks(text)) {
    start += chunk;
    if (start.length > length) break;
  }
  return { text: start.replace(LINE_END, '\n'), isWhole: start.length <= length };
}
