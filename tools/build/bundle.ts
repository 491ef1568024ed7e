import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build, type BuildOptions as EsbuildOptions } from 'esbuild';
import { dropUnusedModules } from './drop-unused-modules.ts';
import { licenceNotices } from './notices.ts';
import { publishFiles } from './publish.ts';
import { requireExternals } from './require-externals.ts';

/**
 * Plain JavaScript in many small files, which loads faster from a bundle. Every other dependency stays in
 * node_modules, where its wasm, native code and worker scripts can be found.
 */
const BUNDLED = new Set([
  '@aws-sdk/client-s3',
  'apache-arrow',
  'aws4',
  'commander',
  'fastest-levenshtein',
  'hyparquet',
  'hyparquet-compressors',
  'kafkajs',
  'lossless-json',
  'p-limit',
  'pino',
  'yaml',
  'zod',
]);

/**
 * ssh2 is bundled as a development dependency, because installing it runs node-gyp, which downloads Node's headers.
 * It does without these native parts.
 */
const OPTIONAL_NATIVE = ['cpu-features', '*.node'];

/** Not bundled, and loaded by every `weir ingest`. */
const REQUIRED = ['@node-rs/crc32', 'piscina'];

const COMMAND_ENTRY = 'services/cli/src/main.ts';
const WORKER_ENTRY = 'libs/pipeline/src/worker.ts';

/** Bundled CommonJS still calls `require` for Node's own modules. */
const REQUIRE_BANNER = `import { createRequire as createBundleRequire } from 'node:module';
const require = createBundleRequire(import.meta.url);`;

export interface BuildOptions {
  readonly root: string;
  readonly outdir: string;
  /** Also delete the chunks of earlier builds, which a running process may still need. */
  readonly prune: boolean;
}

export async function buildPackage({ root, outdir, prune }: BuildOptions): Promise<void> {
  const { dependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const options = {
    absWorkingDir: root,
    outdir,
    // Flat, because any chunk may look for './worker.js' beside itself.
    chunkNames: 'chunk-[hash]',
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    // A package's ES modules can be trimmed to what is used.
    mainFields: ['module', 'main'],
    external: [...Object.keys(dependencies).filter((name) => !BUNDLED.has(name)), ...OPTIONAL_NATIVE],
    define: { __dirname: 'import.meta.dirname' },
    banner: { js: REQUIRE_BANNER },
    metafile: true,
    write: false,
    logLevel: 'warning',
  } satisfies EsbuildOptions;
  const required = requireExternals(REQUIRED);
  // Built apart, or the worker would load all that shares a chunk with the code it needs.
  const results = await Promise.all([
    build({ ...options, entryPoints: { worker: WORKER_ENTRY }, plugins: [required, dropUnusedModules] }),
    build({ ...options, entryPoints: { weir: COMMAND_ENTRY }, splitting: true, plugins: [required] }),
  ]);
  const outputFiles = results.flatMap((result) => result.outputFiles);
  const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const isChunk = (name: string): boolean => name.startsWith('chunk-');
  const files = outputFiles.map(({ path, text }) => ({ name: basename(path), text }));
  const notices = {
    name: 'THIRD-PARTY-NOTICES.txt',
    text: licenceNotices(root, inputs),
  };
  // Chunks first: an entry point must never name one that is not there yet.
  const ordered = files.toSorted((a, b) => Number(isChunk(b.name)) - Number(isChunk(a.name)));
  publishFiles(outdir, [...ordered, notices], { prune });
}
