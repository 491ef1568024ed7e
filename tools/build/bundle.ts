import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build, type BuildOptions as EsbuildOptions } from 'esbuild';
import { writeCodeCaches } from './code-caches.ts';
import { dropUnusedModules } from './drop-unused-modules.ts';
import { licenceNotices } from './notices.ts';
import { type BuiltFile, publishFiles } from './publish.ts';
import { requireExternals } from './require-externals.ts';

/**
 * Plain JavaScript in many small files, which loads faster from a bundle. Every other dependency stays in
 * node_modules, where its wasm, native code and worker scripts can be found.
 */
const BUNDLED = new Set([
  '@aws-sdk/client-s3',
  'apache-arrow',
  'commander',
  'csv-parse',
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
  // An ES module, which not every Node can `require`.
  'zstddec',
]);

/**
 * ssh2 is bundled as a development dependency, because installing it runs node-gyp, which downloads Node's headers.
 * It does without these native parts.
 */
const OPTIONAL_NATIVE = ['cpu-features', '*.node'];

/** Not bundled, and loaded only by code that uses them. */
const REQUIRED = ['@node-rs/crc32', 'piscina'];

/** Bundled CommonJS still calls `require` for Node's own modules. */
const REQUIRE_BANNER = `import { createRequire as createBundleRequire } from 'node:module';
const require = createBundleRequire(import.meta.url);`;

const LAUNCHER = {
  entryPoints: { weir: 'services/cli/src/main.ts' },
  format: 'cjs',
  define: { 'import.meta.dirname': '__dirname' },
} satisfies EsbuildOptions;

/** Scripts, since Node 20 has no code cache for ES modules. */
const COMMANDS = {
  entryPoints: ['all-commands', 'compact-only', 'load-only'].map(
    (name) => `services/cli/src/start/${name}.ts`,
  ),
  format: 'cjs',
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': 'bundleUrl' },
  banner: {
    js: `(function (require, __filename) {
'use strict';
const __dirname = require('node:path').dirname(__filename);
const bundleUrl = require('node:url').pathToFileURL(__filename).href;`,
  },
  footer: { js: '})' },
} satisfies EsbuildOptions;

const WORKER = {
  entryPoints: ['libs/rows/src/batch/worker.ts'],
  format: 'esm',
  outExtension: { '.js': '.mjs' },
  define: { __dirname: 'import.meta.dirname' },
  banner: { js: REQUIRE_BANNER },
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
    platform: 'node',
    target: 'node20.19',
    // A package's ES modules can be trimmed to what is used.
    mainFields: ['module', 'main'],
    external: [...Object.keys(dependencies).filter((name) => !BUNDLED.has(name)), ...OPTIONAL_NATIVE],
    plugins: [requireExternals(REQUIRED), dropUnusedModules],
    metafile: true,
    write: false,
    logLevel: 'warning',
  } satisfies EsbuildOptions;
  const results = await Promise.all([
    build({ ...options, ...WORKER }),
    build({ ...options, ...COMMANDS }),
    build({ ...options, ...LAUNCHER }),
  ]);
  const [worker = [], commands = [], launcher = []] = results.map(({ outputFiles }) =>
    outputFiles.map(({ path, text }) => ({ name: basename(path), text })),
  );
  const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const files = [
    ...worker,
    ...commands.map(forCodeCache),
    // Starting Node's loader for ES modules would cost more than all of the launcher.
    { name: 'package.json', text: '{ "type": "commonjs" }\n' },
    // After the files that it names.
    ...launcher,
    { name: 'THIRD-PARTY-NOTICES.txt', text: licenceNotices(root, inputs) },
  ];
  publishFiles(outdir, files, { prune });
  await writeCodeCaches(outdir);
}

/** In ASCII, which V8 holds at one byte a character, and with the digest that ties a cache to it. */
function forCodeCache({ name, text }: BuiltFile): BuiltFile {
  // esbuild has escaped all but comments and regular expressions, where this escape means the same.
  const ascii = text.replace(
    /[^\0-\x7f]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  return { name, text: `// ${createHash('sha256').update(ascii).digest('hex')}\n${ascii}` };
}
