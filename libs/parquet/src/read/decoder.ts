/** Decodes the pages of any Parquet file, by way of parquet-wasm and Arrow. */
import { createRequire } from 'node:module';
import type { Column, Field } from '@weir/columns';
import { RecordBatchReader } from 'apache-arrow';
import type * as ParquetWasm from 'parquet-wasm';
import { conformFields } from './conform.ts';
import type { FieldMatching } from './matching.ts';

/** Wasm memory never shrinks, so an instance that an unusual file has blown up is replaced. */
const MAX_KEPT_MEMORY_BYTES = 192 << 20;

let instance: typeof ParquetWasm | undefined;

/** A damaged file can make an instance panic, which leaks its stack and may leave its heap in any state. */
function loadInstance(): typeof ParquetWasm {
  const load = createRequire(import.meta.url);
  const path = load.resolve('parquet-wasm');
  try {
    return load(path);
  } finally {
    // So that the next load makes a new one.
    delete load.cache[path];
  }
}

/** Decodes `limit` rows from row `offset` of a Parquet file into an Arrow IPC stream of one batch. */
function decodeToArrow(file: Uint8Array, offset: number, limit: number): Uint8Array {
  instance ??= loadInstance();
  try {
    const stream = instance.readParquet(file, { offset, limit, batchSize: limit }).intoIPCStream();
    if (instance.wasmMemory().buffer.byteLength > MAX_KEPT_MEMORY_BYTES) instance = undefined;
    return stream;
  } catch (error) {
    instance = undefined;
    const panicked = error instanceof Error && error.name === 'RuntimeError';
    throw panicked ? new Error('its pages are damaged', { cause: error }) : error;
  }
}

interface DecodedChunk {
  readonly columns: Column[];
  readonly sizeBytes: number;
}

/** `length` rows from row `offset` on. */
export function decodeColumns(
  file: Uint8Array,
  { offset, length }: { readonly offset: number; readonly length: number },
  fields: readonly Field[],
  matching: FieldMatching,
): DecodedChunk {
  const stream = decodeToArrow(file, offset, length);
  const stored = RecordBatchReader.from(stream).readAll()[0]?.data;
  if (stored?.length !== length) throw new Error('it holds fewer rows than its footer says');
  return { columns: conformFields(stored, fields, { length, matching, path: '' }), sizeBytes: stream.length };
}
