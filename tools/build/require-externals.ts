import type { Plugin } from 'esbuild';

const NAMESPACE = 'required';

/**
 * Loads these CommonJS packages with `require`. For an `import`, Node first scans the package's source for the
 * names it exports, in every thread, and that scanner is costly to compile.
 */
export function requireExternals(names: readonly string[]): Plugin {
  return {
    name: 'require-externals',
    setup(build): void {
      build.onResolve({ filter: /^[^./]/ }, ({ path, kind }) =>
        kind === 'import-statement' && names.includes(path)
          ? { path, namespace: NAMESPACE, sideEffects: false }
          : undefined,
      );
      build.onLoad({ filter: /./, namespace: NAMESPACE }, ({ path }) => ({
        contents: `module.exports = require(${JSON.stringify(path)});`,
      }));
    },
  };
}
