/** Kafka's compression codecs. Each gives a batch in parts if it can, and announces the memory that it needs. */
import { createRequire } from 'node:module';
import zlib from 'node:zlib';
import { releaseBuffer } from '@weir/columns';
import { needMemory, noteHiddenMemory } from '@weir/runtime';
import type { ZSTDDecoder } from 'zstddec/stream';
import { viewOf } from './batch-header.ts';

/** The most that is decompressed in one piece: a record, or a batch whose codec cannot be read in parts. */
export const MAX_PIECE_BYTES: number = 256 * 1024 * 1024;
/** Kafka counts a batch's bytes in 32 bits. */
const MAX_BATCH_BYTES = 2 ** 31;
/** Node's own zstd cannot stop part of the way, so a larger batch is streamed by the library. */
const MAX_NATIVE_ZSTD_BYTES = 8 * 1024 * 1024;

export const CODEC_NAMES: readonly string[] = ['none', 'gzip', 'snappy', 'lz4', 'zstd'];

// Native codecs load on first use: most topics need one at most.
const require = createRequire(import.meta.url);
let snappy: typeof import('snappy') | undefined;
let lz4: typeof import('lz4-napi') | undefined;
let zstd: ZSTDDecoder | undefined;

/** Node has zstd built in from 22.15. */
const nativeZstd = (zlib as { zstdDecompressSync?: typeof zlib.gunzipSync }).zstdDecompressSync;

/** Call before reading records: the one codec that needs an asynchronous start cannot load on first use. */
export async function loadCodecs(): Promise<void> {
  if (zstd !== undefined) return;
  const decoder = new (await import('zstddec/stream')).ZSTDDecoder();
  await decoder.init();
  zstd = decoder;
}

export function* decompress(codec: number, compressed: Uint8Array): Generator<Uint8Array, void> {
  switch (CODEC_NAMES[codec]) {
    case 'gzip':
      return yield once(gunzip, compressed);
    case 'snappy':
      return yield* snappyBlocks(compressed);
    case 'lz4':
      return yield once(decompressLz4, compressed);
    case 'zstd':
      return yield* zstdBlocks(compressed);
    default:
      throw new Error(`compression codec ${codec} is unknown`);
  }
}

export function needPiece(sizeBytes: number, copies: number): void {
  if (sizeBytes > MAX_PIECE_BYTES)
    throw new Error(`it expands beyond the limit of ${MAX_PIECE_BYTES / 2 ** 20} MiB`);
  needMemory(copies * sizeBytes);
}

const MIN_REMEMBERED_BYTES = 4 * 1024 * 1024;
let remembered: { readonly compressed: Uint8Array; readonly body: Uint8Array } | undefined;

/** The passes over a batch share a large piece, of which there may be no room for two. */
function once(inflate: (compressed: Uint8Array) => Uint8Array, compressed: Uint8Array): Uint8Array {
  if (remembered && Buffer.compare(remembered.compressed, compressed) === 0) return remembered.body;
  remembered = undefined;
  const body = inflate(compressed);
  if (body.length < MIN_REMEMBERED_BYTES) return body;
  remembered = { compressed, body };
  queueMicrotask(() => {
    remembered = undefined;
  });
  return body;
}

/** Into one buffer of the size that the trailer states. That is too small only if the data has several members. */
function gunzip(compressed: Uint8Array): Uint8Array {
  const statedBytes = viewOf(compressed).getUint32(compressed.length - 4, true);
  const chunkSize = Math.max(statedBytes + 1, zlib.constants.Z_MIN_CHUNK);
  for (let maxOutputLength = chunkSize; ; maxOutputLength *= 2) {
    needPiece(maxOutputLength, maxOutputLength === chunkSize ? 1 : 2);
    const body = unlessTooLarge(() => zlib.gunzipSync(compressed, { chunkSize, maxOutputLength }));
    if (body) return body;
  }
}

