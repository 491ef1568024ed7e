import { messageOf, WeirError } from '@weir/runtime';
import {
  type DataFile,
  type DeletionVector,
  decodeBitmap,
  encodeBitmap,
  type FileReader,
  FRAME_BYTES,
  frameBitmap,
  pathOfKey,
  readTableFile,
  unframeBitmap,
} from '@weir/table';

const MAX_SHARED_BYTES = 2 << 20;
const Z85 = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#';
const UUID_Z85_LENGTH = 20;
const FILE_VERSION = 1;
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
      ? unframeBitmap(Buffer.from(stored), vector.sizeInBytes)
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
    const framed = frameBitmap(payload);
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
