import { createRequire } from 'node:module';

let library: typeof import('snappy') | undefined;

/** Loaded on first use, so commands that touch no Parquet do not pay for it. */
export function snappy(): typeof import('snappy') {
  library ??= createRequire(import.meta.url)('snappy') as typeof import('snappy');
  return library;
}
