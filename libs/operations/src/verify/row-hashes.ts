/** Hashes rows a column at a time, with no object for any value. Equal values of one type hash alike. */
import { bitAt, type Column, isNullAt } from '@weir/columns';

function mix(hash: number, word: number): number {
  const mixed = Math.imul(hash ^ word, 0x85ebca6b);
  return Math.imul(mixed ^ (mixed >>> 15), 0xc2b2ae35) + 0x9e3779b9;
}

export function hashRows(columns: readonly Column[], length: number): Int32Array {
  const hashes = new Int32Array(length).fill(1);
  for (const column of columns) {
    const hashOf = hasherOf(column);
    for (let row = 0; row < length; row++)
      hashes[row] = mix(hashes[row]!, isNullAt(column, row) ? 0 : hashOf(row));
  }
  return hashes;
}

function hasherOf(column: Column): (row: number) => number {
  switch (column.layout) {
    case 'bits':
      return (row) => (bitAt(column.bits, row) ? 1 : 2);
    case 'fixed': {
      const { buffer, byteOffset, byteLength, BYTES_PER_ELEMENT } = column.values;
      const bytes = new Uint8Array(buffer, byteOffset, byteLength);
      const width = BYTES_PER_ELEMENT * (column.type.kind === 'decimal' ? 2 : 1);
      return (row) => hashRun(bytes, row * width, (row + 1) * width);
    }
    case 'bytes':
      return (row) => hashRun(column.bytes, column.offsets[row]!, column.offsets[row + 1]!);
    case 'struct': {
      const hashes = hashRows(column.children, column.length);
      return (row) => hashes[row]!;
    }
    default: {
      const parts = column.layout === 'list' ? [column.elements] : [column.keys, column.values];
      const hashes = hashRows(parts, parts[0]!.length);
      return (row) => hashRun(hashes, column.offsets[row]!, column.offsets[row + 1]!);
    }
  }
}

function hashRun(items: Uint8Array | Int32Array, start: number, end: number): number {
  let hash = 1;
  for (let at = start; at < end; at++) hash = mix(hash, items[at]!) | 0;
  return hash;
}
