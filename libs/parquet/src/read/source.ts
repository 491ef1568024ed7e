import { messageOf, WeirError } from '@weir/runtime';
import { type Extent, footerLengthOf, TRAILER_BYTES } from '../metadata.ts';
import { parseThrift, type ThriftStruct } from '../thrift.ts';

/** A Parquet file that can be read in pieces. */
export interface ParquetSource {
  /** What error messages call the file. */
  readonly name: string;
  readonly sizeBytes: number;
  /** `end` is exclusive. A WeirError thrown here reaches the caller unchanged. */
  read(start: number, end: number): Promise<Uint8Array>;
}

/** A file up to this size costs one request. */
const TAIL_BYTES = 1 << 20;
const MAX_FOOTER_BYTES = 64 << 20;
/** Reading across a gap this small is cheaper than another request. */
const MAX_GAP_BYTES = 256 << 10;
const MAX_REQUEST_BYTES = 8 << 20;

export function sourceOfBytes(name: string, bytes: Uint8Array): ParquetSource {
  return { name, sizeBytes: bytes.length, read: async (start, end) => bytes.subarray(start, end) };
}

export function explained(error: unknown, sources: readonly ParquetSource[]): WeirError {
  if (error instanceof WeirError) return error;
  const message = `Cannot read ${sources.map(({ name }) => name).join(' or ')}: ${messageOf(error)}`;
  return new WeirError('failed', 'unreadable_file', message, { cause: error });
}

/** A source whose footer has been read. The bytes that came with the footer are not fetched again. */
export class OpenFile {
  private constructor(
    readonly source: ParquetSource,
    private readonly tail: Uint8Array,
  ) {}

  /** The footer is not kept: it is many small objects, which are cheap only if they die young. */
  static async open(
    source: ParquetSource,
    tailBytes: number = TAIL_BYTES,
  ): Promise<{ file: OpenFile; footer: ThriftStruct }> {
    const { sizeBytes } = source;
    if (sizeBytes === 0) throw new Error('it is empty');
    let tail = await readExactly(source, Math.max(0, sizeBytes - tailBytes), sizeBytes);
    const endBytes = footerLengthOf(tail) + TRAILER_BYTES;
    if (endBytes > Math.min(sizeBytes, MAX_FOOTER_BYTES)) {
      throw new Error(`its footer claims ${endBytes} bytes, more than the file or the limit of 64 MiB`);
    }
    if (endBytes > tail.length) tail = await readExactly(source, sizeBytes - endBytes, sizeBytes);
    return {
      file: new OpenFile(source, tail),
      footer: parseThrift(tail.subarray(-endBytes, -TRAILER_BYTES)),
    };
  }

  checkExtent({ start, end }: Extent): void {
    if (!(start >= 0 && start <= end && end <= this.source.sizeBytes)) {
      throw new Error('a column lies outside the file');
    }
  }

  /** Copies the extents back to back into `target`, with few requests of a bounded size. */
  async copy(extents: readonly Extent[], target: Uint8Array): Promise<void> {
    let window = { start: this.source.sizeBytes - this.tail.length, bytes: this.tail };
    let written = 0;
    for (const [index, extent] of extents.entries()) {
      for (let position = extent.start; position < extent.end; ) {
        if (position < window.start || position >= window.start + window.bytes.length) {
          const end = Math.min(endOfRun(extents, index), position + MAX_REQUEST_BYTES);
          window = { start: position, bytes: await readExactly(this.source, position, end) };
        }
        const piece = window.bytes.subarray(position - window.start, extent.end - window.start);
        target.set(piece, written);
        written += piece.length;
        position += piece.length;
      }
    }
  }
}

/** Where the extents that closely follow this one end. */
function endOfRun(extents: readonly Extent[], index: number): number {
  let end = extents[index]!.end;
  for (const next of extents.slice(index + 1)) {
    if (next.start < end || next.start > end + MAX_GAP_BYTES) break;
    end = next.end;
  }
  return end;
}

async function readExactly(source: ParquetSource, start: number, end: number): Promise<Uint8Array> {
  const bytes = await source.read(start, end);
  if (bytes.length !== end - start)
    throw new Error(`it is shorter than the expected ${source.sizeBytes} bytes`);
  return bytes;
}
