import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import {
  createTopic,
  describeWith,
  eventually,
  produce,
  readTable,
  runWeir,
  startWeir,
  tempFolder,
  uniqueName,
  writeConfig,
} from '../support/index.ts';

const page = readFileSync(new URL('../../docs/reshaping.md', import.meta.url), 'utf8');

const examples = page
  .split(/^## /m)
  .filter((section) => section.includes('```yaml'))
  .map((section) => {
    const block = (language) => new RegExp(`\`\`\`${language}\\n(.*?)\`\`\``, 's').exec(section)?.[1];
    const cells = (line) =>
      line
        .split('|')
        .slice(1, -1)
        .map((cell) => cell.trim().replaceAll('`', ''));
    const [names, , ...rows] = /^\|.*?\n\n/ms.exec(section)[0].trim().split('\n').map(cells);
    return {
      title: section.split('\n')[0],
      settings: parse(block('yaml')),
      module: block('js'),
      message: block('json'),
      names,
      rows,
    };
  });

async function pipelineOf(settings, values, files = {}) {
  const [folder, topic] = [tempFolder(), await createTopic({ partitions: 1 })];
  await produce(
    topic,
    values.map((value) => ({ value })),
  );
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(join(folder, name, '..'), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  const location = join(folder, 'table');
  const pipeline = {
    ...settings,
    name: uniqueName(),
    source: { topic: topic.name, ...settings.source },
    table: { location, ...settings.table },
  };
  const config = writeConfig({ pipelines: [pipeline] }, folder);
  const env = { PERSON_KEY: 'not-a-real-key' };
  const weir = (...args) => runWeir([...args, '-c', config], { env });
  return { folder, topic, location, config, weir };
}

describeWith(['kafka', 'python'], 'reshaping', () => {
  it('has an example of each kind in the docs', () => expect(examples).toHaveLength(4));

  it.concurrent.each(examples)(
    '$title gives the rows that the docs show',
    async ({ settings, module, message, names, rows }) => {
      const { location, weir } = await pipelineOf(settings, [message], module && { 'shape.mjs': module });
      expect(await weir('ingest', '--until-caught-up')).toMatchObject({ code: 0 });
      const stored = await readTable(
        location,
        'delta-rs',
        `select ${names.map((name) => (name === 'card' ? name : `cast(${name} as string) as ${name}`))} from t order by 1`,
      );
      const text = (value) => (typeof value === 'object' && value ? JSON.stringify(value) : (value ?? ''));
      expect(stored.map((row) => names.map((name) => text(row[name])))).toEqual(rows);
      expect(await weir('verify')).toMatchObject({ code: 0 });
    },
  );

  it.concurrent('stops at the record for which a function hangs', async () => {
    const files = { 'shape.mjs': 'export default ({ value }) => { while (value.id === 2); return value; }' };
    const { location, topic, weir } = await pipelineOf(
      { transform: 'shape.mjs' },
      [{ id: 1 }, { id: 2 }, { id: 3 }],
      files,
    );
    expect(await weir('ingest', '--until-caught-up')).toMatchObject({
      code: 3,
      stderr: expect.stringMatching(`did not finish.*${topic.name}:0 offset 1`),
    });
    expect(await readTable(location, 'delta-rs', 'select id from t')).toEqual([{ id: 1 }]);
  });

  it.concurrent('previews a function that imports a package and prints, and takes up its edit on a reload', async () => {
    const module = (mark) =>
      `import shout from 'shout'; export default ({ value }) => (console.log('called'), { word: shout(value.word) + '${mark}' });`;
    const files = {
      'shape.mjs': module('!'),
      'node_modules/shout/index.js': 'module.exports = (text) => text.toUpperCase();',
    };
    const { folder, location, topic, config, weir } = await pipelineOf(
      { transform: 'shape.mjs', flush: { interval: '100ms' } },
      [{ word: 'a' }],
      files,
    );
    const { stdout, stderr } = await weir('check', '--json');
    expect([JSON.stringify(JSON.parse(stdout)), stderr]).toEqual([
      expect.stringContaining('A!'),
      expect.stringContaining('called'),
    ]);

    const service = startWeir(['ingest', '-c', config]);
    const words = () =>
      readTable(location, 'delta-rs', 'select word from t order by 1').then(
        (rows) => rows.map(({ word }) => word).join(),
        String,
      );
    await eventually(async () => (await words()) === 'A!');
    writeFileSync(join(folder, 'shape.mjs'), module('?'));
    service.signal('SIGHUP');
    await service.waitForLine(/reloaded/i);
    await produce(topic, [{ value: { word: 'b' } }]);
    await eventually(async () => (await words()) === 'A!,B?');
  });

  it.concurrent("takes a module that is not there for a mistake, also in one topic's overrides", async () => {
    const source = { topics: ['a', 'b'] };
    const pipeline = {
      name: uniqueName(),
      source,
      table: { location: `${tempFolder()}/{topic}` },
      overrides: { b: { transform: 'absent.mjs' } },
    };
    expect(await runWeir(['ingest', '-c', writeConfig({ pipelines: [pipeline] })])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/weir.yaml:\d+: transform: cannot load .*absent.mjs/),
    });
  });
});
