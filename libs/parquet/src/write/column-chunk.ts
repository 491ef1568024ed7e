/** Writes one leaf of a row group as pages, and describes it for the footer. */
import { releaseIfLarge } from '@weir/columns';
import { needMemory } from '@weir/runtime';
import { stringBound } from '../files/statistics.ts';
import {
  CHUNK,
  CHUNK_METADATA,
  CODEC,
  DATA_PAGE,
  DICTIONARY_PAGE,
  ENCODING,
  PAGE_CONTENT,
  PAGE_HEADER,
  STATISTICS,
} from '../metadata.ts';
import { WIRE } from '../thrift.ts';
import { type Compression, compress } from './compression.ts';
import { INDEX_BYTES, NUMBER_BYTES } from './kernel/contract.ts';
import type { Address, Kernel } from './kernel/kernel.ts';
import { physicalTypeOf } from './schema.ts';
import type { Entries, SchemaNode } from './shred.ts';
import type { StructWriter } from './struct-writer.ts';
import type { ExtremeRows, Values } from './values.ts';

/** On average. Such a page fits the CPU's cache while it is compressed. */
const PAGE_BYTES = 256 << 10;
/** The most that a level or an index takes once encoded, and what a list of them takes beside that. */
const MAX_ENCODED_BYTES = 3;
const RUNS_HEADER_BYTES = 32;

/** Field ids of `PageEncodingStats` in parquet.thrift. */
const PAGE_KIND = { type: 1, encoding: 2, count: 3 } as const;
const MAX_EXACT_BYTES = 64;

export interface ChunkTarget {
  readonly kernel: Kernel;
  readonly compression: Compression;
  readonly pages: StructWriter;
  /** Gets a `ColumnChunk`. */
  readonly descriptions: StructWriter;
}

interface Bound {
  readonly bytes: Uint8Array;
  readonly isExact: boolean;
}

/** Making one writes it. */
export class ColumnChunk {
  storedBytes = 0;
  uncompressedBytes = 0;
  readonly extremes: ExtremeRows | undefined;
  readonly nanCount: number;
  private readonly dictionarySize: number;
  private dictionaryBytes = 0;
  private dataPages = 0;

  /** `start` is where it will lie in its file. */
  constructor(
    private readonly target: ChunkTarget,
    private readonly leaf: SchemaNode,
    private readonly values: Values,
    private readonly entries: Entries,
    start: number,
  ) {
    const { kernel } = target;
    const { used, dictionaryRows } = kernel;
    const { rows, valueCount } = entries;
    const indexes = kernel.take(NUMBER_BYTES * valueCount);
    const size = values.index(indexes, rows, valueCount);
    this.dictionarySize = size;
    if (size > 0) this.writeDictionaryPage();
    this.writeDataPages(indexes);
    this.extremes =
      valueCount === 0 ? undefined : values.extremes(size > 0 ? dictionaryRows : rows, size || valueCount);
    this.nanCount = this.countNans();
    this.describe(start);
    kernel.used = used;
  }

  private writeDictionaryPage(): void {
    const { values, dictionarySize } = this;
    const { kernel } = this.target;
    const byteCount = values.plainBytes(kernel.dictionaryRows, dictionarySize);
    const page = kernel.take(byteCount);
    values.writePlain(page, kernel.dictionaryRows, dictionarySize);
    this.endPage(page, byteCount, dictionarySize, true);
    this.dictionaryBytes = this.storedBytes;
  }

