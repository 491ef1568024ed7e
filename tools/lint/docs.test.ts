import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';

const root = join(import.meta.dirname, '../..');

it('the architecture page names only files that exist', () => {
  const page = readFileSync(join(root, 'docs/architecture.md'), 'utf8');
  const paths = Array.from(page.matchAll(/`((?:libs|services|tools)\/[^`]+)`/g), ([, path]) => path);
  expect(paths.length).toBeGreaterThan(20);
  expect(paths.filter((path) => !existsSync(join(root, path)))).toEqual([]);
});
