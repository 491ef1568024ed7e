/** Reads deletion vectors as the protocol describes them. */
import { createRequire } from 'node:module';
import type * as Roaring from 'roaring-wasm';

const { RoaringBitmap32 }: typeof Roaring = createRequire(import.meta.url)('roaring-wasm');
const Z85 = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#';
/** The length, the magic number, the count of bitmaps and the first one's high bits. */
const HEAD_BYTES = 4 + 4 + 8 + 4;

export interface VectorPlace {
  readonly pathOrInlineDv: string;
  readonly offset: number;
  readonly sizeInBytes: number;
}

export function vectorKey({ pathOrInlineDv }: VectorPlace): string {
  const words = pathOrInlineDv
    .match(/.{5}/g)!
    .map((digits) => [...digits].reduce((sum, digit) => sum * 85 + Z85.indexOf(digit), 0));
  const hex = words.map((word) => word.toString(16).padStart(8, '0')).join('');
  return `deletion_vector_${hex
    .match(/(.{8})(.{4})(.{4})(.{4})(.{12})/)!
    .slice(1)
    .join('-')}.bin`;
}

/** Iceberg frames a vector as Delta does. The size leaves out the frame's length and checksum. */
export function hiddenRows(file: Uint8Array, offset: number, sizeInBytes: number): Set<number> {
  const bitmap = RoaringBitmap32.deserialize(
    file.subarray(offset + HEAD_BYTES, offset + 4 + sizeInBytes),
    'portable',
  );
  const rows = bitmap.toSet();
  bitmap.dispose();
  return rows;
}