  private writeDataPages(indexes: Address): void {
    const { values, entries, dictionarySize } = this;
    const { count, definitions, repetitions } = entries;
    const { maxDefinition, maxRepetition } = this.leaf;
    const { kernel } = this.target;
    const valueBytes =
      dictionarySize > 0 ? entries.valueCount : values.plainBytes(entries.rows, entries.valueCount);
    const entriesPerPage = Math.ceil((count * PAGE_BYTES) / (count + valueBytes));
    for (let first = 0, firstValue = 0; first < count; this.dataPages++) {
      const end = this.endOfRow(first + entriesPerPage);
      const length = end - first;
      const valueCount = this.valuesBefore(end) - firstValue;
      const rows = entries.rows + INDEX_BYTES * firstValue;
      const plainBytes = dictionarySize > 0 ? 0 : values.plainBytes(rows, valueCount);
      const page = kernel.take(3 * (MAX_ENCODED_BYTES * length + RUNS_HEADER_BYTES) + plainBytes);
      const skipped = NUMBER_BYTES * first;
      let at = page;
      if (maxRepetition > 0) at = this.writeLevels(at, repetitions + skipped, length, maxRepetition);
      if (maxDefinition > 0)
        at = this.writeLevels(at, definitions && definitions + skipped, length, maxDefinition);
      if (dictionarySize > 0) {
        const greatest = dictionarySize - 1;
        const bitWidth = bitWidthOf(greatest);
        kernel.bytes[at++] = bitWidth;
        at += kernel.loops.writeRuns(at, indexes + NUMBER_BYTES * firstValue, valueCount, greatest, bitWidth);
      } else values.writePlain(at, rows, valueCount);
      this.endPage(page, at + plainBytes - page, length, false);
      first = end;
      firstValue += valueCount;
    }
  }

  /** The first entry from `entry` on that starts a row. */
  private endOfRow(entry: number): number {
    const { count, repetitions } = this.entries;
    const { bytes } = this.target.kernel;
    let end = Math.min(entry, count);
    for (let at = repetitions + NUMBER_BYTES * end; repetitions && end < count; end++, at += NUMBER_BYTES)
      if (bytes[at] === 0 && bytes[at + 1] === 0) break;
    return end;
  }

