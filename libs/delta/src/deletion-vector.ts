import { createRequire } from 'node:module';
import { crc32 } from '@node-rs/crc32';
import { messageOf, WeirError } from '@weir/runtime';
import { type DataFile, type DeletionVector, type FileReader, pathOfKey, readTableFile } from '@weir/table';
import type * as Roaring from 'roaring-wasm';

const MAX_SHARED_BYTES = 2 << 20;
/** A stored vector lies between its length and its checksum. */
const FRAME_BYTES = 8;
const Z85 = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#';
const UUID_Z85_LENGTH = 20;
const FILE_VERSION = 1;
const PORTABLE_MAGIC = 1681511377;
const LEGACY_MAGIC = 1681511376;

/** The path of the vector's file, encoded as an add's is. Undefined for a vector that is stored in the log. */
export function deletionVectorPath({ storageType, pathOrInlineDv }: DeletionVector): string | undefined {
  if (storageType === 'i') return undefined;
  if (storageType === 'p') return pathOrInlineDv;
  const bytes = decodeZ85(pathOrInlineDv.slice(-UUID_Z85_LENGTH));
  if (storageType !== 'u' || bytes?.length !== 16) {
    const shown = JSON.stringify(storageType + pathOrInlineDv.slice(0, 100));
    const message = `Cannot tell where the deletion vector ${shown} is stored`;
    throw new WeirError('failed', 'unreadable_file', message);
  }
  const prefix = pathOrInlineDv.slice(0, -UUID_Z85_LENGTH);
  return pathOfKey(`${prefix && `${prefix}/`}${fileNameOf(bytes)}`);
}

/** Of files whose vectors are all in one place. */
export async function readVectors(reader: FileReader, files: readonly DataFile[]): Promise<Uint32Array[]> {
  const shared = sharingOneRead(reader, files);
  const vectors: Uint32Array[] = [];
  for (const { deletionVector, path } of files)
    vectors.push(await readDeletedRows(shared, deletionVector!, path));
  return vectors;
}

function sharingOneRead(reader: FileReader, group: readonly DataFile[]): FileReader {
  let [start, end] = [Infinity, 0];
  for (const { offset = 1, sizeInBytes } of group.map(({ deletionVector }) => deletionVector!)) {
    start = Math.min(start, offset);
    end = Math.max(end, offset + sizeInBytes + FRAME_BYTES);
  }
  if (end - start > MAX_SHARED_BYTES) return reader;
  let span: Promise<Uint8Array | undefined> | undefined;
  const get: FileReader['get'] = async (key, range) => {
    span ??= reader.get(key, { start, end });
    return (await span)?.subarray(range!.start - start, range!.end - start);
  };
  return { location: reader.location, get };
}

/** The positions of the deleted rows, ascending. */
export async function readDeletedRows(
  store: FileReader,
  vector: DeletionVector,
  dataPath: string,
): Promise<Uint32Array> {
  const path = deletionVectorPath(vector);
  const start = vector.offset ?? 1;
  const stored =
    path && (await readTableFile(store, path, { start, end: start + vector.sizeInBytes + FRAME_BYTES }));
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
  return createRequire(import.meta.url)('roaring-wasm');
}

function encodeBitmap(rows: Uint32Array): Buffer {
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

/** A vector that needs no file. */
export function inlineDeletionVector(rows: Uint32Array): DeletionVector {
  const payload = encodeBitmap(rows);
  const pathOrInlineDv = encodeZ85(payload);
  return { storageType: 'i', pathOrInlineDv, sizeInBytes: payload.length, cardinality: rows.length };
}

/** Gathers the vectors of one commit into one file, which is named after a UUID's sixteen bytes. */
export class DeletionVectorFile {
  readonly key: string;
  private readonly id: string;
  private readonly pieces: Uint8Array[] = [Uint8Array.of(FILE_VERSION)];
  private sizeBytes = 1;

  constructor(uuid: Uint8Array) {
    this.id = encodeZ85(uuid);
    this.key = fileNameOf(Buffer.from(uuid));
  }

  add(rows: Uint32Array): DeletionVector {
    const payload = encodeBitmap(rows);
    const framed = Buffer.alloc(payload.length + 8);
    framed.writeUInt32BE(payload.length, 0);
    payload.copy(framed, 4);
    framed.writeUInt32BE(crc32(payload), 4 + payload.length);
    const offset = this.sizeBytes;
    this.pieces.push(framed);
    this.sizeBytes += framed.length;
    const sizes = { sizeInBytes: payload.length, cardinality: rows.length };
    return { storageType: 'u', pathOrInlineDv: this.id, offset, ...sizes };
  }

  finish(): Uint8Array {
    return Buffer.concat(this.pieces);
  }
}

function fileNameOf(uuid: Buffer): string {
  return `deletion_vector_${uuid.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')}.bin`;
}

function encodeZ85(bytes: Uint8Array): string {
  const padded = Buffer.concat([bytes], Math.ceil(bytes.length / 4) * 4);
  const text = Buffer.alloc((padded.length / 4) * 5);
  for (let group = 0; group < padded.length / 4; group++) {
    let value = padded.readUInt32BE(group * 4);
    for (let digit = 4; digit >= 0; digit--, value = Math.floor(value / 85)) {
      text[group * 5 + digit] = Z85.charCodeAt(value % 85);
    }
  }
  return text.toString('latin1');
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
