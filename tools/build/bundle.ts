import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build, type BuildOptions as EsbuildOptions, type Plugin } from 'esbuild';
import { licenceNotices } from './notices.ts';
import { publishFiles } from './publish.ts';

/**
 * Plain JavaScript in many small files, which loads faster from a bundle. Every other dependency stays in
 * node_modules, where its wasm, native code and worker scripts can be found.
 */
const BUNDLED = new Set([
  '@aws-sdk/client-s3',
  '@smithy/signature-v4',
  'apache-arrow',
  'commander',
  'fastest-levenshtein',
  'https-proxy-agent',
  'hyparquet',
  'hyparquet-compressors',
  'kafkajs',
  'lossless-json',
  'p-limit',
  'picomatch',
  'pino',
  'proxy-from-env',
  'tinyglobby',
  'yaml',
  'zod',
]);

/**
 * Development dependencies are always bundled. The SDKs of Azure, Google and Glue are such, since they would double
 * the installed size, and an install could pick versions of their own dependencies that need a later Node.js. So is
 * ssh2, because installing it runs node-gyp, which downloads Node's headers. It does without these native parts.
 */
const OPTIONAL_NATIVE = ['cpu-features', '*.node'];

/** Bundled CommonJS still calls `require` for Node's own modules. */
const REQUIRE_BANNER = `import { createRequire as createBundleRequire } from 'node:module';
const require = createBundleRequire(import.meta.url);`;

/** To `import` CommonJS, Node first scans it for its exports, and this package's long loader costs each thread dearly. */
const REQUIRED_CRC: Plugin = {
  name: 'required-crc',
  setup(builder) {
    builder.onResolve({ filter: /^@node-rs\/crc32$/ }, ({ path, kind }) =>
      kind === 'require-call' ? { path, external: true } : { path, namespace: 'required' },
    );
    builder.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
  },
};

/** The command and the library share their code. */
const COMMAND = {
  entryPoints: { weir: 'services/cli/src/main.ts', index: 'libs/weir/src/index.ts' },
} satisfies EsbuildOptions;

/** Built apart: sharing chunks would load the command's code into every thread. */
const WORKER = {
  entryPoints: {
    worker: 'libs/rows/src/batch/worker.ts',
    'transform-thread': 'libs/rows/src/reshape/transform-thread.mjs',
  },
  outExtension: { '.js': '.mjs' },
} satisfies EsbuildOptions;

export interface BuildOptions {
  readonly root: string;
  readonly outdir: string;
  /** Also delete what only earlier builds made, which a running process may still need. */
  readonly prune: boolean;
}

export async function buildPackage({ root, outdir, prune }: BuildOptions): Promise<void> {
  const { dependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const options = {
    absWorkingDir: root,
    outdir,
    bundle: true,
    // Each `import()` becomes a chunk, which is loaded when it is first needed.
    splitting: true,
    chunkNames: 'chunk-[hash]',
    plugins: [REQUIRED_CRC],
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    // A package's ES modules can be trimmed to what is used.
    mainFields: ['module', 'main'],
    external: [...Object.keys(dependencies).filter((name) => !BUNDLED.has(name)), ...OPTIONAL_NATIVE],
    define: {
      __dirname: 'import.meta.dirname',
      // The bundled SDK's notice about future Node.js versions is nothing that a user can act on.
      'process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED': '"true"',
    },
    banner: { js: REQUIRE_BANNER },
    metafile: true,
    write: false,
    logLevel: 'warning',
  } satisfies EsbuildOptions;
  const results = await Promise.all([WORKER, COMMAND].map((part) => build({ ...options, ...part })));
  const built = results
    .flatMap(({ outputFiles }) => outputFiles.map(({ path, text }) => ({ name: basename(path), text })))
    // A file that is started by name must not appear before the chunks that it imports.
    .sort((a, b) => Number(b.name.startsWith('chunk-')) - Number(a.name.startsWith('chunk-')));
  const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const files = [
    { name: 'package.json', text: '{ "type": "module" }\n' },
    ...built,
    { name: 'THIRD-PARTY-NOTICES.txt', text: licenceNotices(root, inputs) },
  ];
  publishFiles(outdir, files, { prune });
}
