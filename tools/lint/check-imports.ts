import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { checkImports } from './import-rules.ts';

const root = resolve(import.meta.dirname, '../..');

const sources = ['libs', 'services']
  .flatMap((top) => readdirSync(join(root, top), { recursive: true }).map((path) => `${top}/${path}`))
  .map((path) => path.replaceAll(sep, '/'))
  .filter((path) => /^[^/]+\/[^/]+\/src\/.*\.ts$/.test(path));
const problems = sources.flatMap((path) => checkImports(path, readFileSync(join(root, path), 'utf8')));

for (const problem of problems) console.error(problem);
console.log(`Checked the imports of ${sources.length} files: ${problems.length} against the rules.`);
process.exitCode = problems.length > 0 ? 1 : 0;
