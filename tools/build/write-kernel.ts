/** `npm run kernel`. The result is kept in the repository, so that no build or test needs the compiler. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import asc from 'assemblyscript/asc';
import { FORMATS, kernelSourceDigest } from './kernel-sources.ts';

const OPTIONS = '-O3 --converge --noAssert --enable simd --runtime stub --use abort= --outFile kernel.wasm';

function writeFile(_name: string, code: Uint8Array | string): void {
  const text = `/** Generated from \`libs/formats/kernel\` by \`npm run kernel\`. */
export const SOURCE_DIGEST: string = '${kernelSourceDigest()}';
export const KERNEL_BASE64: string =
  '${Buffer.from(code).toString('base64')}';
`;
  writeFileSync(join(FORMATS, 'src/json/kernel/compiled.ts'), text);
}

const args = ['kernel/main.ts', '--baseDir', FORMATS, ...OPTIONS.split(' ')];
const { error } = await asc.main(args, { writeFile, stderr: process.stderr });
if (error) process.exit(1);