function unlessTooLarge(inflate: () => Uint8Array | undefined): Uint8Array | undefined {
  try {
    return inflate();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_BUFFER_TOO_LARGE') throw error;
    return undefined;
  }
}

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;

/** Java frames snappy as length-prefixed blocks; librdkafka sends one bare block. */
function* snappyBlocks(compressed: Uint8Array): Generator<Uint8Array> {
  if (!XERIAL_MAGIC.equals(compressed.subarray(0, XERIAL_MAGIC.length))) {
    yield once(decompressSnappyBlock, compressed);
    return;
  }
  const view = viewOf(compressed);
  for (let at = XERIAL_HEADER_BYTES; at < compressed.length; ) {
    const end = at + 4 + view.getUint32(at);
    yield decompressSnappyBlock(compressed.subarray(at + 4, end));
    at = end;
  }
}

function decompressSnappyBlock(block: Uint8Array): Uint8Array {
  let declaredBytes = 0;
  for (let at = 0; at < 5 && at < block.length; at++) {
    declaredBytes += (block[at]! & 0x7f) * 128 ** at;
    if (block[at]! < 0x80) break;
  }
  needPiece(declaredBytes, 2);
  snappy ??= require('snappy') as typeof import('snappy');
  // The library's own buffers are freed only from the event loop.
  return snappy.uncompressSync(block, { asBuffer: true, copyOutputData: true }) as Buffer;
}

const LZ4_MAX_RATIO = 255;

function decompressLz4(frame: Uint8Array): Uint8Array {
  // The library's buffer grows by copying.
  needPiece(lz4UpperBound(frame), 2);
  lz4 ??= require('lz4-napi') as typeof import('lz4-napi');
  const body = lz4.decompressFrameSync(Buffer.from(frame.buffer, frame.byteOffset, frame.length));
  noteHiddenMemory(body.length);
  return body;
}

/** The library takes no limit, so the frame's blocks are measured first. */
function lz4UpperBound(frame: Uint8Array): number {
  const view = viewOf(frame);
  const flags = view.getUint8(4);
  const maxBlockBytes = 1 << (8 + 2 * ((view.getUint8(5) >> 4) & 7));
  const checksumBytes = flags & 0x10 ? 4 : 0;
  let bound = 0;
  for (let at = 7 + (flags & 0x08 ? 8 : 0) + (flags & 0x01 ? 4 : 0); ; ) {
    const blockBytes = view.getUint32(at, true) & 0x7fffffff;
    if (blockBytes === 0) return bound;
    bound += Math.min(maxBlockBytes, blockBytes * LZ4_MAX_RATIO);
    at += 4 + blockBytes + checksumBytes;
  }
}

const MAX_EMPTY_ZSTD_STEPS = 16;

function* zstdBlocks(compressed: Uint8Array): Generator<Uint8Array, void> {
  const whole = unlessTooLarge(() => nativeZstd?.(compressed, { maxOutputLength: MAX_NATIVE_ZSTD_BYTES }));
  if (whole) return yield whole;
  const blocks = zstd!.decodeStreaming([compressed]);
  let emptySteps = 0;
  let sizeBytes = 0;
  const next = (): Uint8Array | undefined => {
    const block: Uint8Array | undefined = blocks.next().value;
    sizeBytes += block?.length ?? 0;
    // On damaged input the library yields nothing, for ever.
    if (block?.length === 0 && ++emptySteps > MAX_EMPTY_ZSTD_STEPS)
      throw new Error('its zstd frame is damaged');
    if (sizeBytes > MAX_BATCH_BYTES) throw new Error('it expands beyond the 2 GiB that a batch may have');
    return block;
  };
  try {
    for (let block = next(); block; block = next()) yield block;
  } finally {
    // The library frees its own memory only at the end of the stream.
    for (let block = next(); block; block = next()) releaseBuffer(block.buffer);
  }
}
