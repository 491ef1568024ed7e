import { createRequire } from 'node:module';
import { crc32 } from '@node-rs/crc32';
import { messageOf, WeirError } from '@weir/errors';
import type * as Roaring from 'roaring-wasm';
import type { DeletionVectorDescriptor } from '../actions.ts';
import { pathOfKey } from '../paths.ts';
import { type FileReader, readTableFile } from './table-file.ts';

const Z85 = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#';
const UUID_Z85_LENGTH = 20;
const PORTABLE_MAGIC = 1681511377;
const LEGACY_MAGIC = 1681511376;

/** The path of the vector's file, encoded as an add's is. Undefined for a vector that is stored in the log. */
export function deletionVectorPath({
  storageType,
  pathOrInlineDv,
}: DeletionVectorDescriptor): string | undefined {
  if (storageType === 'i') return undefined;
  if (storageType === 'p') return pathOrInlineDv;
  const bytes = decodeZ85(pathOrInlineDv.slice(-UUID_Z85_LENGTH));
  if (storageType !== 'u' || bytes?.length !== 16) {
    const shown = JSON.stringify(storageType + pathOrInlineDv.slice(0, 100));
    throw new WeirError(
      'failed',
      'unreadable_file',
      `Cannot tell where the deletion vector ${shown} is stored`,
    );
  }
  const uuid = bytes.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  const prefix = pathOrInlineDv.slice(0, -UUID_Z85_LENGTH);
  return pathOfKey(`${prefix && `${prefix}/`}deletion_vector_${uuid}.bin`);
}

/** The positions of the deleted rows, ascending. */
export async function readDeletedRows(
  store: FileReader,
  vector: DeletionVectorDescriptor,
  dataPath: string,
): Promise<Uint32Array> {
  const path = deletionVectorPath(vector);
  const start = vector.offset ?? 1;
  // A stored vector lies between its length and its checksum.
  const stored = path && (await readTableFile(store, path, { start, end: start + vector.sizeInBytes + 8 }));
  try {
    const payload = stored
      ? unframe(Buffer.from(stored), vector.sizeInBytes)
      : decodeZ85(vector.pathOrInlineDv);
    if (!payload) throw new Error('it is not Z85 text');
    const rows = decodeBitmap(payload.subarray(0, vector.sizeInBytes));
    if (rows.length !== vector.cardinality) {
      throw new Error(`it holds ${rows.length} rows where the log says ${vector.cardinality}`);
    }
    return rows;
  } catch (cause) {
    const message = `Cannot read the deletion vector of ${dataPath} in ${path ?? 'the log'}: ${messageOf(cause)}`;
    throw new WeirError('failed', 'unreadable_file', message, { cause });
  }
}

function unframe(stored: Buffer, sizeBytes: number): Buffer {
  if (stored.length !== sizeBytes + 8 || stored.readUInt32BE(0) !== sizeBytes) {
    throw new Error('its size is not the one in the log');
  }
  const payload = stored.subarray(4, -4);
  if (crc32(payload) !== stored.readUInt32BE(4 + sizeBytes)) throw new Error('its checksum is wrong');
  return payload;
}

/** Both layouts hold one 32-bit bitmap for each 2^32 rows, and no file has more than one's worth. */
function decodeBitmap(payload: Buffer): Uint32Array {
  const magic = payload.readUInt32LE(0);
  if (magic !== PORTABLE_MAGIC && magic !== LEGACY_MAGIC) throw new Error('its format is unknown');
  const bitmapCount = payload.readUInt32LE(4);
  if (bitmapCount === 0) return new Uint32Array();
  if (bitmapCount > 1 || (magic === PORTABLE_MAGIC && payload.readUInt32LE(12) !== 0)) {
    throw new Error('it names rows beyond 2^32');
  }
  // Loaded on first use: few tables have deletion vectors, and every command would pay for the wasm.
  const { RoaringBitmap32 }: typeof Roaring = createRequire(import.meta.url)('roaring-wasm');
  const bitmap = RoaringBitmap32.deserialize(
    payload.subarray(magic === PORTABLE_MAGIC ? 16 : 12),
    'portable',
  );
  try {
    return bitmap.toUint32Array();
  } finally {
    bitmap.dispose();
  }
}

function decodeZ85(text: string): Buffer | undefined {
  if (text.length % 5 !== 0) return undefined;
  const bytes = Buffer.alloc((text.length / 5) * 4);
  for (let group = 0; group < text.length / 5; group++) {
    let value = 0;
    for (const character of text.slice(group * 5, group * 5 + 5)) {
      const digit = Z85.indexOf(character);
      if (digit < 0) return undefined;
      value = value * 85 + digit;
    }
    bytes.writeUInt32BE(value >>> 0, group * 4);
  }
  return bytes;
}
