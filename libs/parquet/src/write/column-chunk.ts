/** Writes one leaf of a row group as pages. */
import { releaseIfLarge, type Scratch, valueAt } from '@weir/columns';
import { needMemory } from '@weir/runtime';
import { ByteSink } from '../byte-sink.ts';
import { type ExtremeRows, findExtremes } from '../files/extremes.ts';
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
} from '../metadata.ts';
import {
  binary,
  bool,
  i32,
  i64,
  list,
  struct,
  type ThriftField,
  text,
  WIRE,
  writeThrift,
} from '../thrift.ts';
import { type Compression, compress } from './compression.ts';
import { dictionaryOf } from './dictionary.ts';
import {
  bitWidthOf,
  plainByteLength,
  type Values,
  valuesOf,
  writePlain,
  writeRun,
  writeRuns,
} from './encodings.ts';
import { physicalTypeOf } from './schema.ts';
import { type Entries, type Leaf, PRESENT } from './shred.ts';

/** On average. Such a page fits the CPU's cache while it is compressed. */
const PAGE_BYTES = 256 << 10;

export interface ChunkTarget {
  readonly output: ByteSink;
  /** Where the output's first byte will lie in the file. */
  readonly outputStart: number;
  readonly compression: Compression;
  readonly scratch: Scratch;
}

export interface WrittenChunk {
  /** A `ColumnChunk`, for the footer. */
  readonly description: ThriftField;
  readonly uncompressedBytes: number;
  readonly extremes: ExtremeRows | undefined;
  readonly counts: LeafCounts;
}

/** Values include nulls and NaNs. */
export type LeafCounts = readonly [storedBytes: number, values: number, nulls: number, nans: number];

const page = new ByteSink();

export function writeColumnChunk(leaf: Leaf, target: ChunkTarget): WrittenChunk {
  const { entries, column } = leaf;
  const { output, outputStart, scratch } = target;
  const values = valuesOf(leaf);
  const dictionary = dictionaryOf(values, entries.rows, scratch);
  const encoding = dictionary ? ENCODING.dictionary : ENCODING.plain;
  const start = outputStart + output.length;
  let uncompressedBytes = 0;

  if (dictionary) {
    page.length = 0;
    writePlain(page, values, dictionary.rows);
    uncompressedBytes += endPage(target, DICTIONARY_PAGE, {
      [PAGE_CONTENT.count]: i32(dictionary.rows.length),
      [PAGE_CONTENT.encoding]: i32(ENCODING.plain),
    });
  }
  const dataStart = outputStart + output.length;
  const chunkBytes =
    entries.count + (dictionary ? entries.rows.length : plainByteLength(values, entries.rows));
  const entriesPerPage = Math.ceil((entries.count * PAGE_BYTES) / chunkBytes);
  let dataPages = 0;
  for (let first = 0, firstValue = 0; first < entries.count; dataPages++) {
    const end = endOfRow(entries, first + entriesPerPage);
    page.length = 0;
    const endValue = firstValue + writeLevels(entries, first, end, scratch);
    if (dictionary) writeIndexes(dictionary.indexes.subarray(firstValue, endValue), dictionary.rows.length);
    else writePlain(page, values, entries.rows.subarray(firstValue, endValue));
    uncompressedBytes += endPage(target, DATA_PAGE, {
      [PAGE_CONTENT.count]: i32(end - first),
      [PAGE_CONTENT.encoding]: i32(encoding),
      [PAGE_CONTENT.definitionEncoding]: i32(ENCODING.runs),
      [PAGE_CONTENT.repetitionEncoding]: i32(ENCODING.runs),
    });
    [first, firstValue] = [end, endValue];
  }

  const extremes =
    entries.rows.length > 0 ? findExtremes(column, dictionary?.rows ?? entries.rows) : undefined;
  const encodings = [ENCODING.plain, ENCODING.runs, ...(dictionary ? [ENCODING.dictionary] : [])];
  const metadata = struct({
    [CHUNK_METADATA.type]: i32(physicalTypeOf(leaf.type)),
    [CHUNK_METADATA.encodings]: list(WIRE.i32, encodings),
    [CHUNK_METADATA.path]: list(
      WIRE.binary,
      leaf.path.map((name) => text(name).value),
    ),
    [CHUNK_METADATA.codec]: i32(CODEC[target.compression]),
    [CHUNK_METADATA.numValues]: i64(entries.count),
    [CHUNK_METADATA.uncompressedSize]: i64(uncompressedBytes),
    [CHUNK_METADATA.compressedSize]: i64(outputStart + output.length - start),
    [CHUNK_METADATA.dataPageOffset]: i64(dataStart),
    [CHUNK_METADATA.dictionaryPageOffset]: dictionary && i64(start),
    [CHUNK_METADATA.statistics]: chunkStatistics(leaf, values, extremes),
    [CHUNK_METADATA.encodingStats]: dictionary && pageKinds(dataPages),
  });
  const description = struct({ [CHUNK.fileOffset]: i64(0), [CHUNK.metadata]: metadata });
  const isNanAt = (row: number): boolean => Number.isNaN(valueAt(column, row));
  // NaN counts as greatest, so a chunk that has one shows it.
  const nans =
    extremes && column.layout === 'fixed' && isNanAt(extremes.maxRow)
      ? entries.rows.filter(isNanAt).length
      : 0;
  const nulls = entries.count - entries.rows.length;
  return {
    description,
    uncompressedBytes,
    extremes,
    counts: [outputStart + output.length - start, entries.count, nulls, nans],
  };
}

