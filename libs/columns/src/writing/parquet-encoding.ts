import { createRequire } from 'node:module';
import { AsyncByteQueue, RecordBatchStreamWriter } from 'apache-arrow';
import type * as ParquetWasm from 'parquet-wasm';
import { toArrowTable } from '../arrow.ts';
import { bytesOf, bytesPerRow, grown, isNullAt } from '../buffers.ts';
import { hashBytes } from '../byte-key-map.ts';
import type { BytesColumn, FixedColumn, Rows } from '../column.ts';

export type Compression = 'snappy' | 'zstd';

const SAMPLE_ROWS = 256;
/** With fewer repeats than this in the sample, building a dictionary costs more than it saves. */
const MIN_REPEATED_SHARE = 0.1;
const MAX_HASHED_BYTES = 256;
/** Bounds the work lost on a nested column, whose dictionary parquet-wasm cannot switch off by name. */
const DICTIONARY_PAGE_BYTES = 256 << 10;
/** Pages that fit the CPU's cache while they are compressed. */
const DATA_PAGE_BYTES = 256 << 10;

let wasm: typeof ParquetWasm | undefined;

/** Compiled on first use, so threads and commands that write no Parquet do not pay for it. */
export function loadParquetWasm(): typeof ParquetWasm {
  wasm ??= createRequire(import.meta.url)('parquet-wasm') as typeof ParquetWasm;
  return wasm;
}

/** Chooses encodings from `sample`. Writing consumes the properties, so build them anew for every file. */
function writerProperties(
  sample: Rows,
  options: { readonly compression: Compression; readonly withoutStatistics: Iterable<string> },
): ParquetWasm.WriterProperties {
  const parquet = loadParquetWasm();
  let builder = new parquet.WriterPropertiesBuilder()
    .setCompression(options.compression === 'zstd' ? parquet.Compression.ZSTD : parquet.Compression.SNAPPY)
    .setStatisticsEnabled(parquet.EnabledStatistics.Chunk)
    // The caller decides where row groups end.
    .setMaxRowGroupSize(Math.max(sample.length, 1))
    .setDictionaryPageSizeLimit(DICTIONARY_PAGE_BYTES)
    .setDataPageSizeLimit(DATA_PAGE_BYTES);
  for (const name of options.withoutStatistics) {
    builder = builder.setColumnStatisticsEnabled(name, parquet.EnabledStatistics.None);
  }
  for (const [index, column] of sample.columns.entries()) {
    if ((column.layout === 'fixed' || column.layout === 'bytes') && !repeatsOften(column)) {
      builder = builder.setColumnDictionaryEnabled(sample.fields[index]!.name, false);
    }
  }
  return builder.build();
}

/** Collects Arrow IPC in one buffer for all files: fresh ones would pile up until the next garbage collection. */
class IpcBuffer extends AsyncByteQueue {
  private bytes = new Uint8Array(0);
  private length = 0;

  override write(chunk: Uint8Array): void {
    const end = this.length + chunk.length;
    if (end > this.bytes.length) this.bytes = grown(this.bytes, end);
    this.bytes.set(chunk, this.length);
    this.length = end;
  }

  /** Valid until the next call. */
  serialize(rows: Rows): Uint8Array {
    this.length = 0;
    new RecordBatchStreamWriter({ autoDestroy: false }).reset(this).writeAll(toArrowTable(rows));
    return this.bytes.subarray(0, this.length);
  }
}

const ipcBuffer = new IpcBuffer();

/** One Parquet file of these rows, in one row group. The same rows always give the same bytes. */
export function encodeParquet(
  rows: Rows,
  compression: Compression,
  withoutStatistics: Iterable<string> = [],
): Uint8Array {
  const parquet = loadParquetWasm();
  const table = parquet.Table.fromIPCStream(ipcBuffer.serialize(rows));
  return parquet.writeParquet(table, writerProperties(rows, { compression, withoutStatistics }));
}

function repeatsOften(column: FixedColumn | BytesColumn): boolean {
  const bytes = column.layout === 'bytes' ? column.bytes : bytesOf(column.values);
  const startOf = (row: number): number =>
    column.layout === 'bytes' ? column.offsets[row]! : row * bytesPerRow(column);
  const step = Math.ceil(column.length / SAMPLE_ROWS);
  const hashes = new Set<number>();
  let sampled = 0;
  for (let row = 0; row < column.length; row += step) {
    if (isNullAt(column, row)) continue;
    const start = startOf(row);
    hashes.add(hashBytes(bytes, start, Math.min(startOf(row + 1), start + MAX_HASHED_BYTES)));
    sampled++;
  }
  return sampled - hashes.size >= sampled * MIN_REPEATED_SHARE;
}
