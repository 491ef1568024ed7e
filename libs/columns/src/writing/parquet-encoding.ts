import { createRequire } from 'node:module';
import { AsyncByteQueue, RecordBatchStreamWriter, type Schema } from 'apache-arrow';
import type * as ParquetWasm from 'parquet-wasm';
import { toArrowBatch, toArrowSchema } from '../arrow.ts';
import { grown } from '../buffers.ts';
import type { Rows } from '../column.ts';
import type { Field } from '../column-type.ts';
import { chooseDictionaries, type Dictionaries } from './dictionaries.ts';

export type Compression = 'snappy' | 'zstd';

/** Bounds the work lost on a column that has more values than its sample suggested. */
const DICTIONARY_PAGE_BYTES = 256 << 10;
/** Pages that fit the CPU's cache while they are compressed. */
const DATA_PAGE_BYTES = 256 << 10;

let wasm: typeof ParquetWasm | undefined;

/** Compiled on first use, so threads and commands that write no Parquet do not pay for it. */
export function loadParquetWasm(): typeof ParquetWasm {
  wasm ??= createRequire(import.meta.url)('parquet-wasm') as typeof ParquetWasm;
  return wasm;
}

/** What the caller has worked out already. */
export interface EncodingHints {
  readonly dictionaries?: Dictionaries;
  /** Top-level columns whose statistics the caller will write into the footer. */
  readonly withoutStatistics?: Iterable<string>;
}

/** Writing consumes the properties, so build them anew for every file. */
function writerProperties(
  rows: Rows,
  compression: Compression,
  hints: EncodingHints,
): ParquetWasm.WriterProperties {
  const parquet = loadParquetWasm();
  const { dictionaries = chooseDictionaries(rows), withoutStatistics = [] } = hints;
  let builder = new parquet.WriterPropertiesBuilder()
    .setCompression(compression === 'zstd' ? parquet.Compression.ZSTD : parquet.Compression.SNAPPY)
    .setStatisticsEnabled(parquet.EnabledStatistics.Chunk)
    // The caller decides where row groups end.
    .setMaxRowGroupSize(Math.max(rows.length, 1))
    .setDictionaryEnabled(dictionaries.byDefault)
    .setDictionaryPageSizeLimit(DICTIONARY_PAGE_BYTES)
    .setDataPageSizeLimit(DATA_PAGE_BYTES);
  for (const name of withoutStatistics) {
    builder = builder.setColumnStatisticsEnabled(name, parquet.EnabledStatistics.None);
  }
  for (const name of dictionaries.exceptions) {
    builder = builder.setColumnDictionaryEnabled(name, !dictionaries.byDefault);
  }
  return builder.build();
}

/** An Arrow stream ends with a continuation marker and a length of zero. */
const END_OF_STREAM = Uint8Array.of(255, 255, 255, 255, 0, 0, 0, 0);

/** Arrow's writer keeps a note of every batch that it has written, so it must not live for ever. */
const MAX_BATCHES_PER_STREAM = 1024;

interface StreamStart {
  readonly fields: readonly Field[];
  readonly schema: Schema;
  readonly writer: RecordBatchStreamWriter;
  /** Of the schema's message, which stays at the front of the buffer for as long as the fields do. */
  readonly length: number;
  batches: number;
}

/** Collects Arrow IPC in one buffer for all files: fresh ones would pile up until the next garbage collection. */
class IpcBuffer extends AsyncByteQueue {
  private bytes = new Uint8Array(0);
  private length = 0;
  private start: StreamStart | undefined;

  override write(chunk: Uint8Array): void {
    const end = this.length + chunk.length;
    if (end > this.bytes.length) this.bytes = grown(this.bytes, end);
    this.bytes.set(chunk, this.length);
    this.length = end;
  }

  /** Valid until the next call. */
  serialize(rows: Rows): Uint8Array {
    if (this.start?.fields !== rows.fields || this.start.batches === MAX_BATCHES_PER_STREAM)
      this.start = this.startStream(rows.fields);
    this.start.batches++;
    const { schema, writer, length } = this.start;
    this.length = length;
    writer.write(toArrowBatch(schema, rows));
    this.write(END_OF_STREAM);
    return this.bytes.subarray(0, this.length);
  }

  private startStream(fields: readonly Field[]): StreamStart {
    this.length = 0;
    const schema = toArrowSchema(fields);
    const writer = new RecordBatchStreamWriter({ autoDestroy: false }).reset(this, schema);
    return { fields, schema, writer, length: this.length, batches: 0 };
  }
}

const ipcBuffer = new IpcBuffer();

/** One Parquet file of these rows, in one row group. The same rows always give the same bytes. */
export function encodeParquet(rows: Rows, compression: Compression, hints: EncodingHints = {}): Uint8Array {
  const parquet = loadParquetWasm();
  const table = parquet.Table.fromIPCStream(ipcBuffer.serialize(rows));
  return parquet.writeParquet(table, writerProperties(rows, compression, hints));
}
