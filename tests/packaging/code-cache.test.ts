import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { run } from '../../tools/stack/child.ts';
import { ROOT } from '../../tools/stack/paths.ts';
import { runWeir, tempFolder } from '../support/index.ts';

const env = { NODE_DEBUG: 'weir' };

function copyOfBuild() {
  const folder = tempFolder();
  for (const name of ['weir.js', 'package.json', 'load-only.js', 'load.cache'])
    cpSync(join(ROOT, 'dist', name), join(folder, name));
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  const edit = (name, change) =>
    writeFileSync(join(folder, name), change(readFileSync(join(folder, name), 'latin1')), 'latin1');
  return {
    folder,
    edit,
    help: () => run(process.execPath, [join(folder, 'weir.js'), 'load', '--help'], { env }),
  };
}

it.each(['load', 'ingest', 'compact', 'status'])('weir %s starts from the code cache', async (command) => {
  expect((await runWeir([command, '--help'], { env })).stderr).toContain('code cache used');
});

it('the cache of another build is not run, though its source is as long', async () => {
  const { edit, help } = copyOfBuild();
  edit('load-only.js', (text) => text.replace(/^\/\/ ./, '// x').replace('as one commit', 'as ONE commit'));
  expect(await help()).toMatchObject({ stdout: expect.stringContaining('as ONE commit') });
});

it.each([
  ['missing', ({ folder }) => rmSync(join(folder, 'load.cache'))],
  ['cut short', ({ edit }) => edit('load.cache', (text) => text.slice(0, 100_000))],
  ['damaged', ({ edit }) => edit('load.cache', (text) => text.slice(0, -100_000).padEnd(text.length, '\0'))],
  ["another Node's", ({ edit }) => edit('load.cache', (text) => text.replace(process.version, 'v0.0.0'))],
])('a cache that is %s is done without', async (_, spoil) => {
  const copy = copyOfBuild();
  spoil(copy);
  const { stdout, stderr } = await copy.help();
  expect([stdout, stderr]).toEqual([
    expect.stringContaining('as one commit'),
    expect.stringContaining('not used'),
  ]);
});
