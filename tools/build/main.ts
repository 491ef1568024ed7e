import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { buildPackage } from './bundle.ts';
import { declarationFiles } from './declarations.ts';
import { publishFiles } from './publish.ts';

const { values } = parseArgs({
  options: { prune: { type: 'boolean', default: false }, types: { type: 'boolean', default: false } },
});
const root = resolve(import.meta.dirname, '../..');

try {
  await buildPackage({ root, outdir: resolve(root, 'dist'), prune: values.prune });
  if (values.types) publishFiles(resolve(root, 'dist/types'), declarationFiles(root), { prune: true });
} catch (error) {
  // esbuild has already printed its own errors, with the source.
  if (!(error instanceof Error && 'errors' in error)) throw error;
  process.exit(1);
}