/** Tells readers that the dictionary holds every value, so they may filter by it alone. */
function pageKinds(dataPages: number): ThriftField {
  const kind = (type: number, encoding: number, count: number): ThriftField['value'] =>
    struct({ 1: i32(type), 2: i32(encoding), 3: i32(count) }).value;
  return list(WIRE.struct, [
    kind(DICTIONARY_PAGE.type, ENCODING.plain, 1),
    kind(DATA_PAGE.type, ENCODING.dictionary, dataPages),
  ]);
}

/** The first entry from `entry` on that starts a row. */
function endOfRow({ count, repetitions }: Entries, entry: number): number {
  let end = Math.min(entry, count);
  while (repetitions && end < count && repetitions[end] !== 0) end++;
  return end;
}

/** Returns how many of these entries have a value. */
function writeLevels(entries: Entries, first: number, end: number, scratch: Scratch): number {
  const { definitions, maxDefinition, repetitions, maxRepetition } = entries;
  if (repetitions) {
    withLength(() => writeRuns(page, repetitions.subarray(first, end), bitWidthOf(maxRepetition)));
  }
  if (maxDefinition === 0) return end - first;
  const bitWidth = bitWidthOf(maxDefinition);
  if (!definitions) {
    withLength(() => writeRun(page, maxDefinition, end - first, bitWidth));
    return end - first;
  }
  const levels = scratch.take(end - first);
  let valueCount = 0;
  for (let i = 0; i < levels.length; i++) {
    const level = definitions[first + i]!;
    const isPresent = +(level === PRESENT);
    levels[i] = level + isPresent * (maxDefinition - PRESENT);
    valueCount += isPresent;
  }
  withLength(() => writeRuns(page, levels, bitWidth));
  return valueCount;
}

function withLength(write: () => void): void {
  page.reserve(4);
  page.length += 4;
  const start = page.length;
  write();
  page.view.setInt32(start - 4, page.length - start, true);
}

function writeIndexes(indexes: Int32Array, dictionarySize: number): void {
  const bitWidth = bitWidthOf(dictionarySize - 1);
  page.writeByte(bitWidth);
  writeRuns(page, indexes, bitWidth);
}

/** Moves the page to the output. Returns its size before compression, with its header. */
function endPage(
  { output, compression }: ChunkTarget,
  kind: typeof DATA_PAGE | typeof DICTIONARY_PAGE,
  content: Record<number, ThriftField>,
): number {
  // The library's buffer, and its copy.
  needMemory(2 * page.length);
  const compressed = compress(page.content, compression);
  const header = struct({
    [PAGE_HEADER.type]: i32(kind.type),
    [PAGE_HEADER.uncompressedSize]: i32(page.length),
    [PAGE_HEADER.compressedSize]: i32(compressed.length),
    [kind.headerId]: struct(content),
  });
  const start = output.length;
  writeThrift(output, header.value);
  const headerBytes = output.length - start;
  output.write(compressed);
  releaseIfLarge(compressed);
  const uncompressedBytes = headerBytes + page.length;
  page.clear();
  return uncompressedBytes;
}

// The null count and bounds of a column chunk, by which readers skip row groups.

/** Field ids of `Statistics` in parquet.thrift. */
const STATISTICS = { nullCount: 3, max: 5, min: 6, isMaxExact: 7, isMinExact: 8 } as const;
const MAX_EXACT_BYTES = 64;

interface Bound {
  readonly bytes: Uint8Array;
  readonly isExact: boolean;
}

const sink = new ByteSink();

function chunkStatistics(leaf: Leaf, values: Values, extremes: ExtremeRows | undefined): ThriftField {
  const nullCount = { [STATISTICS.nullCount]: i64(leaf.entries.count - leaf.entries.rows.length) };
  const min = extremes && boundOf(leaf, values, extremes.minRow, 'min');
  const max = extremes && boundOf(leaf, values, extremes.maxRow, 'max');
  if (!min || !max) return struct(nullCount);
  return struct({
    ...nullCount,
    [STATISTICS.max]: binary(max.bytes),
    [STATISTICS.min]: binary(min.bytes),
    [STATISTICS.isMaxExact]: bool(max.isExact),
    [STATISTICS.isMinExact]: bool(min.isExact),
  });
}

function boundOf(
  { type, column }: Leaf,
  values: Values,
  row: number,
  side: 'min' | 'max',
): Bound | undefined {
  if (values.kind === 'strings') {
    const bytes = values.bytes.subarray(values.offsets[row], values.offsets[row + 1]);
    if (bytes.length <= MAX_EXACT_BYTES) return { bytes: new Uint8Array(bytes), isExact: true };
    const shortened = type.kind === 'string' ? stringBound(bytes, side) : undefined;
    return shortened === undefined ? undefined : { bytes: Buffer.from(shortened), isExact: false };
  }
  sink.length = 0;
  writePlain(sink, values, Int32Array.of(row));
  const bytes = sink.bytes.slice(0, sink.length);
  if (type.kind === 'float' || type.kind === 'double') {
    const value = valueAt(column, row);
    // Readers rank NaN in different ways, and may put -0 before 0.
    if (Number.isNaN(value)) return undefined;
    if (value === 0) bytes[bytes.length - 1] = side === 'min' ? 0x80 : 0;
  }
  return { bytes, isExact: true };
}
