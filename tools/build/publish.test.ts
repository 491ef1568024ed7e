import { mkdtempSync, openSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { publishFiles } from './publish.ts';

function firstBuild() {
  const folder = mkdtempSync(join(tmpdir(), 'weir-build-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  publishFiles(folder, build('old'), { prune: false });
  return folder;
}

const build = (name) => [
  { name: `chunk-${name}.js`, text: name },
  { name: 'weir.js', text: `#!${name}` },
];

it('leaves a running process the file it has open and the chunks it may yet import', () => {
  const folder = firstBuild();
  const opened = openSync(join(folder, 'weir.js'), 'r');
  publishFiles(folder, build('new'), { prune: false });
  expect(readFileSync(opened, 'utf8')).toBe('#!old');
  expect(readFileSync(join(folder, 'weir.js'), 'utf8')).toBe('#!new');
  expect(readdirSync(folder).sort()).toEqual(['chunk-new.js', 'chunk-old.js', 'weir.js']);
});

it('keeps only the current build for a package, with its script executable', () => {
  const folder = firstBuild();
  publishFiles(folder, build('new'), { prune: true });
  expect(readdirSync(folder).sort()).toEqual(['chunk-new.js', 'weir.js']);
  expect(statSync(join(folder, 'weir.js')).mode & 0o100).toBe(0o100);
});
