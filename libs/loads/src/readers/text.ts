/** Any text file as UTF-8, with no byte-order mark and with every line ended by LF. */
import { WeirError } from '@weir/errors';
import { unreadable } from '../sources/file-system.ts';
import { type Content, chunksOf, type OnRead } from './content.ts';

export const UTF_8 = 'utf-8';
export const WESTERN = 'windows-1252';
export const ENCODING_HINT = 'State its encoding as source.encoding, or save it as UTF-8.';

const CR = 0x0d;
const BYTE_ORDER_MARKS = /^(?:\xef\xbb\xbf)+/;

export interface Text {
  readonly content: Content;
  readonly encoding: string;
}

/** What the first bytes prove, whatever the config says. */
export function markedEncoding({ head }: Content): string | undefined {
  const [first, second] = head;
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return BYTE_ORDER_MARKS.test(head.toString('latin1')) ? UTF_8 : undefined;
}

export function guessedEncoding({ clues, file }: Content): string {
  if (clues.isMostlyUtf8) return UTF_8;
  if (clues.mayBeWestern) return WESTERN;
  throw unreadable(file.name, 'it is not UTF-8, UTF-16 or Windows-1252 text', ENCODING_HINT);
}

async function* utf8Chunks({ content, encoding }: Text, onRead?: OnRead): AsyncGenerator<Buffer> {
  if (encoding === UTF_8) return yield* chunksOf(content, onRead);
  const decoder = new TextDecoder(encoding, { fatal: true });
  try {
    // Always as a stream: otherwise some versions of Node read Windows-1252 as Latin-1, and lose the euro sign.
    for await (const chunk of chunksOf(content, onRead))
      yield Buffer.from(decoder.decode(chunk, { stream: true }));
    yield Buffer.from(decoder.decode());
  } catch (error) {
    if (error instanceof WeirError) throw error;
    throw unreadable(content.file.name, `it is not valid ${encoding} text`, ENCODING_HINT);
  }
}

export async function* textChunks(text: Text, onRead?: OnRead): AsyncGenerator<Buffer> {
  let isFirst = true;
  let followsCr = false;
  for await (const chunk of utf8Chunks(text, onRead)) {
    if (chunk.length === 0) continue;
    if (isFirst || followsCr || chunk.includes(CR)) {
      // Latin-1 keeps every byte as it is, also of a character that the chunk cuts in two.
      let bytes = chunk.toString('latin1');
      if (isFirst) bytes = bytes.replace(BYTE_ORDER_MARKS, '');
      if (followsCr) bytes = bytes.replace(/^\r?\n/, '');
      yield Buffer.from(bytes.replace(/\r\r\n|\r\n?/g, '\n'), 'latin1');
    } else {
      yield chunk;
    }
    isFirst = false;
    followsCr = chunk.at(-1) === CR;
  }
}

export interface Sample {
  readonly text: string;
  readonly isWhole: boolean;
}

/** The start of the text. If there is more, its last line may be cut short. */
export async function sampleOf(text: Text, sizeBytes: number): Promise<Sample> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of textChunks(text)) {
    length += chunk.length;
    chunks.push(chunk);
    if (length > sizeBytes) break;
  }
  return { text: Buffer.concat(chunks).toString(), isWhole: length <= sizeBytes };
}
