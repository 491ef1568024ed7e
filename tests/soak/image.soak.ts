/** Follows the Dockerfile's COPY and RUN steps in scratch folders, where there is no Docker engine. */
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { Child, ROOT } from '../../tools/stack/index.ts';
import {
  createTopic,
  describeWith,
  produce,
  readTable,
  s3Location,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';

const shell = (command, cwd) => execFileSync('sh', ['-ec', command], { cwd, encoding: 'utf8' });

/** Only what .dockerignore lets through. */
function buildContext() {
  const context = tempFolder();
  const allowed = readFileSync(join(ROOT, '.dockerignore'), 'utf8').match(/(?<=^!).*/gm);
  shell(`cp -R --parents ${allowed.join(' ')} "${context}"`, ROOT);
  return context;
}

/** Returns the root of the last stage. */
function followDockerfile(context) {
  const roots = [];
  let workdir;
  for (const line of readFileSync(join(ROOT, 'deploy/Dockerfile'), 'utf8').split('\n')) {
    const [instruction, ...words] = line.split(' ');
    if (instruction === 'FROM') roots.push(tempFolder());
    if (instruction === 'WORKDIR') {
      workdir = join(roots.at(-1), words[0]);
      for (const folder of [workdir, join(roots.at(-1), 'usr/local/bin')])
        mkdirSync(folder, { recursive: true });
    }
    if (instruction === 'COPY') {
      const from = words[0] === '--from=build' ? roots[0] : context;
      const sources = words.slice(from === context ? 0 : 1, -1).map((source) => `"${join(from, source)}"`);
      shell(`mkdir -p "$(dirname ${words.at(-1)})" && cp -a ${sources.join(' ')} ${words.at(-1)}`, workdir);
    }
    if (instruction === 'RUN') {
      shell(words.map((word) => (word.startsWith('/') ? join(roots.at(-1), word) : word)).join(' '), workdir);
    }
  }
  return roots.at(-1);
}

describeWith(['kafka', 'minio', 'python'], "the Dockerfile's steps", () => {
  it('give a weir that ingests and compacts', async () => {
    const root = followDockerfile(buildContext());
    console.log(`Added to the Node image: ${shell('du -sh opt/weir', root).trim()}`);
    const topic = await createTopic();
    const location = s3Location();
    const config = writeConfig({
      pipelines: [{ name: uniqueName(), source: { topic: topic.name }, table: { location } }],
    });
    const weir = (...args) =>
      new Child(join(root, 'usr/local/bin/weir'), [...args, '-c', config], { cwd: root }).succeeded();
    for (const id of [1, 2]) {
      await produce(topic, [{ value: { id } }]);
      await weir('ingest', '--until-caught-up');
    }
    await weir('table', 'optimize', location);
    expect(JSON.parse((await weir('table', 'show', location, '--json')).stdout)).toMatchObject({ files: 1 });
    expect(await readTable(location, 'delta-rs', 'select id from t order by id')).toEqual([
      { id: 1 },
      { id: 2 },
    ]);
  });
});
