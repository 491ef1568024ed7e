/** Bundles the simulator with Weir's source, mutated if asked, and runs it in a process of its own. */
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build, type Plugin } from 'esbuild';
import type { Job, Reports } from './jobs.ts';
import { type Mutation, mutate } from './mutations.ts';

export const ROOT: string = fileURLToPath(new URL('../..', import.meta.url));

/** Most of a run dies young, and with room for it the garbage collector has little to copy. */
const YOUNG_HEAP = '--max-semi-space-size=64';

export async function simulate<Kind extends Job['kind']>(
  job: Job & { readonly kind: Kind },
  mutation?: Mutation,
): Promise<Reports[Kind]> {
  // Within the project, where the bundle finds node_modules.
  mkdirSync(join(ROOT, '.cache'), { recursive: true });
  const folder = mkdtempSync(join(ROOT, '.cache', 'simulator-'));
  try {
    const outfile = join(folder, 'simulator.mjs');
    await bundle(outfile, mutation);
    const { stdout } = await promisify(execFile)(
      process.execPath,
      [YOUNG_HEAP, outfile, JSON.stringify(job)],
      {
        maxBuffer: 2 ** 28,
      },
    );
    return JSON.parse(stdout);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

async function bundle(outfile: string, mutation: Mutation | undefined): Promise<void> {
  let isApplied = false;
  const mutator: Plugin = {
    name: 'mutator',
    setup: ({ onLoad }) =>
      onLoad({ filter: /\.ts$/ }, ({ path }) => {
        if (mutation === undefined || path !== join(ROOT, mutation.file)) return undefined;
        isApplied = true;
        return { contents: mutate(readFileSync(path, 'utf8'), mutation), loader: 'ts' };
      }),
  };
  await build({
    absWorkingDir: ROOT,
    entryPoints: ['tests/simulator/jobs.ts'],
    outfile,
    bundle: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    plugins: mutation ? [mutator] : [],
    logLevel: 'silent',
  });
  if (mutation && !isApplied) {
    throw new Error(
      `The mutation ${mutation.name} no longer applies: the simulator does not run ${mutation.file}`,
    );
  }
}
