/** The positions of deleted rows as a Roaring bitmap, which Delta and Iceberg store alike. Faults are plain errors. */
import { createRequire } from 'node:module';
import { crc32 } from '@node-rs/crc32';
import type * as Roaring from 'roaring-wasm';

/** A stored bitmap lies between its length and its checksum. */
export const FRAME_BYTES = 8;

const PORTABLE_MAGIC = 1681511377;
const LEGACY_MAGIC = 1681511376;

let loaded: typeof Roaring | undefined;

export function frameBitmap(payload: Buffer): Buffer {
  const framed = Buffer.alloc(payload.length + FRAME_BYTES);
  framed.writeUInt32BE(payload.length, 0);
  payload.copy(framed, 4);
  framed.writeUInt32BE(crc32(payload), 4 + payload.length);
  return framed;
}

export function unframeBitmap(stored: Buffer, sizeBytes: number): Buffer {
  if (stored.length !== sizeBytes + FRAME_BYTES || stored.readUInt32BE(0) !== sizeBytes) {
    throw new Error('its size is not the one in the log');
  }
  const payload = stored.subarray(4, -4);
  if (crc32(payload) !== stored.readUInt32BE(4 + sizeBytes)) throw new Error('its checksum is wrong');
  return payload;
}

/** Both layouts hold one 32-bit bitmap for each 2^32 rows, and no file has more than one's worth. */
export function decodeBitmap(payload: Buffer): Uint32Array {
  const magic = payload.readUInt32LE(0);
  if (magic !== PORTABLE_MAGIC && magic !== LEGACY_MAGIC) throw new Error('its format is unknown');
  const bitmapCount = payload.readUInt32LE(4);
  if (bitmapCount === 0) return new Uint32Array();
  if (bitmapCount > 1 || (magic === PORTABLE_MAGIC && payload.readUInt32LE(12) !== 0)) {
    throw new Error('it names rows beyond 2^32');
  }
  const bitmap = roaring().RoaringBitmap32.deserialize(
    payload.subarray(magic === PORTABLE_MAGIC ? 16 : 12),
    'portable',
  );
  try {
    return bitmap.toUint32Array();
  } finally {
    bitmap.dispose();
  }
}

/** Loaded on first use: few tables have deletion vectors, and every command would pay for the wasm. */
function roaring(): typeof Roaring {
  loaded ??= createRequire(import.meta.url)('roaring-wasm') as typeof Roaring;
  return loaded;
}

export function encodeBitmap(rows: Uint32Array): Buffer {
  const head = Buffer.alloc(16);
  head.writeUInt32LE(PORTABLE_MAGIC, 0);
  head.writeUInt32LE(1, 4);
  const bitmap = new (roaring().RoaringBitmap32)(rows);
  try {
    bitmap.runOptimize();
    return Buffer.concat([head, bitmap.serialize('portable')]);
  } finally {
    bitmap.dispose();
  }
}
