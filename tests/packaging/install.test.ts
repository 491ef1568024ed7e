import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { run } from '../../tools/stack/child.ts';
import { describeWith, readTable, writeConfig } from '../support/index.ts';
import { expectWorkingInstall, install, newPipeline, tarball } from './installing.ts';

const COMPILER = join(import.meta.dirname, '../../node_modules/typescript/bin/tsc');

async function expectWorkingLibrary(project) {
  const node = (...args) => run(process.execPath, args, { cwd: project });
  cpSync(join(import.meta.dirname, 'user-program.mts'), join(project, 'program.mts'));
  const compile = (...flags) =>
    node(COMPILER, 'program.mts', '--strict', '--target', 'es2022', '--types', 'node', ...flags);
  await compile('--module', 'preserve', '--moduleResolution', 'bundler', '--noEmit');
  await compile('--module', 'nodenext');

  const expectRows = await newPipeline(project);
  // The program must end by itself, and only it may write to standard output.
  expect(JSON.parse((await node('program.mjs')).stdout)).toEqual({
    nothingYet: ['stop', 'nothing_verified'],
    ingested: [true, 100],
    verified: true,
    lag: 0,
    loaded: 2,
    compacted: 1,
    abortedCaughtUp: false,
    misnamed: ['usage', 'unknown_pipeline'],
    interrupted: Array(3).fill(['failed', 'interrupted']),
    signalListeners: 0,
    hostIsUnchanged: true,
    left: [],
  });
  await expectRows();
}

async function expectWorkingTransform(project) {
  const module = `import type { Transform } from 'weir-ingest';
const shape: Transform<{ n: number }> = ({ value }) => ({ id: value.n });
export default shape;`;
  writeFileSync(join(project, 'shape.mts'), module);
  await run(
    process.execPath,
    [COMPILER, 'shape.mts', '--strict', '--types', 'node', '--module', 'nodenext'],
    { cwd: project },
  );
  writeFileSync(join(project, 'rows.jsonl'), '{"n":7}');
  const location = join(project, 'shaped');
  writeConfig({ pipelines: [{ name: 'shaped', transform: 'shape.mjs', table: { location } }] }, project);
  await run(join(project, 'node_modules/.bin/weir'), ['load', 'rows.jsonl'], { cwd: project });
  expect(await readTable(location, 'delta-rs', 'select id from t')).toEqual([{ id: 7 }]);
}

describeWith(['kafka', 'minio', 'python'], 'installed in an empty folder from npm pack', () => {
  it('the command and the library move records', async () => {
    const project = await install(await tarball());
    await expectWorkingInstall(project);
    await expectWorkingLibrary(project);
    await expectWorkingTransform(project);
  });
});
