/** `npm run kernel`. The results are kept in the repository, so that no build or test needs the compiler. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import asc from 'assemblyscript/asc';
import { KERNELS, type KernelName, kernelSourceDigest, LIBS } from './kernel-sources.ts';

/** `--debug` only keeps the functions' names, for profiles. */
const OPTIONS = '-O3 --debug --converge --noAssert --runtime stub --use abort= --outFile kernel.wasm';

for (const library of Object.keys(KERNELS) as KernelName[]) {
  const { output, options } = KERNELS[library];
  const writeFile = (_name: string, code: Uint8Array | string): void => {
    const text = `/** Generated from \`libs/${library}/kernel\` by \`npm run kernel\`. */
export const SOURCE_DIGEST: string = '${kernelSourceDigest(library)}';
export const KERNEL_BASE64: string =
  '${Buffer.from(code).toString('base64')}';
`;
    writeFileSync(join(LIBS, library, output), text);
  };
  const args = ['kernel/main.ts', '--baseDir', join(LIBS, library), ...OPTIONS.split(' '), ...options];
  const { error } = await asc.main(args, { writeFile, stderr: process.stderr });
  if (error) process.exit(1);
}
