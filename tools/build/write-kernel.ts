/** `npm run kernel [-- LIBRARY...]`. The results are committed, so that no build or test needs the compiler. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import asc, { type Transform } from 'assemblyscript/asc';
import binaryen from 'assemblyscript/binaryen';
import { KERNELS, type KernelName, kernelSourceDigest, LIBS } from './kernel-sources.ts';

/** `--debug` only keeps the functions' names, for profiles. */
const OPTIONS = '-O3 --debug --converge --noAssert --runtime stub --use abort= --outFile kernel.wasm';
const MAX_INLINED_SIZE = 1000;

/** Node.js 20 inlines no WebAssembly, and the compiler by itself only the smallest functions. */
function inlineAll(module: binaryen.Module): void {
  binaryen.setOptimizeLevel(3);
  binaryen.setAlwaysInlineMaxSize(MAX_INLINED_SIZE);
  module.runPasses(['inlining-optimizing']);
}

const named = process.argv.slice(2);
for (const library of (named.length > 0 ? named : Object.keys(KERNELS)) as KernelName[]) {
  const { output, options } = KERNELS[library];
  const transforms = 'inlinesAll' in KERNELS[library] ? [{ afterCompile: inlineAll } as Transform] : [];
  const writeFile = (_name: string, code: Uint8Array | string): void => {
    const text = `/** Generated from \`libs/${library}/kernel\` by \`npm run kernel\`. */
export const SOURCE_DIGEST: string = '${kernelSourceDigest(library)}';
export const KERNEL_BASE64: string =
  '${Buffer.from(code).toString('base64')}';
`;
    writeFileSync(join(LIBS, library, output), text);
  };
  const args = ['kernel/main.ts', '--baseDir', join(LIBS, library), ...OPTIONS.split(' '), ...options];
  const { error } = await asc.main(args, { writeFile, transforms, stderr: process.stderr });
  if (error) process.exit(1);
}
