import { createRequire } from 'node:module';
import zlib from 'node:zlib';
import { releaseBuffer } from '@weir/columns';

export type Compression = 'snappy' | 'zstd';

const ZSTD_LEVEL = 1;
/** That library does not tell zstd a page's size, so its level 1 misses short matches and writes a tenth more. */
const WASM_ZSTD_LEVEL = 2;

let zstd: ((page: Uint8Array) => Uint8Array) | undefined;

export function compress(page: Uint8Array, compression: Compression): Uint8Array {
  return compression === 'zstd' ? zstdOf(page) : snappyOf(page);
}

function snappyOf(page: Uint8Array): Uint8Array {
  // The library's own buffers are freed only from the event loop, which does not turn during a batch.
  return snappy().compressSync(page, { copyOutputData: true });
}

function zstdOf(page: Uint8Array): Uint8Array {
  zstd ??= loadZstd();
  return zstd(page);
}

interface BuiltInZstd {
  readonly zstdCompressSync?: (bytes: Uint8Array, options: object) => Uint8Array;
  readonly constants: { readonly ZSTD_c_compressionLevel?: number };
}

/** Node has zstd built in from 22.15. */
function loadZstd(): (page: Uint8Array) => Uint8Array {
  const { zstdCompressSync, constants } = zlib as BuiltInZstd;
  if (zstdCompressSync) {
    const params = { [constants.ZSTD_c_compressionLevel!]: ZSTD_LEVEL };
    return (page) => {
      // With room for less than the whole result, Node sometimes adds a second, empty frame.
      const roomy = zstdCompressSync(page, { params, chunkSize: page.length + (page.length >>> 7) + 1024 });
      const compressed = new Uint8Array(roomy);
      // Never Node's shared pool, which may be a little larger than its stated size.
      if (roomy.buffer.byteLength > 2 * Buffer.poolSize) releaseBuffer(roomy.buffer);
      return compressed;
    };
  }
  const wasm = createRequire(import.meta.url)(
    '@dweb-browser/zstd-wasm',
  ) as typeof import('@dweb-browser/zstd-wasm');
  return (page) => wasm.compress(page, WASM_ZSTD_LEVEL);
}

let library: typeof import('snappy') | undefined;

/** Loaded on first use, so commands that touch no Parquet do not pay for it. */
export function snappy(): typeof import('snappy') {
  library ??= createRequire(import.meta.url)('snappy') as typeof import('snappy');
  return library;
}
