import { createRequire } from 'node:module';
import type * as ParquetWasm from 'parquet-wasm';

/** Wasm memory never shrinks, so an instance that an unusual file has blown up is replaced. */
const MAX_KEPT_MEMORY_BYTES = 192 << 20;

let instance: typeof ParquetWasm | undefined;

/**
 * Reading has an instance to itself. A damaged file can make it panic, which leaks its stack and may leave
 * its heap in any state, so it is then dropped: neither later reads nor the writer's instance are affected.
 */
function loadInstance(): typeof ParquetWasm {
  const load = createRequire(import.meta.url);
  const path = load.resolve('parquet-wasm');
  const shared = load.cache[path];
  delete load.cache[path];
  try {
    return load(path);
  } finally {
    if (shared) load.cache[path] = shared;
    else delete load.cache[path];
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
