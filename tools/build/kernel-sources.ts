import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const LIBS: string = join(import.meta.dirname, '../../libs');

/** By the library whose `kernel` folder holds the AssemblyScript. The paths are within it. */
export const KERNELS = {
  formats: {
    sharedSources: ['src/json/characters.ts', 'src/json/kernel/contract.ts'],
    output: 'src/json/kernel/compiled.ts',
    options: ['--enable', 'simd'],
  },
  loads: {
    sharedSources: ['src/csv/kernel/contract.ts'],
    output: 'src/csv/kernel/compiled.ts',
    options: [],
    inlinesAll: true,
  },
  parquet: {
    sharedSources: ['src/write/kernel/contract.ts'],
    output: 'src/write/kernel/compiled.ts',
    options: [],
  },
} as const;

export type KernelName = keyof typeof KERNELS;

/** Of all that a kernel is compiled from. It tells a stale build without the slow compiler. */
export function kernelSourceDigest(library: KernelName): string {
  const own = readdirSync(join(LIBS, library, 'kernel')).map((name) => `kernel/${name}`);
  const hash = createHash('sha256');
  for (const path of [
    ...own.filter((name) => name.endsWith('.ts')).sort(),
    ...KERNELS[library].sharedSources,
  ]) {
    hash.update(readFileSync(join(LIBS, library, path), 'utf8').replaceAll('\r\n', '\n'));
  }
  return hash.digest('hex').slice(0, 32);
}
