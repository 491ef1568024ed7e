import { resolve } from 'node:path';
import type { Plugin } from 'esbuild';

/**
 * Declares that none of our modules does anything by being loaded. One name imported from
 * a lib then no longer brings in all of it, with its zod schemas and their dependencies.
 */
export const dropUnusedModules: Plugin = {
  name: 'drop-unused-modules',
  setup(build): void {
    build.onResolve({ filter: /^\.\.?\/.*\.ts$/ }, ({ path, resolveDir, kind }) =>
      kind === 'entry-point' ? undefined : { path: resolve(resolveDir, path), sideEffects: false },
    );
  },
};