  private valuesBefore(entry: number): number {
    const { places, valueCount } = this.entries;
    let low = 0;
    for (let high = valueCount; low < high; ) {
      const middle = (low + high) >>> 1;
      if (this.target.kernel.wordAt(places, middle) < entry) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** After their length in four bytes. Returns their end. */
  private writeLevels(at: Address, levels: Address, length: number, greatest: number): Address {
    const { loops, bytes } = this.target.kernel;
    const byteCount = loops.writeRuns(at + 4, levels, length, greatest, bitWidthOf(greatest));
    for (let i = 0; i < 4; i++) bytes[at + i] = byteCount >>> (8 * i);
    return at + 4 + byteCount;
  }

  /** Moves the page, which is the last thing taken from the kernel, to the output. */
  private endPage(page: Address, byteCount: number, count: number, isDictionary: boolean): void {
    const { kernel, pages, compression } = this.target;
    // The library's buffer, and its copy.
    needMemory(2 * byteCount);
    const compressed = compress(kernel.bytes.subarray(page, page + byteCount), compression);
    kernel.used = page;
    const kind = isDictionary ? DICTIONARY_PAGE : DATA_PAGE;
    const start = pages.sink.length;
    pages.begin().i32(PAGE_HEADER.type, kind.type).i32(PAGE_HEADER.uncompressedSize, byteCount);
    pages
      .i32(PAGE_HEADER.compressedSize, compressed.length)
      .begin(kind.headerId)
      .i32(PAGE_CONTENT.count, count);
    const isIndexed = !isDictionary && this.dictionarySize > 0;
    pages.i32(PAGE_CONTENT.encoding, isIndexed ? ENCODING.dictionary : ENCODING.plain);
    if (!isDictionary)
      pages
        .i32(PAGE_CONTENT.definitionEncoding, ENCODING.runs)
        .i32(PAGE_CONTENT.repetitionEncoding, ENCODING.runs);
    const headerBytes = pages.end().end().sink.length - start;
    this.uncompressedBytes += headerBytes + byteCount;
    this.storedBytes += headerBytes + compressed.length;
    pages.sink.write(compressed);
    releaseIfLarge(compressed);
  }

  /** NaN counts as greatest, so a chunk that has one shows it. */
  private countNans(): number {
    const { rows, valueCount } = this.entries;
    if (!this.extremes || !Number.isNaN(this.floatAt(this.extremes.maxRow))) return 0;
    let count = 0;
    for (let i = 0; i < valueCount; i++)
      if (Number.isNaN(this.floatAt(this.target.kernel.wordAt(rows, i)))) count++;
    return count;
  }

  private floatAt(row: number): number | undefined {
    const { column } = this.values;
    const isFloat =
      column.layout === 'fixed' && (column.type.kind === 'float' || column.type.kind === 'double');
    return isFloat ? (column.values[row] as number) : undefined;
  }

  private describe(start: number): void {
    const { leaf } = this;
    const { descriptions: out, compression } = this.target;
    const hasDictionary = this.dictionarySize > 0;
    out
      .begin()
      .i64(CHUNK.fileOffset, 0)
      .begin(CHUNK.metadata)
      .i32(CHUNK_METADATA.type, physicalTypeOf(leaf.type));
    out.list(CHUNK_METADATA.encodings, WIRE.i32, hasDictionary ? 3 : 2);
    out.number(ENCODING.plain).number(ENCODING.runs);
    if (hasDictionary) out.number(ENCODING.dictionary);
    out.list(CHUNK_METADATA.path, WIRE.binary, leaf.names.length);
    for (const name of leaf.names) out.bytes(name);
    out.i32(CHUNK_METADATA.codec, CODEC[compression]).i64(CHUNK_METADATA.numValues, this.entries.count);
    out.i64(CHUNK_METADATA.uncompressedSize, this.uncompressedBytes);
    out.i64(CHUNK_METADATA.compressedSize, this.storedBytes);
    out.i64(CHUNK_METADATA.dataPageOffset, start + this.dictionaryBytes);
    if (hasDictionary) out.i64(CHUNK_METADATA.dictionaryPageOffset, start);
    this.describeValues(out.begin(CHUNK_METADATA.statistics));
    out.end();
    if (hasDictionary) {
      // Tells readers that the dictionary holds every value, so they may filter by it alone.
      out.list(CHUNK_METADATA.encodingStats, WIRE.struct, 2);
      describePages(out, DICTIONARY_PAGE.type, ENCODING.plain, 1);
      describePages(out, DATA_PAGE.type, ENCODING.dictionary, this.dataPages);
    }
    out.end().end();
  }

  /** The null count and bounds, by which readers skip row groups. */
  private describeValues(out: StructWriter): void {
    const { extremes, entries } = this;
    out.i64(STATISTICS.nullCount, entries.count - entries.valueCount);
    const min = extremes && this.boundOf(extremes.minRow, 'min');
    const max = extremes && this.boundOf(extremes.maxRow, 'max');
    if (!min || !max) return;
    out.binary(STATISTICS.max, max.bytes).binary(STATISTICS.min, min.bytes);
    out.bool(STATISTICS.isMaxExact, max.isExact).bool(STATISTICS.isMinExact, min.isExact);
  }

  private boundOf(row: number, side: 'min' | 'max'): Bound | undefined {
    const { values } = this;
    const { column } = values;
    if (column.layout === 'bytes') {
      const bytes = column.bytes.subarray(column.offsets[row], column.offsets[row + 1]);
      if (bytes.length <= MAX_EXACT_BYTES) return { bytes, isExact: true };
      const shortened = this.leaf.type.kind === 'string' ? stringBound(bytes, side) : undefined;
      return shortened === undefined ? undefined : { bytes: Buffer.from(shortened), isExact: false };
    }
    // Readers rank NaN in different ways, and may put -0 before 0.
    const float = this.floatAt(row);
    if (Number.isNaN(float)) return undefined;
    const { kernel } = this.target;
    const rows = kernel.take(INDEX_BYTES);
    kernel.words[rows / INDEX_BYTES] = row;
    const byteCount = values.plainBytes(rows, 1);
    const plain = kernel.take(byteCount);
    values.writePlain(plain, rows, 1);
    const bytes = kernel.bytes.slice(plain, plain + byteCount);
    if (float === 0) bytes[byteCount - 1] = side === 'min' ? 0x80 : 0;
    return { bytes, isExact: true };
  }
}

/** Never 0, which not every reader takes. */
function bitWidthOf(greatest: number): number {
  return Math.max(1, 32 - Math.clz32(greatest));
}

function describePages(out: StructWriter, type: number, encoding: number, count: number): void {
  out.begin().i32(PAGE_KIND.type, type).i32(PAGE_KIND.encoding, encoding).i32(PAGE_KIND.count, count).end();
}
