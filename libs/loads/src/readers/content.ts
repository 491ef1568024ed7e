/** A file's bytes with any gzip taken off, and what one reading of them tells. */
import { createHash } from 'node:crypto';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { crc32 } from '@node-rs/crc32';
import { messageOf, WeirError } from '@weir/runtime';
import { fileChanged, type SourceFile, unreadable } from '../sources/file-system.ts';

/** Told how many of the file's stored bytes have been read. */
export type OnRead = (position: number) => void;

export interface Content {
  readonly file: SourceFile;
  /** The same whether or not the file is gzipped. */
  readonly digest: string;
  /** Tells whether a later reading gave the same bytes, at a fraction of the digest's cost. */
  readonly checksum: number;
  readonly sizeBytes: number;
  readonly isGzipped: boolean;
  readonly head: Buffer;
}

const BLOCK_BYTES = 4 << 20;
/** Small, so that the objects made from one chunk are freed by V8's cheap young-generation collection. */
const CHUNK_BYTES = 64 << 10;
const HEAD_BYTES = 16;

async function* storedChunks(file: SourceFile, onRead: OnRead | undefined): AsyncGenerator<Buffer> {
  for (let start = 0; start < file.sizeBytes; start += BLOCK_BYTES) {
    const block = await file.read(start, Math.min(start + BLOCK_BYTES, file.sizeBytes));
    for (let at = 0; at < block.length; at += CHUNK_BYTES) {
      const length = Math.min(CHUNK_BYTES, block.length - at);
      onRead?.(start + at + length);
      yield Buffer.from(block.buffer, block.byteOffset + at, length);
    }
  }
}

async function* plainChunks(file: SourceFile, isGzipped: boolean, onRead?: OnRead): AsyncGenerator<Buffer> {
  const stored = storedChunks(file, onRead);
  if (!isGzipped) return yield* stored;
  try {
    // The last stream of a pipeline throws the errors of all.
    yield* pipeline(Readable.from(stored), createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
  } catch (error) {
    if (error instanceof WeirError) throw error;
    throw unreadable(file.name, `its gzip data is damaged or cut short (${messageOf(error)})`);
  }
}

export async function examine(file: SourceFile, onRead?: OnRead): Promise<Content> {
  const [first, second] = await file.read(0, Math.min(2, file.sizeBytes));
  const isGzipped = first === 0x1f && second === 0x8b;
  const hash = createHash('sha256');
  let head = Buffer.alloc(0);
  let checksum = 0;
  let sizeBytes = 0;
  for await (const chunk of plainChunks(file, isGzipped, onRead)) {
    if (head.length < HEAD_BYTES) head = Buffer.concat([head, chunk.subarray(0, HEAD_BYTES)]);
    hash.update(chunk);
    checksum = crc32(chunk, checksum);
    sizeBytes += chunk.length;
  }
  return { file, digest: hash.digest('hex'), checksum, sizeBytes, isGzipped, head };
}

export function isParquet(head: Buffer): boolean {
  // What follows the magic is Thrift, so that a text that starts with these letters is not mistaken.
  return head.toString('latin1', 0, 4) === 'PAR1' && /[^\t-\r -\xff]/.test(head.toString('latin1'));
}

/** Throws at the end unless these were the bytes that the digest was taken of. */
export async function* chunksOf(content: Content, onRead?: OnRead): AsyncGenerator<Buffer> {
  let checksum = 0;
  for await (const chunk of plainChunks(content.file, content.isGzipped, onRead)) {
    checksum = crc32(chunk, checksum);
    yield chunk;
  }
  if (checksum !== content.checksum) throw fileChanged(content.file.name);
}

/** The bytes before `end`. */
export async function* chunksBefore({ file, isGzipped }: Content, end: number): AsyncGenerator<Buffer> {
  if (end === 0) return;
  let left = end;
  for await (const chunk of plainChunks(file, isGzipped)) {
    yield chunk.subarray(0, left);
    left -= chunk.length;
    if (left <= 0) return;
  }
}
