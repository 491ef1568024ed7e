import { cpSync, existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { run } from '../../tools/stack/child.ts';
import {
  createTopic,
  produce,
  readTable,
  s3Location,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';

const ROOT = resolve(import.meta.dirname, '../..');

/** Inherited by the npm that npm starts to prepare a git dependency. */
const NPM_ENV = {
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_update_notifier: 'false',
  npm_config_prefer_offline: 'true',
  // An npm too old for `allowScripts` runs node-gyp, which this ends before it downloads anything.
  NODE_GYP_FORCE_PYTHON: 'false',
};

const npm = (cwd, ...args) => run('npm', args, { cwd, env: NPM_ENV });
const git = (cwd, ...args) => run('git', args, { cwd });

/** A new repository of what a clone would hold. Packing a copy leaves alone the dist/ that other tests run. */
async function copyOfSources() {
  const copy = tempFolder();
  await git(copy, 'init', '--quiet');
  const { stdout } = existsSync(join(ROOT, '.git'))
    ? await git(ROOT, 'ls-files', '-z')
    : await git(
        ROOT,
        `--git-dir=${copy}/.git`,
        '--work-tree=.',
        'ls-files',
        '-z',
        '-o',
        '--exclude-standard',
      );
  for (const path of stdout.split('\0')) {
    if (path && existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(copy, path));
  }
  return copy;
}

export async function tarball() {
  const copy = await copyOfSources();
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  mkdirSync(join(copy, 'dist'));
  writeFileSync(join(copy, 'dist/chunk-stale.js'), '');
  await npm(copy, 'pack');
  return join(copy, `${manifest.name}-${manifest.version}.tgz`);
}

export async function gitUrl() {
  const copy = await copyOfSources();
  await git(copy, 'add', '.');
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgsign=false'];
  await git(copy, ...settings.flatMap((setting) => ['-c', setting]), 'commit', '--quiet', '-m', 'Copy');
  return `git+${pathToFileURL(copy)}`;
}

export async function install(source) {
  const project = tempFolder();
  writeFileSync(join(project, 'package.json'), '{}');
  await npm(project, 'install', source, `@types/node@${manifest.devDependencies['@types/node']}`);
  return project;
}

/** Writes the project's weir.yaml, for a new topic of 100 records. */
export async function newPipeline(project) {
  const topic = await createTopic({ partitions: 2 });
  const rows = Array.from({ length: 100 }, (_, id) => ({ id }));
  await produce(
    topic,
    rows.map((value) => ({ value })),
  );
  const location = s3Location();
  const table = { location, columns: { id: 'long' } };
  writeConfig({ pipelines: [{ name: uniqueName(), source: { topic: topic.name }, table }] }, project);
  return async () =>
    expect(await readTable(location, 'delta-rs', 'select id from t order by id')).toEqual(rows);
}

export async function expectWorkingInstall(project) {
  const shipped = readdirSync(join(project, 'node_modules', manifest.name), { recursive: true });
  expect(shipped).toEqual(
    expect.arrayContaining([
      'LICENSE',
      'dist/types/index.d.ts',
      'weir.schema.json',
      'dist/THIRD-PARTY-NOTICES.txt',
    ]),
  );
  expect(shipped).not.toContain('dist/chunk-stale.js');
  expect(readdirSync(join(project, 'node_modules'), { recursive: true }).join('\n')).not.toContain(
    'binding.gyp',
  );
  const weir = (...args) => run(join(project, 'node_modules/.bin/weir'), args, { cwd: project });
  expect((await weir('--version')).stdout).toBe(`${manifest.version}\n`);

  const expectRows = await newPipeline(project);
  await weir('ingest', '--until-caught-up');
  await expectRows();
}
