import {
  FILE,
  footerLengthOf,
  MAGIC,
  metadataOf,
  movedChunk,
  ROW_GROUP,
  serializeFooter,
  TRAILER_BYTES,
} from '../reading/footer.ts';
import {
  numberIn,
  parseThrift,
  pick,
  setNumber,
  setStructs,
  structsIn,
  type ThriftStruct,
  WIRE,
} from '../reading/thrift.ts';
import { releaseBuffer } from '../release-buffer.ts';

/**
 * Makes one Parquet file from the row groups of several with the same schema, without decoding them.
 * parquet-wasm needs a whole file's rows in its memory, which never shrinks, so large files are made in parts.
 * The parts are used up: each must be the whole of its own buffer.
 */
export function joinParquetFiles(files: readonly Uint8Array[]): Uint8Array {
  if (files.length === 1) return files[0]!;
  const pieces = [MAGIC];
  const rowGroups: ThriftStruct[] = [];
  let footer: ThriftStruct = new Map();
  let position = MAGIC.length;
  let numRows = 0;
  for (const file of files) {
    const footerStart = file.length - TRAILER_BYTES - footerLengthOf(file);
    footer = parseThrift(file.subarray(footerStart, -TRAILER_BYTES));
    for (const group of structsIn(footer, FILE.rowGroups)) {
      rowGroups.push(movedRowGroup(group, position - MAGIC.length));
    }
    numRows += numberIn(footer, FILE.numRows)!;
    pieces.push(file.subarray(MAGIC.length, footerStart));
    position += footerStart - MAGIC.length;
  }
  setNumber(footer, FILE.numRows, WIRE.i64, numRows);
  setStructs(footer, FILE.rowGroups, rowGroups);
  return concatenate([...pieces, serializeFooter(footer)], new Set(files.map((file) => file.buffer)));
}

function movedRowGroup(group: ThriftStruct, shiftBytes: number): ThriftStruct {
  const moved = pick(group, [ROW_GROUP.columns, ROW_GROUP.totalByteSize, ROW_GROUP.numRows]);
  const chunks = structsIn(group, ROW_GROUP.columns).map((chunk) =>
    movedChunk(metadataOf(chunk), shiftBytes),
  );
  setStructs(moved, ROW_GROUP.columns, chunks);
  return moved;
}

/** Not `Buffer.concat`, whose result may share a pooled buffer and so cannot be transferred. */
function concatenate(pieces: readonly Uint8Array[], spent: ReadonlySet<ArrayBufferLike>): Uint8Array {
  const bytes = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  let at = 0;
  for (const piece of pieces) {
    bytes.set(piece, at);
    at += piece.length;
    if (spent.has(piece.buffer)) releaseBuffer(piece.buffer);
  }
  return bytes;
}
