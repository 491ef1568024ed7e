import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { licenceNotices } from './notices.ts';
import { publishFiles } from './publish.ts';

/**
 * Plain JavaScript in many small files, which loads faster from a bundle. Every other dependency stays in
 * node_modules, where its wasm, native code and worker scripts can be found.
 */
const BUNDLED = new Set([
  'apache-arrow',
  'commander',
  'fastest-levenshtein',
  'hyparquet',
  'lossless-json',
  'pino',
  'yaml',
  'zod',
]);

const ENTRY_POINTS = { weir: 'services/cli/src/main.ts', worker: 'libs/pipeline/src/worker.ts' };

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
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: ENTRY_POINTS,
    outdir,
    // Flat, because any chunk may look for './worker.js' beside itself.
    chunkNames: 'chunk-[hash]',
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    external: Object.keys(dependencies).filter((name) => !BUNDLED.has(name)),
    banner: { js: REQUIRE_BANNER },
    metafile: true,
    write: false,
    logLevel: 'warning',
  });
  const isChunk = (name: string): boolean => name.startsWith('chunk-');
  const files = outputFiles.map(({ path, text }) => ({ name: basename(path), text }));
  const notices = {
    name: 'THIRD-PARTY-NOTICES.txt',
    text: licenceNotices(root, Object.keys(metafile.inputs)),
  };
  // Chunks first: an entry point must never name one that is not there yet.
  const ordered = files.toSorted((a, b) => Number(isChunk(b.name)) - Number(isChunk(a.name)));
  publishFiles(outdir, [...ordered, notices], { prune });
}
