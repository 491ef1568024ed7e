import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { afterAll, expect, it } from 'vitest';
import { ROOT } from '../stack/paths.ts';
import { bin } from '../test/run-tests.ts';

const data = mkdtempSync(join(tmpdir(), 'weir-nx-'));
afterAll(() => rmSync(data, { recursive: true }));

const env = { ...process.env, NX_WORKSPACE_DATA_DIRECTORY: data, NX_ISOLATE_PLUGINS: 'false' };
const nx = (...args) => JSON.parse(execFileSync(bin('nx'), args, { cwd: ROOT, env, encoding: 'utf8' }));

it("each project's edges in Nx's graph are the projects that its source imports", () => {
  const { dependencies } = nx('graph', '--print').graph;
  const folders = globSync('{libs,services}/*/src', {
    cwd: ROOT,
    onlyDirectories: true,
    expandDirectories: false,
  });
  expect(folders.length).toBeGreaterThan(15);
  for (const folder of folders) {
    const source = globSync('**/*.ts', { cwd: join(ROOT, folder), absolute: true })
      .map((file) => readFileSync(file, 'utf8'))
      .join();
    const imported = [...source.matchAll(/(?:from |import\()'@weir\/([\w-]+)'/g)].map(([, name]) => name);
    const edges = dependencies[folder.split('/')[1]].map(({ target }) => target);
    expect(new Set(edges), folder).toEqual(new Set(imported));
  }
});

it("a change affects its project's tests, its dependants' and the end-to-end ones, and none below", () => {
  const changed = '--files=libs/expressions/src/parser.ts';
  const { tasks } = nx('affected', '-t', 'test', changed, '--graph=stdout').tasks;
  const affected = Object.values(tasks).map(({ target }) => target.project);
  expect(affected).toEqual(expect.arrayContaining(['expressions-test', 'ingester-test', 'e2e']));
  expect(affected).not.toContain('runtime-test');
  expect(affected).not.toContain('store-test');
});
