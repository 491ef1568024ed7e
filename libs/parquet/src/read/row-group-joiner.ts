import {
  CHUNK_METADATA,
  extentOf,
  FILE,
  footerLengthOf,
  MAGIC,
  metadataOf,
  movedChunk,
  ROW_GROUP,
  serializeFooter,
  TRAILER_BYTES,
} from './footer.ts';
import {
  numberIn,
  parseThrift,
  pick,
  setNumber,
  setStructs,
  structsIn,
  type ThriftStruct,
  WIRE,
} from './thrift.ts';

const KEPT_CHUNK_METADATA: readonly number[] = Object.values(CHUNK_METADATA);

/** Joins Parquet files of one schema into one file, without decoding them. */
export class RowGroupJoiner {
  private firstFooter: ThriftStruct | undefined;
  private readonly rowGroups: ThriftStruct[] = [];
  private position = 0;

  /** Returns the next bytes of the joined file. Page indexes and Bloom filters are left behind. */
  append(file: Uint8Array): Uint8Array {
    // A copy, since the parsed footer points into these bytes and would keep the whole file alive.
    const footerBytes = new Uint8Array(
      file.subarray(-(footerLengthOf(file) + TRAILER_BYTES), -TRAILER_BYTES),
    );
    const footer = parseThrift(footerBytes);
    const start = this.firstFooter ? MAGIC.length : 0;
    this.firstFooter ??= footer;

    let end = MAGIC.length;
    for (const stored of structsIn(footer, FILE.rowGroups)) {
      const chunks = structsIn(stored, ROW_GROUP.columns).map((chunk) => {
        const metadata = pick(metadataOf(chunk), KEPT_CHUNK_METADATA);
        end = Math.max(end, extentOf(metadata).end);
        return movedChunk(metadata, this.position - start);
      });
      const rowGroup = pick(stored, [ROW_GROUP.columns, ROW_GROUP.totalByteSize, ROW_GROUP.numRows]);
      setStructs(rowGroup, ROW_GROUP.columns, chunks);
      this.rowGroups.push(rowGroup);
    }
    this.position += end - start;
    return file.subarray(start, end);
  }

  /** The rows that the joined footer will claim. */
  get rowCount(): number {
    return this.rowGroups.reduce((sum, group) => sum + (numberIn(group, ROW_GROUP.numRows) ?? 0), 0);
  }

  /** Returns the last bytes of the joined file. */
  finish(): Uint8Array {
    if (!this.firstFooter) throw new Error('No file was appended');
    setNumber(this.firstFooter, FILE.numRows, WIRE.i64, this.rowCount);
    setStructs(this.firstFooter, FILE.rowGroups, this.rowGroups);
    return serializeFooter(this.firstFooter);
  }
}
