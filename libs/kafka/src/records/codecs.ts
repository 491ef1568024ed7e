/** Kafka's compression codecs, each with a bound on its output. */
import { createRequire } from 'node:module';
import zlib from 'node:zlib';
import type { ZSTDDecoder } from 'zstddec/stream';
import { viewOf } from './batch-header.ts';

export const MAX_DECOMPRESSED_BATCH_BYTES: number = 256 * 1024 * 1024;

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
  if (zstd !== undefined || nativeZstd !== undefined) return;
  const decoder = new (await import('zstddec/stream')).ZSTDDecoder();
  await decoder.init();
  zstd = decoder;
}

export function decompress(codec: number, compressed: Uint8Array): Uint8Array {
  const bound = { maxOutputLength: MAX_DECOMPRESSED_BATCH_BYTES };
  switch (CODEC_NAMES[codec]) {
    case 'gzip':
      return zlib.gunzipSync(compressed, bound);
    case 'snappy':
      return joinBounded(snappyBlocks(compressed));
    case 'lz4':
      return decompressLz4(compressed);
    case 'zstd':
      return nativeZstd?.(compressed, bound) ?? joinBounded(zstdBlocks(compressed));
    default:
      throw new Error(`compression codec ${codec} is unknown`);
  }
}

function assertWithinBound(sizeBytes: number): void {
  if (sizeBytes > MAX_DECOMPRESSED_BATCH_BYTES) {
    throw new Error(`it expands beyond the limit of ${MAX_DECOMPRESSED_BATCH_BYTES / 2 ** 20} MiB`);
  }
}

function joinBounded(blocks: Iterable<Uint8Array>): Uint8Array {
  const parts: Uint8Array[] = [];
  let sizeBytes = 0;
  for (const block of blocks) {
    sizeBytes += block.length;
    assertWithinBound(sizeBytes);
    parts.push(block);
  }
  return parts.length === 1 ? parts[0]! : Buffer.concat(parts);
}

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;

/** Java frames snappy as length-prefixed blocks; librdkafka sends one bare block. */
function* snappyBlocks(compressed: Uint8Array): Generator<Uint8Array> {
  if (!XERIAL_MAGIC.equals(compressed.subarray(0, XERIAL_MAGIC.length))) {
    yield decompressSnappyBlock(compressed);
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
  assertWithinBound(declaredBytes);
  snappy ??= require('snappy') as typeof import('snappy');
  return snappy.uncompressSync(block, { asBuffer: true }) as Buffer;
}

const LZ4_MAX_RATIO = 255;

function decompressLz4(frame: Uint8Array): Uint8Array {
  if (frame.length * LZ4_MAX_RATIO > MAX_DECOMPRESSED_BATCH_BYTES) assertWithinBound(lz4UpperBound(frame));
  lz4 ??= require('lz4-napi') as typeof import('lz4-napi');
  return lz4.decompressFrameSync(Buffer.from(frame.buffer, frame.byteOffset, frame.length));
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

function* zstdBlocks(compressed: Uint8Array): Generator<Uint8Array> {
  let emptySteps = 0;
  for (const block of zstd!.decodeStreaming([compressed])) {
    // On damaged input the library yields nothing, for ever.
    if (block.length > 0) yield block;
    else if (++emptySteps > MAX_EMPTY_ZSTD_STEPS) throw new Error('its zstd frame is damaged');
  }
}
