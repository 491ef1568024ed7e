import { createRequire } from 'node:module';
import type * as ParquetWasm from 'parquet-wasm';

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
export function decodeToArrow(file: Uint8Array, offset: number, limit: number): Uint8Array {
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
